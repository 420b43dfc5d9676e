"""What the tree growers share: the layout of a tree, random draws, and the choice among scored columns.

A pair has three *blocks* of columns: x_i, x_j and x_i - x_j. Inside a kernel each block is padded with
constant columns to ``width``, a multiple of the vector length, and a *slot* is ``block * width + feature``.
Trees store the unpadded *column*, ``block * n_features + feature``.
"""

from typing import NamedTuple

import numpy as np

from pdl_core.arrays import FloatArray, IntArray

from .jit import inline
from .simd import (
    LANES,
    Pointer,
    Vector,
    lane_numbers,
    largest,
    load,
    maximum,
    pointer,
    recast,
    splat,
    to_float32,
    where,
)

# A split is four int32: its left and right child, its column, and the bits of its float32 threshold.
# A child is the number of another split, or ~n for leaf n. Both are numbered in preorder.
LEFT, RIGHT, COLUMN, THRESHOLD = range(4)
SPLIT_SIZE = 4

# A pair is one 64-bit word: i, j and its count, which is its weight or how often the bootstrap drew it.
ROW_BITS = 24
COUNT_SHIFT = 2 * ROW_BITS
MEMBER_SIZE = 2
_ROW = (1 << ROW_BITS) - 1

FEATURE_TIE = np.float32(1e-7)  # scikit-learn does not split between values that are this close
NO_SPLIT = np.float32(-1)  # the score of a column that varies, but would leave too few pairs on one side
CONSTANT = np.float32(-2)  # the score of a column that does not vary in the node
_SCORE_TIE = np.float32(1 - 2e-6)  # float32 scores this close differ by rounding alone


class Rules(NamedTuple):
    """When a node is split, and on what. Sizes count distinct pairs, as in scikit-learn."""

    max_depth: int
    min_split: int
    min_leaf: int
    max_columns: int
    pure_variance: float
    counts_are_pairs: bool  # whether a pair of count n must give the very tree that n copies of it would


class PaddedRows(NamedTuple):
    """The rows of X in both precisions, each of shape (n_rows, width)."""

    float32: FloatArray
    float64: FloatArray
    n_features: int


class TreeDraws(NamedTuple):
    """The arrays behind `Draws`."""

    slots: IntArray
    state: IntArray  # (1,), uint64


class TreeTables(NamedTuple):
    """Where a kernel writes the tree that it grows."""

    splits: IntArray  # (capacity, SPLIT_SIZE)
    leaves: FloatArray  # (capacity,)


class Draws(NamedTuple):
    """The slots that a tree may split on, shuffled in place, and the state of its random numbers."""

    slots: Pointer
    n_columns: int
    state: Pointer


class PairData(NamedTuple):
    """The padded rows, and a node's pairs: for each, its word and then its float64 target."""

    X: Pointer
    width: int
    members: Pointer


@inline
def open_draws(arrays: TreeDraws) -> Draws:
    return Draws(pointer(arrays.slots), len(arrays.slots), pointer(arrays.state))


@inline
def random_bits(state: Pointer) -> int:
    """Draw 32 bits with Steele, Lea and Flood's SplitMix64."""
    z = state[0] + np.uint64(0x9E3779B97F4A7C15)
    state[0] = z
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(z >> np.uint64(32))  # type: ignore[return-value]


@inline
def random_below(state: Pointer, bound: int) -> int:
    return (random_bits(state) * bound) >> 32


@inline
def random_lanes(salt: int, slot: int) -> Vector:
    """Hash ``salt`` and eight slots into 32 bits each."""
    z = (lane_numbers() + slot) * 0x61C88647 + salt
    z = (z ^ (z >> 16)) * 0x7FEB352D
    return (z ^ (z >> 15)) * 0x846CA68B


@inline
def draw_slot(slots: Pointer, drawn: int, n_columns: int, state: Pointer) -> int:
    """Take one step of a Fisher-Yates shuffle: a slot that is not among the first ``drawn``."""
    other = drawn + random_below(state, n_columns - drawn)
    slot = slots[other]
    slots[other] = slots[drawn]
    slots[drawn] = slot
    return slot


@inline
def _best_slot(scores: Pointer, n_slots: int, state: Pointer) -> int:
    """The slot with the highest score, at random among ties; -1 when none can split."""
    top = load(scores, 0)
    for slot in range(LANES, n_slots, LANES):
        top = maximum(top, load(scores, slot))
    best = largest(top)
    if best < 0:
        return -1
    # A ticket is random in its high bits and holds the slot in its low bits.
    low_bits = 255
    while low_bits < n_slots:
        low_bits = 2 * low_bits + 1
    salt = random_bits(state)
    winner = splat(np.int32(0))
    for slot in range(0, n_slots, LANES):
        ticket = ((random_lanes(salt, slot) >> 1) & ~low_bits) | (lane_numbers() + slot)
        winner = maximum(winner, where(load(scores, slot) >= best * _SCORE_TIE, ticket, 0))
    return largest(winner) & low_bits


@inline
def _best_drawn_slot(
    scores: Pointer, slots: Pointer, n_columns: int, max_columns: int, state: Pointer
) -> int:
    """The best of ``max_columns`` random slots, drawing on while all are constant; -1 when none can split."""
    best, winner, drawn = CONSTANT, -1, 0
    while drawn < n_columns and (drawn < max_columns or best == CONSTANT):
        slot = draw_slot(slots, drawn, n_columns, state)
        winner = where(scores[slot] * _SCORE_TIE > best, slot, winner)
        best = max(best, scores[slot])
        drawn += 1
    return winner if best >= 0 else -1


@inline
def choose_slot(scores: Pointer, width: int, n_features: int, max_columns: int, draws: Draws) -> int:
    """The slot to split on, given every slot's score; -1 when there is none."""
    slots, n_columns, state = draws
    if max_columns < 3 * n_features:
        return _best_drawn_slot(scores, slots, n_columns, max_columns, state)
    return _best_slot(scores, 3 * width, state)


@inline
def locate(slot: int, width: int) -> tuple[int, int]:
    """The block and the feature of a slot."""
    block = (slot >= width) + (slot >= 2 * width)
    return block, slot - block * width


@inline
def pair_rows(word: int) -> tuple[int, int]:
    return word & _ROW, (word >> ROW_BITS) & _ROW


@inline
def member(data: PairData, k: int) -> tuple[int, int, int, float]:
    """The rows i and j, the count and the target of a node's pair ``k``."""
    word = data.members[MEMBER_SIZE * k]
    i, j = pair_rows(word)
    return i, j, word >> COUNT_SHIFT, recast(data.members, np.float64)[MEMBER_SIZE * k + 1]


@inline
def pair_value(X: Pointer, width: int, i: int, j: int, block: int, feature: int) -> np.float32:
    """One cell of the pair matrix, rounded as scikit-learn rounds it: after subtracting."""
    first = X[where(block == 1, j, i) * width + feature]
    return np.float32(first - (block >> 1) * X[j * width + feature])


@inline
def pair_vectors(X32: Pointer, X: Pointer, width: int, i: int, j: int) -> tuple[Vector, Vector, Vector]:
    """Eight features of a pair, in each of the three blocks."""
    return load(X32, i * width), load(X32, j * width), to_float32(load(X, i * width) - load(X, j * width))


@inline
def draw_separating_slot(X: Pointer, width: int, a: tuple, b: tuple, draws: Draws) -> tuple:
    """A random slot that tells pairs ``a`` and ``b`` apart, or -1, and their values in it.

    All such slots split a node of two pairs equally well.
    """
    slots, n_columns, state = draws
    for drawn in range(n_columns):
        slot = draw_slot(slots, drawn, n_columns, state)
        block, feature = locate(slot, width)
        x_a = pair_value(X, width, a[0], a[1], block, feature)
        x_b = pair_value(X, width, b[0], b[1], block, feature)
        if max(x_a, x_b) > min(x_a, x_b) + FEATURE_TIE:
            return slot, x_a, x_b
    return -1, np.float32(0), np.float32(0)


@inline
def midpoint(low: np.float32, high: np.float32) -> np.float32:
    """The largest float32 that is not above the exact midpoint, and so splits float32 values as it does."""
    exact = (np.float64(low) + np.float64(high)) / 2
    rounded = np.float32(exact)
    step = (rounded > exact) * where(rounded > 0, -1, 1)
    return np.int32(rounded.view(np.int32) + step).view(np.float32)


@inline
def write_split(splits: Pointer, split: int, column: int, threshold: np.float32) -> None:
    splits[split * SPLIT_SIZE + COLUMN] = column
    recast(splits, np.float32)[split * SPLIT_SIZE + THRESHOLD] = threshold
