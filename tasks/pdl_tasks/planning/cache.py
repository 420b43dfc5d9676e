"""Small JSON files that spare a run work whose inputs have not changed. Deleting them loses nothing."""

import contextlib
import os
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

import pdl_conf
import pdl_core
import pdl_tasks
from pdl_core.files import atomic_path
from pdl_tasks.digest import digest


def read_cached(path: Path, stamp: str, adapter: TypeAdapter[Any]) -> Any:
    """The value that `write_cached` stored under this ``stamp`` and the same installed software, or ``None``."""
    with contextlib.suppress(OSError, ValueError):
        heading, _, value = path.read_bytes().partition(b"\n")
        if heading.decode() == digest(stamp, _software()):
            return adapter.validate_json(value)
    return None


def write_cached(path: Path, stamp: str, adapter: TypeAdapter[Any], value: Any) -> None:
    with contextlib.suppress(OSError), atomic_path(path) as scratch:
        scratch.write_bytes(digest(stamp, _software()).encode() + b"\n" + adapter.dump_json(value))


def file_states(folder: Path | str, prefix: str = "") -> Iterator[tuple[str, int, int]]:
    """Relative path, size and time of change of each file below ``folder``, except hidden ones and Python's caches."""
    with contextlib.suppress(OSError):
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            if entry.name.startswith((".", "__pycache__")):
                continue
            if entry.is_dir():
                yield from file_states(entry.path, f"{prefix}{entry.name}/")
            else:
                yield prefix + entry.name, entry.stat().st_size, entry.stat().st_mtime_ns


@cache
def _software() -> str:
    """Changes with any installed library's version, and with any edit of pdlab itself."""
    libraries = {path.name for folder in sys.path for path in Path(folder).glob("*.dist-info")}
    ours = [list(file_states(package.__path__[0])) for package in (pdl_core, pdl_conf, pdl_tasks)]
    return digest(sys.version, sorted(libraries), ours)
