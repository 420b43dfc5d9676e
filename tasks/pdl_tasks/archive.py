"""ZIP archives of an experiment's files: what ``pdlab experiments export`` writes, and the bundles on S3.

The archive's comment is JSON with the format version and the experiment's name. Each member's comment is its
modification time in nanoseconds.
"""

import json
import os
import shutil
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from pdl_core.errors import InputError
from pdl_core.files import atomic_path

FORMAT_VERSION = 1
DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, TypeError, ValueError, RuntimeError)


def files_in(folder: Path) -> list[str]:
    """The relative paths of an experiment's files, without links, locks and other hidden files."""
    names = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if _is_plain_file(path))
    return sorted(name for name in names if "/." not in f"/{name}")


def _is_plain_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def write_inside(folder: Path, name: str, content: IO[bytes], mtime_ns: int | None) -> None:
    """Write a file whose name comes from elsewhere. A name that leads out of ``folder`` is refused."""
    path = (folder / name).resolve()
    if folder.resolve() not in path.parents:
        raise InputError(f"the file {name!r} would lie outside its experiment's folder")
    with atomic_path(path) as scratch:
        with scratch.open("wb") as file:
            shutil.copyfileobj(content, file)
        if mtime_ns:
            os.utime(scratch, ns=(mtime_ns, mtime_ns))


def pack(folder: Path, names: Iterable[str], file: IO[bytes]) -> None:
    """Write these files of an experiment's folder as an archive."""
    with zipfile.ZipFile(file, "w") as archive:
        archive.comment = json.dumps({"format_version": FORMAT_VERSION, "experiment": folder.name}).encode()
        for name in names:
            member = zipfile.ZipInfo.from_file(folder / name, name, strict_timestamps=False)
            member.comment = str((folder / name).stat().st_mtime_ns).encode()
            member.compress_type = zipfile.ZIP_DEFLATED
            archive.writestr(member, (folder / name).read_bytes(), compresslevel=1)


def unpack(file: IO[bytes], folder: Path) -> tuple[str, list[str]]:
    """Write an archive's files into ``folder``. Returns the experiment's name and the files' names."""
    with zipfile.ZipFile(file) as archive:
        about = json.loads(archive.comment)
        if (version := about["format_version"]) > FORMAT_VERSION:
            raise InputError(
                f"the archive has format {version}, and this pdlab reads up to {FORMAT_VERSION}: upgrade pdlab"
            )
        folder.mkdir(parents=True, exist_ok=True)
        if (size := sum(member.file_size for member in archive.infolist())) > shutil.disk_usage(folder).free:
            raise InputError(
                f"the archive unpacks to {size / 1e9:,.1f} GB, which is more than the disk has free"
            )
        for member in archive.infolist():
            with archive.open(member) as content:
                write_inside(folder, member.filename, content, int(member.comment or 0))
        return str(about["experiment"]), archive.namelist()
