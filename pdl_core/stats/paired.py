"""Two-sided tests of paired differences, many at a time, and Holm's correction."""

import math

import numpy as np
from scipy import stats

from pdl_core.arrays import FloatArray, IntArray

# The sample sizes at which scipy.stats.wilcoxon leaves the exact null distribution.
_EXACT_UP_TO = 50
_EXACT_WITH_TIES_UP_TO = 13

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


def wilcoxon(differences: FloatArray, slack: FloatArray | float = 0.0) -> tuple[FloatArray, FloatArray]:
    """Wilcoxon's signed-rank test of each row, as ``scipy.stats.wilcoxon`` gives it by default.

    SciPy picks one null distribution for a whole batch and takes up to a second to enumerate a small
    sample with ties. Here each row gets the distribution that it would get alone.

    Parameters
    ----------
    differences : array of shape (n_tests, n_datasets)
        NaN marks a dataset that a test lacks. Zeros are dropped.
    slack : float or array of that shape
        Each difference's rounding error. Sizes that agree within it tie, as 0.94 − 0.91 and 0.84 − 0.81 do.

    Returns
    -------
    p : array of shape (n_tests,)
        1 where every difference is zero, NaN where there is none.
    rank_biserial : array of shape (n_tests,)
        From -1 (every difference is negative) to 1.
    """
    n = np.count_nonzero(~np.isnan(differences), axis=1)
    p, rank_biserial = np.where(n > 0, 1.0, np.nan), np.where(n > 0, 0.0, np.nan)
    for row, (values, errors) in enumerate(zip(*np.broadcast_arrays(differences, slack), strict=True)):
        order = np.argsort(np.abs(values))
        order = order[np.abs(values[order]) > 0]
        if not order.size:
            continue
        values, errors = values[order], errors[order]
        level = np.append(0, np.cumsum(np.diff(np.abs(values)) > np.maximum(errors[1:], errors[:-1])))
        counts = np.bincount(level)
        doubled = (2 * np.cumsum(counts) - counts + 1)[level]  # twice a mid-rank is a whole number
        positive, total = doubled[values > 0].sum(), doubled.sum()
        rank_biserial[row] = 2 * positive / total - 1
        if n[row] <= (_EXACT_UP_TO if counts.size == n[row] else _EXACT_WITH_TIES_UP_TO):
            tail = _subset_sums(doubled)[: min(positive, total - positive) + 1].sum() / 2.0**values.size
            p[row] = min(1.0, 2 * tail)
        else:
            z = (2 * positive - total) / math.sqrt(np.square(doubled, dtype=float).sum())
            p[row] = math.erfc(abs(z) / math.sqrt(2))
    return p, rank_biserial


def _subset_sums(values: IntArray) -> FloatArray:
    """How many subsets of ``values`` sum to 0, 1, 2, ...: the signed-rank statistic's null counts."""
    counts = np.zeros(values.sum() + 1)
    counts[0] = 1
    for value in values:
        counts[value:] = counts[value:] + counts[:-value]
    return counts


def holm(p: FloatArray) -> FloatArray:
    """Holm's step-down adjustment of p-values of shape (n_tests,). NaN is no part of the family."""
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.minimum(1.0, np.maximum.accumulate(p[order] * np.arange(order.size, 0, -1)))
    return adjusted


def datasets_needed(n_tests: int, alpha: float) -> int:
    """The fewest datasets on which an exact Wilcoxon test can pass Holm's correction.

    Winning on all of n datasets gives ``p = 2 / 2**n``, and Holm multiplies the smallest p by ``n_tests``.
    """
    return math.floor(math.log2(2 * n_tests / alpha)) + 1
