"""Send pairs down a tree, and rebuild a saved tree's links."""

import numpy as np

from pdl_core.arrays import FloatArray, IntArray

from .common import COLUMN, LEFT, RIGHT, SPLIT_SIZE, THRESHOLD
from .jit import inline, kernel
from .simd import Pointer, advance, lowest_bit, pointer, prefetch, recast, where

BATCH = 240
MASK_BITS = 64


@kernel
def add_tree(
    split_table: IntArray,
    leaf_table: FloatArray,
    thresholds64: FloatArray,
    query_parts: FloatArray,
    anchor_parts: FloatArray,
    listed: IntArray,
    scratch: IntArray,
    totals: FloatArray,
) -> None:
    """Add to ``totals`` the leaves of the pairs whose columns are ``query_parts[q] + anchor_parts[a]``.

    The pairs are the rows (q, a) of ``listed`` or, when that is empty, every q with every a. A batch of
    pairs descends one level at a time, so that no load waits for another and no branch depends on the data.
    """
    splits, leaves, n_columns = pointer(split_table), pointer(leaf_table), query_parts.shape[1]
    queries, anchors, nodes = pointer(query_parts), pointer(anchor_parts), pointer(scratch)
    offsets, places, reached = advance(nodes, BATCH), advance(nodes, 2 * BATCH), advance(nodes, 3 * BATCH)
    halves = recast(offsets, np.uint32)  # where a pair's query and anchor start, moved as one word
    q = a = 0
    for start in range(0, len(totals), BATCH):
        size = min(BATCH, len(totals) - start)
        for k in range(size):
            if len(listed):
                q, a = listed[start + k, 0], listed[start + k, 1]
            halves[2 * k], halves[2 * k + 1] = q * n_columns, a * n_columns
            nodes[k], places[k], reached[k] = 0, k, ~0
            a += 1
            if a == len(anchor_parts):
                q, a = q + 1, 0
        n_active = size if len(split_table) else 0
        while n_active:
            signs = 0
            for k in range(n_active):
                split = advance(splits, nodes[k] * SPLIT_SIZE)
                column = split[COLUMN]
                value = queries[halves[2 * k] + column] + anchors[halves[2 * k + 1] + column]
                if len(thresholds64):
                    goes_right = value > pointer(thresholds64)[nodes[k]]
                else:
                    goes_right = np.float32(value) > recast(split, np.float32)[THRESHOLD]
                nodes[k] = child = split[np.int64(goes_right)]
                prefetch(splits, child * SPLIT_SIZE)  # wanted in the next pass
                signs |= child
            if signs < 0:  # some have reached a leaf
                n_kept = 0
                for k in range(n_active):
                    node, offset, place = nodes[k], offsets[k], places[k]
                    reached[place] = node
                    nodes[n_kept], offsets[n_kept], places[n_kept] = node, offset, place
                    n_kept += node >= 0
                n_active = n_kept
        out = advance(pointer(totals), start)
        for k in range(size):
            out[k] += leaves[~reached[k]]


@inline
def _first_leaf(splits: Pointer, node: int) -> int:
    while node >= 0:
        node = splits[node * SPLIT_SIZE + LEFT]
    return ~node


@inline
def _clear(
    masks: Pointer, part: float, columns: FloatArray, column: int, threshold: float, kept: int
) -> None:
    values = advance(pointer(columns), column * columns.shape[1])
    for a in range(columns.shape[1]):
        masks[a] &= kept if part + values[a] > threshold else -1


@kernel
def add_small_tree(
    split_table: IntArray,
    leaf_table: FloatArray,
    thresholds: FloatArray,
    query_parts: FloatArray,
    anchor_columns: FloatArray,
    query_block: int,
    scratch: IntArray,
    totals: FloatArray,
) -> None:
    """`add_tree` for every q with every a, and a tree of 2 to ``MASK_BITS`` leaves with float64 thresholds.

    A pair has a bit for each leaf. Each split at which it would go right clears the bits of the split's left
    side, and the lowest bit that remains is its leaf (QuickScorer, Lucchese et al. 2015). A split on x_i or
    x_j is then made once for each row, not for each pair. ``scratch`` is (4, max(n_anchors, MASK_BITS)).
    """
    splits, leaves, (n_columns, n_anchors) = pointer(split_table), pointer(leaf_table), anchor_columns.shape
    of_anchors, of_pairs = pointer(scratch[0]), pointer(scratch[1])
    kept, blocks = pointer(scratch[2]), pointer(scratch[3])
    for a in range(n_anchors):
        of_anchors[a] = -1
    for split in range(len(split_table)):
        first, end = _first_leaf(splits, split), _first_leaf(splits, splits[split * SPLIT_SIZE + RIGHT])
        kept[split], column = ~((1 << end) - (1 << first)), splits[split * SPLIT_SIZE + COLUMN]
        blocks[split] = 3 * column // n_columns
        if blocks[split] == 1 - query_block:
            _clear(of_anchors, 0.0, anchor_columns, column, thresholds[split], kept[split])
    for q in range(len(query_parts)):
        of_query, query, out = (
            -1,
            advance(pointer(query_parts), q * n_columns),
            advance(pointer(totals), q * n_anchors),
        )
        for a in range(n_anchors):
            of_pairs[a] = of_anchors[a]
        for split in range(len(split_table)):
            column, threshold = splits[split * SPLIT_SIZE + COLUMN], pointer(thresholds)[split]
            if blocks[split] == 2:
                _clear(of_pairs, query[column], anchor_columns, column, threshold, kept[split])
            of_query &= where((blocks[split] == query_block) & (query[column] > threshold), kept[split], -1)
        for a in range(n_anchors):
            out[a] += leaves[lowest_bit(of_pairs[a] & of_query)]


@kernel
def link_children(leaf_sides: IntArray, split_table: IntArray, stack: IntArray) -> bool:
    """Fill in the children of splits in preorder; say whether they make exactly one tree.

    Bit ``LEFT`` or ``RIGHT`` of ``leaf_sides[s]`` is set where that child of split s is a leaf.
    """
    splits = pointer(split_table)
    n_leaves = n_open = 0
    for split in range(len(leaf_sides)):
        if split:
            if n_open == 0:
                return False
            n_open -= 1
            splits[stack[n_open]] = split
        stack[n_open], stack[n_open + 1] = split * SPLIT_SIZE + RIGHT, split * SPLIT_SIZE + LEFT
        n_open += 2
        while n_open and (leaf_sides[stack[n_open - 1] // SPLIT_SIZE] >> stack[n_open - 1] % SPLIT_SIZE) & 1:
            n_open -= 1
            splits[stack[n_open]] = ~n_leaves
            n_leaves += 1
    return n_open == 0
