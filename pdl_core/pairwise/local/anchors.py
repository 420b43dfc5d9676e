"""The training rows as local pairs keep them."""

from typing import NamedTuple, Self

import numpy as np

from pdl_core.arrays import FloatArray, IntArray


class DistinctRows(NamedTuple):
    """The distinct training rows. Their order is random, and owes nothing to the order they were given in."""

    X: FloatArray
    y: FloatArray
    weights: FloatArray  # the summed weights of the equal rows behind each; the largest is 1
    rows: IntArray  # the first of those rows
    of_row: IntArray  # (n_rows,): each given row's anchor

    @classmethod
    def of(cls, X: FloatArray, y: FloatArray, weights: FloatArray | None, seed: int) -> Self:
        table = np.column_stack([X, y])
        order = np.lexsort(table.T)
        before, after = table[order[:-1]], table[order[1:]]
        is_new = np.append(True, ((before != after) & ~(np.isnan(before) & np.isnan(after))).any(axis=1))
        places = np.random.default_rng(seed).permutation(is_new.sum())
        rows, of_row = np.empty(len(places), np.intp), np.empty(len(X), np.intp)
        rows[places], of_row[order] = order[is_new], places[is_new.cumsum() - 1]
        totals = np.bincount(of_row, weights)
        return cls(X[rows], y[rows], totals / totals.max(), rows, of_row)
