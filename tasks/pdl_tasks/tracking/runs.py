"""The MLflow run of one dataset x model x method."""

import json
import math
import platform
from collections.abc import Iterator
from functools import cache, partial
from importlib.metadata import version
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pdl_core import __version__
from pdl_core.evaluation.results import SCORES, FoldResult
from pdl_tasks.digest import digest
from pdl_tasks.store import DatasetModel, Experiment, Manifest
from pdl_tasks.tracking.run_index import RunContent
from pdl_tasks.tracking.weights_picture import weights_picture

PER_FOLD = ("mae", "nmae", "mse", "r2", "coverage")
"""Logged fold by fold, and with a standard error. Every score has a mean."""
LARGEST_CSV = 50_000
"""Rows. The UI previews CSV; a larger table goes to Parquet."""

COLOUR = "mlflow.runColor"
COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d62728", "#56b4e9", "#8c564b", "#f0e442", "#6a3d9a"),
    *("#a6d854", "#999999", "#ff9896", "#003f5c", "#c5b0d5", "#808000", "#17becf", "#e7298a", "#ffbb78"),
)
"""Only its colour ties a bar to its run, and MLflow's own choices repeat."""

Folds = dict[tuple[int, int], FoldResult]


@cache
def versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("scikit-learn", "numpy", "scipy", "pandas", "numba")}
    found = {"pdlab": __version__, "python": platform.python_version(), **libraries}
    return {f"version.{name}": number for name, number in found.items()}


def weighting_label(method: str, weighting: str | None) -> str:
    return weighting or ("uniform" if method.startswith("pdr") else "none")


def short_name(method: str, weighting: str | None) -> str:
    """A method's name with what sets it apart first, since the UI cuts names at their end."""
    return method.removeprefix("pdr-") if weighting else "unweighted" if method == "pdr" else method


def method_colours(manifest: Manifest) -> dict[str, str]:
    """The weightings get the colours that differ most."""
    methods = manifest.methods()
    weighted_first = sorted(methods, key=lambda name: methods[name].weighting is None)
    return dict(zip(weighted_first, cycle(COLOURS))) | {"pdr": "#222222"}


def unit_runs(experiment: Experiment, manifest: Manifest, unit: DatasetModel) -> Iterator[RunContent]:
    """A run for each of the unit's methods that has results in the store."""
    splits = manifest.splits_of(unit.dataset)
    stored = {split: experiment.folds.read(unit, *split) for split in splits}
    record, colours = manifest.datasets[unit.dataset], method_colours(manifest)
    for method, variant in unit.methods.items():
        present = {split: fold for split, fold in stored.items() if method in fold.methods}
        if not present:
            continue
        ok = {split: fold for split, fold in present.items() if not fold.methods[method].error}
        errors = [present[split].methods[method].error for split in present if split not in ok]
        params = {
            "dataset": unit.dataset,
            "model": unit.model,
            "method": method,
            "weighting": weighting_label(method, variant.weighting),
            "family": record.family,
            "n_rows": record.n_rows,
            "n_features": record.n_features,
            "train_size": record.train_size,
            "data_hash": record.fingerprint,
            **manifest.protocol,
            "folds": sum(repeat == 0 for repeat, _ in splits),
            "repeats": splits[-1][0] + 1,
            "split": record.split_kind,
            "target": record.target,
            "model_source": unit.source,
            "method_source": variant.source,
            **{f"model.{name}": value for name, value in unit.params.items()},
            **{f"method.{name}": value for name, value in variant.params.items()},
        }
        with_artifacts = bool(ok) and manifest.tracking["artifacts"]
        title = f"{short_name(method, variant.weighting)} / {unit.model} / {unit.dataset}"
        write = partial(_write_artifacts, ok, method, title, variant.weighting is not None)
        yield RunContent(
            name=title,
            slot=digest(unit.dataset, unit.model, method),
            key=digest(unit.key, variant.key, manifest.repeats, manifest.tracking["artifacts"]),
            params={name: value for name, value in params.items() if value is not None},
            metrics=list(_metrics(ok, method, splits)),
            tags=versions() | {COLOUR: colours[method]} | ({"error": errors[0]} if errors else {}),
            failed=bool(errors),
            write_artifacts=write if with_artifacts else None,
            dataset=record,
        )


def _metrics(folds: Folds, method: str, splits: list[tuple[int, int]]) -> Iterator[tuple[str, float, int]]:
    """A mean's step is the number of folds in it, so that a fuller mean is always the latest."""
    scores = {
        step: folds[split].methods[method].scores for step, split in enumerate(splits) if split in folds
    }
    for name in SCORES:
        by_step = {step: one[name] for step, one in scores.items() if math.isfinite(one.get(name, math.nan))}
        if not by_step:
            continue
        values = np.array(list(by_step.values()), dtype=float)
        yield name, float(values.mean()), len(values)
        if name in PER_FOLD:
            yield from ((f"fold_{name}", value, step) for step, value in by_step.items())
            if len(values) > 1:
                yield f"{name}_sem", float(values.std(ddof=1) / math.sqrt(len(values))), len(values)


def _write_artifacts(folds: Folds, method: str, title: str, weighted: bool, folder: Path) -> None:
    predictions: list[dict[str, Any]] = []
    weights: list[dict[str, Any]] = []
    scales = []
    for (repeat, fold), stored in folds.items():
        result, where = stored.methods[method], {"repeat": repeat, "fold": fold}
        arrays = result.arrays
        predictions.append(
            where
            | {"row": stored.arrays["test_rows"].astype(int), "truth": stored.arrays["truth"]}
            | {"prediction": arrays["predictions"]}
            | {name: arrays[name] for name in ("lower", "upper") if name in arrays}
        )
        if "weights" in arrays:
            weights.append(where | {"row": arrays["anchor_rows"].astype(int), "weight": arrays["weights"]})
        if result.feature_scales:
            scales.append(where | {"scales": result.feature_scales})
    for name, parts in (("predictions", predictions), ("anchor_weights", weights)):
        if parts:
            columns = {
                column: np.concatenate([np.broadcast_to(part[column], len(part["row"])) for part in parts])
                for column in parts[0]
            }
            if len(columns["row"]) <= LARGEST_CSV:
                pd.DataFrame(columns).to_csv(folder / f"{name}.csv", index=False)
            else:
                pd.DataFrame(columns).to_parquet(folder / f"{name}.parquet")
    if weighted and weights:
        picture = weights_picture(title, [(part["row"], part["weight"]) for part in weights])
        (folder / "anchor_weights.svg").write_text(picture, encoding="utf-8")
    if scales:
        (folder / "feature_scales.json").write_text(json.dumps(scales, indent=1), encoding="utf-8")
