"""Tanimoto similarity of count fingerprints."""

import numpy as np

from pdl_core.arrays import FloatArray


def tanimoto(A: FloatArray, B: FloatArray) -> FloatArray:
    """The sum of the minima over the sum of the maxima, of shape (len(A), len(B)). Two empty rows give 1."""
    totals = A.sum(axis=1)[:, None] + B.sum(axis=1)
    shared = _shared_counts(A, B)
    return np.divide(shared, totals - shared, out=np.ones_like(shared), where=totals > 0)


def _shared_counts(A: FloatArray, B: FloatArray) -> FloatArray:
    """min(a, b) counts the levels that both reach, so its sum is one product of 0/1 matrices, and exact."""
    depths = np.minimum(A.max(axis=0), B.max(axis=0)).astype(np.intp)
    columns = np.repeat(np.arange(len(depths)), depths)
    levels = np.arange(len(columns)) - np.repeat(np.cumsum(depths) - depths, depths)
    shared = np.zeros((len(A), len(B)))
    for start in range(0, len(columns), 2048):
        part = slice(start, start + 2048)
        reached = [(M[:, columns[part]] > levels[part]).astype(np.float32) for M in (A, B)]
        shared += reached[0] @ reached[1].T
    return shared
