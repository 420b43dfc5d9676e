"""Grow one tree with the best split of each node (CART) on pairs.

`sorted_lists` searches the nodes of more than ``SMALL`` pairs, and `small_nodes` the rest. The lists of
the nodes that wait their turn are stacked in one arena, the current node's on top.
"""

import numpy as np

from pdl_core.arrays import FloatArray, IntArray

from .common import (
    COUNT_SHIFT,
    LEFT,
    MEMBER_SIZE,
    RIGHT,
    SPLIT_SIZE,
    Draws,
    PairData,
    Rules,
    choose_slot,
    draw_separating_slot,
    locate,
    member,
    midpoint,
    pair_value,
    write_split,
)
from .jit import inline, kernel
from .simd import (
    LANES,
    Pointer,
    advance,
    load,
    load2,
    pointer,
    recast,
    store,
    where,
)
from .small_nodes import SMALL, SmallScratch, score_small, small_threshold
from .sorted_lists import (
    TO_LEFT,
    TO_RIGHT,
    Items,
    LargeScratch,
    Lists,
    count_rows,
    hand_down,
    route_sample,
    split_large,
    sum_items,
)

TASK_SIZE = 7  # a waiting node: start, size, depth, link, arena offset, and its numbers of rows i and j


@inline
def _weight_and_mean(data: PairData, n: int) -> tuple[float, float]:
    first, weight, total = member(data, 0)[3], 0, 0.0
    for k in range(n):
        _, _, count, target = member(data, k)
        weight += count
        total += count * (target - first)
    return float(weight), first + total / weight


@inline
def _partition(
    data: PairData,
    n: int,
    slot: int,
    threshold: np.float32,
    spare: Pointer,
    items: Items,
    routed: bool,
) -> int:
    """Move the pairs that go left to the front, keeping their order, and count them.

    With ``routed``, also route the pairs and their rows.
    """
    X, width, members = data
    n_rows, routes = items.n_rows, items.routes
    block, feature = locate(slot, width)
    n_left, first_pair = 0, 1 + 2 * n_rows
    for k in range(n):
        (i, j, _, _), pair = member(data, k), load2(members, MEMBER_SIZE * k)
        store(members, MEMBER_SIZE * n_left, pair)
        store(spare, MEMBER_SIZE * (k - n_left), pair)
        goes_left = pair_value(X, width, i, j, block, feature) <= threshold
        if routed:
            side = where(goes_left, TO_LEFT, TO_RIGHT)
            routes[first_pair + k] = side | (first_pair + where(goes_left, n_left, k - n_left))
            routes[1 + i] |= side
            routes[1 + n_rows + j] |= side
        n_left += goes_left
    for k in range(n - n_left):
        store(members, MEMBER_SIZE * (n_left + k), load2(spare, MEMBER_SIZE * k))
    return n_left


@kernel
def grow(
    rows32: FloatArray,
    rows: FloatArray,
    pair_words: IntArray,
    pair_targets: FloatArray,
    pair_counts: IntArray,
    sorted_items: IntArray,
    sizes_ij: tuple[int, int],
    rules: Rules,
    n_features: int,
    slot_order: IntArray,
    random_state: IntArray,
    sample: IntArray,
    arena_memory: IntArray,
    spare_memory: IntArray,
    item_sums: FloatArray,
    item_sizes: IntArray,
    item_routes: IntArray,
    small_floats: FloatArray,
    small_tallies: IntArray,
    large_features: IntArray,
    large_bounds: FloatArray,
    task_stack: IntArray,
    split_table: IntArray,
    leaf_table: FloatArray,
) -> int:
    """Grow a tree on the pairs of non-zero count into ``split_table`` and ``leaf_table``; count its leaves."""
    X32, X, n_rows, width = pointer(rows32), pointer(rows), rows.shape[0], rows.shape[1]
    words, targets = pointer(pair_words), pointer(pair_targets)
    counts, routes = pointer(pair_counts), pointer(item_routes)
    items = Items(n_rows, pointer(item_sums), pointer(item_sizes), routes)
    draws = Draws(pointer(slot_order), len(slot_order), pointer(random_state))
    scores = pointer(small_floats)
    trials = advance(scores, 3 * width)
    values = advance(trials, 3 * width * SMALL)
    small = SmallScratch(scores, values, trials, advance(values, 3 * LANES * SMALL), pointer(small_tallies))
    features, bounds = pointer(large_features), pointer(large_bounds)
    large = LargeScratch(features, advance(features, 3 * width), bounds, advance(bounds, 3 * width))
    arena, spare, tasks = pointer(arena_memory), pointer(spare_memory), pointer(task_stack)
    splits, leaves = pointer(split_table), pointer(leaf_table)

    members, n = pointer(sample), 0
    for pair in range(len(pair_counts)):
        members[MEMBER_SIZE * n] = words[pair] | (np.int64(counts[pair]) << COUNT_SHIFT)
        recast(members, np.float64)[MEMBER_SIZE * n + 1] = targets[pair]
        n += counts[pair] > 0
    source, (size_i, size_j) = pointer(sorted_items), sizes_ij
    if n < len(pair_counts):
        lists = Lists(source, n_features, size_i, size_j, len(pair_counts))
        route_sample(words, counts, len(pair_counts), items)
        size_i, size_j = count_rows(lists, 0, routes)[RIGHT], count_rows(lists, 1, routes)[RIGHT]
        hand_down(lists, routes, spare, arena)
        source = arena

    n_splits = n_leaves = n_tasks = start = depth = offset = 0
    link = LEFT
    while True:
        data = PairData(X, width, advance(members, MEMBER_SIZE * start))
        lists = Lists(source, n_features, size_i, size_j, n)
        slot, threshold, value = -1, np.float32(0), member(data, 0)[3]
        if n > 1:
            weight, value = _weight_and_mean(data, n)
            if n < rules.min_split or depth >= rules.max_depth:
                pass
            elif n == 2:
                a, b = member(data, 0), member(data, 1)
                if (a[3] - b[3]) ** 2 > 4 * rules.pure_variance:
                    slot, x_a, x_b = draw_separating_slot(X, width, a[:2], b[:2], draws)
                    threshold = midpoint(x_a, x_b)
            elif n <= SMALL:
                if score_small(data, X32, (n, weight, value), rules, small):
                    slot = choose_slot(scores, width, n_features, rules.max_columns, draws)
                if slot >= 0:
                    threshold = small_threshold(data, n, slot, small)
            elif sum_items(data, value, lists, items) > rules.pure_variance * weight:
                slot, threshold = split_large(data, lists, items, weight, rules, draws, large)

        if slot < 0:
            splits[link] = ~n_leaves
            leaves[n_leaves] = value
            n_leaves += 1
            if n_tasks == 0:
                return n_leaves
            n_tasks -= 1
            task = advance(tasks, n_tasks * TASK_SIZE)
            start, n, depth, link, offset = task[0], task[1], task[2], task[3], task[4]
            size_i, size_j, source = task[5], task[6], advance(arena, offset)
            continue

        routed = n > SMALL and depth + 1 < rules.max_depth
        n_left = _partition(data, n, slot, threshold, recast(spare, np.int64), items, routed)
        task = advance(tasks, n_tasks * TASK_SIZE)
        task[0], task[1], task[2] = start + n_left, n - n_left, depth + 1
        task[3], task[4] = n_splits * SPLIT_SIZE + RIGHT, offset
        if routed and max(n_left, n - n_left) > SMALL:
            (size_i, task[5]), (size_j, task[6]) = (
                count_rows(lists, 0, routes),
                count_rows(lists, 1, routes),
            )
            left_length, right_length = hand_down(lists, routes, spare, advance(arena, offset))
            offset += right_length
            source = advance(arena, offset)
            for k in range(0, left_length, LANES):
                store(source, k, load(spare, k))
        block, feature = locate(slot, width)
        splits[link] = n_splits
        write_split(splits, n_splits, block * n_features + feature, threshold)
        n, depth, link = n_left, depth + 1, n_splits * SPLIT_SIZE + LEFT
        n_splits, n_tasks = n_splits + 1, n_tasks + 1
