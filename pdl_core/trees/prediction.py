"""Sum trees over pairs of queries and anchors."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from pdl_core.arrays import FloatArray

from .ensembles import Mapper
from .growers import Tree
from .kernels.descend import BATCH, add_tree

_CHUNK_CELLS = 2**21  # queries are expanded to their 3d columns this many cells at a time


def _as_first(X: FloatArray) -> FloatArray:
    """What a row adds to ``[x_i, x_j, x_i - x_j]`` as x_i."""
    return np.hstack([X, np.zeros_like(X), X])


def _as_second(X: FloatArray) -> FloatArray:
    """What a row adds to ``[x_i, x_j, x_i - x_j]`` as x_j."""
    return np.hstack([np.zeros_like(X), X, -X])


def _chunks(X: FloatArray, n_jobs: int) -> list[slice]:
    n_chunks = n_jobs * -(-3 * X.size // (_CHUNK_CELLS * n_jobs))
    edges = np.linspace(0, len(X), min(n_chunks, len(X)) + 1).astype(int)
    return [slice(start, stop) for start, stop in pairwise(edges)]


def _add_trees(
    trees: Sequence[Tree], queries: FloatArray, anchors: FloatArray, totals: FloatArray, *, row_by_row: bool
) -> None:
    scratch = np.empty(4 * BATCH, np.int64)
    for tree in trees:
        add_tree(tree.splits, tree.leaves, queries, anchors, row_by_row, scratch, totals)


class DifferenceGrid:
    """Running sums of h(q, a) and h(a, q) for every query and anchor.

    Threads share out the queries, never the trees, so each sum is taken in the same order.
    """

    def __init__(self, Q: FloatArray, anchors: FloatArray, n_jobs: int, run: Mapper) -> None:
        self.forward, self.backward = np.zeros((len(Q), len(anchors))), np.zeros((len(Q), len(anchors)))
        self._queries, self._chunks, self._run = Q, _chunks(Q, n_jobs), run
        self._as_first, self._as_second = _as_first(anchors), _as_second(anchors)

    def add(self, trees: Sequence[Tree]) -> None:
        def add_chunk(rows: slice) -> None:
            Q = self._queries[rows]
            _add_trees(trees, _as_first(Q), self._as_second, self.forward[rows], row_by_row=False)
            _add_trees(trees, _as_second(Q), self._as_first, self.backward[rows], row_by_row=False)

        list(self._run(add_chunk, self._chunks))


def sum_row_by_row(
    trees: Sequence[Tree], A: FloatArray, B: FloatArray, n_jobs: int, run: Mapper
) -> FloatArray:
    """h(A[r], B[r]) for each row r."""
    totals = np.zeros((len(A), 1))

    def add_chunk(rows: slice) -> None:
        _add_trees(trees, _as_first(A[rows]), _as_second(B[rows]), totals[rows], row_by_row=True)

    list(run(add_chunk, _chunks(A, n_jobs)))
    return totals.ravel()
