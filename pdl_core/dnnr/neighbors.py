"""Exact neighbour search, and finding the rows that repeat one another."""

from typing import Protocol

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from sklearn.neighbors import NearestNeighbors

from pdl_core.arrays import FloatArray, IntArray

SCAN_MAX_ROWS = 2048  # up to here, measuring every distance is quickest
TREE_MAX_WIDE_COLUMNS = 10  # beyond this a k-d tree visits most rows, and a matrix product is quicker

TWIN_GAP = 6  # a row has twins if some neighbour is this many times farther than the one before
TWIN_SHARE = 0.2  # and twins are grouped if at least this share of the rows has them


class NeighborIndex(Protocol):
    """Exact Euclidean search. A query's answer, ties included, does not depend on the rest of its batch."""

    sweep: IntArray  # the rows, in an order in which successive queries share the cache

    def query(self, points: FloatArray, k: int) -> tuple[FloatArray, IntArray]:
        """Return the distances and rows, each (n_points, k), of the ``k`` nearest, nearest first."""


def build_index(points: FloatArray) -> NeighborIndex:
    """The quickest kind of index for ``points`` (n, d)."""
    if len(points) <= SCAN_MAX_ROWS:
        return _Scan(points)
    spread = points[:: len(points) // 1024].std(axis=0)
    n_wide = int(np.count_nonzero(spread > 0.2 * spread.max()))
    return _Tree(points, big_leaves=n_wide > 5) if n_wide <= TREE_MAX_WIDE_COLUMNS else _Product(points)


class _Scan:
    def __init__(self, points: FloatArray) -> None:
        self._points = np.ascontiguousarray(points)
        self.sweep: IntArray = np.arange(len(points))

    def query(self, points: FloatArray, k: int) -> tuple[FloatArray, IntArray]:
        # Non-negative floats sort as their bits do. With the row's number in the lowest bits,
        # a plain sort does the work of a stable argsort in a third of the time.
        row_bits = SCAN_MAX_ROWS - 1
        nearest = np.empty((len(points), k), dtype=np.int64)
        scratch = np.empty((min(64, len(points)), len(self._points)))
        for at in range(0, len(points), 64):
            block = np.ascontiguousarray(points[at : at + 64])
            keys = cdist(block, self._points, "sqeuclidean", out=scratch[: len(block)]).view(np.int64)
            keys &= ~row_bits
            keys |= self.sweep
            keys.partition(k - 1, axis=1)
            nearest[at : at + 64] = keys[:, :k]
        nearest.sort(axis=1)
        return np.sqrt((nearest & ~row_bits).view(np.float64)), nearest & row_bits


class _Tree:
    def __init__(self, points: FloatArray, big_leaves: bool) -> None:
        # Big leaves pay in more dimensions, if each leaf's points lie together in memory.
        self._rows = KDTree(points, 64, balanced_tree=False).indices if big_leaves else np.arange(len(points))
        self._tree = KDTree(points[self._rows], 128 if big_leaves else 32, balanced_tree=False)
        self.sweep: IntArray = self._rows[self._tree.indices]

    def query(self, points: FloatArray, k: int) -> tuple[FloatArray, IntArray]:
        distances, found = self._tree.query(points, k)
        return distances.reshape(-1, k), self._rows[found.reshape(-1, k)]


class _Product:
    def __init__(self, points: FloatArray) -> None:
        # A matrix product rounds differently from batch to batch. One more, tiny coordinate
        # settles ties before the rounding can.
        self.sweep: IntArray = np.arange(len(points))
        tie_break = np.sqrt(1e-13 * np.median(np.square(points).sum(axis=1)) * self.sweep)
        self._search = NearestNeighbors(algorithm="brute").fit(np.column_stack([points, tie_break]))

    def query(self, points: FloatArray, k: int) -> tuple[FloatArray, IntArray]:
        return self._search.kneighbors(np.pad(points, ((0, 0), (0, 1))), k)


def twin_groups(X: FloatArray, rng: np.random.Generator) -> IntArray:
    """Label the rows of ``X`` (n, d) so that replicates and near-duplicates share a label.

    A held-out row whose twin stays behind is too easy, and would tune the model for nothing else.
    """
    radius = _twin_radius(X, rng)
    if radius is None:
        return np.arange(len(X))
    distinct, of_row = np.unique(X, axis=0, return_inverse=True)
    n, d = distinct.shape
    radius = radius or _twin_radius(distinct, rng)  # replicates can hide near-duplicates
    if not radius:
        return of_row.ravel()

    # An orthogonal projection only shortens distances, so a cheap search in it loses no twin.
    shadow = distinct @ np.linalg.qr(rng.normal(size=(d, min(d, 5))))[0]
    tree = KDTree(shadow, balanced_tree=False)
    found = tree.query(shadow[tree.indices], 4, distance_upper_bound=radius)[1][:, 1:]
    i, j = np.repeat(tree.indices, 3)[found.ravel() < n], found[found < n]
    close = np.linalg.norm(distinct[i] - distinct[j], axis=1) < radius
    links = coo_array((np.ones(close.sum()), (i[close], j[close])), shape=(n, n))
    return connected_components(links, directed=False)[1][of_row.ravel()]


def _twin_radius(X: FloatArray, rng: np.random.Generator) -> float | None:
    """The distance within which rows are twins, from a sample: 0 for replicates, None if twins are rare."""
    if len(X) < 8:
        return None
    probes = X[rng.choice(len(X), min(len(X), 128), replace=False)]
    distances = build_index(X).query(probes, min(65, len(X) // 2))[0][:, 1:]
    near, beyond = distances[:, :-1], distances[:, 1:]
    farthest_twin = np.where(TWIN_GAP * near <= beyond, near, -1).max(axis=1)
    found = farthest_twin[farthest_twin >= 0]
    return 2 * float(np.median(found)) if len(found) >= TWIN_SHARE * len(probes) else None
