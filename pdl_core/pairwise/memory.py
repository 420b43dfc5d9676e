"""Estimating a pair model's peak memory, and refusing a fit that cannot finish."""

from bisect import bisect_right
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from sklearn.ensemble import BaggingRegressor, ExtraTreesRegressor, RandomForestRegressor
from sklearn.tree import DecisionTreeRegressor

from pdl_core import trees
from pdl_core.errors import InputError
from pdl_core.pairwise.engines import Learner
from pdl_core.pairwise.pairs import MaxPairs, PairFeatures, pair_count

_LOCAL_ROWS = (1000, 20_000)
_LOCAL_PAIRS = (10, 2.7)  # a tree's pairs for each row, at those sizes and beyond
_FULL_FOREST = 40  # fewer trees draw more pairs each, up to four times as many
_SKLEARN_NODE_BYTES = 72
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_ALWAYS_FITS = 2**26


def pair_memory_bytes(
    estimator: Any,
    n_rows: int,
    n_features: int,
    *,
    engine: str = "auto",
    max_pairs: MaxPairs = "auto",
    keep_model: bool = False,
    pair_features: PairFeatures = "all",
    pairs: str = "all",
) -> int:
    """Estimate the peak memory of fitting ``estimator`` on pairs. Nothing is fitted or compiled."""
    learner = Learner.choose(
        estimator, engine, np.zeros((2, n_features)), n_jobs=1, pair_features=pair_features
    )
    if pairs == "local":
        return _peak_bytes(learner, *local_size(learner, n_rows, n_features, max_pairs), keep_model=True)
    return _peak_bytes(learner, pair_count(n_rows, max_pairs), n_features, keep_model)


def local_size(learner: Learner, n_rows: int, n_features: int, max_pairs: MaxPairs) -> tuple[int, int]:
    """With local pairs, the pairs and the features of each tree of a forest, or of any other whole model.

    A large table has close neighbours, and needs fewer pairs for each row. A few trees need more than many.
    """
    n_draws = getattr(learner.estimator, "n_estimators", 1) if learner.draws_by_tree else 1
    per_row = np.interp(np.log(max(n_rows, 1)), np.log(_LOCAL_ROWS), _LOCAL_PAIRS)
    per_row *= np.clip(_FULL_FOREST / n_draws, 1, 4)
    n_pairs = (
        int(n_rows * per_row) if max_pairs in ("auto", None) else min(int(n_rows * per_row), int(max_pairs))
    )
    return n_pairs, min(n_features, trees.TREE_FEATURES) if learner.draws_by_tree else n_features


def require_memory(learner: Learner, n_pairs: int, n_features: int, *, keep_model: bool) -> None:
    """Raise an ``InputError`` that names a workable ``max_pairs`` when the fit would not fit in memory."""

    def peak(pairs: int) -> int:
        return _peak_bytes(learner, pairs, n_features, keep_model)

    if peak(n_pairs) <= _ALWAYS_FITS or peak(n_pairs) <= (available := _available_bytes()):
        return
    workable = max(1, bisect_right(range(n_pairs), 0.7 * available, key=peak) - 1)
    workable -= workable % 10 ** max(0, len(str(workable)) - 2)
    raise InputError(
        f"{n_pairs:,} pairs of {n_features} features need about {peak(n_pairs) / 1e9:,.1f} GB of memory, "
        f"and {available / 1e9:,.1f} GB is free; set max_pairs={workable} to train on a sample of the pairs"
    )


def _peak_bytes(learner: Learner, n_pairs: int, n_features: int, keep_model: bool) -> int:
    if learner.engine == "native":
        return trees.estimate_bytes(
            learner.estimator, n_pairs, n_features, keep_model=keep_model, n_jobs=learner.n_jobs
        )
    # The float64 matrix, the learner's own copy of it, and a few values per pair.
    matrix = n_pairs * (3 * n_features * (8 + 8) + 64)
    return matrix + _sklearn_nodes(learner.estimator, n_pairs) * _SKLEARN_NODE_BYTES


def _sklearn_nodes(estimator: Any, n_pairs: int) -> int:
    """The nodes of the learners whose trees grow with the data; the others are small beside the matrix."""
    if getattr(estimator, "bootstrap", False):
        n_pairs = int(0.64 * n_pairs)
    if isinstance(estimator, BaggingRegressor):
        member = DecisionTreeRegressor() if estimator.estimator is None else estimator.estimator
        return estimator.n_estimators * _sklearn_nodes(member, n_pairs)
    if not isinstance(estimator, DecisionTreeRegressor | ExtraTreesRegressor | RandomForestRegressor):
        return 0
    leaf_size = estimator.min_samples_leaf
    leaves = n_pairs / leaf_size if leaf_size >= 1 else 1 / leaf_size
    leaves = min(leaves, 2 ** min(estimator.max_depth or 62, 62), estimator.max_leaf_nodes or leaves)
    return int(2 * leaves * getattr(estimator, "n_estimators", 1))


def _available_bytes() -> int:
    available = psutil.virtual_memory().available
    for file in _CONTAINER_LIMITS:
        try:
            limit = int(Path(file).read_text())
        except (OSError, ValueError):  # Not in a container, or it has no limit.
            continue
        available = min(available, max(0, limit - psutil.Process().memory_info().rss))
    return available
