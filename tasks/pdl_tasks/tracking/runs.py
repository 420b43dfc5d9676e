"""The MLflow run of one dataset x model x method."""

import colorsys
import json
import math
import platform
from collections.abc import Iterator, Mapping
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pdl_core import __version__
from pdl_core.evaluation.results import SCORES, FoldResult
from pdl_tasks.digest import digest
from pdl_tasks.redaction import public_value, redact_params
from pdl_tasks.store import DatasetModel, Experiment, Manifest
from pdl_tasks.tracking.run_index import RunContent

PER_FOLD = ("mae", "nmae", "mse", "r2", "coverage")
"""Logged fold by fold, and with a standard error. Every score has a mean."""
LARGEST_CSV = 50_000
"""Rows. The UI previews CSV; a larger table goes to Parquet."""

Folds = dict[tuple[int, int], FoldResult]


@cache
def versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("scikit-learn", "numpy", "scipy", "pandas", "numba")}
    found = {"pdlab": __version__, "python": platform.python_version(), **libraries}
    return {f"version.{name}": number for name, number in found.items()}


def weighting_labels(manifest: Manifest) -> dict[str, str]:
    """Each method's parameter ``weighting``. No two methods share one, so that no average mixes them."""
    labels: dict[str, str] = {}
    for name, method in sorted(manifest.methods().items(), key=lambda item: (len(item[0]), item[0])):
        label = method.weighting or ("uniform" if name.startswith("pdr") else "none")
        labels[name] = name if label in labels.values() else label
    return labels


def arm_colour(position: int) -> str:
    """A colour of its own for each arm: steps of the golden angle never repeat a hue."""
    red, green, blue = colorsys.hls_to_rgb(0.58 + 0.382 * position, (0.42, 0.62, 0.28)[position % 3], 0.8)
    return f"#{int(255 * red):02x}{int(255 * green):02x}{int(255 * blue):02x}"


def arm_slot(params: Mapping[str, Any]) -> str:
    """The slot of the arm to which a run with these parameters belongs."""
    return digest(params.get("model"), params.get("method"))


def public_params(params: Mapping[str, Any]) -> dict[str, str]:
    """Parameters as text that may leave the home."""
    return _public("", redact_params(params))


def public_choice(params: Mapping[str, Any]) -> dict[str, Any]:
    """What a search chose, as it may leave the home. Numbers stay numbers."""
    return {
        name: params[name] if text == str(params[name]) else text
        for name, text in public_params(params).items()
    }


def _public(prefix: str, texts: Mapping[str, str]) -> dict[str, str]:
    """Parameters without their free text. The name of a user's function is no secret."""
    functions = ("use", "pair_features") if prefix == "method." else ()
    return {
        prefix + name: text if name in functions else public_value(name, text) for name, text in texts.items()
    }


def _slot_and_key(manifest: Manifest, unit: DatasetModel, method: str) -> tuple[str, str]:
    key = digest(unit.key, unit.methods[method].key, manifest.repeats, manifest.tracking["artifacts"])
    return digest(unit.dataset, unit.model, method), key


def planned_runs(manifest: Manifest) -> dict[str, str]:
    """The key of each result run that belongs to this plan, by slot."""
    return dict(_slot_and_key(manifest, unit, method) for unit in manifest.units for method in unit.methods)


def result_runs(experiment: Experiment, manifest: Manifest, unit: DatasetModel) -> Iterator[RunContent]:
    """A run for each method of a dataset x model that has results in the store."""
    splits = manifest.splits_of(unit.dataset)
    stored = {split: experiment.folds.read(unit, *split) for split in splits}
    record, labels = manifest.datasets[unit.dataset], weighting_labels(manifest)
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
            "weighting": labels[method],
            "family": record.family,
            "n_rows": record.n_rows,
            "n_features": record.n_features,
            "train_size": record.train_size,
            "data_hash": record.fingerprint,
            **manifest.protocol,
            "folds": sum(repeat == 0 for repeat, _ in splits),
            "repeats": splits[-1][0] + 1,
            "split": record.split_kind,
            "replicates": record.replicates,
            "target": record.target,
            "model_source": unit.source,
            "method_source": variant.source,
            **_public("model.", unit.params),
            **_public("method.", variant.params),
        }
        used = {
            f"version.{name}": v for fold in ok.values() for name, v in fold.methods[method].versions.items()
        }
        with_artifacts = bool(ok) and manifest.tracking["artifacts"]
        title = f"{method} / {unit.model} / {unit.dataset}"
        write = partial(_write_artifacts, ok, method, title, variant.weighting is not None)
        yield RunContent(
            title,
            *_slot_and_key(manifest, unit, method),
            params={name: value for name, value in params.items() if value is not None},
            metrics=list(_metrics(ok, method, splits)),
            tags=versions() | used | ({"error": errors[0]} if errors else {}),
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
    for step in scores:
        for name, value in public_choice(folds[splits[step]].methods[method].params).items():
            if name.isidentifier() and isinstance(value, int | float) and math.isfinite(value):
                yield f"tuned.{name}", float(value), step


def _write_artifacts(folds: Folds, method: str, title: str, weighted: bool, folder: Path) -> None:
    predictions: list[dict[str, Any]] = []
    weights: list[dict[str, Any]] = []
    scales, choices = [], []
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
        if result.params:
            choices.append(where | public_choice(result.params))
        if result.feature_scales:
            scales.append(where | {"scales": result.feature_scales})
    for name, parts in (("predictions", predictions), ("anchor_weights", weights)):
        if not parts:
            continue
        table = pd.concat(map(pd.DataFrame, parts), ignore_index=True)
        if len(table) <= LARGEST_CSV:
            table.to_csv(folder / f"{name}.csv", index=False)
        else:
            table.to_parquet(folder / f"{name}.parquet")
        if weighted and parts is weights:
            from pdl_tasks.tracking.weights_picture import weights_picture

            weights_picture(title, table).savefig(folder / f"{name}.svg")
    if choices:
        (folder / "tuned.json").write_text(json.dumps(choices, indent=1), encoding="utf-8")
    if scales:
        (folder / "feature_scales.json").write_text(json.dumps(scales, indent=1), encoding="utf-8")
