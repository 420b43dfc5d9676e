"""The native engine's peak memory, model size, growth with the pairs, and refusal of hopeless data.

python benchmarks/pair_memory.py [DATA] [--only peak size scaling refusal]
"""

import argparse
import pickle
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import pdll
from common import LEARNERS, learner, paper_fold, parser, peak_bytes, read_pmlb
from threadpoolctl import threadpool_limits

from pdl_core import PairwiseDifferenceRegressor, trees
from pdl_core.errors import InputError
from pdl_core.pairwise import WEIGHTINGS, learn_weights, pair_memory_bytes, predict_once

DATASET = "197_cpu_act"


def native(estimator: Any) -> PairwiseDifferenceRegressor:
    trees.warm_up(estimator)
    return PairwiseDifferenceRegressor(estimator, engine="native", max_pairs=None, random_state=0)


def large_fold(data: Path, estimator: Any) -> tuple[int, int, float]:
    (X, y), (X_val, y_val), (X_test, _) = paper_fold(*read_pmlb(data, DATASET, 20), 1200)
    trees.warm_up(estimator)
    before, start = peak_bytes(), perf_counter()
    with threadpool_limits(1):
        once = predict_once(estimator, X, y, np.vstack([X_val, X_test]), max_pairs=None, random_state=0)
        for name in WEIGHTINGS:
            learn_weights(name, once.per_anchor[: len(y_val)], y_val, X, random_state=0)
    return before, peak_bytes(), perf_counter() - start


def peak(options: argparse.Namespace) -> None:
    estimator = learner("ExtraTrees", options.trees)
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        before, after, seconds = fresh.submit(large_fold, options.data, estimator).result()
    estimate = pair_memory_bytes(estimator, 1200, 20, max_pairs=None)
    print(
        f"A fold of 1,200 anchors x 20 features, {estimator.n_estimators} extra trees, ten weightings: {seconds:.0f} s"
    )
    print(
        f"  the process peaks at {after / 1e6:.0f} MB, from {before / 1e6:.0f}; estimate {estimate / 1e6:.0f}"
    )


def size(options: argparse.Namespace) -> None:
    train = paper_fold(*read_pmlb(options.data, DATASET, 16), 224)[0]
    for name in ("ExtraTrees", "RandomForest"):
        estimator = learner(name, 3)
        theirs = pdll.PairwiseDifferenceRegressor(estimator, max_pairs=None, max_anchors=None).fit(*train)
        peer = len(pickle.dumps(theirs))  # scikit-learn pickles its nodes as they are
        ours = native(estimator)
        tracemalloc.start()
        ours.fit(*train)
        held = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        print(
            f"{name}, 3 trees, 224 x 16: pdll {peer / 1e6:.1f} MB; "
            f"ours is 1/{peer / held:.1f} of that in memory and 1/{peer / len(pickle.dumps(ours)):.1f} pickled"
        )


def scaling(options: argparse.Namespace) -> None:
    X, y = read_pmlb(options.data, DATASET, 16)
    for name in LEARNERS:
        model, times = native(learner(name, 10 if name == "GradientBoosting" else 3)), []
        for n_rows in (71, 224, 708):
            train, _, (X_test, _) = paper_fold(X, y, n_rows)
            runs = []
            for _ in range(3 if n_rows < 708 else 2):
                start = perf_counter()
                model.fit(*train).predict(X_test)
                runs.append(perf_counter() - start)
            times.append(min(runs))
        print(
            f"{name:21} 71 to 224 rows: {times[1] / times[0]:.1f} times; 224 to 708: {times[2] / times[1]:.1f}"
        )


def refusal(options: argparse.Namespace) -> None:
    X, y = read_pmlb(options.data, "201_pol")
    start = perf_counter()
    try:
        PairwiseDifferenceRegressor(max_pairs=None).fit(X, y)
    except InputError as error:
        print(f"{len(X):,} rows, after {perf_counter() - start:.2f} s: {error}")


def main() -> None:
    parts = {part.__name__: part for part in (peak, size, scaling, refusal)}
    arguments = parser(__doc__)
    arguments.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    arguments.add_argument("--trees", type=int, help="cap the trees in the large fold")
    options = arguments.parse_args()
    for name in options.only:
        parts[name](options)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
