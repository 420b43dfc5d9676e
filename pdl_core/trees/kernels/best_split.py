"""Grow one tree with the best split of each node (CART) on pairs.

`sorted_lists` searches the nodes of more than ``SMALL`` pairs, and `small_nodes` the rest. The lists of
the nodes that wait their turn are stacked in one arena, the current node's on top.
"""

from typing import NamedTuple

import numpy as np

from pdl_core.arrays import FloatArray, IntArray

from .common import (
    COUNT_SHIFT,
    LEFT,
    MEMBER_SIZE,
    RIGHT,
    SPLIT_SIZE,
    PaddedRows,
    PairData,
    Rules,
    TreeDraws,
    TreeTables,
    choose_slot,
    draw_separating_slot,
    locate,
    member,
    midpoint,
    open_draws,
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


class CountedPairs(NamedTuple):
    """All training pairs, each array of shape (n_pairs,). A tree takes those of non-zero count."""

    words: IntArray
    targets: FloatArray
    counts: IntArray


class RootLists(NamedTuple):
    """The sorted lists of all training pairs, and their numbers of distinct rows i and j."""

    items: IntArray
    size_i: int
    size_j: int


class BestScratch(NamedTuple):
    """Working memory for trees of up to ``capacity`` pairs."""

    members: IntArray  # (capacity + 1, MEMBER_SIZE): the tree's pairs, node by node
    arena: IntArray  # the lists of the waiting nodes
    spare: IntArray  # one child's pairs or lists, while a node is divided
    item_sums: FloatArray  # (n_items, 2); this and the next two are the fields of `Items`
    item_sizes: IntArray
    item_routes: IntArray
    small_floats: FloatArray  # cut up into a `SmallScratch`
    small_tallies: IntArray
    large_features: IntArray  # cut up into a `LargeScratch`
    large_bounds: FloatArray
    tasks: IntArray  # (deepest level, TASK_SIZE)


@inline
def _small_scratch(scratch: BestScratch, width: int) -> SmallScratch:
    scores = pointer(scratch.small_floats)
    trials = advance(scores, 3 * width)
    values = advance(trials, 3 * width * SMALL)
    residuals = advance(values, 3 * LANES * SMALL)
    return SmallScratch(scores, values, trials, residuals, pointer(scratch.small_tallies))


@inline
def _large_scratch(scratch: BestScratch, width: int) -> LargeScratch:
    features, bounds = pointer(scratch.large_features), pointer(scratch.large_bounds)
    return LargeScratch(features, advance(features, 3 * width), bounds, advance(bounds, 3 * width))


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
    rows: PaddedRows,
    pairs: CountedPairs,
    root: RootLists,
    rules: Rules,
    tree_draws: TreeDraws,
    scratch: BestScratch,
    tree: TreeTables,
) -> int:
    """Grow ``tree`` on the pairs of non-zero count; count its leaves."""
    X32, X, (n_rows, width) = pointer(rows.float32), pointer(rows.float64), rows.float64.shape
    words, targets, counts = pointer(pairs.words), pointer(pairs.targets), pointer(pairs.counts)
    n_features, n_pairs, draws = rows.n_features, len(pairs.counts), open_draws(tree_draws)
    routes = pointer(scratch.item_routes)
    items = Items(n_rows, pointer(scratch.item_sums), pointer(scratch.item_sizes), routes)
    small, large = _small_scratch(scratch, width), _large_scratch(scratch, width)
    arena, spare, tasks = pointer(scratch.arena), pointer(scratch.spare), pointer(scratch.tasks)
    splits, leaves = pointer(tree.splits), pointer(tree.leaves)

    members, n = pointer(scratch.members), 0
    for pair in range(n_pairs):
        members[MEMBER_SIZE * n] = words[pair] | (np.int64(counts[pair]) << COUNT_SHIFT)
        recast(members, np.float64)[MEMBER_SIZE * n + 1] = targets[pair]
        n += counts[pair] > 0
    source, size_i, size_j = pointer(root.items), root.size_i, root.size_j
    if n < n_pairs:
        lists = Lists(source, n_features, size_i, size_j, n_pairs)
        route_sample(words, counts, n_pairs, items)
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
                    slot = choose_slot(small.scores, width, n_features, rules.max_columns, draws)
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
