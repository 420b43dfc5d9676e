"""Grow one tree of histogram boosting on pairs, always splitting the leaf that gains most.

A pair's *term* is one int64: its residual in fixed point, above ``count_bits`` that hold a 1. So one addition
updates both a sum and a count, exactly. A node's histogram has the sum of the terms in each bin of each slot,
four slots side by side. Only the smaller child's is built, and the larger child's is its parent's less that.
The next root's is made from the leaves'. For the x_i and x_j blocks the pairs are first summed by row.
"""

from typing import NamedTuple

import numpy as np

from pdl_core.arrays import FloatArray, IntArray

from .common import (
    COLUMN,
    LEFT,
    RIGHT,
    SPLIT_SIZE,
    THRESHOLD,
    Draws,
    TreeDraws,
    TreeTables,
    draw_slot,
    open_draws,
)
from .jit import inline, kernel
from .simd import (
    LANES,
    Pointer,
    Vector,
    advance,
    compress,
    gather,
    load,
    load4,
    maximum,
    minimum,
    pointer,
    prefetch,
    recast,
    small_to_float64,
    splat,
    store,
    where,
)

BINS = 256
GROUP = 4
BATCH = 240
_SIGN = -(2**63)

NODE = np.dtype(
    [(name, np.int64) for name in ("start", "n", "depth", "histogram", "slot", "bin", "left", "link")]
    + [("total", np.int64), ("left_total", np.int64), ("gain", np.float64)]  # the totals are of terms
)


class HistogramRules(NamedTuple):
    max_depth: int
    min_leaf: int
    max_leaves: int
    max_columns: int
    l2: float
    learning_rate: float
    count_bits: int  # at least 12, so that a sum is exact in float64


class BinnedPairs(NamedTuple):
    """The training pairs, with each value replaced by its bin."""

    row_bins: IntArray  # (2 * n_rows, width): the rows as x_i, then as x_j
    pair_bins: IntArray  # (n_pairs, width): x_i - x_j
    slot_bins: IntArray  # (3 * width, n_pairs): both again, laid out for splitting on one slot
    edges: FloatArray  # (3 * width, BINS): each bin's upper edge
    columns: IntArray  # (3 * width,): each slot's column of the pair matrix
    group_starts: IntArray  # (3 * width // GROUP + 1,): where each group of slots starts in a histogram
    first: IntArray  # (n_pairs,): the rows i
    second: IntArray  # (n_pairs,): the rows j
    residuals: FloatArray  # (n_pairs,)
    terms: IntArray  # (n_pairs,)


class HistogramScratch(NamedTuple):
    """Working memory for one tree after another."""

    members: IntArray  # (n_pairs,): the pairs, node by node
    spare: IntArray  # (n_pairs + LANES,)
    row_sums: IntArray  # (2 * n_rows,), zero between uses
    batch: IntArray  # (3 * BATCH,): some terms, and their rows i and j
    histograms: IntArray  # a row for each leaf; between trees, the first is the root's
    scores: FloatArray  # (3 * width,)
    nodes: np.ndarray  # (2 * max_leaves,), of NODE


class _Data(NamedTuple):
    """`BinnedPairs` as pointers."""

    row_bins: Pointer
    pair_bins: Pointer
    n_rows: int
    width: int
    first: Pointer
    second: Pointer
    terms: Pointer
    group_starts: Pointer


@kernel
def assign_bins(values: FloatArray, edges: FloatArray, bins: IntArray) -> None:
    """Count the ``edges``, sorted and padded with infinity to ``BINS``, that are below each value."""
    edge = pointer(edges)
    for k in range(len(values)):
        below = 0
        for step in (128, 64, 32, 16, 8, 4, 2, 1):
            below += step * (edge[below + step - 1] < values[k])
        bins[k] = below


@inline
def _add_items(
    histogram: Pointer, starts: Pointer, bins: Pointer, width: int, items: Pointer, n: int, batch: Pointer
) -> None:
    """Add the terms ``batch[:n]`` to the bins of ``items``, reading four bins as one word."""
    for group in range(width // GROUP):
        cells, words = advance(histogram, starts[group]), recast(advance(bins, GROUP * group), np.uint32)
        for k in range(n):
            word, term = words[items[k] * (width // GROUP)], batch[k]
            for lane in range(GROUP):
                cells[(word >> 8 * lane & 255) * GROUP + lane] += term


@inline
def _build(histogram: Pointer, data: _Data, members: Pointer, n: int, sums: Pointer, batch: Pointer) -> None:
    """Fill a node's histogram."""
    row_bins, pair_bins, n_rows, width, first, second, terms, starts = data
    n_groups, rows = width // GROUP, advance(batch, BATCH)
    for k in range(starts[3 * n_groups]):
        histogram[k] = 0
    for start in range(0, n, BATCH):
        pairs, size = advance(members, start), min(BATCH, n - start)
        for k in range(size):
            pair = pairs[k]
            prefetch(pair_bins, pair * width)
            batch[k], rows[k], rows[BATCH + k] = terms[pair], first[pair], n_rows + second[pair]
        for k in range(size):
            term, i, j = batch[k], rows[k], rows[BATCH + k]
            sums[i] += term
            sums[j] += term
        _add_items(histogram, advance(starts, 2 * n_groups), pair_bins, width, pairs, size, batch)
    for block in range(2):
        for start in range(block * n_rows, (block + 1) * n_rows, BATCH):
            size = 0
            for row in range(start, min(start + BATCH, (block + 1) * n_rows)):
                rows[size], batch[size], size, sums[row] = row, sums[row], size + (sums[row] != 0), 0
            _add_items(histogram, advance(starts, block * n_groups), row_bins, width, rows, size, batch)


@inline
def _scores(shifted: Vector, n: int, total: float, rules: HistogramRules) -> Vector:
    """Of four splits whose left terms sum to ``shifted`` less ``_SIGN``; -1 where a side is too small."""
    bits, l2 = rules.count_bits, rules.l2
    left, left_total = (
        small_to_float64(shifted & (1 << bits) - 1, 0),
        small_to_float64(shifted >> bits, 1 << 63 - bits),
    )
    right, right_total = small_to_float64(shifted & 0, -n) - left, left_total - total
    a, b = left + l2, right + l2
    score = (left_total * left_total * b + right_total * right_total * a) / (a * b)
    return where(minimum(left, right) >= rules.min_leaf, score, -1.0)


@inline
def _find_split(
    node: np.void, histogram: Pointer, data: _Data, rules: HistogramRules, draws: Draws, scores: Pointer
) -> None:
    n, total, starts = node["n"], float(node["total"] >> rules.count_bits), data.group_starts
    if n < 2 * rules.min_leaf or node["depth"] >= rules.max_depth:
        return
    nothing = load4(histogram, 0) & 0 | _SIGN
    for group in range(3 * data.width // GROUP):
        left, best = nothing, small_to_float64(nothing & 0, 1)
        for k in range(starts[group] // GROUP, starts[group + 1] // GROUP - 1):
            left = left + load4(histogram, GROUP * k)
            best = maximum(_scores(left, n, total, rules), best)
        store(scores, GROUP * group, best)
    slots, n_columns, state = draws
    winner, top = 0, -1.0
    for drawn in range(rules.max_columns):
        slot = slots[drawn] if rules.max_columns == n_columns else draw_slot(slots, drawn, n_columns, state)
        if scores[slot] > top:
            winner, top = slot, scores[slot]
    node["gain"], node["slot"] = top - (total * total / (n + rules.l2) if node["depth"] else 0.0), winner
    if node["gain"] <= 0:
        return
    start, lane, left = starts[winner // GROUP], winner % GROUP, nothing
    node["left_total"] = 0
    for bin_ in range((starts[winner // GROUP + 1] - start) // GROUP - 1):  # find the first that scored it
        left = left + load4(histogram, start + GROUP * bin_)
        node["bin"] = bin_
        node["left_total"] += histogram[start + GROUP * bin_ + lane]
        store(scores, 0, _scores(left, n, total, rules))
        if scores[lane] == top:
            break


@inline
def _partition(bins: Pointer, members: Pointer, n: int, last_bin: int, spare: Pointer) -> int:
    """Move the pairs that go left to the front, keeping their order, and count them."""
    n_left, whole = 0, n - n % LANES
    for k in range(0, whole, LANES):
        eight, found = load(members, k), gather(bins, advance(members, k))
        limit = splat(np.uint8(last_bin ^ 128))  # Vectors compare as signed numbers.
        (left, size), right = compress(found ^ 128 <= limit, eight), compress(found ^ 128 > limit, eight)[0]
        store(members, n_left, left)
        store(spare, k - n_left, right)
        n_left += size
    for k in range(whole, n):
        members[n_left] = spare[k - n_left] = pair = members[k]
        n_left += bins[pair] <= last_bin
    for k in range(n - n_left):
        members[n_left + k] = spare[k]
    return n_left


@inline
def _open(node: np.void, start: int, n: int, depth: int, total: int) -> None:
    node["start"], node["n"], node["depth"], node["total"] = start, n, depth, total
    node["gain"], node["left"], node["histogram"], node["link"] = -1.0, 0, 0, LEFT


@inline
def _take_off(
    node: np.void, pairs: BinnedPairs, members: Pointer, rules: HistogramRules, scale: float
) -> tuple[float, np.int64]:
    """Take a leaf's value off its pairs' residuals and terms; return it in both forms."""
    residuals, terms, total = pointer(pairs.residuals), pointer(pairs.terms), 0.0
    for k in range(node["n"]):
        total += np.float64(np.float32(residuals[members[k]]))  # scikit-learn keeps gradients in float32
    value = rules.learning_rate * total / (node["n"] + rules.l2) if node["depth"] else 0.0
    step = np.int64(np.rint(min(max(value * scale, -(2.0**62)), 2.0**62))) << rules.count_bits
    for k in range(node["n"]):
        residuals[members[k]] -= value
        terms[members[k]] -= step
    return value, step


@inline
def _write(
    tree: TreeTables, thresholds: FloatArray, pairs: BinnedPairs, nodes: np.ndarray, stack: Pointer
) -> None:
    """Write the splits in preorder, and set each leaf's ``slot`` to its number."""
    splits, n_splits, n_leaves = pointer(tree.splits), 0, 0
    stack[0], n_open = 0, 1
    while n_open:
        n_open -= 1
        node = nodes[stack[n_open]]
        if node["left"]:
            place, splits[node["link"]] = n_splits * SPLIT_SIZE, n_splits
            splits[place + COLUMN], splits[place + THRESHOLD] = pairs.columns[node["slot"]], node["bin"]
            thresholds[n_splits] = pairs.edges[node["slot"], node["bin"]]
            for side in (RIGHT, LEFT):
                nodes[node["left"] + side]["link"] = place + side
                stack[n_open] = node["left"] + side
                n_open += 1
            n_splits += 1
        else:
            splits[node["link"]], node["slot"] = ~n_leaves, n_leaves
            n_leaves += 1


@kernel
def grow(
    pairs: BinnedPairs,
    rules: HistogramRules,
    tree_draws: TreeDraws,
    scratch: HistogramScratch,
    tree: TreeTables,
    thresholds: FloatArray,
    scale: float,
    new_terms: bool,
) -> int:
    """Grow ``tree`` and take it off the residuals, which the terms hold times ``scale``; count its leaves."""
    (n_pairs, width), n_rows = pairs.pair_bins.shape, len(pairs.row_bins) // 2
    rows, starts = (pointer(pairs.first), pointer(pairs.second)), pointer(pairs.group_starts)
    data = _Data(
        pointer(pairs.row_bins),
        pointer(pairs.pair_bins),
        n_rows,
        width,
        rows[0],
        rows[1],
        pointer(pairs.terms),
        starts,
    )
    members, spare, nodes = pointer(scratch.members), pointer(scratch.spare), scratch.nodes
    sums, batch, scores = pointer(scratch.row_sums), pointer(scratch.batch), pointer(scratch.scores)
    pool, size, draws = pointer(scratch.histograms), scratch.histograms.shape[1], open_draws(tree_draws)
    for pair in range(n_pairs):
        members[pair] = pair
    if new_terms:
        _build(pool, data, members, n_pairs, sums, batch)
    _open(nodes[0], 0, n_pairs, 0, 0)
    for k in range(0, starts[1], GROUP):
        nodes[0]["total"] += pool[k]

    n_nodes = 1
    while n_nodes // 2 + 1 < rules.max_leaves:
        for k in range(max(n_nodes - 2, 0), n_nodes):
            _find_split(nodes[k], advance(pool, nodes[k]["histogram"] * size), data, rules, draws, scores)
        parent = nodes[0]
        for k in range(n_nodes):
            if nodes[k]["gain"] > parent["gain"]:
                parent = nodes[k]
        if parent["gain"] <= 0:
            break
        start, n, depth = parent["start"], parent["n"], parent["depth"] + 1
        bins = advance(pointer(pairs.slot_bins), parent["slot"] * n_pairs)
        n_left = _partition(bins, advance(members, start), n, parent["bin"], spare)
        _open(nodes[n_nodes], start, n_left, depth, parent["left_total"])
        _open(nodes[n_nodes + 1], start + n_left, n - n_left, depth, parent["total"] - parent["left_total"])
        smaller, larger = nodes[n_nodes + (2 * n_left > n)], nodes[n_nodes + (2 * n_left <= n)]
        parent["gain"], parent["left"] = -1.0, n_nodes
        n_nodes += 2
        smaller["histogram"], larger["histogram"] = n_nodes // 2, parent["histogram"]
        built, rest = advance(pool, smaller["histogram"] * size), advance(pool, larger["histogram"] * size)
        _build(built, data, advance(members, smaller["start"]), smaller["n"], sums, batch)
        for k in range(size):
            rest[k] -= built[k]

    _write(tree, thresholds, pairs, nodes, spare)
    counts = (1 << rules.count_bits) - 1
    for is_first in (True, False):  # The leaf that has the root's row overwrites it; the others add to it.
        for leaf in nodes[:n_nodes]:
            if not leaf["left"] and (leaf["histogram"] == 0) == is_first:
                value, step = _take_off(leaf, pairs, advance(members, leaf["start"]), rules, scale)
                tree.leaves[leaf["slot"]], cells = value, advance(pool, leaf["histogram"] * size)
                if is_first:
                    for k in range(size):
                        pool[k] -= (pool[k] & counts) * step
                else:
                    for k in range(size):
                        pool[k] += cells[k] - (cells[k] & counts) * step
    return n_nodes // 2 + 1
