"""The compiled engine beside pdll 1.0 and scikit-learn, on all pairs and anchors. Compilation is not timed."""

import pickle
import tracemalloc
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
import pdll
from common import (
    DATA,
    LEARNERS,
    REAL_PMLB,
    Gather,
    Learners,
    Results,
    Rows,
    learner,
    paper_fold,
    peak_bytes,
    read_pmlb,
    run_part,
)
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from pdl_core import PairwiseDifferenceRegressor
from pdl_core.arrays import FloatArray
from pdl_core.errors import InputError
from pdl_core.pairwise import PAPER_WEIGHTINGS, learn_weights, pair_memory_bytes, predict_once
from pdl_core.trees import warm_up

DATASET = "197_cpu_act"
SECONDS_OF_ROUNDS = 10  # Both sides take turns for this long, and the median counts.
REPEATS = {"DecisionTree": 60, "ExtraTree": 100, "GradientBoosting": 5, "HistGradientBoosting": 3}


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
    warm_up(estimator)
    time_one_pass(estimator, [(X[:12], y[:12]) for X, y in fold], weightings)  # first-call imports
    ours = PairwiseDifferenceRegressor(estimator, engine="native", max_pairs=None, n_jobs=1, random_state=0)
    theirs = pdll.PairwiseDifferenceRegressor(estimator, max_pairs=None, max_anchors=None, random_state=0)
    rounds: dict[str, list[dict[str, float]]] = {"ours": [], "pdll": []}
    start = perf_counter()
    while perf_counter() - start < SECONDS_OF_ROUNDS:
        rounds["ours"].append(
            time_regressor(ours, fold, weightings) | time_one_pass(estimator, fold, weightings)
        )
        rounds["pdll"].append(time_regressor(theirs, fold, weightings, enable_warnings=False))
    return {side: pd.DataFrame(times).median().to_dict() for side, times in rounds.items()}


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


def speed(
    data: Path = DATA,
    rows: int = 224,
    learners: Learners = LEARNERS,
    trees: int | None = None,
    weights: bool = True,
    results: Gather = None,
) -> None:
    """Fit and predict, the weightings and a whole fold, beside pdll.

    pdll needs about ten minutes at 224 training rows, and well over an hour at 600 without --trees, which
    caps n_estimators on both sides, and --no-weights.
    """
    fold, weightings = (
        paper_fold(*read_pmlb(data, DATASET, 16), rows),
        list(PAPER_WEIGHTINGS) if weights else [],
    )
    setting, gathered = (
        f"{rows} rows, {trees or 'default'} trees, {len(weightings)} weightings",
        Results(results),
    )
    measured = {
        name: gathered.measure(f"{setting}, {name}", measure, learner(name, trees), fold, weightings)
        for name in learners
    }
    show(measured, weights)


def errors(name: str, X: FloatArray, y: FloatArray, repeat: int) -> list[float]:
    """One repeat's MAE for each engine."""
    estimator, n_train = learner(name, 10), 30
    if name == "HistGradientBoosting":
        estimator.max_iter, n_train = 20, min(101, len(X) - 10)
    train, test = np.split(np.random.default_rng(repeat).permutation(len(X))[: n_train + 100], [n_train])
    scaler = StandardScaler().fit(X[train])
    fold = scaler.transform(X[train]), y[train], scaler.transform(X[test])
    passes = [predict_once(estimator, *fold, engine=e, random_state=repeat) for e in ("native", "sklearn")]
    return [float(np.abs(once.per_anchor.mean(axis=1) - y[test]).mean()) for once in passes]


def accuracy(data: Path = DATA, learners: Learners = LEARNERS, results: Gather = None) -> None:
    """Test MAE over the scikit-learn engine's, on real PMLB sets.

    Each repeat draws a few training rows and tests on up to 100 others; both engines get the same rows, and
    their own random numbers. The interval comes from the spread over repeats. To keep scikit-learn's side to
    minutes, ensembles have 10 trees. HistGradientBoosting gets 101 rows, since it is random only above
    10,000 pairs.
    """
    sets, gathered = [read_pmlb(data, name) for name in REAL_PMLB.split()], Results(results)

    def all_sets(name: str, repeat: int) -> list[list[float]]:
        return [errors(name, X, y, repeat) for X, y in sets]

    for name in learners:
        repeats = REPEATS.get(name, 20)
        mae = np.array([gathered.measure(f"{name}, {r}", all_sets, name, r) for r in range(repeats)])
        native, peer = np.moveaxis(mae, 2, 0)  # each (repeats, sets)
        ratio = np.exp(np.log(native.mean(axis=0) / peer.mean(axis=0)).mean())
        by_repeat = (native / native.mean(axis=0) - peer / peer.mean(axis=0)).mean(axis=1)
        margin = 2 * by_repeat.std(ddof=1) / np.sqrt(repeats)
        print(
            f"{name:21} {ratio:.4f} ± {margin:.4f} (2 standard errors; {len(sets)} sets, {repeats} repeats)"
        )


def native(estimator: Any) -> PairwiseDifferenceRegressor:
    warm_up(estimator)
    return PairwiseDifferenceRegressor(estimator, engine="native", max_pairs=None, random_state=0)


def large_fold(data: Path, estimator: Any) -> tuple[int, int, float]:
    (X, y), (X_val, y_val), (X_test, _) = paper_fold(*read_pmlb(data, DATASET, 20), 1200)
    warm_up(estimator)
    before, start = peak_bytes(), perf_counter()
    with threadpool_limits(1):
        once = predict_once(estimator, X, y, np.vstack([X_val, X_test]), max_pairs=None, random_state=0)
        for name in PAPER_WEIGHTINGS:
            learn_weights(name, once.per_anchor[: len(y_val)], y_val, X, random_state=0)
    return before, peak_bytes(), perf_counter() - start


def peak(data: Path = DATA, trees: int | None = None) -> None:
    """The peak memory of one large fold, with at most --trees trees."""
    estimator = learner("ExtraTrees", trees)
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        before, after, seconds = fresh.submit(large_fold, data, estimator).result()
    estimate = pair_memory_bytes(estimator, 1200, 20, max_pairs=None)
    print(
        f"A fold of 1,200 anchors x 20 features, {estimator.n_estimators} extra trees, ten weightings: {seconds:.0f} s"
    )
    print(
        f"  the process peaks at {after / 1e6:.0f} MB, from {before / 1e6:.0f}; estimate {estimate / 1e6:.0f}"
    )


def size(data: Path = DATA) -> None:
    """A fitted forest's size, beside pdll's."""
    train = paper_fold(*read_pmlb(data, DATASET, 16), 224)[0]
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


def growth(data: Path = DATA) -> None:
    """The cost in time of ten times the pairs."""
    X, y = read_pmlb(data, DATASET, 16)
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


def refusal(data: Path = DATA) -> None:
    """How soon a fit that cannot finish is refused."""
    X, y = read_pmlb(data, "201_pol")
    start = perf_counter()
    try:
        PairwiseDifferenceRegressor(max_pairs=None).fit(X, y)
    except InputError as error:
        print(f"{len(X):,} rows, after {perf_counter() - start:.2f} s: {error}")


if __name__ == "__main__":
    run_part(__doc__, speed, accuracy, peak, size, growth, refusal)
