"""The best split of a large node, from lists that were sorted once, at the root.

A node inherits, for each column, its *items* in order of value. For x_i - x_j the items are its pairs.
For x_i they are its distinct rows i, each carrying the sums of its pairs, and likewise for x_j: those two
blocks cost almost nothing until nodes are small. A node's lists lie one after another, so a single pass
hands them all down to its children.

Items are numbered from 1: the rows as i, the rows as j, then the node's pairs in their current order.
"""

from typing import NamedTuple

import numpy as np

from .common import (
    FEATURE_TIE,
    Draws,
    PairData,
    Rules,
    draw_slot,
    locate,
    member,
    midpoint,
    pair_rows,
)
from .jit import inline
from .simd import (
    LANES,
    Pointer,
    Vector,
    advance,
    compress,
    gather,
    load2,
    load4,
    maximum,
    pack,
    prefetch,
    store,
    transpose,
    where,
)

TO_LEFT, TO_RIGHT, _NUMBER = -(2**31), 2**30, 2**30 - 1
_CACHED, _AHEAD = 2**16, 24  # in lists longer than a cache holds, sums are fetched some items ahead
_TIE = 1e-11  # float64 scores this close differ by rounding alone


class Lists(NamedTuple):
    """A node's lists: ``n_features`` of ``size_i`` rows, as many of ``size_j`` rows, as many of ``n`` pairs."""

    start: Pointer
    n_features: int
    size_i: int
    size_j: int
    n: int


class Items(NamedTuple):
    """What is known of each item of the current node."""

    n_rows: int
    sums: Pointer  # its weighted, centred targets and its weight, side by side
    sizes: Pointer  # a row's number of pairs
    routes: Pointer  # its number in the children, with TO_LEFT or TO_RIGHT for each child that takes it


class LargeScratch(NamedTuple):
    features: Pointer  # the drawn features that vary, block by block
    n_varying: Pointer  # their number in each block
    bounds: Pointer  # an upper bound of each slot's score
    four: Pointer


@inline
def _block_lists(lists: Lists, block: int, feature: int) -> tuple[Pointer, int]:
    """One column's sorted items, and how many they are."""
    start, n_features, size_i, size_j, n = lists
    size = where(block == 0, size_i, where(block == 1, size_j, n))
    before = (block > 0) * size_i + (block > 1) * size_j
    return advance(start, before * n_features + feature * size), size


@inline
def _item_value(data: PairData, n_rows: int, item: int, block: int, feature: int) -> np.float32:
    X, width = data.X, data.width
    if block < 2:
        return np.float32(X[(item - 1 - block * n_rows) * width + feature])
    i, j, _, _ = member(data, item - 1 - 2 * n_rows)
    return np.float32(X[i * width + feature] - X[j * width + feature])


@inline
def sum_items(data: PairData, mean: float, lists: Lists, items: Items) -> float:
    """Give each item its sum of centred targets, weight and count, and no route; return the squared error."""
    n_rows, sums, sizes, routes = items
    for block in range(2):
        order, size = _block_lists(lists, block, 0)
        for k in range(size):
            sums[2 * order[k]] = sums[2 * order[k] + 1] = sizes[order[k]] = 0
            routes[order[k]] = order[k]
    squares = 0.0
    for k in range(lists.n):
        (i, j, count, target), item = member(data, k), 1 + 2 * n_rows + k
        residual, weight = target - mean, float(count)
        term = pack(weight * residual, weight)
        store(sums, 2 * item, term)
        squares += weight * residual * residual
        for row in (1 + i, 1 + n_rows + j):
            store(sums, 2 * row, load2(sums, 2 * row) + term)
            sizes[row] += 1
    return squares


@inline
def _bound_four(sums: Pointer, orders: tuple, size: int, weight: float) -> Vector:
    """The best score of four columns if a split could fall anywhere, even between equal values."""
    a, b, c, d = orders
    total = left = best = load4(sums, 0) * 0.0
    whole = best + weight
    for k in range(size - 1):
        if size > _CACHED:
            ahead = min(k + _AHEAD, size - 1)
            for order in orders:
                prefetch(sums, 2 * order[ahead])
        terms, weights = transpose(
            load2(sums, 2 * a[k]), load2(sums, 2 * b[k]), load2(sums, 2 * c[k]), load2(sums, 2 * d[k])
        )
        total, left = total + terms, left + weights
        best = maximum(total * total / (left * (whole - left)), best)
    return best


@inline
def _scan(
    data: PairData,
    lists: Lists,
    items: Items,
    slot: int,
    weight: float,
    min_leaf: int,
    floor: float,
) -> tuple[float, np.float32]:
    """The score and threshold of a column's best allowed split; a score of -1 if none is above ``floor``."""
    n_rows, sums, sizes = items.n_rows, items.sums, items.sizes
    block, feature = locate(slot, data.width)
    order, size = _block_lists(lists, block, feature)
    best, threshold, total, left, count = -1.0, np.float32(0), 0.0, 0.0, 0
    for k in range(size - 1):
        if size > _CACHED:
            prefetch(sums, 2 * order[min(k + 2 * _AHEAD, size - 1)])
        item = order[k]
        total, left = total + sums[2 * item], left + sums[2 * item + 1]
        count += sizes[item] if block < 2 else 1
        spread = left * (weight - left)
        if total * total > floor * spread and min_leaf <= count <= lists.n - min_leaf:
            low = _item_value(data, n_rows, item, block, feature)
            high = _item_value(data, n_rows, order[k + 1], block, feature)
            if high > low + FEATURE_TIE:
                best = floor = total * total / spread
                threshold = midpoint(low, high)
    return best, threshold


@inline
def split_large(
    data: PairData,
    lists: Lists,
    items: Items,
    weight: float,
    rules: Rules,
    draws: Draws,
    large: LargeScratch,
) -> tuple[int, np.float32]:
    """Draw columns, bound their scores four at a time, and scan exactly only those that could win."""
    slots, n_columns, state = draws
    features, n_varying, bounds, four = large
    width, n_rows, sums = data.width, items.n_rows, items.sums
    n_varying[0] = n_varying[1] = n_varying[2] = drawn = found = 0
    while drawn < n_columns and (drawn < rules.max_columns or found == 0):
        slot = draw_slot(slots, drawn, n_columns, state)
        block, feature = locate(slot, width)
        order, size = _block_lists(lists, block, feature)
        low = _item_value(data, n_rows, order[0], block, feature)
        varies = _item_value(data, n_rows, order[size - 1], block, feature) > low + FEATURE_TIE
        features[block * width + n_varying[block]] = feature
        n_varying[block] += varies
        bounds[slot] = -1
        drawn, found = drawn + 1, found + varies

    top, top_bound = -1, -1.0
    for block in range(3):
        chosen, last = advance(features, block * width), n_varying[block] - 1
        for k in range(0, last + 1, 4):
            a, size = _block_lists(lists, block, chosen[k])
            b = _block_lists(lists, block, chosen[min(k + 1, last)])[0]
            c = _block_lists(lists, block, chosen[min(k + 2, last)])[0]
            d = _block_lists(lists, block, chosen[min(k + 3, last)])[0]
            store(four, 0, _bound_four(sums, (a, b, c, d), size, weight))
            for lane in range(4):
                slot = block * width + chosen[min(k + lane, last)]
                bounds[slot] = four[lane]
                top, top_bound = where(four[lane] > top_bound, slot, top), max(four[lane], top_bound)

    # Mostly the highest bound is an allowed split, and the first round ends the search. Columns are
    # visited in the order drawn, so that ties fall at random.
    winner, threshold = -1, np.float32(0)
    for floor in (top_bound * (1 - _TIE), -1.0):
        if floor < 0 <= top:
            floor = _scan(data, lists, items, top, weight, rules.min_leaf, floor)[0] * (1 - _TIE)
            floor = floor if floor > 0 else -0.5
        for k in range(drawn):
            if bounds[slots[k]] > floor:
                score, cut = _scan(data, lists, items, slots[k], weight, rules.min_leaf, floor)
                if score >= 0:
                    winner, threshold, floor = slots[k], cut, score * (1 + _TIE)
        if winner >= 0 or top < 0:
            break
    return winner, threshold


@inline
def route_sample(words: Pointer, counts: Pointer, n_pairs: int, items: Items) -> None:
    """Route the drawn pairs and their rows to the right, and all else nowhere."""
    n_rows, routes = items.n_rows, items.routes
    number = first_pair = 1 + 2 * n_rows
    for row in range(first_pair):
        routes[row] = row
    for pair in range(n_pairs):
        (i, j), is_drawn = pair_rows(words[pair]), counts[pair] > 0
        routes[first_pair + pair] = (TO_RIGHT * is_drawn) | number
        routes[1 + i] |= TO_RIGHT * is_drawn
        routes[1 + n_rows + j] |= TO_RIGHT * is_drawn
        number += is_drawn


@inline
def count_rows(lists: Lists, block: int, routes: Pointer) -> tuple[int, int]:
    """How many rows of a block are routed left, and right."""
    order, size = _block_lists(lists, block, 0)
    n_left = n_right = 0
    for k in range(size):
        n_left += routes[order[k]] < 0
        n_right += routes[order[k]] & TO_RIGHT != 0
    return n_left, n_right


@inline
def hand_down(lists: Lists, routes: Pointer, left: Pointer, right: Pointer) -> tuple[int, int]:
    """Copy each item to the lists of the children that take it. ``right`` may be the source."""
    start, n_features, size_i, size_j, n = lists
    length, n_left, n_right = n_features * (size_i + size_j + n), 0, 0
    for k in range(length, length + LANES):
        if start[k]:  # pad with item 0, which goes nowhere; the root's lists are shared, and padded already
            start[k] = 0
    for k in range(0, length, LANES):
        route = gather(routes, advance(start, k))
        to_left, count_left = compress(route < 0, route & _NUMBER)
        to_right, count_right = compress(route + route < 0, route & _NUMBER)
        store(left, n_left, to_left)
        store(right, n_right, to_right)
        n_left, n_right = n_left + count_left, n_right + count_right
    return n_left, n_right
