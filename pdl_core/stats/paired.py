"""Two-sided t-tests of paired differences, many at a time, and Holm's correction."""

import numpy as np
from scipy import stats

from pdl_core.arrays import FloatArray, IntArray

ROUNDING = 1e-13
"""The share of a score that writing, averaging and subtracting it may have got wrong."""


def difference(a: FloatArray, b: FloatArray, tolerance: float) -> FloatArray:
    """Return ``a - b``, with 0 where that is at most ``tolerance`` times the larger magnitude."""
    gap = a - b
    return np.where(np.abs(gap) <= tolerance * np.maximum(np.abs(a), np.abs(b)), 0.0, gap)


def paired_t(
    mean: FloatArray, variance: FloatArray, n: IntArray, test_to_train: FloatArray | float = 0.0
) -> FloatArray:
    """P-values of ``t = mean / sqrt((1/n + test_to_train) * variance)`` on ``n - 1`` degrees of freedom.

    With ``test_to_train = 0`` this is Student's paired test. With the ratio of test rows to training
    rows, ``1 / (folds - 1)`` in cross-validation, it is Nadeau and Bengio's corrected test, which allows
    for the rows that training sets share.

    Parameters
    ----------
    mean, variance, n : arrays of one shape
        Mean, sample variance and number of the paired differences.
    test_to_train : float or array that broadcasts to that shape

    Returns
    -------
    array of that shape
        1 where the mean is zero, NaN where there are fewer than two differences.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        t = np.where(mean == 0, 0.0, np.abs(mean) / np.sqrt((1 / n + test_to_train) * variance))
    return np.where((n > 1) & ~np.isnan(test_to_train), 2 * stats.t.sf(t, np.maximum(n - 1, 1)), np.nan)


def t_margin(
    variance: FloatArray, n: IntArray, test_to_train: FloatArray | float, alpha: float
) -> FloatArray:
    """Half the width of the interval that goes with ``paired_t``: it holds 0 unless p is below ``alpha``."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return stats.t.isf(alpha / 2, n - 1) * np.sqrt((1 / n + test_to_train) * variance)


def holm(p: FloatArray) -> FloatArray:
    """Holm's step-down adjustment of p-values of shape (n_tests,). NaN is no part of the family."""
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.minimum(1.0, np.maximum.accumulate(p[order] * np.arange(order.size, 0, -1)))
    return adjusted
