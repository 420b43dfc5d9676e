"""The range of each training column, and how intervals widen beyond it.

Held-out rows lie among the training rows, so their errors cannot say how wrong an extrapolation is.
Instead, a trend that a column shows inside its range is taken to be uncertain outside it.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pdl_core.arrays import FloatArray, IntArray
from pdl_core.saving.state import State, floats

_EXTRAPOLATION_ERROR = 0.55  # as a share of the trend's own step.
_LEAST_SLOPE = 0.05
FAR = 2.0  # times the distance to its anchors that 99 in 100 held-out rows stayed within


@dataclass(frozen=True)
class TrainingRange:
    """In standardised units, for the number columns, which come first."""

    ranges: FloatArray  # (3, n_numbers): the lowest and highest value, and the size of the target's slope
    far: float  # A row whose anchors are further away than this is unlike the training rows.

    @classmethod
    def fit(cls, X: FloatArray, y: FloatArray, distances: FloatArray, columns: IntArray | None) -> Self:
        """``distances`` are the held-out rows' to their anchors; ``columns`` those that were screened in."""
        slopes = np.maximum(_trends(X, y), _LEAST_SLOPE)
        if columns is not None:
            slopes *= np.isin(np.arange(len(slopes)), columns)
        far = FAR * float(np.quantile(distances, 0.99))
        return cls(np.array([X.min(axis=0), X.max(axis=0), slopes]), far)

    @property
    def slopes(self) -> FloatArray:
        return self.ranges[2]

    def widen(self, expected_error: FloatArray, X: FloatArray) -> FloatArray:
        low, high, slopes = self.ranges
        numbers = X[:, : len(low)]
        steps = slopes * (numbers - np.clip(numbers, low, high))
        return np.hypot(expected_error, _EXTRAPOLATION_ERROR * np.linalg.norm(steps, axis=1))

    def get_state(self) -> State:
        return {"far": np.array([self.far])} | ({"ranges": self.ranges} if self.ranges.size else {})

    @classmethod
    def from_state(cls, state: State, n_numbers: int) -> Self:
        low, high, slopes = ranges = floats(state, "ranges", 3, n_numbers) if n_numbers else np.empty((3, 0))
        if (low > high).any() or (slopes < 0).any():
            raise ValueError("the columns' ranges are impossible")
        return cls(ranges, floats(state, "far", 1, low=0)[0])


def _trends(X: FloatArray, y: FloatArray) -> FloatArray:
    """The standard deviation of ``y`` that a parabola in each standardised column explains."""
    bend = X**2 - (X**2).mean(axis=0) - X * (X**3).mean(axis=0)
    bend /= np.maximum(bend.std(axis=0), 1e-3)
    return np.hypot(y @ X, y @ bend) / len(y)
