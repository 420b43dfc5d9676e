"""The best split of a node of a few pairs: compare every pair with every other, 24 columns at a time."""

from typing import NamedTuple

import numpy as np

from .common import (
    CONSTANT,
    FEATURE_TIE,
    NO_SPLIT,
    PairData,
    Rules,
    locate,
    member,
    midpoint,
    pair_value,
    pair_vectors,
)
from .jit import inline
from .simd import (
    LANES,
    Pointer,
    Vector,
    add_if,
    advance,
    load,
    maximum,
    splat,
    store,
    to_float32,
    where,
)

SMALL = 20
_COUNT_BITS = 8  # weights and counts are added up in one integer


class SmallScratch(NamedTuple):
    scores: Pointer  # each slot's best score
    values: Pointer  # 24 columns of each pair
    trials: Pointer  # the score of a split after each pair, in each slot
    residuals: Pointer
    tallies: Pointer


@inline
def _small_score(total: Vector, tally: Vector, n: int, weight: float, min_leaf: int) -> Vector:
    left, count = to_float32(tally >> _COUNT_BITS), tally & ((1 << _COUNT_BITS) - 1)
    score = total * total / (left * (splat(np.float32(weight)) - left))
    if min_leaf == 1:
        return where(left < weight, score, CONSTANT)
    refused = where(count < n, splat(NO_SPLIT), CONSTANT)
    return where((count >= min_leaf) & (count <= n - min_leaf), score, refused)


@inline
def score_small(data: PairData, X32: Pointer, node: tuple, rules: Rules, small: SmallScratch) -> bool:
    """Score a split after each pair's value in every column; False when the node is pure."""
    X, width = data.X, data.width
    n, weight, mean = node
    scores, values, trials, residuals, tallies = small
    squares = 0.0
    for k in range(n):
        _, _, count, target = member(data, k)
        residual = target - mean
        residuals[k], tallies[k] = count * residual, (count << _COUNT_BITS) + 1
        squares += count * residual * residual
    if squares <= rules.pure_variance * weight:
        return False
    for f in range(0, width, LANES):
        for k in range(n):
            i, j, _, _ = member(data, k)
            x = pair_vectors(advance(X32, f), advance(X, f), width, i, j)
            for block in range(3):
                store(values, (3 * k + block) * LANES, x[block])
        best_i = best_j = best_d = splat(CONSTANT)
        for k in range(n):
            cut_i = load(values, 3 * k * LANES) + FEATURE_TIE
            cut_j = load(values, (3 * k + 1) * LANES) + FEATURE_TIE
            cut_d = load(values, (3 * k + 2) * LANES) + FEATURE_TIE
            sum_i = sum_j = sum_d = splat(np.float32(0))
            tally_i = tally_j = tally_d = splat(np.int32(0))
            for m in range(n):
                left_i = load(values, 3 * m * LANES) <= cut_i
                left_j = load(values, (3 * m + 1) * LANES) <= cut_j
                left_d = load(values, (3 * m + 2) * LANES) <= cut_d
                sum_i, tally_i = add_if(sum_i, left_i, residuals[m]), add_if(tally_i, left_i, tallies[m])
                sum_j, tally_j = add_if(sum_j, left_j, residuals[m]), add_if(tally_j, left_j, tallies[m])
                sum_d, tally_d = add_if(sum_d, left_d, residuals[m]), add_if(tally_d, left_d, tallies[m])
            score_i = _small_score(sum_i, tally_i, n, weight, rules.min_leaf)
            score_j = _small_score(sum_j, tally_j, n, weight, rules.min_leaf)
            score_d = _small_score(sum_d, tally_d, n, weight, rules.min_leaf)
            store(trials, 3 * k * width + f, score_i)
            store(trials, (3 * k + 1) * width + f, score_j)
            store(trials, (3 * k + 2) * width + f, score_d)
            best_i, best_j, best_d = (
                maximum(best_i, score_i),
                maximum(best_j, score_j),
                maximum(best_d, score_d),
            )
        store(scores, f, best_i)
        store(scores, width + f, best_j)
        store(scores, 2 * width + f, best_d)
    return True


@inline
def small_threshold(data: PairData, n: int, slot: int, small: SmallScratch) -> np.float32:
    """Find the threshold that earned ``slot`` its score."""
    X, width = data.X, data.width
    scores, values, trials = small.scores, small.values, small.trials
    block, feature = locate(slot, width)
    winner = 0
    for k in range(n):
        i, j, _, _ = member(data, k)
        values[k] = pair_value(X, width, i, j, block, feature)
        winner = where(trials[3 * k * width + slot] == scores[slot], k, winner)
    cut, low, high = values[winner] + FEATURE_TIE, values[winner], np.float32(np.inf)
    for k in range(n):
        low = max(low, where(values[k] <= cut, values[k], low))
        high = min(high, where(values[k] > cut, values[k], high))
    return midpoint(low, high)
