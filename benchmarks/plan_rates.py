"""Fit the rates behind `pdlab plan`, and print them as rows for pdl_core/evaluation/cost.py.

    python benchmarks/plan_rates.py [DATA] --part plain|native|weighting --models NAME ... [--stored NAME ...]

The times come from a few folds of one table, cut to several shapes; or, with --stored, from experiments.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from common import parser
from scipy.optimize import least_squares
from threadpoolctl import threadpool_limits

from pdl_core.arrays import FloatArray
from pdl_core.data import Dataset, DataSpec, load
from pdl_core.evaluation.cost import Rate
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


def main() -> None:
    command = parser(__doc__)
    command.add_argument("--part", choices=SHAPES, required=True)
    command.add_argument("--models", nargs="+", default=["ExtraTree"])
    command.add_argument("--stored", nargs="+", metavar="NAME", help="finished experiments")
    command.add_argument("--home", type=Path)
    options = command.parse_args()
    for model in options.models:
        if options.stored:
            experiments = [Experiment(Home.at(options.home), name) for name in options.stored]
            points = [
                one for experiment in experiments for one in stored_points(options.part, model, experiment)
            ]
        else:
            whole = load(DataSpec("pmlb:197_cpu_act", folder=str(options.data / "pmlb")), Path())
            points = measured_points(options.part, model, whole)
        rate, worst = fit_rate(points, MAX_ROW_POWERS[options.part])
        print(f'"{model}": Rate{tuple(rate)},  # within {worst:.2f}x on {len(points)} shapes', flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
