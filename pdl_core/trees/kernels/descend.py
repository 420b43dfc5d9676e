"""Send pairs down a tree, and rebuild a saved tree's links."""

import numpy as np

from pdl_core.arrays import FloatArray, IntArray

from .common import COLUMN, LEFT, RIGHT, SPLIT_SIZE, THRESHOLD
from .jit import kernel
from .simd import advance, pointer, recast

BATCH = 512


@kernel
def add_tree(
    split_table: IntArray,
    leaf_table: FloatArray,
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
    splits, leaves = pointer(split_table), pointer(leaf_table)
    thresholds = recast(splits, np.float32)
    queries, anchors, n_columns = pointer(query_parts), pointer(anchor_parts), query_parts.shape[1]
    query_at = pointer(scratch)
    anchor_at, node_of, active = (
        advance(query_at, BATCH),
        advance(query_at, 2 * BATCH),
        advance(query_at, 3 * BATCH),
    )
    root = 0 if len(split_table) else ~0
    q = a = 0
    for start in range(0, totals.size, BATCH):
        size = min(BATCH, totals.size - start)
        for k in range(size):
            if len(listed):
                q, a = listed[start + k, 0], listed[start + k, 1]
            query_at[k], anchor_at[k] = q * n_columns, a * n_columns
            node_of[k], active[k] = root, k
            a += 1
            if a == len(anchor_parts):
                q, a = q + 1, 0
        n_active = size if root == 0 else 0
        while n_active:
            n_kept = 0
            for position in range(n_active):
                k = active[position]
                split = node_of[k] * SPLIT_SIZE
                column = splits[split + COLUMN]
                value = np.float32(queries[query_at[k] + column] + anchors[anchor_at[k] + column])
                child = splits[split + (value > thresholds[split + THRESHOLD])]
                node_of[k] = child
                active[n_kept] = k
                n_kept += child >= 0
            n_active = n_kept
        out = advance(pointer(totals), start)
        for k in range(size):
            out[k] += leaves[~node_of[k]]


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
