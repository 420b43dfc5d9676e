"""PDR beside pdll 1.0 on all pairs and anchors, one thread each: fit and predict, weights, a whole fold.

    python benchmarks/pair_speed.py [DATA] [--rows 60 224 600] [--learners NAME ...] [--trees N]

pdll needs about ten minutes at 224 rows, and well over an hour at 600 without --trees and --no-weights.
Compilation is outside the timings.
"""

from collections.abc import Callable
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
import pdll
from common import Results, Rows, learner, paper_fold, parser, read_pmlb
from threadpoolctl import threadpool_limits

from pdl_core import PairwiseDifferenceRegressor, trees
from pdl_core.pairwise import WEIGHTINGS, learn_weights, predict_once


def seconds(function: Callable[..., Any], *args: Any, **options: Any) -> float:
    start = perf_counter()
    function(*args, **options)
    return perf_counter() - start


def time_regressor(model: Any, fold: list[Rows], weightings: list[str], **options: Any) -> dict[str, float]:
    """Seconds in each call of the interface that both packages have."""
    train, validation, (X_test, _) = fold
    times = {
        "fit": seconds(model.fit, *train),
        "predict": seconds(model.predict, X_test),
        "learn": 0,
        "apply": 0,
    }
    for name in weightings:
        times["learn"] += seconds(model.learn_anchor_weights, *validation, method=name, **options)
        times["apply"] += seconds(model.predict, X_test)
    return times


def time_one_pass(estimator: Any, fold: list[Rows], weightings: list[str]) -> dict[str, float]:
    """Seconds for a fold as the pipeline runs it: each query is predicted once, for all weightings."""
    (X, y), (X_val, y_val), (X_test, _) = fold
    start = perf_counter()
    once = predict_once(
        estimator, X, y, np.vstack([X_val, X_test]), engine="native", max_pairs=None, random_state=0
    )
    validation, test = np.split(once.per_anchor, [len(y_val)])
    predicted = perf_counter()
    for name in weightings:
        test @ learn_weights(name, validation, y_val, X, random_state=0)
    return {"fold": perf_counter() - start, "solve": perf_counter() - predicted}


def measure(estimator: Any, fold: list[Rows], weightings: list[str]) -> dict[str, dict[str, float]]:
    trees.warm_up(estimator)
    time_one_pass(estimator, [(X[:12], y[:12]) for X, y in fold], weightings)  # first-call imports
    ours = PairwiseDifferenceRegressor(estimator, engine="native", max_pairs=None, n_jobs=1, random_state=0)
    theirs = pdll.PairwiseDifferenceRegressor(estimator, max_pairs=None, max_anchors=None, random_state=0)
    return {
        "ours": time_regressor(ours, fold, weightings) | time_one_pass(estimator, fold, weightings),
        "pdll": time_regressor(theirs, fold, weightings, enable_warnings=False),
    }


def show(measured: dict[str, Any], with_weights: bool) -> None:
    ours, theirs = (
        pd.DataFrame({name: m[side] for name, m in measured.items()}).T for side in ("ours", "pdll")
    )
    comparisons = {"fit and predict": (theirs["fit"] + theirs["predict"], ours["fit"] + ours["predict"])}
    if with_weights:
        comparisons |= {
            "ten calls of learn_anchor_weights": (theirs["learn"], ours["learn"]),
            "ten weightings in a fold, the validation rows being predicted already": (
                theirs["learn"],
                ours["solve"],
            ),
            "a whole fold: fit, ten weightings, eleven predictions": (theirs.sum(axis=1), ours["fold"]),
        }
    for title, (slow, fast) in comparisons.items():
        table = pd.DataFrame({"pdll (s)": slow, "pdlab (s)": fast})
        table.loc["all"] = table.sum()
        table["ratio"] = (table["pdll (s)"] / table["pdlab (s)"]).round(1)
        print(f"\n{title}\n{table.round(3).to_string()}")


def main() -> None:
    arguments = parser(__doc__, in_pieces=True)
    arguments.add_argument("--rows", nargs="+", type=int, default=[60, 224], help="training rows")
    arguments.add_argument("--dataset", default="197_cpu_act", help="its first 16 features are used")
    arguments.add_argument("--trees", type=int, help="cap n_estimators on both sides")
    arguments.add_argument("--no-weights", action="store_true", help="time only fit and predict")
    options = arguments.parse_args()
    X, y = read_pmlb(options.data, options.dataset, 16)
    results, weightings = Results(options.results), [] if options.no_weights else list(WEIGHTINGS)
    for n_rows in options.rows:
        setting = f"{options.dataset}, {n_rows} x {X.shape[1]}, {options.trees or 'default'} trees"
        fold, measured = paper_fold(X, y, n_rows), {}
        for name in options.learners:
            key = f"{setting}, {len(weightings)} weightings, {name}"
            measured[name] = results.measure(key, measure, learner(name, options.trees), fold, weightings)
        print(f"\n== {setting}")
        show(measured, bool(weightings))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
