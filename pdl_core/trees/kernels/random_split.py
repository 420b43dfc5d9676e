"""Grow one extremely randomised tree (Geurts, Ernst and Wehenkel 2006) on pairs.

A pair's columns are computed from the rows of X when needed, for eight features (24 columns) at a time.
"""

from typing import NamedTuple

import numpy as np

from pdl_core.arrays import FloatArray, IntArray

from .common import (
    CONSTANT,
    COUNT_SHIFT,
    FEATURE_TIE,
    LEFT,
    NO_SPLIT,
    RIGHT,
    SPLIT_SIZE,
    Draws,
    PaddedRows,
    Rules,
    TreeDraws,
    TreeTables,
    choose_slot,
    draw_separating_slot,
    locate,
    open_draws,
    pair_rows,
    pair_value,
    pair_vectors,
    random_bits,
    random_lanes,
    write_split,
)
from .jit import inline, kernel
from .simd import (
    LANES,
    Pointer,
    Vector,
    add_if,
    advance,
    count_if,
    maximum,
    minimum,
    pointer,
    splat,
    store,
    to_float32,
    where,
)

_RUN = 1024  # float32 sums restart this often, so that their error does not grow with the node
_UNIT = np.float32(2.0**-24)
TASK_SIZE = 4  # a waiting node: start, size, depth and parent


class RandomScratch(NamedTuple):
    """Working memory for trees of up to ``capacity`` pairs."""

    residuals: FloatArray  # (capacity,), float32
    weights: FloatArray  # (capacity,), float32
    candidates: FloatArray  # (4, 3 * width), float32: the fields of `_Candidates`
    tasks: IntArray  # (capacity, TASK_SIZE)
    guesses: FloatArray  # (capacity,): roughly the mean target of each waiting node


class _Candidates(NamedTuple):
    """A node's random split in each slot."""

    scores: Pointer
    thresholds: Pointer
    left_excess: Pointer  # the sum of the left child's targets less the node's mean
    left_weight: Pointer


@inline
def _columns(X32: Pointer, X: Pointer, width: int, pair: int) -> tuple[Vector, Vector, Vector]:
    i, j = pair_rows(pair)
    return pair_vectors(X32, X, width, i, j)


@inline
def _centre(
    y: Pointer, pairs: Pointer, n: int, guess: float, weighted: bool, residuals: Pointer, weights: Pointer
) -> tuple[float, float, float]:
    """Write the weighted targets less ``guess``; return their total weight, mean and variance."""
    weight, total, squares = 0.0 if weighted else float(n), 0.0, 0.0
    for k in range(n):
        i, j = pair_rows(pairs[k])
        residual = term = y[i] - y[j] - guess
        if weighted:
            count = float(pairs[k] >> COUNT_SHIFT)
            weights[k] = count
            weight += count
            term *= count
        residuals[k] = term
        total += term
        squares += term * residual
    mean = total / weight
    return weight, mean, squares / weight - mean * mean


@inline
def _draw_thresholds(low: Vector, high: Vector, salt: int, slot: int) -> Vector:
    share = to_float32(random_lanes(salt, slot) >> 8) * _UNIT
    threshold = low + (high * share - low * share)
    return where(threshold < high, threshold, low)


@inline
def _tally(
    X32: Pointer, X: Pointer, width: int, pairs: Pointer, n: int, cuts: tuple, terms: Pointer
) -> tuple[tuple, tuple]:
    """Count the pairs left of each threshold and sum their ``terms``, for the three blocks."""
    zero = total_i = total_j = total_d = splat(np.float32(0))
    count_i = count_j = count_d = splat(np.int32(0))
    start = 0
    while start < n:
        sum_i = sum_j = sum_d = zero
        for k in range(start, min(start + _RUN, n)):
            x_i, x_j, x_d = _columns(X32, X, width, pairs[k])
            left_i, left_j, left_d = x_i <= cuts[0], x_j <= cuts[1], x_d <= cuts[2]
            sum_i, count_i = add_if(sum_i, left_i, terms[k]), count_if(count_i, left_i)
            sum_j, count_j = add_if(sum_j, left_j, terms[k]), count_if(count_j, left_j)
            sum_d, count_d = add_if(sum_d, left_d, terms[k]), count_if(count_d, left_d)
        total_i, total_j, total_d = total_i + sum_i, total_j + sum_j, total_d + sum_d
        start += _RUN
    return (count_i, count_j, count_d), (total_i, total_j, total_d)


@inline
def _ranges(X32: Pointer, X: Pointer, width: int, pairs: Pointer, n: int) -> tuple[tuple, tuple]:
    low_i, low_j, low_d = high_i, high_j, high_d = _columns(X32, X, width, pairs[0])
    for k in range(1, n):
        x_i, x_j, x_d = _columns(X32, X, width, pairs[k])
        low_i, low_j, low_d = minimum(low_i, x_i), minimum(low_j, x_j), minimum(low_d, x_d)
        high_i, high_j, high_d = maximum(high_i, x_i), maximum(high_j, x_j), maximum(high_d, x_d)
    return (low_i, low_j, low_d), (high_i, high_j, high_d)


@inline
def _score(
    board: _Candidates,
    slot: int,
    node: tuple,
    varies: Vector,
    cut: Vector,
    count: Vector,
    left: Vector,
    total: Vector,
) -> None:
    """Record eight candidate splits. The score is proportional to the fall in squared error."""
    scores, thresholds, left_excess, left_weight = board
    n, min_leaf, weight, mean = node
    excess = total - left * mean
    score = excess * excess / (left * (splat(np.float32(weight)) - left))
    score = where((count >= min_leaf) & (count <= n - min_leaf), maximum(score, 0), NO_SPLIT)
    store(scores, slot, where(varies, score, CONSTANT))
    store(thresholds, slot, cut)
    store(left_excess, slot, excess)
    store(left_weight, slot, left)


@inline
def _split_two(X: Pointer, width: int, pairs: Pointer, draws: Draws) -> tuple[int, np.float32]:
    a, b = pairs[0], pairs[1]
    slot, x_a, x_b = draw_separating_slot(X, width, pair_rows(a), pair_rows(b), draws)
    pairs[0], pairs[1] = where(x_a < x_b, a, b), where(x_a < x_b, b, a)
    low, high, share = min(x_a, x_b), max(x_a, x_b), np.float32(random_bits(draws.state) >> 8) * _UNIT
    threshold = low + (high * share - low * share)
    return slot, threshold if threshold < high else low


@inline
def _partition(
    X: Pointer, width: int, pairs: Pointer, n: int, block: int, feature: int, threshold: np.float32
) -> int:
    """Move the pairs that go left to the front, without a branch, and count them."""
    n_left = 0
    for k in range(n):
        pair = pairs[k]
        i, j = pair_rows(pair)
        pairs[k] = pairs[n_left]
        pairs[n_left] = pair
        n_left += pair_value(X, width, i, j, block, feature) <= threshold
    return n_left


@inline
def _target(y: Pointer, pair: int) -> float:
    i, j = pair_rows(pair)
    return y[i] - y[j]


@kernel
def grow(
    rows: PaddedRows,
    targets: FloatArray,
    sample: IntArray,
    weighted: bool,
    rules: Rules,
    tree_draws: TreeDraws,
    scratch: RandomScratch,
    tree: TreeTables,
) -> int:
    """Grow ``tree`` on the pairs in ``sample``, which are reordered; count its leaves."""
    X32, X, y = pointer(rows.float32), pointer(rows.float64), pointer(targets)
    width, n_features, draws = rows.float64.shape[1], rows.n_features, open_draws(tree_draws)
    residuals, weights = pointer(scratch.residuals), pointer(scratch.weights)
    scores = pointer(scratch.candidates)
    board = _Candidates(
        scores, advance(scores, 3 * width), advance(scores, 6 * width), advance(scores, 9 * width)
    )
    tasks, guesses = pointer(scratch.tasks), pointer(scratch.guesses)
    splits, leaves = pointer(tree.splits), pointer(tree.leaves)

    n_splits = n_leaves = n_tasks = 0
    start, n, depth, link, guess = 0, len(sample), 0, LEFT, 0.0
    while True:
        pairs = advance(pointer(sample), start)
        slot, threshold, n_left, left_guess, right_guess = -1, np.float32(0), 1, 0.0, 0.0
        if n == 1:
            value = _target(y, pairs[0])
        else:
            weight, mean, variance = _centre(y, pairs, n, guess, weighted, residuals, weights)
            if mean * mean > variance > rules.pure_variance:  # too far off centre for float32
                guess += mean
                weight, mean, variance = _centre(y, pairs, n, guess, weighted, residuals, weights)
            value = guess + mean
            if variance <= rules.pure_variance or n < rules.min_split or depth >= rules.max_depth:
                pass
            elif n == 2 and not (rules.counts_are_pairs and weight > 2):
                slot, threshold = _split_two(X, width, pairs, draws)
            else:
                salt = random_bits(draws.state)
                node = (n, rules.min_leaf, weight, mean)
                for f in range(0, width, LANES):
                    part32, part = advance(X32, f), advance(X, f)
                    low, high = _ranges(part32, part, width, pairs, n)
                    cuts = (
                        _draw_thresholds(low[0], high[0], salt, f),
                        _draw_thresholds(low[1], high[1], salt, width + f),
                        _draw_thresholds(low[2], high[2], salt, 2 * width + f),
                    )
                    count, total = _tally(part32, part, width, pairs, n, cuts, residuals)
                    left = (to_float32(count[0]), to_float32(count[1]), to_float32(count[2]))
                    if weighted:
                        left = _tally(part32, part, width, pairs, n, cuts, weights)[1]
                    for b in range(3):
                        varies = high[b] > low[b] + FEATURE_TIE
                        _score(board, b * width + f, node, varies, cuts[b], count[b], left[b], total[b])
                slot = choose_slot(scores, width, n_features, rules.max_columns, draws)
                if slot >= 0:
                    threshold = board.thresholds[slot]
                    excess, left_weight = board.left_excess[slot], board.left_weight[slot]
                    left_guess = value + excess / left_weight
                    right_guess = value - excess / max(weight - left_weight, 1.0)
                    block, feature = locate(slot, width)
                    n_left = _partition(X, width, pairs, n, block, feature, threshold)

        if slot >= 0:
            block, feature = locate(slot, width)
            splits[link] = n_splits
            write_split(splits, n_splits, block * n_features + feature, threshold)
            task = advance(tasks, n_tasks * TASK_SIZE)
            task[0], task[1], task[2], task[3] = start + n_left, n - n_left, depth + 1, n_splits
            guesses[n_tasks] = right_guess
            n_tasks += 1
            n, depth, link, guess = n_left, depth + 1, n_splits * SPLIT_SIZE + LEFT, left_guess
            n_splits += 1
            continue
        splits[link] = ~n_leaves
        leaves[n_leaves] = value
        n_leaves += 1
        if n_tasks == 0:
            return n_leaves
        n_tasks -= 1
        task = advance(tasks, n_tasks * TASK_SIZE)
        start, n, depth, link = task[0], task[1], task[2], task[3] * SPLIT_SIZE + RIGHT
        guess = guesses[n_tasks]
