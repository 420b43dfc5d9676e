"""The training pairs, and the working memory in which the kernels grow one tree after another."""

from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np

from pdl_core.arrays import FloatArray, IntArray

from .kernels import best_split, random_split
from .kernels.common import (
    COUNT_SHIFT,
    MEMBER_SIZE,
    ROW_BITS,
    SPLIT_SIZE,
    PaddedRows,
    Rules,
    TreeDraws,
    TreeTables,
)
from .kernels.simd import LANES
from .kernels.small_nodes import SMALL
from .prediction import Tree
from .spec import MAX_PAIRS, TreeSpec

_CACHE_LINE = 64
_MAX_COUNT = 2**14  # the heaviest pair's weight, in the whole numbers that the kernels take


def padded_width(n_features: int) -> int:
    return -(-n_features // LANES) * LANES


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> Any:
    """An array that starts on a cache line, so that no vector straddles two."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % _CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)


def empty_tables(n_leaves: int) -> TreeTables:
    return TreeTables(np.empty((n_leaves, SPLIT_SIZE), np.int32), np.empty(n_leaves))


def draw_state(rng: np.random.Generator) -> IntArray:
    """The state of a kernel's random numbers."""
    return rng.integers(2**63, size=1, dtype=np.uint64)


def _pair_counts(weights: FloatArray, i: IntArray, j: IntArray) -> IntArray:
    """The weights ``w_i * w_j`` as whole numbers: exact where they are small whole numbers already."""
    if weights.max() > _MAX_COUNT**0.5 or (weights % 1).any():
        weights = weights / weights.max() * _MAX_COUNT**0.5
    return np.maximum(np.rint(weights[i] * weights[j]), 1).astype(np.int64)


def _sort_by(values: FloatArray, labels: IntArray) -> IntArray:
    """``labels`` in the order of the float32 ``values``. One sort of packed integers beats ``argsort``."""
    bits = values.astype(np.float32).view(np.int32)
    bits ^= (bits >> 31) & 0x7FFFFFFF  # now ordered as the floats are
    keys = bits.astype(np.int64)
    keys <<= 32
    keys |= labels
    keys.sort()
    return keys.astype(np.int32)


class TrainingPairs:
    """Pairs ``(i[k], j[k])`` of the rows of ``X``, shared by all threads.

    ``y`` is divided by ``scale``, a power of two near its range: that is exact, and keeps squares in range.
    """

    def __init__(
        self, X: FloatArray, y: FloatArray, i: IntArray, j: IntArray, weights: FloatArray | None = None
    ) -> None:
        self.X, self.i, self.j = X, i, j
        self.counts = None if weights is None else _pair_counts(weights, i, j)
        self.n_features, self.width = X.shape[1], padded_width(X.shape[1])
        shape = len(X), self.width
        self.rows = PaddedRows(aligned_zeros(shape, np.float32), aligned_zeros(shape, np.float64), X.shape[1])
        self.rows.float64[:, : self.n_features] = self.rows.float32[:, : self.n_features] = X
        self.scale = float(np.ldexp(1.0, np.frexp(np.ptp(y))[1] - 1))
        self.y = y / self.scale

    def with_pairs(self, i: IntArray, j: IntArray) -> Self:
        """Other unweighted pairs of the same rows. Call it before ``words`` or ``sorted_items``."""
        other = copy(self)
        other.i, other.j = i, j
        return other

    def __len__(self) -> int:
        return len(self.i)

    def differences(self) -> FloatArray:
        """The scaled y_i - y_j of each pair."""
        return self.y[self.i] - self.y[self.j]

    @cached_property
    def words(self) -> IntArray:
        return self.i | (self.j.astype(np.int64) << ROW_BITS)

    @cached_property
    def sorted_items(self) -> best_split.RootLists:
        """The root's lists for `best_split`."""
        n_rows, d = len(self.X), self.n_features
        used = [np.flatnonzero(np.bincount(rows)) for rows in (self.i, self.j)]
        items = np.zeros(d * (len(used[0]) + len(used[1]) + len(self)) + LANES, np.int32)
        lists = [
            part.reshape(d, -1)
            for part in np.split(items[:-LANES], d * np.cumsum([len(rows) for rows in used]))
        ]
        pairs = np.arange(len(self))
        for feature, x in enumerate(np.ascontiguousarray(self.X.T)):
            for block, rows in enumerate(used):
                lists[block][feature] = _sort_by(x[rows], rows) + (1 + block * n_rows)
            lists[2][feature] = _sort_by(x.take(self.i) - x.take(self.j), pairs) + (1 + 2 * n_rows)
        return best_split.RootLists(items, len(used[0]), len(used[1]))

    @property
    def pure_variance(self) -> float:
        """The variance of ``y`` under which a node is a leaf.

        scikit-learn's limit is machine epsilon in the target's own units, under which a target near 1e-9
        is never split. Here the limit shrinks with a target whose range is below one.
        """
        return float(np.finfo(np.float64).eps / min(max(self.scale, 1.0), 1e7) ** 2)


class Grower:
    """Draws each tree's pairs and columns. A thread needs a grower of its own."""

    def __init__(self, pairs: TrainingPairs, spec: TreeSpec) -> None:
        self.pairs, self.spec, self.words = pairs, spec, pairs.words
        self.n_drawn = spec.n_drawn(len(pairs))
        self.n_columns = spec.n_tree_columns(len(spec.blocks) * pairs.n_features)
        self.rules = Rules(
            min(spec.max_depth or MAX_PAIRS, MAX_PAIRS),
            *spec.node_sizes(len(pairs)),
            spec.n_split_columns(self.n_columns),
            pairs.pure_variance,
            pairs.counts is not None and not spec.bootstrap,
        )
        self.capacity = min(self.n_drawn, len(pairs))
        self.tables = empty_tables(self.capacity)

    def draw_counts(self, rng: np.random.Generator) -> IntArray | None:
        """Each pair's weight in a tree; None when it takes every pair once.

        As in scikit-learn, a bootstrap spends the pairs' weights on their chances of being drawn.
        """
        n_pairs, weights = len(self.pairs), self.pairs.counts
        if self.spec.bootstrap and weights is not None:
            return np.minimum(rng.multinomial(self.n_drawn, weights / weights.sum()), _MAX_COUNT)
        if self.spec.bootstrap:
            return np.bincount(rng.integers(n_pairs, size=self.n_drawn), minlength=n_pairs)
        if self.n_drawn == n_pairs:
            return weights
        counts = np.zeros(n_pairs, np.int64)
        counts[rng.choice(n_pairs, self.n_drawn, replace=False, shuffle=False)] = 1
        return counts if weights is None else counts * weights

    def draw_columns(self, rng: np.random.Generator) -> TreeDraws:
        """The slots of the columns that a tree may split on, and the seed of its choices among them."""
        blocks, n_features = np.array(self.spec.blocks), self.pairs.n_features
        block, feature = np.divmod(rng.permutation(len(blocks) * n_features)[: self.n_columns], n_features)
        return TreeDraws(blocks[block] * self.pairs.width + feature, draw_state(rng))

    def grow(self, rng: np.random.Generator) -> Tree:
        """Grow a tree on the scaled targets."""
        raise NotImplementedError

    def take_tree(self, n_leaves: int) -> Tree:
        return Tree(self.tables.splits[: n_leaves - 1].copy(), self.tables.leaves[:n_leaves].copy())


class RandomGrower(Grower):
    """Grows trees with a random threshold for each column."""

    def __init__(self, pairs: TrainingPairs, spec: TreeSpec) -> None:
        super().__init__(pairs, spec)
        self.scratch = random_split.RandomScratch(
            residuals=np.empty(self.capacity, np.float32),
            weights=np.empty(self.capacity, np.float32),
            candidates=aligned_zeros((4, 3 * pairs.width), np.float32),
            tasks=np.empty((self.capacity, random_split.TASK_SIZE), np.int32),
            guesses=np.empty(self.capacity),
        )

    def grow(self, rng: np.random.Generator) -> Tree:
        counts = self.draw_counts(rng)
        sample = self.words.copy() if counts is None else (self.words | counts << COUNT_SHIFT)[counts > 0]
        weighted = self.spec.bootstrap or self.pairs.counts is not None
        draws = self.draw_columns(rng)
        n_leaves = random_split.grow(
            self.pairs.rows, self.pairs.y, sample, weighted, self.rules, draws, self.scratch, self.tables
        )
        return self.take_tree(n_leaves)


class BestGrower(Grower):
    """Grows trees with each column's best threshold, on ``targets``, which boosting updates."""

    def __init__(self, pairs: TrainingPairs, spec: TreeSpec) -> None:
        super().__init__(pairs, spec)
        self.targets = pairs.differences()
        self.once_each = np.ones(len(pairs), np.int32)
        self.sorted_items = pairs.sorted_items
        d, n_slots, n_items = pairs.n_features, 3 * pairs.width, 1 + 2 * len(pairs.X) + len(pairs)
        root_length = d * (self.capacity + self.sorted_items.size_i + self.sorted_items.size_j)
        n_small_floats = n_slots + SMALL * (n_slots + 3 * LANES + 1)
        self.scratch = best_split.BestScratch(
            members=np.empty((self.capacity + 1, MEMBER_SIZE), np.int64),
            arena=np.empty(3 * d * self.capacity + LANES, np.int32),  # the worst case; a third is touched
            spare=np.empty(max(root_length, 2 * MEMBER_SIZE * self.capacity) + LANES, np.int32),
            item_sums=aligned_zeros((n_items, 2), np.float64),
            item_sizes=np.empty(n_items, np.int32),
            item_routes=np.zeros(n_items, np.int32),
            small_floats=aligned_zeros((1, n_small_floats), np.float32),
            small_tallies=np.empty(SMALL, np.int32),
            large_features=np.empty(n_slots + 3, np.int64),
            large_bounds=np.empty(n_slots + 4),
            tasks=np.empty((min(self.capacity, self.rules.max_depth), best_split.TASK_SIZE), np.int64),
        )

    def grow(self, rng: np.random.Generator) -> Tree:
        counts = self.draw_counts(rng)
        counted = best_split.CountedPairs(
            self.words, self.targets, self.once_each if counts is None else counts.astype(np.int32)
        )
        draws = self.draw_columns(rng)
        n_leaves = best_split.grow(
            self.pairs.rows, counted, self.sorted_items, self.rules, draws, self.scratch, self.tables
        )
        return self.take_tree(n_leaves)
