"""A zip of one JSON manifest and NumPy arrays, whose sizes are checked before anything is allocated."""

import json
import math
import zipfile
from collections.abc import Mapping
from io import BytesIO
from pathlib import Path
from typing import IO, Any

import numpy as np

from pdl_core.files import atomic_path
from pdl_core.saving.state import State

MANIFEST = "manifest.json"
FREE_BYTES, MAX_RATIO = 2**28, 100  # An archive unpacks to at most so much, plus so many times its own size.
_HEADER_READERS = {(1, 0): np.lib.format.read_array_header_1_0, (2, 0): np.lib.format.read_array_header_2_0}


def write_archive(path: Path, manifest: Mapping[str, Any], arrays: State) -> None:
    """An existing file is replaced only by a complete one."""
    with atomic_path(path) as scratch:
        for compression in (zipfile.ZIP_DEFLATED, zipfile.ZIP_STORED):
            with zipfile.ZipFile(scratch, "w") as archive:
                _write_entries(archive, manifest, arrays, compression)
            if _unpacked(archive) <= _allowed(scratch.stat().st_size):
                return


def read_manifest(archive: zipfile.ZipFile, size: int) -> Any:
    """The manifest of an archive of ``size`` bytes."""
    _check_extent(archive, size)
    with archive.open(MANIFEST) as entry:
        return json.loads(entry.read(archive.getinfo(MANIFEST).file_size))


def read_arrays(archive: zipfile.ZipFile, size: int) -> dict[str, np.ndarray]:
    """Every array of an archive of ``size`` bytes."""
    check_sizes(archive, size)
    arrays = {}
    for name in archive.namelist():
        if name.endswith(".npy"):
            with archive.open(name) as entry:
                arrays[name.removesuffix(".npy")] = array = np.lib.format.read_array(
                    entry, allow_pickle=False
                )
            if array.dtype.kind not in "biuf":
                raise ValueError(f"{name} does not hold numbers")
    return arrays


def check_sizes(archive: zipfile.ZipFile, size: int) -> None:
    """Raise `ValueError` if the archive unpacks to too much, or an array claims more than its entry holds."""
    _check_extent(archive, size)
    for info in archive.infolist():
        if info.filename.endswith(".npy"):
            with archive.open(info) as entry:
                if _claimed(entry) != info.file_size:
                    raise ValueError(f"the size of {info.filename} is not that of its shape")


def _write_entries(
    archive: zipfile.ZipFile, manifest: Mapping[str, Any], arrays: State, compression: int
) -> None:
    def write(name: str, content: bytes) -> None:
        # ZipInfo's fixed date makes equal models equal files.
        archive.writestr(zipfile.ZipInfo(name), content, compression, compresslevel=1)

    write(MANIFEST, json.dumps(manifest, indent=1).encode())
    for name, array in arrays.items():
        np.save(content := BytesIO(), array, allow_pickle=False)
        write(f"{name}.npy", content.getvalue())


def _check_extent(archive: zipfile.ZipFile, size: int) -> None:
    if any(
        info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for info in archive.infolist()
    ):
        raise ValueError("it is compressed in another way")
    if _unpacked(archive) > _allowed(size):
        raise ValueError(f"it would unpack to {_unpacked(archive) / 1e9:,.1f} GB, far too much for its size")


def _unpacked(archive: zipfile.ZipFile) -> int:
    return sum(info.file_size for info in archive.infolist())


def _allowed(size: int) -> int:
    return FREE_BYTES + MAX_RATIO * size


def _claimed(entry: IO[bytes]) -> int:
    """The bytes that an array's header says its file has. An empty array may not claim long sides either."""
    shape, _, dtype = _HEADER_READERS[np.lib.format.read_magic(entry)](entry)
    if max(shape, default=0) > FREE_BYTES and not (math.prod(shape) and dtype.itemsize):
        return -1
    return entry.tell() + math.prod(shape) * dtype.itemsize
