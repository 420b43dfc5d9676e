"""Which rows are near each other: a metric learned from the target, or the caller's own."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.utils import gen_batches

from pdl_core.arrays import FloatArray, IntArray
from pdl_core.dnnr.neighbors import build_index

Distance = Callable[[FloatArray, FloatArray], FloatArray]
"""From rows A and B to their distances, of shape (len(A), len(B))."""

Search = Callable[[FloatArray, int], tuple[FloatArray, IntArray]]
"""From queries and k to the distances and numbers of the k nearest rows, each (n_queries, k), nearest first."""

_RELEVANCE_TREES, _RELEVANCE_ROWS = 20, 4000
_RELEVANCE_LEAF = 5  # smaller leaves fit noise, and credit it to every feature
_MOST_FEATURES = 256  # in a distance
_FAR = 1e30  # coordinates stop here, so that their squares can be summed


@dataclass(frozen=True)
class Metric:
    """Euclidean distance after ``(x - centres) / spreads * sqrt(relevance)``. A missing value is the centre."""

    centres: FloatArray
    spreads: FloatArray
    relevance: FloatArray  # a feature's share of what a small forest explains

    @classmethod
    def learn(cls, X: FloatArray, y: FloatArray, weights: FloatArray, seed: int) -> Self:
        """The rows must be in random order."""
        plain = cls(*_centres_and_spreads(X), np.full(X.shape[1], 1 / X.shape[1]))
        (centre,), (spread,) = _centres_and_spreads(y[:, None])
        some, leaf = slice(_RELEVANCE_ROWS), int(np.clip(len(X) // 12, 1, _RELEVANCE_LEAF))
        forest = ExtraTreesRegressor(_RELEVANCE_TREES, min_samples_leaf=leaf, random_state=seed)
        forest.fit(plain.standardise(X[some]), (y[some] - centre) / spread, weights[some])
        relevance = np.maximum(np.nan_to_num(forest.feature_importances_), 0)
        return cls(plain.centres, plain.spreads, relevance) if relevance.any() else plain

    def standardise(self, X: FloatArray) -> FloatArray:
        with np.errstate(over="ignore"):
            return np.nan_to_num(np.clip((X - self.centres) / self.spreads, -_FAR, _FAR), copy=False)

    def search(self, X: FloatArray, distance: Distance | None = None) -> Search:
        """Prepare to search among the rows ``X``, by ``distance`` if one is given."""
        if distance is not None:
            return lambda Q, k: _scan(distance, Q, X, k)
        floor = np.sort(self.relevance)[-_MOST_FEATURES:][0]
        features = np.flatnonzero((self.relevance >= floor) & (self.relevance > 0))
        scales = np.sqrt(self.relevance[features])
        index = build_index(self.standardise(X)[:, features] * scales)
        return lambda Q, k: index.query(self.standardise(Q)[:, features] * scales, k)


def nearest_others(search: Search, X: FloatArray, k: int) -> IntArray:
    """Each row's ``k`` nearest among the rows ``X`` that ``search`` holds, without itself."""
    k = min(k, len(X) - 1)
    found = search(X, k + 1)[1]
    is_self = found == np.arange(len(X))[:, None]
    is_self[~is_self.any(axis=1), -1] = True  # among many equal rows it may not have found itself
    return found[~is_self].reshape(len(X), k)


def _centres_and_spreads(X: FloatArray) -> tuple[FloatArray, FloatArray]:
    known = ~np.isnan(X)
    counts = np.maximum(known.sum(axis=0), 1)
    units = np.ldexp(
        1.0, np.frexp(np.abs(X).max(axis=0, where=known, initial=0))[1] - 1
    )  # keep squares in range
    centres = (X / units).sum(axis=0, where=known) / counts
    spreads = np.sqrt(np.square(X / units - centres).sum(axis=0, where=known) / counts)
    return centres * units, np.where(spreads > 1e-15, spreads, 1.0) * units


def _scan(distance: Distance, Q: FloatArray, X: FloatArray, k: int) -> tuple[FloatArray, IntArray]:
    distances, nearest = np.empty((len(Q), k)), np.empty((len(Q), k), np.intp)
    for block in gen_batches(len(Q), max(1, 2**22 // len(X))):
        to_all = distance(Q[block], X)
        nearest[block] = np.argsort(to_all, axis=1, kind="stable")[:, :k]
        distances[block] = np.take_along_axis(to_all, nearest[block], axis=1)
    return distances, nearest
