"""Kept per-anchor predictions: a file for each fold and pair model. Deleting them loses no result.

A file is a ZIP archive, whose checksums reveal damage. ``anchors.json`` holds the format version, the
single values, and each array's shape in the order in which ``values.f8`` has them, as little-endian doubles.
"""

import contextlib
import json
import logging
import math
import shutil
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from pdl_core.evaluation.scoring import AnchorPredictions, FoldScorer
from pdl_core.files import atomic_path
from pdl_core.pairwise.weights.crossed import InnerPredictions
from pdl_tasks.store.folds import DAMAGE
from pdl_tasks.store.manifest import FORMAT_VERSION, DatasetModel
from pdl_tasks.versions import changed_libraries

logger = logging.getLogger(__name__)


class AnchorStore:
    """Each call names a method, and means the pair model that serves it."""

    def __init__(self, experiment_folder: Path) -> None:
        self.folder = experiment_folder / "anchors"
        self._folders: dict[Path, list[Path]] = {}
        """For each of ours: the folders of its name that any experiment had when it was first looked for."""

    def path(self, entry: DatasetModel, method: str, repeat: int, fold: int) -> Path:
        return self.folder / f"{entry.key}-{entry.methods[method].fit}" / f"{repeat}-{fold}.zip"

    def find(self, entry: DatasetModel, method: str, repeat: int, fold: int) -> Path | None:
        """This experiment's file, or else another's in the home, if it is of the entry's library versions."""
        if entry.methods[method].fit is None:
            return None
        own = self.path(entry, method, repeat, fold)
        if own.parent not in self._folders:
            found = self.folder.parents[1].glob(f"[!.]*/{self.folder.name}/{own.parent.name}")
            self._folders[own.parent] = sorted(found, key=lambda folder: (folder != own.parent, folder))
        paths = (folder / own.name for folder in self._folders[own.parent])
        return next((path for path in paths if _is_current(path, entry)), None)

    def adopt(self, entry: DatasetModel, repeat: int, fold: int) -> None:
        """Copy the fold's files that only other experiments have, so that those can be removed."""
        for method in {spec.fit: name for name, spec in entry.methods.items()}.values():
            own = self.path(entry, method, repeat, fold)
            if (found := self.find(entry, method, repeat, fold)) and found != own:
                with contextlib.suppress(FileNotFoundError), atomic_path(own) as scratch:
                    shutil.copyfile(found, scratch)

    def size(self) -> int:
        return sum(path.stat().st_size for path in self.folder.glob("*/*.zip"))

    def add(self, entry: DatasetModel, repeat: int, fold: int, kept: dict[str, AnchorPredictions]) -> None:
        for method, predictions in kept.items():
            _write(self.path(entry, method, repeat, fold), predictions, entry.versions)

    def read(self, entry: DatasetModel, method: str, repeat: int, fold: int) -> AnchorPredictions | None:
        """``None`` for a file that is missing or damaged."""
        path = self.find(entry, method, repeat, fold)
        try:
            return _read(path) if path else None
        except DAMAGE as error:
            logger.warning("%s cannot be used (%s); its fold is fitted again", path, error)
            return None


def _is_current(path: Path, entry: DatasetModel) -> bool:
    """Whether it is there, in a format that we read, and of the entry's library versions."""
    try:
        with zipfile.ZipFile(path) as archive:
            header = json.loads(archive.read("anchors.json"))
        is_readable = header["format_version"] <= FORMAT_VERSION
        return is_readable and not changed_libraries(header.get("versions", {}), entry.versions)
    except DAMAGE:
        return False


def _write(path: Path, kept: AnchorPredictions, versions: dict[str, str]) -> None:
    inner = kept.held_out
    arrays: list[Any] = [kept.grader.target, kept.grader.train_rows, kept.grader.test_rows]
    arrays += [kept.queries, kept.on_test, inner.X, inner.y, *(part for fold in inner.folds for part in fold)]
    header = {
        "format_version": FORMAT_VERSION,
        "versions": versions,
        "shapes": [array.shape for array in arrays],
        "grader": _single_values(kept.grader),
        "seed": inner.seed,
        "fit": _single_values(kept),
    }
    with atomic_path(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        archive.writestr("anchors.json", json.dumps(header))
        archive.writestr("values.f8", b"".join(np.asarray(array, dtype="<f8").tobytes() for array in arrays))


def _single_values(holder: object) -> dict[str, Any]:
    nested = np.ndarray | FoldScorer | InnerPredictions
    return {name: value for name, value in vars(holder).items() if not isinstance(value, nested)}


def _read(path: Path) -> AnchorPredictions:
    with zipfile.ZipFile(path) as archive:
        header = json.loads(archive.read("anchors.json"))
        values = np.frombuffer(archive.read("values.f8"), dtype="<f8")
    parts = np.split(values, np.cumsum([math.prod(shape) for shape in header["shapes"]])[:-1])
    target, train_rows, test_rows, queries, on_test, X, y, *rest = map(np.reshape, parts, header["shapes"])
    folds = [(rest[n].astype(int), rest[n + 1].astype(int), rest[n + 2]) for n in range(0, len(rest), 3)]
    return AnchorPredictions(
        FoldScorer(target, train_rows.astype(int), test_rows.astype(int), **header["grader"]),
        queries,
        on_test,
        InnerPredictions(X, y, folds, header["seed"]),
        **header["fit"],
    )
