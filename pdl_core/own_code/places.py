"""Telling a user's files from installed ones."""

import sysconfig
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
