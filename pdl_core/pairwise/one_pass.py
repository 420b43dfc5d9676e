"""Fitting and predicting in one pass, for when the queries are known and no model need be kept."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from time import perf_counter
from typing import Any, Self

import numpy as np

from pdl_core import trees
from pdl_core.arguments import draw_seed
from pdl_core.arrays import FloatArray, IntArray
from pdl_core.inner_splits import InnerSplit, inner_splits
from pdl_core.pairwise.engines import Learner, anchor_predictions
from pdl_core.pairwise.memory import require_memory
from pdl_core.pairwise.pairs import MaxPairs, pair_count, sample_pairs
from pdl_core.pairwise.weights.crossed import InnerPredictions

FoldPredictor = Callable[[IntArray, FloatArray, int], FloatArray]
"""From a fold's training rows, its queries and a seed, to each of those rows' prediction of each query."""


@dataclass(frozen=True)
class OnePass:
    """One pair model's predictions of a set of queries, and how long they took.

    The native engine applies each tree as soon as it is grown, so there ``fit_seconds`` covers both
    steps and ``predict_seconds`` only the antisymmetrisation. Neither includes compilation.
    """

    per_anchor: FloatArray  # (n_queries, n_anchors)
    antisymmetry_error: float  # mean |h(q, a) + h(a, q)|
    engine: str
    fallback_reason: str | None
    n_pairs: int
    fit_seconds: float
    predict_seconds: float


def predict_once(
    estimator: Any,
    X: FloatArray,
    y: FloatArray,
    X_query: FloatArray,
    *,
    engine: str = "auto",
    max_pairs: MaxPairs = "auto",
    random_state: Any = None,
) -> OnePass:
    """Fit a pair model on ``X, y`` and give every anchor's prediction for each row of ``X_query``."""
    X, y, X_query = (np.asarray(array, dtype=np.float64) for array in (X, y, X_query))
    learner = Learner.choose(estimator, engine, np.vstack([X, X_query]))
    return run_once(learner, X, y, X_query, max_pairs, draw_seed(random_state))


def run_once(
    learner: Learner,
    X: FloatArray,
    y: FloatArray,
    X_query: FloatArray,
    max_pairs: MaxPairs,
    seed: int,
    weights: FloatArray | None = None,
) -> OnePass:
    """``predict_once`` with the engine already chosen."""
    n_pairs = pair_count(len(X), max_pairs)
    require_memory(learner, n_pairs, X.shape[1], keep_model=False)
    if learner.engine == "native":
        trees.warm_up(learner.estimator)
    start = perf_counter()
    model, pairs = learner.new_model(seed), sample_pairs(len(X), n_pairs, seed)
    if learner.engine == "native":
        forward, backward = model.fit_differences(X, y, X_query, pairs, weights)
        fitted = perf_counter()
    else:
        model.fit(X, y, pairs, weights)
        fitted = perf_counter()
        forward, backward = model.differences(X_query, X)
    return OnePass(
        per_anchor=anchor_predictions(y, forward, backward),
        antisymmetry_error=float(np.abs(forward + backward).mean()),
        engine=learner.engine,
        fallback_reason=learner.fallback_reason,
        n_pairs=n_pairs,
        fit_seconds=fitted - start,
        predict_seconds=perf_counter() - fitted,
    )


class CrossFit(InnerPredictions):
    """Cross-fitting: each inner fold is predicted by a pair model fitted on the other folds."""

    @classmethod
    def run(
        cls,
        learner: Learner,
        X: FloatArray,
        y: FloatArray,
        groups: Any,
        max_pairs: MaxPairs,
        seed: int,
        weights: FloatArray | None = None,
        times: Any = None,
    ) -> Self:
        """Cross-fit `learner` on all pairs."""

        def predict(train: IntArray, Q: FloatArray, fold_seed: int) -> FloatArray:
            kept = None if weights is None else weights[train]
            return run_once(learner, X[train], y[train], Q, max_pairs, fold_seed, kept).per_anchor

        return cls.by(predict, X, y, inner_splits(len(X), seed, groups=groups, times=times), seed)

    @classmethod
    def by(
        cls, predict: FoldPredictor, X: FloatArray, y: FloatArray, folds: Iterable[InnerSplit], seed: int
    ) -> Self:
        splits = enumerate(folds, seed + 1)
        return cls(X, y, [(train, held, predict(train, X[held], k)) for k, (train, held) in splits], seed)
