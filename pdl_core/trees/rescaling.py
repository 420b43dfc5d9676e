"""Shift and scale the columns whose values float32 trees could not tell apart.

Trees compare in float32, and do not split between values within 1e-7 of each other. That loses a column of
nanometres given in metres, or of timestamps a few seconds apart. Such a column is shifted and stretched.
"""

from typing import NamedTuple, Self

import numpy as np

from pdl_core.arrays import FloatArray

from .kernels.common import FEATURE_TIE
from .spec import MAX_VALUE

_SAMPLE_ROWS = 4096
_LOST_SHARE = 0.25  # of the steps between a column's distinct values; ordinary columns lose a few by chance
_ROUNDING = 2.0**-48  # relative steps this small are float64's own rounding, as in 0.1 + 0.2 against 0.3
_FLOAT32_STEP = float(np.finfo(np.float32).eps)


class Rescaling(NamedTuple):
    """``(x - shift) * factor`` for each column. Ordinary columns have 0 and 1, so they stay as they are."""

    shifts: FloatArray
    factors: FloatArray

    @classmethod
    def fit(cls, X: FloatArray) -> Self | None:
        """None when no column of ``X`` needs it."""
        if len(X) < 2:
            return None
        rows = np.random.default_rng(0).integers(len(X), size=_SAMPLE_ROWS)
        ordered = np.sort(X[rows] if len(X) > _SAMPLE_ROWS else X, axis=0)
        steps, sizes = np.diff(ordered, axis=0), np.abs(ordered[1:])
        typical = np.median(np.nan_to_num(sizes), axis=0)
        real = steps > _ROUNDING * np.maximum(sizes, typical)  # NaN is no step
        lost = real & (steps <= np.maximum(FEATURE_TIE, _FLOAT32_STEP * sizes))
        troubled = np.flatnonzero(lost.sum(axis=0) > _LOST_SHARE * real.sum(axis=0))
        if not len(troubled):
            return None
        shifts, factors = np.zeros(X.shape[1]), np.ones(X.shape[1])
        for column in troubled:
            own_steps, values = steps[real[:, column], column], ordered[1:][lost[:, column], column]
            middle = values[len(values) // 2]
            # Values spread over many decades need zero to stay where it is.
            if (own_steps <= _FLOAT32_STEP * sizes[real[:, column], column]).mean() > _LOST_SHARE / 2:
                shifts[column] = middle
            widest = np.nanmax(np.abs(X[:, column] - shifts[column]))
            exponent = min(-np.frexp(own_steps.min())[1], 100 - np.frexp(widest)[1], 1000)
            factors[column] = np.ldexp(1.0, exponent)
        return cls(shifts, factors)

    def apply(self, X: FloatArray) -> FloatArray:
        with np.errstate(over="ignore"):
            return np.clip((X - self.shifts) * self.factors, -MAX_VALUE, MAX_VALUE)


def rescaled(X: FloatArray, rescaling: Rescaling | None) -> FloatArray:
    return X if rescaling is None else rescaling.apply(X)
