"""Bootstrap intervals of a statistic over datasets."""

from collections.abc import Callable

import numpy as np

from pdl_core.arrays import FloatArray

RESAMPLES = 2000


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
