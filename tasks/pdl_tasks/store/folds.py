"""One file per fold, so that a damaged or half-written file costs that fold alone.

A fold file is a ZIP archive, whose checksums reveal damage. ``fold.json`` holds the format version and,
under each method's key, its scores and the (start, length) of its arrays in ``values.f8``, a run of
little-endian doubles.
"""

import json
import logging
import threading
import zipfile
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from pdl_core.arrays import FloatArray
from pdl_core.errors import InputError
from pdl_core.evaluation.results import FoldResult, MethodResult
from pdl_core.files import atomic_path
from pdl_tasks import archive
from pdl_tasks.store.manifest import FORMAT_VERSION, DatasetModel, check_format
from pdl_tasks.versions import changed_libraries

logger = logging.getLogger(__name__)
DAMAGE = (OSError, *archive.DAMAGE)
REMEMBERED_BYTES = 30e6
"""Of fold files. A run reads each for the plan, the tables and MLflow."""
_merging = threading.Lock()


class FoldStore:
    """The results of one experiment's folds."""

    _remembered: ClassVar[dict[Path, tuple[tuple[int, int, int], FoldResult]]] = {}
    _remembered_bytes = 0

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def read(self, entry: DatasetModel, repeat: int, fold: int, *, outdated: bool = False) -> FoldResult:
        """What is stored for the entry's methods, by name. A missing or damaged file holds nothing.

        Results of other versions of a library than the entry's are left out, unless ``outdated``.
        """
        if entry.key is None:
            return FoldResult({})
        stored = self._read_once(self._path(entry, repeat, fold))
        methods = {
            name: result
            for name, spec in entry.methods.items()
            if (result := stored.methods.get(spec.key))
            and (outdated or not changed_libraries(result.versions, entry.versions_of(name)))
        }
        return FoldResult(methods, stored.arrays, stored.seconds)

    def add(self, entry: DatasetModel, repeat: int, fold: int, result: FoldResult) -> None:
        """Store ``result`` beside what other methods left in this fold."""
        path = self._path(entry, repeat, fold)
        with _merging:  # two datasets with the same content share their files
            stored = self._read_once(path)
            done = {entry.methods[name].key for name in succeeded(self.read(entry, repeat, fold))}
            by_key = {entry.methods[name].key: method for name, method in result.methods.items()}
            if new := {key: method for key, method in by_key.items() if key not in done}:
                seconds = stored.seconds + result.seconds
                _write(path, FoldResult(stored.methods | new, result.arrays or stored.arrays, seconds))
            self._remembered.pop(path, None)

    def of_other_experiments(self, entry: DatasetModel) -> "list[FoldStore]":
        """The home's other stores that have folds of this dataset x model."""
        found = self.folder.parents[1].glob(f"[!.]*/{self.folder.name}/{entry.key}")
        return [FoldStore(path.parent) for path in sorted(found) if path.parent != self.folder]

    def _read_once(self, path: Path) -> FoldResult:
        try:
            status = path.stat()
        except OSError:
            return _read(path)
        version = status.st_ino, status.st_mtime_ns, status.st_size
        if (known := self._remembered.get(path)) and known[0] == version:
            return known[1]
        stored = _read(path)
        if self._remembered_bytes < REMEMBERED_BYTES:
            self._remembered[path] = version, stored
            FoldStore._remembered_bytes += status.st_size
        return stored

    def _path(self, entry: DatasetModel, repeat: int, fold: int) -> Path:
        return self.folder / str(entry.key) / f"{repeat}-{fold}.zip"


def merge_file(source: Path, target: Path) -> None:
    """Add to the fold file ``target`` the methods of ``source`` that it lacks, or that failed in it."""
    theirs, ours = _read(source), _read(target)
    if new := {key: method for key, method in theirs.methods.items() if key not in succeeded(ours)}:
        seconds = ours.seconds + theirs.seconds
        _write(target, FoldResult(ours.methods | new, ours.arrays or theirs.arrays, seconds))


def succeeded(result: FoldResult) -> dict[str, MethodResult]:
    return {name: method for name, method in result.methods.items() if not method.error}


def _write(path: Path, result: FoldResult) -> None:
    values = bytearray()

    def place(arrays: dict[str, FloatArray]) -> dict[str, tuple[int, int]]:
        places = {}
        for name, array in arrays.items():
            places[name] = (len(values) // 8, len(array))
            values.extend(np.asarray(array, dtype="<f8").tobytes())
        return places

    header = {
        "format_version": FORMAT_VERSION,
        "seconds": result.seconds,
        "arrays": place(result.arrays),
        "methods": {key: vars(m) | {"arrays": place(m.arrays)} for key, m in result.methods.items()},
    }
    with atomic_path(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        archive.writestr("fold.json", json.dumps(header, default=float))
        archive.writestr("values.f8", bytes(values))


def _read(path: Path) -> FoldResult:
    try:
        with zipfile.ZipFile(path) as archive:
            header = json.loads(archive.read("fold.json"))
            check_format(header["format_version"], path)
            return _unpack(header, np.frombuffer(archive.read("values.f8"), dtype="<f8"))
    except InputError:
        raise
    except FileNotFoundError:
        return FoldResult({})
    except DAMAGE as error:
        logger.warning("%s is damaged (%s); its fold counts as missing", path, error)
        return FoldResult({})


def _unpack(header: dict[str, Any], values: FloatArray) -> FoldResult:
    def take(places: dict[str, tuple[int, int]]) -> dict[str, FloatArray]:
        return {name: values[start : start + length] for name, (start, length) in places.items()}

    methods = {key: MethodResult(**m | {"arrays": take(m["arrays"])}) for key, m in header["methods"].items()}
    return FoldResult(methods, take(header["arrays"]), header["seconds"])
