"""The store as tables: a row per dataset, model, method, repeat and fold."""

import json
import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from pdl_core.arrays import FloatArray
from pdl_core.evaluation.results import SCORES, MethodResult
from pdl_core.files import atomic_path
from pdl_tasks.store.folds import FoldStore
from pdl_tasks.store.manifest import FORMAT_VERSION, DatasetModel, DatasetRecord, Manifest

RESULT_SCHEMA = pa.schema(
    [(name, pa.string()) for name in ("dataset", "model", "method")]
    + [(name, pa.int64()) for name in ("repeat", "fold")]
    + [(name, pa.string()) for name in ("status", "error")]
    + [(name, pa.int64() if name.startswith("n_") else pa.float64()) for name in SCORES]
    + [(name, pa.string()) for name in ("engine", "note", "params", "versions")]
)


@dataclass(frozen=True)
class Tables:
    results: pd.DataFrame
    datasets: pd.DataFrame
    weights: dict[tuple[str, str], FloatArray]
    """By model and method: each dataset's first fold's anchor weights, scaled so that 1 is uniform."""
    expected_rows: int
    out_of_budget: bool = False
    """Whether the run had a budget, and rows are missing."""
    stored: pd.DataFrame | None = None
    """Under a budget: the results, with those of repeats that are not whole yet."""

    @property
    def every_row(self) -> pd.DataFrame:
        """What to count progress and failures in."""
        return self.results if self.stored is None else self.stored


def collect(manifest: Manifest, folds: FoldStore) -> Tables:
    """Read what the store holds of the manifest. Folds that have not run yet have no rows.

    Under a budget, a repeat of a dataset has rows only when every model and method has been through all of its
    folds, so that all are compared on the same rows.
    """
    parts = [RESULT_SCHEMA.empty_table()]
    first_weights = []
    for entry in sorted(manifest.units, key=lambda entry: (entry.dataset, entry.model)):
        rows = []
        for repeat, fold in manifest.splits_of(entry.dataset):
            if entry.key is None:
                unusable = MethodResult(error=manifest.datasets[entry.dataset].error)
                rows += [_row(entry, name, repeat, fold, unusable) for name in entry.methods]
            for name, result in folds.read(entry, repeat, fold).methods.items():
                rows.append(_row(entry, name, repeat, fold, result))
                if (repeat, fold) == (0, 0) and entry.methods[name].weighting and "weights" in result.arrays:
                    first_weights.append((entry, name, result.arrays["weights"]))
        rows.sort(key=lambda row: row["method"])
        parts.append(pa.Table.from_pylist(rows, schema=RESULT_SCHEMA))
    stored = pa.concat_tables(parts).combine_chunks().to_pandas()
    results = stored if manifest.budget is None else _whole_repeats(stored, manifest)
    covered, weights = set(results["dataset"].unique()), defaultdict(list)
    for entry, name, values in first_weights:
        if entry.dataset in covered:
            weights[entry.model, name].append(values * len(values))
    datasets = pd.DataFrame(
        [
            record.model_dump() | {"own_splits": record.own_splits}
            for _, record in sorted(manifest.datasets.items())
        ],
        columns=[*(name for name in DatasetRecord.model_fields if name != "own_folds"), "own_splits"],
    )
    return Tables(
        results,
        datasets.astype(dict.fromkeys(("noise", "train_size"), float)),
        {arm: np.concatenate(samples) for arm, samples in weights.items()},
        manifest.n_rows,
        out_of_budget=manifest.budget is not None and len(results) < manifest.n_rows,
        stored=None if manifest.budget is None else stored,
    )


def _whole_repeats(results: pd.DataFrame, manifest: Manifest) -> pd.DataFrame:
    planned: Counter[tuple[str, int]] = Counter()
    for entry in manifest.units:
        for repeat, _ in manifest.splits_of(entry.dataset):
            planned[entry.dataset, repeat] += len(entry.methods)
    repeats = list(zip(results["dataset"], results["repeat"], strict=True))
    found = Counter(repeats)
    return results.loc[[found[one] == planned[one] for one in repeats]].reset_index(drop=True)


def _row(entry: DatasetModel, method: str, repeat: int, fold: int, result: MethodResult) -> dict[str, Any]:
    return {
        "dataset": entry.dataset,
        "model": entry.model,
        "method": method,
        "repeat": repeat,
        "fold": fold,
        "status": "skipped" if entry.key is None else "failed" if result.error else "ok",
        "error": result.error,
        "engine": result.engine,
        "note": result.note,
        "params": json.dumps(result.params, sort_keys=True, default=str) if result.params else None,
        "versions": json.dumps(result.versions, sort_keys=True) if result.versions else None,
    } | {name: value for name, value in result.scores.items() if not math.isnan(value)}


def write_table(table: pd.DataFrame, path: Path) -> None:
    arrow = pa.Table.from_pandas(table, preserve_index=False)
    metadata = {**arrow.schema.metadata, b"pdlab_format_version": str(FORMAT_VERSION).encode()}
    with atomic_path(path) as scratch:
        pq.write_table(arrow.replace_schema_metadata(metadata), scratch)
