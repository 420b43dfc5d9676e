"""What each tree of a local forest draws for itself: its training pairs, and its anchors for a query."""

from typing import NamedTuple

import numpy as np

from pdl_core.arrays import FloatArray, IntArray

from .common import random_bits
from .jit import inline, kernel
from .simd import Pointer, advance, pointer


class Chances(NamedTuple):
    """How likely each row is to be drawn, as running sums that need not end at 1."""

    rows: FloatArray  # (n_rows,): to start a pair, or to be a partner from anywhere
    neighbors: IntArray  # (n_rows, n_near): each row's nearest other rows
    near: FloatArray  # (n_rows, n_near): of those neighbours
    near_share: float  # of the partners that are neighbours


@inline
def _uniform(state: Pointer) -> float:
    return random_bits(state) * 2.0**-32


@inline
def _search(sums: Pointer, n: int, share: float) -> int:
    """The first of ``n`` running sums that is above ``share`` of the last."""
    target, first = share * sums[n - 1], 0
    while n > 1:
        half = n >> 1
        first += half * (sums[first + half - 1] <= target)
        n -= half
    return first


@kernel
def draw_pairs(chances: Chances, random_state: IntArray, first: IntArray, second: IntArray) -> None:
    """Fill ``first`` and ``second`` with pairs of rows; the second half mirrors the first.

    The rows take turns to start a pair, so that none is missed by chance.
    """
    state, rows, (n_rows, n_near) = pointer(random_state), pointer(chances.rows), chances.neighbors.shape
    half, i = len(first) // 2, 0
    offset, step = _uniform(state), rows[n_rows - 1] / half
    for k in range(half):
        while rows[i] <= (k + offset) * step and i < n_rows - 1:
            i += 1
        near = advance(pointer(chances.near), i * n_near)
        if n_near and near[n_near - 1] > 0 and _uniform(state) < chances.near_share:
            j = np.int64(chances.neighbors[i, _search(near, n_near, _uniform(state))])
        else:
            j = np.int64(_search(rows, n_rows, _uniform(state)))
        first[k] = second[half + k] = i
        second[k] = first[half + k] = j


@kernel
def pair_with_anchors(nearest: IntArray, ranks: IntArray, listed: IntArray) -> None:
    """List each query q with its anchors ``nearest[q, ranks]``: as (q, a), and then as (a, q)."""
    out = pointer(listed)
    for query in range(len(nearest)):
        for rank in ranks:
            out[0] = out[3] = query
            out[1] = out[2] = nearest[query, rank]
            out = advance(out, 4)
