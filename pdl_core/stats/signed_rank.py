"""Wilcoxon's signed-rank test, its Hodges-Lehmann estimate and interval, and the sample size that it needs."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import stats

from pdl_core.arrays import FloatArray, IntArray

POWER = 0.8
"""The chance of a decision at the size that ``datasets_needed`` gives."""

# The sample sizes at which scipy.stats.wilcoxon leaves the exact null distribution.
_EXACT_UP_TO = 50
_EXACT_WITH_TIES_UP_TO = 13
_MOST_AVERAGED = 2000
_JUST_OFF_ZERO = 1e-12
_EFFICIENCY = 3 / math.pi  # of Wilcoxon's test against Student's, on normal data


class SignedRank(NamedTuple):
    """A two-sided test of paired differences, and their typical size with its confidence interval."""

    p_value: float
    estimate: float
    low: float
    high: float
    rank_biserial: float
    """From -1 (every difference is negative) to 1."""


def signed_rank(differences: FloatArray, alpha: float, slack: FloatArray | float = 0.0) -> SignedRank:
    """Test whether differences are centred on 0, and estimate their centre.

    The p-value is that of ``scipy.stats.wilcoxon`` with its defaults, which drop zeros. The estimate is the
    median of all means of two differences (Hodges and Lehmann 1963), zeros included, and the interval holds
    the centres that the test would not reject. It excludes 0 exactly when ``p_value < alpha``: where ties or
    zeros put an end on the other side, that end moves to 0, or to 1e-12 short of it. With too few
    differences for any p below ``alpha``, it is infinite. Past 2,000 differences, as many evenly spaced
    quantiles stand for them in the estimate and the interval.

    Parameters
    ----------
    differences : array of shape (n_datasets,)
        NaN is left out. With nothing else, every result is NaN; with only zeros, p is 1.
    alpha : float
    slack : float or array of shape (n_datasets,)
        Each difference's rounding error. Sizes that agree within it tie, as 0.94 − 0.91 and 0.84 − 0.81 do.

    Examples
    --------
    >>> signed_rank(np.array([1.0, 2, 3, 4, 5, 9]), 0.05)[:4]
    (0.03125, 3.5, 1.0, 9.0)
    """
    present = ~np.isnan(differences)
    if not present.any():
        return SignedRank(*[math.nan] * 5)
    values = differences[present]
    p_value, rank_biserial = _wilcoxon(values, np.broadcast_to(slack, present.shape)[present])
    estimate, low, high = _hodges_lehmann(values, alpha)
    if p_value >= alpha:
        low, high = min(low, 0.0), max(high, 0.0)
    elif rank_biserial < 0:
        estimate, low, high = (min(value, -_JUST_OFF_ZERO) for value in (estimate, low, high))
    else:
        estimate, low, high = (max(value, _JUST_OFF_ZERO) for value in (estimate, low, high))
    return SignedRank(p_value, estimate, low, high, rank_biserial)


def _wilcoxon(values: FloatArray, slack: FloatArray) -> tuple[float, float]:
    """The p-value and the rank-biserial correlation. SciPy takes up to a second for a small sample with ties."""
    n, order = len(values), np.argsort(np.abs(values))
    if not (order := order[values[order] != 0]).size:
        return 1.0, 0.0
    values, slack = values[order], slack[order]
    level = np.append(0, np.cumsum(np.diff(np.abs(values)) > np.maximum(slack[1:], slack[:-1])))
    counts = np.bincount(level)
    doubled = (2 * np.cumsum(counts) - counts + 1)[level]  # twice a mid-rank is a whole number
    positive, total = int(doubled[values > 0].sum()), int(doubled.sum())
    if n <= (_EXACT_UP_TO if counts.size == n else _EXACT_WITH_TIES_UP_TO):
        p_value = min(
            1.0, 2 * float(_null_distribution(doubled)[: min(positive, total - positive) + 1].sum())
        )
    else:
        z = (2 * positive - total) / math.sqrt(np.square(doubled, dtype=float).sum())
        p_value = math.erfc(abs(z) / math.sqrt(2))
    return p_value, 2 * positive / total - 1


def _null_distribution(ranks: IntArray) -> FloatArray:
    """The chance that the ranks with a positive sign sum to 0, 1, 2, ..., if signs are random."""
    counts = np.zeros(ranks.sum() + 1)
    counts[0] = 1
    for rank in ranks:
        counts[rank:] = counts[rank:] + counts[:-rank]
    return counts / 2.0 ** len(ranks)


def _hodges_lehmann(values: FloatArray, alpha: float) -> tuple[float, float, float]:
    n = len(values)
    if n > _MOST_AVERAGED:
        values = np.quantile(values, (np.arange(_MOST_AVERAGED) + 0.5) / _MOST_AVERAGED)
    means = np.sort(np.add.outer(values, values)[np.tri(len(values), dtype=bool)]) / 2
    median = float(means[(len(means) - 1) // 2] + means[len(means) // 2]) / 2
    if not (k := _rejected_sums(n, alpha) * len(means) // (n * (n + 1) // 2)):
        return median, -math.inf, math.inf
    return median, float(means[k - 1]), float(means[-k])


@cache
def _rejected_sums(n: int, alpha: float) -> int:
    """How many of the rank sums 0, 1, 2, ... of ``n`` differences without ties have a p below ``alpha``."""
    if n <= _EXACT_UP_TO:
        return int((2 * _null_distribution(np.arange(1, n + 1)).cumsum() < alpha).sum())
    spread = math.sqrt(n * (n + 1) * (2 * n + 1) / 24)
    return max(0, math.ceil(n * (n + 1) / 4 - stats.norm.isf(alpha / 2) * spread))


def fewest_datasets(n_tests: int, alpha: float) -> int:
    """The fewest datasets on which Wilcoxon's test can pass Holm's correction.

    Winning on all of n datasets gives ``p = 2 / 2**n``, and Holm multiplies the smallest p by ``n_tests``.
    """
    return math.floor(math.log2(2 * n_tests / alpha)) + 1


def datasets_needed(differences: FloatArray, margin: float, alpha: float, n_tests: int = 1) -> float:
    """How many datasets in all would decide a comparison 80% of the time, if they were like these.

    It is decided when its p is below ``alpha / n_tests``, or its interval lies within ``margin`` of 0. The
    differences are taken to be normal. For their mean and spread they are first clipped at three robust standard
    deviations from their median, since a rank test is as blind to outliers.

    Parameters
    ----------
    differences : array of shape (n_datasets,)
        One difference has no spread, and gives ``fewest_datasets``.

    Returns
    -------
    float
        A whole number above ``n_datasets``; NaN if a million would not do.
    """
    fewest = max(fewest_datasets(n_tests, alpha), len(differences) + 1)
    median = np.median(differences)
    spreads = (spread(differences, scale="normal") for spread in (stats.iqr, stats.median_abs_deviation))
    reach = 3 * max(spreads) or math.inf
    clipped = np.clip(differences, median - reach, median + reach)
    if not np.ptp(clipped):
        return fewest
    n = np.unique(np.geomspace(fewest, 1e6, 1000).round())
    error = clipped.std(ddof=1) / np.sqrt(_EFFICIENCY * n)
    significant = stats.t.isf(alpha / n_tests / 2, n - 1) * error
    equivalent = np.clip(margin - stats.t.isf(alpha / 2, n - 1) * error, 0, significant)
    size = stats.foldnorm(
        abs(clipped.mean()) / error, scale=error
    )  # of the estimate that n datasets would give
    enough = n[size.cdf(significant) - size.cdf(equivalent) <= 1 - POWER]
    return float(enough[0]) if enough.size else math.nan
