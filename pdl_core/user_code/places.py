"""Telling a user's files from installed ones, and naming a place in them."""

import sysconfig
import traceback
from pathlib import Path

_INSTALLED = {"site-packages", "dist-packages"}
_LIBRARIES = (Path(sysconfig.get_path("stdlib")), Path(__file__).parents[1])


def is_library_file(file: str) -> bool:
    """Whether it belongs to Python, to pdlab or to an installed package."""
    path = Path(file)
    return (
        file.startswith("<frozen")
        or path.suffix == ".pyx"
        or not _INSTALLED.isdisjoint(path.parts)
        or any(map(path.is_relative_to, _LIBRARIES))
    )


def place(file: str, line: int | None) -> str:
    return f"{Path(file).name}, line {line}"


def place_of(error: BaseException) -> str | None:
    """The last line of a user's code that ``error`` passed through."""
    own = [
        frame for frame in traceback.extract_tb(error.__traceback__) if not is_library_file(frame.filename)
    ]
    return place(own[-1].filename, own[-1].lineno) if own else None
