"""Grow one tree with the best split of each node (CART) on pairs.

Nothing is sorted here. A large node inherits, for each column, its *items* in order of value. For
x_i - x_j the items are its pairs. For x_i they are its distinct rows i, each carrying the sums of its
pairs, and likewise for x_j: those two blocks cost almost nothing until nodes are small. A node's lists lie
one after another, so a single pass hands them all down to its children.

Items are numbered from 1: the rows as i, the rows as j, then the node's pairs in their current order.
A node of at most ``SMALL`` pairs has no lists and compares every pair with every other.
"""

import numpy as np

from pdl_core.arrays import FloatArray, IntArray

from .common import (
    CONSTANT,
    FEATURE_TIE,
    LEFT,
    NO_SPLIT,
    RIGHT,
    SPLIT_SIZE,
    Rules,
    choose_slot,
    draw_separating_slot,
    draw_slot,
    locate,
    pair_value,
    pair_vectors,
    write_split,
)
from .jit import inline, kernel
from .simd import (
    LANES,
    Pointer,
    Vector,
    add_if,
    advance,
    compress,
    gather,
    load,
    load2,
    load4,
    maximum,
    pack,
    pointer,
    splat,
    store,
    to_float32,
    transpose,
    where,
)

SMALL = 20
TASK_SIZE = 7
_TIE = 1e-11  # float64 scores this close differ by rounding alone
# An item's route is its number in the children, and a flag for each child that takes it.
_TO_LEFT, _TO_RIGHT, _NUMBER = -(2**31), 2**30, 2**30 - 1
_COUNT_BITS = 8  # small nodes add up weights and counts in one integer


@inline
def _midpoint(low: np.float32, high: np.float32) -> np.float32:
    """The largest float32 that is not above the exact midpoint, and so splits float32 values as it does."""
    exact = (np.float64(low) + np.float64(high)) / 2
    rounded = np.float32(exact)
    step = (rounded > exact) * where(rounded > 0, -1, 1)
    return np.int32(rounded.view(np.int32) + step).view(np.float32)


@inline
def _weight_and_mean(data: tuple, members: Pointer, n: int) -> tuple[float, float]:
    _, _, _, _, targets, counts = data
    first, weight, total = targets[members[0]], 0, 0.0
    for k in range(n):
        weight += counts[members[k]]
        total += counts[members[k]] * (targets[members[k]] - first)
    return float(weight), first + total / weight


@inline
def _small_score(total: Vector, tally: Vector, n: int, weight: float, min_leaf: int) -> Vector:
    left, count = to_float32(tally >> _COUNT_BITS), tally & ((1 << _COUNT_BITS) - 1)
    score = total * total / (left * (splat(np.float32(weight)) - left))
    if min_leaf == 1:
        return where(left < weight, score, CONSTANT)
    refused = where(count < n, splat(NO_SPLIT), CONSTANT)
    return where((count >= min_leaf) & (count <= n - min_leaf), score, refused)


@inline
def _score_small(
    data: tuple, X32: Pointer, members: Pointer, node: tuple, rules: Rules, small: tuple
) -> bool:
    """Score a split after each pair's value in every column; False when the node is pure."""
    X, width, first, second, targets, counts = data
    n, weight, mean = node
    scores, values, trials, residuals, tallies = small
    squares = 0.0
    for k in range(n):
        residual, count = targets[members[k]] - mean, counts[members[k]]
        residuals[k], tallies[k] = count * residual, (count << _COUNT_BITS) + 1
        squares += count * residual * residual
    if squares <= rules.pure_variance * weight:
        return False
    for f in range(0, width, LANES):
        for k in range(n):
            x = pair_vectors(advance(X32, f), advance(X, f), width, first[members[k]], second[members[k]])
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
def _small_threshold(data: tuple, members: Pointer, n: int, slot: int, small: tuple) -> np.float32:
    """Find the threshold that earned ``slot`` its score."""
    X, width, first, second, _, _ = data
    scores, values, trials, _, _ = small
    block, feature = locate(slot, width)
    winner = 0
    for k in range(n):
        values[k] = pair_value(X, width, first[members[k]], second[members[k]], block, feature)
        winner = where(trials[3 * k * width + slot] == scores[slot], k, winner)
    cut, low, high = values[winner] + FEATURE_TIE, values[winner], np.float32(np.inf)
    for k in range(n):
        low = max(low, where(values[k] <= cut, values[k], low))
        high = min(high, where(values[k] > cut, values[k], high))
    return _midpoint(low, high)


@inline
def _block_lists(lists: tuple, block: int, feature: int) -> tuple[Pointer, int]:
    """One column's sorted items, and how many they are."""
    start, n_features, size_i, size_j, n = lists
    size = where(block == 0, size_i, where(block == 1, size_j, n))
    before = (block > 0) * size_i + (block > 1) * size_j
    return advance(start, before * n_features + feature * size), size


@inline
def _item_value(
    data: tuple, members: Pointer, n_rows: int, item: int, block: int, feature: int
) -> np.float32:
    X, width, first, second, _, _ = data
    if block < 2:
        return np.float32(X[(item - 1 - block * n_rows) * width + feature])
    pair = members[item - 1 - 2 * n_rows]
    return np.float32(X[first[pair] * width + feature] - X[second[pair] * width + feature])


@inline
def _sum_items(data: tuple, members: Pointer, mean: float, lists: tuple, items: tuple) -> float:
    """Give each item its sum of centred targets, weight and count, and no route; return the squared error."""
    _, _, first, second, targets, counts = data
    n_rows, sums, sizes, routes = items
    for block in range(2):
        order, size = _block_lists(lists, block, 0)
        for k in range(size):
            sums[2 * order[k]] = sums[2 * order[k] + 1] = sizes[order[k]] = 0
            routes[order[k]] = order[k]
    squares = 0.0
    for k in range(lists[4]):
        pair, item = members[k], 1 + 2 * n_rows + k
        residual, weight = targets[pair] - mean, float(counts[pair])
        term = pack(weight * residual, weight)
        store(sums, 2 * item, term)
        squares += weight * residual * residual
        for row in (1 + first[pair], 1 + n_rows + second[pair]):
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
        terms, weights = transpose(
            load2(sums, 2 * a[k]), load2(sums, 2 * b[k]), load2(sums, 2 * c[k]), load2(sums, 2 * d[k])
        )
        total, left = total + terms, left + weights
        best = maximum(total * total / (left * (whole - left)), best)
    return best


@inline
def _scan(
    data: tuple,
    members: Pointer,
    lists: tuple,
    items: tuple,
    slot: int,
    weight: float,
    min_leaf: int,
    floor: float,
) -> tuple[float, np.float32]:
    """The score and threshold of a column's best allowed split; a score of -1 if none is above ``floor``."""
    n_rows, sums, sizes, _ = items
    block, feature = locate(slot, data[1])
    order, size = _block_lists(lists, block, feature)
    best, threshold, total, left, count = -1.0, np.float32(0), 0.0, 0.0, 0
    for k in range(size - 1):
        item = order[k]
        total, left = total + sums[2 * item], left + sums[2 * item + 1]
        count += sizes[item] if block < 2 else 1
        spread = left * (weight - left)
        if total * total > floor * spread and min_leaf <= count <= lists[4] - min_leaf:
            low = _item_value(data, members, n_rows, item, block, feature)
            high = _item_value(data, members, n_rows, order[k + 1], block, feature)
            if high > low + FEATURE_TIE:
                best = floor = total * total / spread
                threshold = _midpoint(low, high)
    return best, threshold


@inline
def _split_large(
    data: tuple,
    members: Pointer,
    lists: tuple,
    items: tuple,
    weight: float,
    rules: Rules,
    draws: tuple,
    large: tuple,
) -> tuple[int, np.float32]:
    """Draw columns, bound their scores four at a time, and scan exactly only those that could win."""
    slots, n_columns, state = draws
    features, bounds, four = large
    width, n_rows, sums = data[1], items[0], items[1]
    n_varying = advance(features, 3 * width)
    n_varying[0] = n_varying[1] = n_varying[2] = drawn = found = 0
    while drawn < n_columns and (drawn < rules.max_columns or found == 0):
        slot = draw_slot(slots, drawn, n_columns, state)
        block, feature = locate(slot, width)
        order, size = _block_lists(lists, block, feature)
        low = _item_value(data, members, n_rows, order[0], block, feature)
        varies = _item_value(data, members, n_rows, order[size - 1], block, feature) > low + FEATURE_TIE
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
            floor = _scan(data, members, lists, items, top, weight, rules.min_leaf, floor)[0] * (1 - _TIE)
            floor = floor if floor > 0 else -0.5
        for k in range(drawn):
            if bounds[slots[k]] > floor:
                score, cut = _scan(data, members, lists, items, slots[k], weight, rules.min_leaf, floor)
                if score >= 0:
                    winner, threshold, floor = slots[k], cut, score * (1 + _TIE)
        if winner >= 0 or top < 0:
            break
    return winner, threshold


@inline
def _partition(
    data: tuple,
    members: Pointer,
    n: int,
    slot: int,
    threshold: np.float32,
    spare: Pointer,
    items: tuple,
    routed: bool,
) -> int:
    """Move the pairs that go left to the front, keeping their order, and count them.

    With ``routed``, also route the pairs and their rows.
    """
    X, width, first, second, _, _ = data
    n_rows, _, _, routes = items
    block, feature = locate(slot, width)
    n_left, first_pair = 0, 1 + 2 * n_rows
    for k in range(n):
        members[n_left] = spare[k - n_left] = pair = members[k]
        i, j = first[pair], second[pair]
        goes_left = pair_value(X, width, i, j, block, feature) <= threshold
        if routed:
            side = where(goes_left, _TO_LEFT, _TO_RIGHT)
            routes[first_pair + k] = side | (first_pair + where(goes_left, n_left, k - n_left))
            routes[1 + i] |= side
            routes[1 + n_rows + j] |= side
        n_left += goes_left
    for k in range(n - n_left):
        members[n_left + k] = spare[k]
    return n_left


@inline
def _route_sample(data: tuple, members: Pointer, n: int, n_pairs: int, items: tuple) -> None:
    """Route the drawn pairs and their rows to the right, and all else nowhere."""
    _, _, first, second, _, _ = data
    n_rows, _, _, routes = items
    first_pair = 1 + 2 * n_rows
    for item in range(first_pair + n_pairs):
        routes[item] = item
    for k in range(n):
        routes[first_pair + members[k]] = _TO_RIGHT | (first_pair + k)
        routes[1 + first[members[k]]] |= _TO_RIGHT
        routes[1 + n_rows + second[members[k]]] |= _TO_RIGHT


@inline
def _count_rows(lists: tuple, block: int, routes: Pointer) -> tuple[int, int]:
    """How many rows of a block are routed left, and right."""
    order, size = _block_lists(lists, block, 0)
    n_left = n_right = 0
    for k in range(size):
        n_left += routes[order[k]] < 0
        n_right += routes[order[k]] & _TO_RIGHT != 0
    return n_left, n_right


@inline
def _hand_down(lists: tuple, routes: Pointer, left: Pointer, right: Pointer) -> tuple[int, int]:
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


@kernel
def grow(
    rows32: FloatArray,
    rows: FloatArray,
    first_rows: IntArray,
    second_rows: IntArray,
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
    first, second, targets = pointer(first_rows), pointer(second_rows), pointer(pair_targets)
    counts, routes = pointer(pair_counts), pointer(item_routes)
    data = (X, width, first, second, targets, counts)
    items = (n_rows, pointer(item_sums), pointer(item_sizes), routes)
    draws = (pointer(slot_order), len(slot_order), pointer(random_state))
    scores = pointer(small_floats)
    trials = advance(scores, 3 * width)
    values = advance(trials, 3 * width * SMALL)
    small = (scores, values, trials, advance(values, 3 * LANES * SMALL), pointer(small_tallies))
    large = (pointer(large_features), pointer(large_bounds), advance(pointer(large_bounds), 3 * width))
    arena, spare, tasks = pointer(arena_memory), pointer(spare_memory), pointer(task_stack)
    splits, leaves = pointer(split_table), pointer(leaf_table)

    members, n = pointer(sample), 0
    for pair in range(len(pair_counts)):
        members[n] = pair
        n += counts[pair] > 0
    source, (size_i, size_j) = pointer(sorted_items), sizes_ij
    if n < len(pair_counts):
        lists = (source, n_features, size_i, size_j, len(pair_counts))
        _route_sample(data, members, n, len(pair_counts), items)
        size_i, size_j = _count_rows(lists, 0, routes)[RIGHT], _count_rows(lists, 1, routes)[RIGHT]
        _hand_down(lists, routes, spare, arena)
        source = arena

    n_splits = n_leaves = n_tasks = start = depth = offset = 0
    link = LEFT
    while True:
        members = advance(pointer(sample), start)
        lists = (source, n_features, size_i, size_j, n)
        slot, threshold, value = -1, np.float32(0), targets[members[0]]
        if n > 1:
            weight, value = _weight_and_mean(data, members, n)
            if n < rules.min_split or depth >= rules.max_depth:
                pass
            elif n == 2:
                a, b = members[0], members[1]
                if (targets[a] - targets[b]) ** 2 > 4 * rules.pure_variance:
                    slot, x_a, x_b = draw_separating_slot(
                        X, width, (first[a], second[a]), (first[b], second[b]), draws
                    )
                    threshold = _midpoint(x_a, x_b)
            elif n <= SMALL:
                if _score_small(data, X32, members, (n, weight, value), rules, small):
                    slot = choose_slot(scores, width, n_features, rules.max_columns, draws)
                if slot >= 0:
                    threshold = _small_threshold(data, members, n, slot, small)
            elif _sum_items(data, members, value, lists, items) > rules.pure_variance * weight:
                slot, threshold = _split_large(data, members, lists, items, weight, rules, draws, large)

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
        n_left = _partition(data, members, n, slot, threshold, spare, items, routed)
        task = advance(tasks, n_tasks * TASK_SIZE)
        task[0], task[1], task[2] = start + n_left, n - n_left, depth + 1
        task[3], task[4] = n_splits * SPLIT_SIZE + RIGHT, offset
        if routed and max(n_left, n - n_left) > SMALL:
            (size_i, task[5]), (size_j, task[6]) = (
                _count_rows(lists, 0, routes),
                _count_rows(lists, 1, routes),
            )
            left_length, right_length = _hand_down(lists, routes, spare, advance(arena, offset))
            offset += right_length
            source = advance(arena, offset)
            for k in range(0, left_length, LANES):
                store(source, k, load(spare, k))
        block, feature = locate(slot, width)
        splits[link] = n_splits
        write_split(splits, n_splits, block * n_features + feature, threshold)
        n, depth, link = n_left, depth + 1, n_splits * SPLIT_SIZE + LEFT
        n_splits, n_tasks = n_splits + 1, n_tasks + 1
