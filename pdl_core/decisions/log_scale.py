"""Columns such as doses and rates, in which 0.01 is as far from 0.1 as 1 is from 10."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pdl_core.arrays import FloatArray

_LEAST_SPAN = 100
_LOW_MEDIAN = 0.2  # of the largest value. Evenly spread values have half.
_DIGITS = 2


@dataclass(frozen=True)
class LogScale:
    """``asinh(x / unit)`` is a logarithm that also takes zero. A column whose unit is 0 is left alone."""

    units: FloatArray

    @classmethod
    def find(cls, numbers: FloatArray, usable: np.ndarray) -> Self:
        """Among the ``usable`` columns, those that are never negative, span decades and are mostly small."""
        units = np.zeros(numbers.shape[1])
        for j in np.flatnonzero(usable):
            noise = 1e-12 * np.nanmax(np.abs(numbers[:, j]), initial=0)
            positive = numbers[numbers[:, j] > noise, j]
            if len(positive) and not (numbers[:, j] < -noise).any():
                low, middle, high = np.quantile(positive, [0, 0.5, 1])
                units[j] = low * (high > 0.999 * _LEAST_SPAN * low and middle < _LOW_MEDIAN * high)
        return cls(units)

    @property
    def columns(self) -> np.ndarray:
        return self.units > 0

    def even_out(self, numbers: FloatArray) -> FloatArray:
        evened = np.array(numbers, dtype=float)
        evened[..., self.columns] = np.arcsinh(evened[..., self.columns] / self.units[self.columns])
        return evened

    def restore(self, evened: FloatArray) -> FloatArray:
        """Undo `even_out`, to two significant digits."""
        numbers, units = evened.copy(), self.units[self.columns]
        values = np.sinh(evened[:, self.columns]) * units
        places = 10 ** (np.floor(np.log10(np.maximum(values, units))) + 1 - _DIGITS)
        numbers[:, self.columns] = np.round(values / places) * places
        return numbers
