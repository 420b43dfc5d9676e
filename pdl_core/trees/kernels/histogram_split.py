"""Grow one tree of histogram boosting on pairs, always splitting the leaf that gains most.

A node's histogram holds a sum of residuals and a count for each bin of each slot, four slots side by
side. Only the smaller child's is built; the larger child's is its parent's less that. For the x_i and x_j
blocks the pairs are first summed by row.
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
    locate,
    open_draws,
)
from .jit import inline, kernel
from .simd import (
    LANES,
    Pointer,
    advance,
    load,
    load2,
    load4,
    maximum,
    pack,
    pointer,
    splat,
    store,
    transpose,
    where,
)

BINS = 256
GROUP = 4
GROUP_SIZE = BINS * GROUP * 2

NODE = np.dtype(
    [(name, np.int64) for name in ("start", "n", "depth", "histogram", "slot", "bin", "left", "link")]
    + [(name, np.float64) for name in ("total", "gain", "left_total")]
)


class HistogramRules(NamedTuple):
    max_depth: int
    min_leaf: int
    max_leaves: int
    max_columns: int
    l2: float
    learning_rate: float


class BinnedPairs(NamedTuple):
    """The training pairs, with each value replaced by its bin."""

    row_bins: IntArray  # (2 * n_rows, width): the rows as x_i, then as x_j
    pair_bins: IntArray  # (n_pairs, width): x_i - x_j
    group_bins: IntArray  # the most bins in each group of slots
    first: IntArray  # (n_pairs,): the rows i
    second: IntArray  # (n_pairs,): the rows j
    residuals: FloatArray  # (n_pairs,)
    n_features: int


class HistogramScratch(NamedTuple):
    """Working memory for one tree after another."""

    members: IntArray  # (n_pairs,): the pairs, node by node
    spare: IntArray  # (n_pairs + 2,)
    terms: FloatArray  # (2 * n_pairs,): a residual and a count for each item of a histogram
    row_sums: FloatArray  # (4 * n_rows,), zero between uses
    touched: IntArray  # (2 * n_rows + 2,): the rows that a node's pairs hold
    histograms: FloatArray  # a row for each leaf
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
    residuals: Pointer


class _Sums(NamedTuple):
    """The part of `HistogramScratch` in which a histogram is built."""

    terms: Pointer
    row_sums: Pointer
    touched: Pointer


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
def _add_items(histogram: Pointer, bins: Pointer, width: int, items: Pointer, sums: Pointer, n: int) -> None:
    for f in range(0, width, GROUP):
        group = advance(histogram, f // GROUP * GROUP_SIZE)
        for k in range(n):
            own, term = advance(bins, items[k] * width + f), load2(sums, 2 * k)
            for lane, bin_ in enumerate((own[0], own[1], own[2], own[3])):
                cell = advance(group, (np.int64(bin_) * GROUP + lane) * 2)
                store(cell, 0, load2(cell, 0) + term)


@inline
def _build(histogram: Pointer, data: _Data, members: Pointer, n: int, sums: _Sums) -> float:
    """Fill a node's histogram; return the sum of its residuals."""
    row_bins, pair_bins, n_rows, width, first, second, residuals = data
    terms, row_sums, touched = sums
    block_size = width // GROUP * GROUP_SIZE
    for k in range(0, 3 * block_size, LANES):
        store(histogram, k, splat(0.0))
    total, n_i, n_j = 0.0, 0, 0
    for k in range(n):
        pair = members[k]
        residual = np.float64(np.float32(residuals[pair]))  # scikit-learn keeps gradients in float32
        i, j = first[pair], n_rows + second[pair]
        term, total = pack(residual, 1.0), total + residual
        store(terms, 2 * k, term)
        touched[n_i], touched[n_rows + 1 + n_j] = i, j
        n_i, n_j = n_i + (row_sums[2 * i + 1] == 0), n_j + (row_sums[2 * j + 1] == 0)
        store(row_sums, 2 * i, load2(row_sums, 2 * i) + term)
        store(row_sums, 2 * j, load2(row_sums, 2 * j) + term)
    _add_items(advance(histogram, 2 * block_size), pair_bins, width, members, terms, n)
    for block, size in enumerate((n_i, n_j)):
        rows = advance(touched, block * (n_rows + 1))
        for k in range(size):
            store(terms, 2 * k, load2(row_sums, 2 * rows[k]))
            row_sums[2 * rows[k]] = row_sums[2 * rows[k] + 1] = 0
        _add_items(advance(histogram, block * block_size), row_bins, width, rows, terms, size)
    return total


@inline
def _best_bin(cells: Pointer, n: int, total: float, rules: HistogramRules) -> tuple[int, float]:
    """The first best bin of one slot, and the sum of the residuals up to it."""
    best, winner, winning_total, left_total, left = -1.0, 0, 0.0, 0.0, 0.0
    for bin_ in range(BINS - 1):
        left_total, left = left_total + cells[2 * GROUP * bin_], left + cells[2 * GROUP * bin_ + 1]
        score = left_total**2 / (left + rules.l2) + (total - left_total) ** 2 / (n - left + rules.l2)
        if score > best and cells[2 * GROUP * bin_ + 1] > 0 and rules.min_leaf <= left <= n - rules.min_leaf:
            best, winner, winning_total = score, bin_, left_total
    return winner, winning_total


@inline
def _find_split(
    node: np.void,
    histogram: Pointer,
    n_bins: Pointer,
    width: int,
    rules: HistogramRules,
    draws: Draws,
    scores: Pointer,
) -> None:
    n, total, zero = node["n"], node["total"], load4(histogram, 0) * 0.0
    if n < 2 * rules.min_leaf or node["depth"] >= rules.max_depth:
        return
    for slot in range(0, 3 * width, GROUP):
        group = advance(histogram, slot // GROUP * GROUP_SIZE)
        left_total, left, best = zero, zero, zero - 1.0
        for bin_ in range(n_bins[slot // GROUP] - 1):
            cells = advance(group, 2 * GROUP * bin_)
            sums, counts = transpose(load2(cells, 0), load2(cells, 2), load2(cells, 4), load2(cells, 6))
            left_total, left = left_total + sums, left + counts
            right_total, a, b = left_total - total, left + rules.l2, (zero + (n + rules.l2)) - left
            score = (left_total * left_total * b + right_total * right_total * a) / (a * b)
            best = maximum(where((left >= rules.min_leaf) & (left <= n - rules.min_leaf), score, -1.0), best)
        store(scores, slot, best)
    slots, n_columns, state = draws
    winner, top = 0, -1.0
    for drawn in range(rules.max_columns):
        slot = slots[drawn] if rules.max_columns == n_columns else draw_slot(slots, drawn, n_columns, state)
        if scores[slot] > top:
            winner, top = slot, scores[slot]
    node["gain"] = top - (total * total / (n + rules.l2) if node["depth"] else 0.0)
    if node["gain"] > 0:
        node["slot"] = winner
        cells = advance(histogram, winner // GROUP * GROUP_SIZE + winner % GROUP * 2)
        node["bin"], node["left_total"] = _best_bin(cells, n, total, rules)


@inline
def _partition(data: _Data, members: Pointer, n: int, slot: int, last_bin: int, spare: Pointer) -> int:
    """Move the pairs that go left to the front, keeping their order, and count them."""
    row_bins, pair_bins, n_rows, width, first, second, _ = data
    block, feature = locate(slot, width)
    bins = advance(pair_bins if block == 2 else advance(row_bins, block * n_rows * width), feature)
    rows, n_left = second if block == 1 else first, 0
    for k in range(n):
        members[n_left] = spare[k - n_left] = pair = members[k]
        n_left += bins[(pair if block == 2 else rows[pair]) * width] <= last_bin
    for k in range(n - n_left):
        members[n_left + k] = spare[k]
    return n_left


@inline
def _open(node: np.void, start: int, n: int, depth: int, total: float) -> None:
    node["start"], node["n"], node["depth"], node["total"] = start, n, depth, total
    node["gain"], node["left"], node["histogram"], node["link"] = -1.0, 0, 0, LEFT


@kernel
def grow(
    pairs: BinnedPairs,
    rules: HistogramRules,
    tree_draws: TreeDraws,
    scratch: HistogramScratch,
    tree: TreeTables,
) -> int:
    """Grow ``tree`` and take it off the residuals; count its leaves. A split's threshold is its last left bin."""
    (n_pairs, width), n_rows, n_features = pairs.pair_bins.shape, len(pairs.row_bins) // 2, pairs.n_features
    first, second, residuals = pointer(pairs.first), pointer(pairs.second), pointer(pairs.residuals)
    data = _Data(pointer(pairs.row_bins), pointer(pairs.pair_bins), n_rows, width, first, second, residuals)
    members, spare, nodes = pointer(scratch.members), pointer(scratch.spare), scratch.nodes
    sums = _Sums(pointer(scratch.terms), pointer(scratch.row_sums), pointer(scratch.touched))
    pool, size, draws = pointer(scratch.histograms), scratch.histograms.shape[1], open_draws(tree_draws)
    for pair in range(n_pairs):
        members[pair] = pair

    _open(nodes[0], 0, n_pairs, 0, 0.0)
    n_nodes, smaller, larger = 1, 0, -1
    while n_nodes // 2 + 1 < rules.max_leaves:
        new = nodes[smaller]
        new["histogram"] = n_nodes // 2
        built = advance(pool, new["histogram"] * size)
        total = _build(built, data, advance(members, new["start"]), new["n"], sums)
        if larger < 0:
            new["total"] = total
        else:
            rest = advance(pool, nodes[larger]["histogram"] * size)
            for k in range(0, size, LANES):
                store(rest, k, load(rest, k) - load(built, k))
        for k in range(max(n_nodes - 2, 0), n_nodes):
            own = advance(pool, nodes[k]["histogram"] * size)
            _find_split(
                nodes[k], own, pointer(pairs.group_bins), width, rules, draws, pointer(scratch.scores)
            )

        parent = nodes[0]
        for k in range(n_nodes):
            if nodes[k]["gain"] > parent["gain"]:
                parent = nodes[k]
        if parent["gain"] <= 0:
            break
        start, n, depth = parent["start"], parent["n"], parent["depth"] + 1
        n_left = _partition(data, advance(members, start), n, parent["slot"], parent["bin"], spare)
        _open(nodes[n_nodes], start, n_left, depth, parent["left_total"])
        _open(nodes[n_nodes + 1], start + n_left, n - n_left, depth, parent["total"] - parent["left_total"])
        smaller, larger = n_nodes + (2 * n_left > n), n_nodes + (2 * n_left <= n)
        nodes[larger]["histogram"] = parent["histogram"]
        parent["gain"], parent["left"] = -1.0, n_nodes
        n_nodes += 2

    splits, n_splits, n_leaves = pointer(tree.splits), 0, 0
    spare[0], n_open = 0, 1
    while n_open:  # write the tree out in preorder
        n_open -= 1
        node = nodes[spare[n_open]]
        if node["left"]:
            block, feature = locate(node["slot"], width)
            own_place = n_splits * SPLIT_SIZE
            splits[node["link"]] = n_splits
            splits[own_place + COLUMN], splits[own_place + THRESHOLD] = (
                block * n_features + feature,
                node["bin"],
            )
            for side in (RIGHT, LEFT):
                nodes[node["left"] + side]["link"] = own_place + side
                spare[n_open] = node["left"] + side
                n_open += 1
            n_splits += 1
        else:
            value = rules.learning_rate * node["total"] / (node["n"] + rules.l2) if node["depth"] else 0.0
            splits[node["link"]], tree.leaves[n_leaves] = ~n_leaves, value
            n_leaves += 1
            for k in range(node["start"], node["start"] + node["n"]):
                residuals[members[k]] -= value
    return n_leaves
