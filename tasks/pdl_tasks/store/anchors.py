"""Kept per-anchor predictions: a file for each fold and pair model. Deleting them loses no result.

A file is a ZIP archive, whose checksums reveal damage. ``anchors.json`` holds the format version, the
single values, and each array's shape in the order in which ``values.f8`` has them, as little-endian doubles.
"""

import json
import logging
import math
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from pdl_core.evaluation.scoring import AnchorPredictions, FoldScorer
from pdl_core.files import atomic_path
from pdl_core.pairwise.weights.crossed import InnerPredictions
from pdl_tasks.store.folds import DAMAGE
from pdl_tasks.store.manifest import FORMAT_VERSION, DatasetModel

logger = logging.getLogger(__name__)


class AnchorStore:
    """Each call names a method, and means the pair model that serves it."""

    def __init__(self, experiment_folder: Path) -> None:
        self.folder = experiment_folder / "anchors"

    def path(self, entry: DatasetModel, method: str, repeat: int, fold: int) -> Path:
        return self.folder / f"{entry.key}-{entry.methods[method].fit}" / f"{repeat}-{fold}.zip"

    def has(self, entry: DatasetModel, method: str, repeat: int, fold: int) -> bool:
        return entry.methods[method].fit is not None and self.path(entry, method, repeat, fold).exists()

    def size(self) -> int:
        return sum(path.stat().st_size for path in self.folder.glob("*/*.zip"))

    def add(self, entry: DatasetModel, repeat: int, fold: int, kept: dict[bool, AnchorPredictions]) -> None:
        for cross_fitted, predictions in kept.items():
            method = next(
                name for name, v in entry.methods.items() if v.fit and v.cross_fitted == cross_fitted
            )
            _write(self.path(entry, method, repeat, fold), predictions)

    def read(self, entry: DatasetModel, method: str, repeat: int, fold: int) -> AnchorPredictions | None:
        """``None`` for a file that is missing or damaged, or that a later release wrote."""
        path = self.path(entry, method, repeat, fold)
        try:
            return _read(path)
        except DAMAGE as error:
            logger.warning("%s cannot be used (%s); its fold is fitted again", path, error)
            return None


def _write(path: Path, kept: AnchorPredictions) -> None:
    inner = kept.held_out
    arrays: list[Any] = [kept.grader.target, kept.grader.train_rows, kept.grader.test_rows]
    arrays += [kept.queries, kept.on_test, inner.X, inner.y, *(part for fold in inner.folds for part in fold)]
    header = {
        "format_version": FORMAT_VERSION,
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
        if header["format_version"] > FORMAT_VERSION:
            raise ValueError(f"it has store format {header['format_version']}")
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
