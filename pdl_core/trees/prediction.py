"""Trees, and their sums over pairs of rows."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import pairwise
from math import ceil
from typing import Any, NamedTuple

import numpy as np

from pdl_core.arrays import FloatArray, IntArray

from .kernels.common import SPLIT_SIZE
from .kernels.descend import BATCH, MASK_BITS, add_small_tree, add_tree

Mapper = Callable[..., Iterator[Any]]

_ALL_PAIRS = np.empty((0, 2), np.int32)
_CHUNK_CELLS = 2**21  # queries are expanded to their 3d columns this many cells at a time
_CHUNK_ROWS = 720  # and no more rows, so that they stay in the cache from tree to tree


class Tree(NamedTuple):
    """A grown tree, laid out as `pdl_core.trees.kernels.common` describes.

    Most of scikit-learn's trees compare in float32. Histogram boosting compares in float64, and its trees
    give their thresholds in ``thresholds64`` instead of in ``splits``.
    """

    splits: IntArray
    leaves: FloatArray
    thresholds64: FloatArray = np.empty(0)

    @classmethod
    def constant(cls, value: float) -> "Tree":
        return cls(np.empty((0, SPLIT_SIZE), np.int32), np.array([value]))

    def times(self, factor: float) -> "Tree":
        return self._replace(leaves=self.leaves * factor)


@contextmanager
def thread_map(n_jobs: int) -> Iterator[Mapper]:
    """Give a ``map`` that runs on ``n_jobs`` threads."""
    if n_jobs == 1:
        yield map
    else:
        with ThreadPoolExecutor(n_jobs) as pool:
            yield pool.map


def _as_first(X: FloatArray) -> FloatArray:
    """What a row adds to ``[x_i, x_j, x_i - x_j]`` as x_i."""
    return np.ascontiguousarray(np.hstack([X, np.zeros_like(X), X]))


def _as_second(X: FloatArray) -> FloatArray:
    """What a row adds to ``[x_i, x_j, x_i - x_j]`` as x_j."""
    return np.ascontiguousarray(np.hstack([np.zeros_like(X), X, -X]))


def _chunks(X: FloatArray, n_jobs: int) -> list[slice]:
    n_chunks = n_jobs * ceil(max(3 * X.size / _CHUNK_CELLS, len(X) / _CHUNK_ROWS) / n_jobs)
    edges = np.linspace(0, len(X), min(n_chunks, len(X)) + 1).astype(int)
    return [slice(start, stop) for start, stop in pairwise(edges)]


def _add_trees(
    trees: Sequence[Tree], queries: FloatArray, anchors: FloatArray, listed: IntArray, totals: FloatArray
) -> None:
    scratch = np.empty(4 * BATCH, np.int64)
    for tree in trees:
        add_tree(*tree, queries, anchors, listed, scratch, totals)


class DifferenceGrid:
    """Running sums of h(q, a) and h(a, q) for every query and anchor.

    Threads share out the queries, never the trees, so each sum is taken in the same order.
    """

    def __init__(self, Q: FloatArray, anchors: FloatArray, n_jobs: int, run: Mapper) -> None:
        self.forward, self.backward = np.zeros((len(Q), len(anchors))), np.zeros((len(Q), len(anchors)))
        self._queries, self._chunks, self._run = Q, _chunks(Q, n_jobs), run
        self._anchors = [(parts, parts.T.copy()) for parts in (_as_second(anchors), _as_first(anchors))]

    def add(self, trees: Sequence[Tree]) -> None:
        def add_chunk(rows: slice) -> None:
            for block, (as_part, grid) in enumerate(((_as_first, self.forward), (_as_second, self.backward))):
                (anchors, columns), queries = self._anchors[block], as_part(self._queries[rows])
                scratch, totals = np.empty((4, max(len(anchors), BATCH)), np.int64), grid[rows].ravel()
                for tree in trees:
                    if 0 < len(tree.thresholds64) < MASK_BITS:
                        add_small_tree(*tree, queries, columns, block, scratch, totals)
                    else:
                        add_tree(*tree, queries, anchors, _ALL_PAIRS, scratch.ravel(), totals)

        list(self._run(add_chunk, self._chunks))


class ListedPairs:
    """The pairs ``(A[i[k]], B[j[k]])``."""

    def __init__(self, A: FloatArray, B: FloatArray, i: IntArray, j: IntArray) -> None:
        self._parts = _as_first(A), _as_second(B), np.column_stack([i, j]).astype(np.int32, copy=False)

    def add(self, trees: Sequence[Tree], totals: FloatArray) -> None:
        _add_trees(trees, *self._parts, totals)


class RowPairs:
    """Any pairs of the rows of ``X``, listed anew for each tree."""

    def __init__(self, X: FloatArray) -> None:
        self._parts = _as_first(X), _as_second(X)

    def add(self, tree: Tree, listed: IntArray, totals: FloatArray) -> None:
        _add_trees([tree], *self._parts, listed, totals)


def sum_row_by_row(
    trees: Sequence[Tree], A: FloatArray, B: FloatArray, n_jobs: int, run: Mapper
) -> FloatArray:
    """h(A[r], B[r]) for each row r."""
    totals = np.zeros(len(A))

    def add_chunk(rows: slice) -> None:
        each = np.arange(rows.stop - rows.start)
        ListedPairs(A[rows], B[rows], each, each).add(trees, totals[rows])

    list(run(add_chunk, _chunks(A, n_jobs)))
    return totals
