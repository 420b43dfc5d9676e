"""Estimates over datasets with their confidence intervals."""

from collections.abc import Callable

import numpy as np
from scipy import stats

from pdl_core.arrays import FloatArray

RESAMPLES = 2000


def mean_interval(values: FloatArray, alpha: float) -> tuple[FloatArray, FloatArray, FloatArray]:
    """The mean of each column of ``values``, shape (n_datasets, n_columns), and Student's interval.

    NaN values are left out. Returns the means, lower ends and upper ends; one value gives no interval.
    """
    n = np.count_nonzero(~np.isnan(values), axis=0)
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        mean = np.nansum(values, axis=0) / n
        error = np.sqrt(np.nansum(np.square(values - mean), axis=0) / (n - 1) / n)
    reach = stats.t.isf(alpha / 2, n - 1) * error
    return mean, mean - reach, mean + reach


def bootstrap_interval(
    values: FloatArray, statistic: Callable[..., FloatArray], alpha: float
) -> tuple[float, float, float]:
    """A statistic of ``values``, shape (n_datasets,), and its seeded percentile bootstrap interval.

    ``statistic`` takes an ``axis``, as ``numpy.median`` does. Returns the estimate, the lower end and the
    upper end; one value gives no interval.
    """
    estimate = float(statistic(values, axis=0))
    if len(values) < 2:
        return estimate, np.nan, np.nan
    draws = np.random.default_rng(0).choice(np.sort(values), size=(RESAMPLES, len(values)))
    low, high = np.quantile(statistic(draws, axis=1), [alpha / 2, 1 - alpha / 2])
    return estimate, float(low), float(high)
