"""Which rows are near each other: a metric learned from the target, or the caller's own."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from sklearn.utils import gen_batches

from pdl_core.arrays import FloatArray, IntArray
from pdl_core.dnnr.neighbors import SCAN_MAX_ROWS, build_index
from pdl_core.importances import forest_importances
from pdl_core.pairwise.local.trend import fit_trend
from pdl_core.pairwise.scaling import FAR, centres_and_spreads, standardise

Distance = Callable[[FloatArray, FloatArray], FloatArray]
"""From rows A and B to their distances, of shape (len(A), len(B))."""

Search = Callable[[FloatArray, int], tuple[FloatArray, IntArray]]
"""From queries and k to the distances and numbers of the k nearest rows, each (n_queries, k), nearest first."""

_RELEVANCE_TREES, _RELEVANCE_ROWS = 20, 4000
_RELEVANCE_LEAF = 5  # smaller leaves fit noise, and credit it to every feature
_MOST_FEATURES = 256  # in a distance
_TREND_RELEVANCE = 0.1


@dataclass(frozen=True)
class Metric:
    """Euclidean distance after ``(x - centres) / spreads * sqrt(relevance)``. A missing value is the centre.

    With a trend, rows are *extended* by one last column, which counts in the distance too.
    """

    centres: FloatArray
    spreads: FloatArray
    relevance: FloatArray  # a feature's share of what a small forest explains
    slopes: FloatArray = field(default_factory=lambda: np.empty(0))  # of the trend, on standardised features

    @classmethod
    def learn(cls, X: FloatArray, y: FloatArray, weights: FloatArray, seed: int) -> Self:
        """The rows must be in random order."""
        plain = cls(*centres_and_spreads(X), np.full(X.shape[1], 1 / X.shape[1]))
        some, leaf = slice(_RELEVANCE_ROWS), int(np.clip(len(X) // 12, 1, _RELEVANCE_LEAF))
        rows = plain.standardise(X[some]), _standardised(y)[some], weights[some]
        relevance = forest_importances(*rows, n_trees=_RELEVANCE_TREES, seed=seed, min_samples_leaf=leaf)
        return cls(plain.centres, plain.spreads, relevance) if relevance.any() else plain

    def with_trend(
        self, X: FloatArray, y: FloatArray, weights: FloatArray, groups: IntArray | None
    ) -> tuple[Self, FloatArray]:
        """The metric with a trend, and the trend's column for these training rows, (n_rows, 1)."""
        # With more features than rows, the relevant ones are partly those whose noise suits the target.
        scales = np.sqrt(self.relevance if X.shape[1] < len(X) else 1 / X.shape[1])
        slopes, column = fit_trend(self.standardise(X) * scales, _standardised(y), weights, groups)
        return replace(self, slopes=slopes * scales), column[:, None]

    def extend(self, Q: FloatArray) -> FloatArray:
        if not len(self.slopes):
            return Q
        # Not a matrix product, which rounds a row differently from batch to batch.
        trend = np.ascontiguousarray(self.standardise(Q) * self.slopes).sum(axis=1)
        return np.column_stack([Q, np.clip(trend, -FAR, FAR)])

    @property
    def extended_relevance(self) -> FloatArray:
        return np.append(self.relevance, _TREND_RELEVANCE) if len(self.slopes) else self.relevance

    def standardise(self, X: FloatArray) -> FloatArray:
        """Of rows that may be extended; the trend is standardised already."""
        Z, features = np.array(X, dtype=np.float64), slice(len(self.centres))
        Z[:, features] = standardise(X[:, features], self.centres, self.spreads)
        return Z

    def search(self, X: FloatArray, distance: Distance | None = None) -> Search:
        """Prepare to search among the extended rows ``X``, by ``distance`` if one is given."""
        if distance is not None:
            features = slice(len(self.centres))
            return lambda Q, k: _scan(distance, Q[:, features], X[:, features], k)
        index = build_index(self._coordinates(X))
        return lambda Q, k: index.query(self._coordinates(Q), k)

    def sweep(self, X: FloatArray) -> IntArray:
        """The extended rows in an order that keeps neighbours together, so that they share the cache."""
        return np.arange(len(X)) if len(X) <= SCAN_MAX_ROWS else build_index(self._coordinates(X)).sweep

    def _coordinates(self, X: FloatArray) -> FloatArray:
        relevance = self.extended_relevance
        features = np.flatnonzero((relevance >= np.sort(relevance)[-_MOST_FEATURES:][0]) & (relevance > 0))
        return self.standardise(X)[:, features] * np.sqrt(relevance[features])


def nearest_others(search: Search, X: FloatArray, k: int) -> IntArray:
    """Each row's ``k`` nearest among the rows ``X`` that ``search`` holds, without itself."""
    k = min(k, len(X) - 1)
    found = search(X, k + 1)[1]
    is_self = found == np.arange(len(X))[:, None]
    is_self[~is_self.any(axis=1), -1] = True  # among many equal rows it may not have found itself
    return found[~is_self].reshape(len(X), k)


def _standardised(y: FloatArray) -> FloatArray:
    centre, spread = centres_and_spreads(y[:, None])
    return (y - centre) / spread


def _scan(distance: Distance, Q: FloatArray, X: FloatArray, k: int) -> tuple[FloatArray, IntArray]:
    distances, nearest = np.empty((len(Q), k)), np.empty((len(Q), k), np.intp)
    for block in gen_batches(len(Q), max(1, 2**22 // len(X))):
        to_all = distance(Q[block], X)
        nearest[block] = np.argsort(to_all, axis=1, kind="stable")[:, :k]
        distances[block] = np.take_along_axis(to_all, nearest[block], axis=1)
    return distances, nearest
