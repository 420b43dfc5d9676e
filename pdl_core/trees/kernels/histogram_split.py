"""Grow one tree of histogram boosting on pairs, always splitting the leaf that gains most.

A pair's *term* is one int64: its residual in fixed point, above ``count_bits`` that hold a 1. So one addition
updates both a sum and a count, exactly. A node's histogram has the sum of the terms in each bin of each slot,
four slots side by side. Only the smaller child's is built, and the larger child's is its parent's less that.
The next root's is made from the leaves'. For the x_i and x_j blocks the pairs are first summed by row.

Each pair holds the number of its leaf. A split looks at all pairs, 64 at a time, and gives those of the smaller
child a new number. Held-out pairs come last: they follow the splits, and are in no histogram.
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
    Pointer,
    Vector,
    advance,
    count_bits,
    load4,
    load64,
    lowest_bit,
    maximum,
    minimum,
    pointer,
    prefetch,
    recast,
    small_to_float64,
    store,
    to_bits,
    where,
)

BINS = 256
GROUP = 4
WORD = 64
_AHEAD = 4  # pairs
_SIGN = -(2**63)

NODE = np.dtype(
    [(name, np.int64) for name in ("n", "depth", "leaf", "slot", "bin", "left", "link")]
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
    """The pairs, with each value replaced by its bin. ``n_padded`` is a multiple of ``WORD``."""

    row_bins: IntArray  # (2 * n_rows, width): the rows as x_i, then as x_j
    pair_bins: IntArray  # (n_pairs, width): x_i - x_j
    slot_bins: IntArray  # (3 * width, n_padded): both again, laid out for splitting on one slot
    edges: FloatArray  # (3 * width, BINS): each bin's upper edge
    columns: IntArray  # (3 * width,): each slot's column of the pair matrix
    group_starts: IntArray  # (3 * width // GROUP + 1,): where each group of slots starts in a histogram
    first: IntArray  # (n_pairs,): the rows i
    second: IntArray  # (n_pairs,): the rows j
    residuals: FloatArray  # (n_pairs,)
    terms: IntArray  # (n_training,)


class HistogramScratch(NamedTuple):
    """Working memory for one tree after another."""

    leaves: IntArray  # (n_padded,): each pair's leaf, in the smallest type that holds it
    members: IntArray  # (n_padded + WORD,): the pairs of one leaf
    totals: FloatArray  # (max_leaves, GROUP): each leaf's residuals, summed in parts that run side by side
    values: FloatArray  # (max_leaves,): each leaf's value
    steps: IntArray  # (max_leaves,): the same as a term
    row_sums: IntArray  # (2 * n_rows,), zero between uses
    histograms: IntArray  # a row for each leaf, by its number; between trees, the first is the root's
    scores: FloatArray  # (3 * width,)
    nodes: np.ndarray  # (2 * max_leaves,), of NODE


class _Data(NamedTuple):
    """`BinnedPairs` as pointers."""

    row_bins: Pointer
    pair_bins: Pointer
    n_rows: int
    n_groups: int  # in each block
    first: Pointer
    second: Pointer
    terms: Pointer
    group_starts: Pointer


@kernel
def assign_bins(values: FloatArray, edges: FloatArray, bins: IntArray) -> None:
    """Count the ``edges``, sorted and padded with infinity to ``BINS``, that are below each value."""
    edge = pointer(edges)
    for k in range(len(values)):
        below, value = 0, values[k]
        for halving in range(8):
            above = below + (128 >> halving)
            below = where(edge[above - 1] < value, above, below)
        bins[k] = below


@inline
def _add(histogram: Pointer, starts: Pointer, bins: Pointer, n_groups: int, term: int) -> None:
    """Add a term to one bin of each slot, reading four bins as one word."""
    words = recast(bins, np.uint32)
    for group in range(n_groups):
        cells, word = advance(histogram, starts[group]), words[group]
        for lane in range(GROUP):
            cells[(word >> 8 * lane & 255) * GROUP + lane] += term


@inline
def _add_pairs(
    histogram: Pointer, data: _Data, members: Pointer, n: int, sums: Pointer, n_groups: int
) -> None:
    """Add each pair to the x_i - x_j block and to its rows' sums, then those to the other two blocks."""
    row_bins, pair_bins, n_rows, _, first, second, terms, starts = data
    width = n_groups * GROUP
    for k in range(n):
        pair, later = members[k], members[k + _AHEAD]
        prefetch(pair_bins, later * width)
        prefetch(terms, later)
        prefetch(first, later)
        prefetch(second, later)
        term, i, j = terms[pair], first[pair], n_rows + second[pair]
        sums[i] += term
        sums[j] += term
        _add(histogram, advance(starts, 2 * n_groups), advance(pair_bins, pair * width), n_groups, term)
    for block in range(2):
        block_starts = advance(starts, block * n_groups)
        for row in range(block * n_rows, (block + 1) * n_rows):
            if sums[row]:
                _add(histogram, block_starts, advance(row_bins, row * width), n_groups, sums[row])
                sums[row] = 0


@inline
def _build(histogram: Pointer, data: _Data, members: Pointer, n: int, sums: Pointer) -> None:
    """Fill a node's histogram. LLVM unrolls the loops over a known number of groups, which saves a tenth."""
    for k in range(data.group_starts[3 * data.n_groups]):
        histogram[k] = 0
    if data.n_groups == 1:
        _add_pairs(histogram, data, members, n, sums, 1)
    elif data.n_groups == 2:
        _add_pairs(histogram, data, members, n, sums, 2)
    elif data.n_groups == 3:
        _add_pairs(histogram, data, members, n, sums, 3)
    elif data.n_groups == 4:
        _add_pairs(histogram, data, members, n, sums, 4)
    else:
        _add_pairs(histogram, data, members, n, sums, data.n_groups)


@inline
def _scores(shifted: Vector, n: int, total: float, rules: HistogramRules) -> Vector:
    """Of four splits whose left terms sum to ``shifted`` less ``_SIGN``; 0 where a side is too small.

    With sums s and t, and counts plus l2 a and b: s²/a + t²/b = ((s + t)² + score) / (a + b).
    """
    bits, l2 = rules.count_bits, rules.l2
    s = small_to_float64(shifted >> bits, 1 << 63 - bits)
    a = small_to_float64(shifted & (1 << bits) - 1, 0) + l2
    b = small_to_float64(shifted & 0, -n) + 2 * l2 - a
    gap = s * b + (s - total) * a
    return where(minimum(a, b) > rules.min_leaf - 0.5 + l2, gap * gap / (a * b), 0.0)


@inline
def _find_split(
    node: np.void, histogram: Pointer, data: _Data, rules: HistogramRules, draws: Draws, scores: Pointer
) -> None:
    n, total, starts = node["n"], float(node["total"] >> rules.count_bits), data.group_starts
    if n < 2 * rules.min_leaf or node["depth"] >= rules.max_depth:
        return
    nothing = load4(histogram, 0) & 0 | _SIGN
    for group in range(3 * data.n_groups):
        left, best = nothing, small_to_float64(nothing & 0, 0)
        for k in range(starts[group] // GROUP, starts[group + 1] // GROUP - 1):
            left = left + load4(histogram, GROUP * k)
            best = maximum(_scores(left, n, total, rules), best)
        store(scores, GROUP * group, best)
    slots, n_columns, state = draws
    winner, top = 0, 0.0
    for drawn in range(rules.max_columns):
        slot = slots[drawn] if rules.max_columns == n_columns else draw_slot(slots, drawn, n_columns, state)
        if scores[slot] > top:
            winner, top = slot, scores[slot]
    both, unsplit = n + 2 * rules.l2, total * total / (n + rules.l2) if node["depth"] else 0.0
    node["gain"] = total * total / both - unsplit + top / both if top else 0.0
    node["slot"] = winner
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
def _move(scratch: HistogramScratch, old: int, new: int, bins: Pointer, low: int, high: int) -> None:
    """Move to leaf ``new`` the pairs of leaf ``old`` with a bin from ``low`` to ``high``, and list them."""
    leaves, members = pointer(scratch.leaves), pointer(scratch.members)
    for start in range(0, len(scratch.leaves), WORD):
        prefetch(bins, start + 16 * WORD)
        found = load64(leaves, start)
        moves = (found == old) & (load64(bins, start) - low <= high - low)
        store(leaves, start, where(moves, found & 0 | new, found))
        bits, listed = to_bits(moves), members
        members = advance(members, count_bits(bits))
        while True:
            for k in range(4):  # Writing too many costs less than asking after each.
                listed[k], bits = start + lowest_bit(bits), bits & bits - 1
            if not bits:
                break
            listed = advance(listed, 4)


@inline
def _open(node: np.void, leaf: int, depth: int, total: int, rules: HistogramRules) -> None:
    node["leaf"], node["depth"], node["total"] = leaf, depth, total
    node["n"], node["gain"], node["left"], node["link"] = total & (1 << rules.count_bits) - 1, -1.0, 0, LEFT


@inline
def _write(
    tree: TreeTables, thresholds: FloatArray, pairs: BinnedPairs, nodes: np.ndarray, stack: Pointer
) -> None:
    """Write the splits in preorder, and set each leaf's ``slot`` to its place in that order."""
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


@inline
def _take_off(
    pairs: BinnedPairs,
    rules: HistogramRules,
    scratch: HistogramScratch,
    n_nodes: int,
    scale: float,
    out: FloatArray,
) -> None:
    """Write the leaves' values to ``out``, and take them off the residuals, the terms and the next root."""
    bits, n_leaves, n_training = rules.count_bits, n_nodes // 2 + 1, len(pairs.terms)
    leaves, residuals, terms = pointer(scratch.leaves), pointer(pairs.residuals), pointer(pairs.terms)
    totals, values, steps = pointer(scratch.totals), pointer(scratch.values), pointer(scratch.steps)
    for k in range(n_leaves * GROUP):
        totals[k] = 0
    for pair in range(n_training):  # scikit-learn keeps gradients in float32
        totals[leaves[pair] * GROUP + pair % GROUP] += np.float32(residuals[pair])
    for node in scratch.nodes[:n_nodes]:
        if not node["left"]:
            leaf = node["leaf"]
            value = rules.learning_rate * scratch.totals[leaf].sum() / (node["n"] + rules.l2)
            out[node["slot"]] = values[leaf] = value = value if node["depth"] else 0.0
            steps[leaf] = np.int64(np.rint(min(max(value * scale, -(2.0**62)), 2.0**62))) << bits
    for pair in range(n_training):
        leaf = leaves[pair]
        residuals[pair] -= values[leaf]
        terms[pair] -= steps[leaf]
    for pair in range(n_training, len(pairs.residuals)):
        residuals[pair] -= values[leaves[pair]]
    root, size, counts, taken = (
        pointer(scratch.histograms),
        scratch.histograms.shape[1],
        (1 << bits) - 1,
        steps[0],
    )
    for k in range(size):
        root[k] -= (root[k] & counts) * taken
    for leaf in range(1, n_leaves):
        cells, taken = advance(root, leaf * size), steps[leaf]
        for k in range(size):
            root[k] += cells[k] - (cells[k] & counts) * taken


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
    n_training, n_padded, starts = len(pairs.terms), len(scratch.leaves), pointer(pairs.group_starts)
    data = _Data(
        pointer(pairs.row_bins),
        pointer(pairs.pair_bins),
        len(pairs.row_bins) // 2,
        pairs.pair_bins.shape[1] // GROUP,
        pointer(pairs.first),
        pointer(pairs.second),
        pointer(pairs.terms),
        starts,
    )
    leaves, members, nodes = pointer(scratch.leaves), pointer(scratch.members), scratch.nodes
    sums, scores = pointer(scratch.row_sums), pointer(scratch.scores)
    pool, size, draws = pointer(scratch.histograms), scratch.histograms.shape[1], open_draws(tree_draws)
    for pair in range(n_padded):
        leaves[pair] = 0
    if new_terms:
        for pair in range(n_training):
            members[pair] = pair
        _build(pool, data, members, n_training, sums)
    _open(nodes[0], 0, 0, scratch.histograms[0, : starts[1] : GROUP].sum(), rules)

    n_nodes, counts = 1, (1 << rules.count_bits) - 1
    while n_nodes // 2 + 1 < rules.max_leaves:
        for k in range(max(n_nodes - 2, 0), n_nodes):
            _find_split(nodes[k], advance(pool, nodes[k]["leaf"] * size), data, rules, draws, scores)
        parent = nodes[0]
        for k in range(n_nodes):
            if nodes[k]["gain"] > parent["gain"]:
                parent = nodes[k]
        if parent["gain"] <= 0:
            break
        old, new, depth, left = parent["leaf"], n_nodes // 2 + 1, parent["depth"] + 1, parent["left_total"]
        smaller = RIGHT if 2 * (left & counts) > parent["n"] else LEFT
        for side, total in ((LEFT, left), (RIGHT, parent["total"] - left)):
            _open(nodes[n_nodes + side], new if side == smaller else old, depth, total, rules)
        low, high = (0, parent["bin"]) if smaller == LEFT else (parent["bin"] + 1, BINS - 1)
        bins = advance(pointer(pairs.slot_bins), parent["slot"] * n_padded)
        _move(scratch, old, new, bins, low, high)
        built, rest = advance(pool, new * size), advance(pool, old * size)
        _build(built, data, members, nodes[n_nodes + smaller]["n"], sums)
        for k in range(size):
            rest[k] -= built[k]
        parent["gain"], parent["left"] = -1.0, n_nodes
        n_nodes += 2

    _write(tree, thresholds, pairs, nodes, members)
    _take_off(pairs, rules, scratch, n_nodes, scale, tree.leaves)
    return n_nodes // 2 + 1
