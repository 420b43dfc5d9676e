"""The rates behind `pdlab plan`, and the error of its estimates."""

from ast import literal_eval
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from math import ceil
from pathlib import Path

import numpy as np
import pandas as pd
from common import DATA, run_part
from scipy.optimize import least_squares

from pdl_conf import load_config
from pdl_core.arrays import FloatArray
from pdl_core.data import Dataset, DataSpec, load
from pdl_core.data.sources import find_members
from pdl_core.evaluation.cost import FoldShape, Rate, fold_seconds
from pdl_core.evaluation.fold import FoldTask, evaluate_fold
from pdl_core.evaluation.methods import default_methods, find_method
from pdl_core.evaluation.models import Model
from pdl_core.evaluation.splits import Splitter
from pdl_tasks.home import Home
from pdl_tasks.store import Experiment

SHAPES = {  # rows of the table and features
    "plain": [(60, 4), (60, 20), (500, 4), (500, 20), (4000, 4), (4000, 20)],
    "native": [(30, 4), (30, 20), (110, 4), (110, 20), (280, 4), (280, 20)],
    "weighting": [(40, 8), (100, 8), (250, 8), (600, 8), (1000, 8)],
}
METHODS = {"plain": ["plain-full"], "native": ["pdr-full"], "weighting": default_methods()[1:-2]}
MAX_ROW_POWERS = {"plain": 2, "native": 1.1, "weighting": 1.5}
"""A steeper law may suit small tables, but it would not hold for large ones."""
SCORES = ["n_train", "n_features", "fit_seconds", "predict_seconds"]

Point = tuple[float, float, float]
"""A `Rate`'s rows and features, and the seconds that they took."""


def point(part: str, scores: pd.DataFrame) -> Point:
    """From the ``SCORES`` of one dataset, by method."""
    first = scores.loc[METHODS[part][0]]
    if part == "weighting":
        seconds = scores.loc[METHODS[part][1:], "fit_seconds"].mean() - first["fit_seconds"]
        return first["n_train"] ** 2 * 3 / 7, 10, seconds
    rows = first["n_train"] ** (2 if part == "native" else 1)
    return rows, first["n_features"], first["fit_seconds"] + first["predict_seconds"]


def measured_points(part: str, model: str, whole: Dataset) -> list[Point]:
    task, points = FoldTask(Model(model), list(map(find_method, METHODS[part])), Splitter()), []
    for rows, features in [SHAPES[part][0], *SHAPES[part]]:
        dataset = replace(whole, X=whole.X.iloc[:rows, -features:], y=whole.y[:rows])
        scores = {name: result.scores for name, result in evaluate_fold(dataset, task).methods.items()}
        points.append(point(part, pd.DataFrame(scores).T.assign(n_features=features)))
    return points[1:]  # the first also loads the code


def stored_points(part: str, model: str, experiment: Experiment) -> list[Point]:
    """Without the folds that searched a grid."""
    results = pd.read_parquet(experiment.results).query("model == @model and status == 'ok'")
    results = results[~results["note"].fillna("").str.contains("grid")]
    widths = {name: record.n_features for name, record in experiment.manifest().datasets.items()}
    results = results.assign(n_features=results["dataset"].map(widths))
    return [point(part, rows.groupby("method")[SCORES].median()) for _, rows in results.groupby("dataset")]


def fit_rate(points: list[Point], max_row_power: float) -> tuple[Rate, float]:
    """The rate, and the largest factor by which it misses. Long fits count for more."""
    rows, features, seconds = np.array(points).T

    def misses(values: FloatArray) -> FloatArray:
        return np.log(Rate(*values).seconds(rows, features) / seconds)

    found = least_squares(
        lambda values: misses(values) * seconds**0.25,
        [0.01, 1, 1, 0.5 if np.ptp(features) else 0],
        bounds=([0, 1e-6, 0.3, 0], [100, 1e4, max_row_power, 2 if np.ptp(features) else 1e-9]),
        x_scale="jac",
    ).x
    return Rate(*(float(f"{value:.3g}") for value in found.round(5))), float(
        np.exp(np.abs(misses(found)).max())
    )


def rates(
    part: str, models: list[str], data: Path = DATA, stored: list[str] | None = None, home: Path | None = None
) -> None:
    """Fit the rates of PART (plain, native or weighting), and print rows for pdl_core/evaluation/cost.py.

    The times come from a few folds of one table, cut to several shapes; or from --stored experiments.
    """
    for model in models:
        if stored:
            experiments = [Experiment(Home.at(home), name) for name in stored]
            points = [one for experiment in experiments for one in stored_points(part, model, experiment)]
        else:
            whole = load(DataSpec("pmlb:197_cpu_act", folder=str(data / "pmlb")), Path())
            points = measured_points(part, model, whole)
        rate, worst = fit_rate(points, MAX_ROW_POWERS[part])
        print(f'"{model}": Rate{tuple(rate)},  # within {worst:.2f}x on {len(points)} shapes', flush=True)


def fold_shape(n_rows: int, n_features: int, test_share: float, train_size: int | None = None) -> FoldShape:
    n_test = ceil(test_share * n_rows)
    n_full = train_size or n_rows - n_test
    return FoldShape(int(0.7 * n_full), n_full, n_test, n_features)


def core_seconds(experiment: Experiment) -> Iterator[dict[str, object]]:
    """A row per dataset x model, but for copies of a dataset, which share their files.

    The tables must have no nominal columns, and the models no labels.
    """
    manifest = experiment.manifest()
    test_share = manifest.protocol["holdout"] or 1 / manifest.folds
    uses = Counter(unit.key for unit in manifest.units)
    for unit in (unit for unit in manifest.units if uses[unit.key] == 1):
        record = manifest.datasets[unit.dataset]
        grid = {
            name: literal_eval(values) for name, values in unit.params.items() if name.startswith("grid.")
        }
        task = FoldTask(Model(unit.model, grid=grid), list(map(find_method, unit.methods)))
        shape = fold_shape(record.n_rows, record.n_features, test_share, record.train_size)
        measured = [s for split in manifest.splits if (s := experiment.folds.read(unit, *split).seconds)]
        yield {
            "experiment": experiment.name,
            "model": unit.model,
            "pairs": "pdr" in unit.methods,
            "estimated": len(measured) * fold_seconds(task, shape),
            "measured": sum(measured),
        }


def preset_seconds() -> pd.Series:
    """By learner. A nominal column counts as one feature."""
    config = load_config("wpdl-paper")
    folds = config.protocol.folds
    shapes = [
        fold_shape(m.rows, m.features, 1 / folds) for m in find_members(DataSpec("suite:wpdl-231"), None)
    ]
    tasks = [FoldTask(m.model, config.methods_of(m), max_pairs=config.max_pairs) for m in config.models]
    one_fold = {task.model.name: sum(fold_seconds(task, shape) for shape in shapes) for task in tasks}
    return folds * config.protocol.repeats * pd.Series(one_fold)


def totals(rows: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    minutes = rows.groupby(by, sort=False)[["estimated", "measured"]].sum() / 60
    return minutes.assign(ratio=minutes["measured"] / minutes["estimated"])


def check(names: list[str], home: Path | None = None) -> None:
    """Set the estimates beside the measured core time of finished experiments.

    It ends with the core time of the whole wpdl-paper preset: the estimate for the shapes of its 231 datasets,
    with each learner's scaled by what its pair models measured in those experiments.
    """
    rows = pd.DataFrame([row for name in names for row in core_seconds(Experiment(Home.at(home), name))])
    for by in (["experiment", "model"], ["experiment"]):
        print("Core-minutes", totals(rows, by).round(2).to_string(), sep="\n", end="\n\n")

    hours = preset_seconds().to_frame("estimated") / 3600
    hours["scaled"] = hours["estimated"] * totals(rows[rows["pairs"]], ["model"])["ratio"]
    hours.loc["all"] = hours.sum(skipna=False)
    print("Core-hours of wpdl-paper", hours.round(1).to_string(), sep="\n")


if __name__ == "__main__":
    run_part(__doc__, rates, check)
