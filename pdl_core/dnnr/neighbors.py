"""Exact neighbour search, and finding the rows that repeat one another."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from sklearn.neighbors import NearestNeighbors

from pdl_core.arrays import FloatArray, IntArray

# Beyond both of these a k-d tree visits most rows, and a matrix product is faster.
TREE_MAX_WIDE_COLUMNS = 10
TREE_MAX_ROWS = 2000

# Rows are twins when closer than this share of the usual distance to the 32nd neighbour.
TWIN_SHARE = 0.04


class NeighborIndex:
    """Euclidean search among ``points`` (n, d). A query's answer does not depend on its batch."""

    def __init__(self, points: FloatArray) -> None:
        n_rows = len(points)
        spread = points.std(axis=0)
        n_wide = np.count_nonzero(spread > 0.2 * spread.max())
        self._tree: KDTree | None = None
        self.rank = np.arange(n_rows)  # rows of similar rank are cheap to query together
        if n_wide <= TREE_MAX_WIDE_COLUMNS or n_rows <= TREE_MAX_ROWS:
            self._tree = KDTree(points, leafsize=32, balanced_tree=False)
            self.rank[self._tree.indices] = np.arange(n_rows)
        else:
            # A matrix product rounds differently from batch to batch. One more, tiny coordinate
            # settles ties before the rounding can.
            usual = np.median(np.square(points).sum(axis=1))
            tie_break = np.sqrt(1e-12 * usual * np.random.default_rng(0).permutation(n_rows))
            self._brute = NearestNeighbors(algorithm="brute").fit(np.column_stack([points, tie_break]))

    def query(self, points: FloatArray, k: int) -> tuple[FloatArray, IntArray]:
        """Return the distances and rows, each (n_points, k), of the ``k`` nearest, nearest first."""
        if self._tree is None:
            return self._brute.kneighbors(np.pad(points, ((0, 0), (0, 1))), k)
        distances, rows = self._tree.query(points, k)
        return distances.reshape(-1, k), rows.reshape(-1, k)


def twin_groups(X: FloatArray, rng: np.random.Generator) -> IntArray:
    """Label the rows of ``X`` (n, d) so that replicates and near-duplicates share a label.

    A held-out row whose twin stays behind is too easy, and would tune the model for nothing else.
    """
    distinct, of_row = np.unique(X, axis=0, return_inverse=True)
    n, d = distinct.shape
    if n < 8:
        return of_row.ravel()
    probes = distinct[rng.choice(n, min(n, 64), replace=False)]
    reach = NeighborIndex(distinct).query(probes, min(33, n // 2))[0][:, -1]
    radius = TWIN_SHARE * np.median(reach)

    # An orthogonal projection only shortens distances, so a cheap search in it loses no twin.
    shadow = distinct @ np.linalg.qr(rng.normal(size=(d, min(d, 5))))[0]
    tree = KDTree(shadow, balanced_tree=False)
    found = tree.query(shadow[tree.indices], 4, distance_upper_bound=radius)[1][:, 1:]
    i, j = np.repeat(tree.indices, 3)[found.ravel() < n], found[found < n]
    close = np.linalg.norm(distinct[i] - distinct[j], axis=1) < radius
    links = coo_array((np.ones(close.sum()), (i[close], j[close])), shape=(n, n))
    return connected_components(links, directed=False)[1][of_row.ravel()]
