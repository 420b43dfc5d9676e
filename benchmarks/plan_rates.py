"""Measure the rates behind `pdlab plan`, and print them as rows for pdl_core/evaluation/cost.py.

python benchmarks/plan_rates.py plain|native|weighting [MODEL ...] [--data ../shared/data]
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import parser
from scipy.optimize import least_squares
from threadpoolctl import threadpool_limits

from pdl_core.arrays import FloatArray
from pdl_core.data import Dataset, DataSpec, expand, load
from pdl_core.evaluation.cost import Rate
from pdl_core.evaluation.fold import FoldTask, evaluate_fold
from pdl_core.evaluation.methods import default_methods, find_method
from pdl_core.evaluation.models import Model
from pdl_core.evaluation.splits import Splitter

SHAPES = {  # rows of the table and features
    "plain": [(60, 4), (60, 20), (500, 4), (500, 20), (4000, 4), (4000, 20)],
    "native": [(30, 4), (30, 20), (110, 4), (110, 20), (280, 4), (280, 20)],
    "weighting": [(40, 8), (100, 8), (250, 8), (600, 8), (1000, 8)],
}


def measure(part: str, name: str, whole: Dataset, rows: int, features: int) -> tuple[float, int, float]:
    dataset = replace(whole, X=whole.X.iloc[:rows, -features:], y=whole.y[:rows])
    methods = {"plain": ["plain-full"], "native": ["pdr-full"]}.get(part) or default_methods()[1:-2]
    results = evaluate_fold(
        dataset, FoldTask(Model(name), list(map(find_method, methods)), Splitter())
    ).methods
    first, *weighted = (result.scores for result in results.values())
    if weighted:
        seconds = np.mean([scores["fit_seconds"] - first["fit_seconds"] for scores in weighted])
        return first["n_train"] * (0.8 * rows - first["n_train"]), 10, seconds
    return (
        first["n_train"] ** (2 if part == "native" else 1),
        features,
        first["fit_seconds"] + first["predict_seconds"],
    )


def fit_rate(points: list[tuple[float, int, float]]) -> tuple[Rate, float]:
    def misses(values: FloatArray) -> list[float]:
        return [np.log(Rate(*values).seconds(rows, features) / seconds) for rows, features, seconds in points]

    found = least_squares(
        misses, [0.01, 1, 1, 0.5], bounds=([0, 1e-6, 0.3, 0], [100, 1e4, 2, 2]), x_scale="jac"
    )
    return Rate(*(float(f"{value:.3g}") for value in found.x.round(5))), float(
        np.exp(np.abs(found.fun).max())
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=SHAPES)
    parser.add_argument("models", nargs="*", default=["ExtraTree"])
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    arguments = parser.parse_args()
    (spec,) = expand(DataSpec(str(arguments.data / "pmlb/197_cpu_act/197_cpu_act.tsv.gz")))
    whole = load(spec, Path())
    with threadpool_limits(1):
        for model in arguments.models:
            shapes = SHAPES[arguments.part]
            points = [measure(arguments.part, model, whole, *shape) for shape in [shapes[0], *shapes]][1:]
            rate, worst = fit_rate(points)
            print(f'"{model}": Rate{tuple(rate)},  # within {worst:.2f}x', flush=True)
