"""Predictions in the target's units, with their intervals and chances."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from pdl_core.arrays import FloatArray
from pdl_core.conformal.calibration import Calibration, check_coverage
from pdl_core.conformal.levels import snap
from pdl_core.conformal.limits import Limits


@dataclass(frozen=True)
class Target:
    """The target's mean, standard deviation and limits, and the levels that predictions snap to."""

    centre: float
    scale: float
    limits: Limits
    levels: FloatArray | None = None

    @classmethod
    def of(cls, y: FloatArray, limits: Limits) -> Self:
        unit = np.abs(y).max() or 1.0  # Squares of the raw target could overflow or vanish.
        return cls(unit * (y / unit).mean(), unit * ((y / unit).std() or 1.0), limits)

    def standardise(self, y: FloatArray) -> FloatArray:
        return (y - self.centre) / self.scale

    def restore(self, standard: FloatArray) -> FloatArray:
        return self.centre + self.scale * standard

    def clip(self, y: FloatArray) -> FloatArray:
        return np.clip(y, *self.limits)


@dataclass(frozen=True)
class Estimate:
    """Predictions for n rows, and the distribution of their errors."""

    middle: FloatArray  # (n,): before snapping
    scaled_error: FloatArray  # (n,): the expected absolute error, on the standardised target
    calibration: Calibration
    target: Target

    @property
    def prediction(self) -> FloatArray:
        return snap(self.middle, self.target.levels)

    def bounds(self, coverage: float) -> FloatArray:
        """Lower and upper bounds, of shape (n, 2)."""
        check_coverage(coverage)
        half = self.target.scale * (self.calibration.quantile(coverage) * self.scaled_error)
        ends = (
            np.minimum(self.middle - half, self.prediction),
            np.maximum(self.middle + half, self.prediction),
        )
        return np.clip(np.column_stack(ends), *self.target.limits)

    def table(self, coverage: float, index: Any = None) -> pd.DataFrame:
        """The columns ``prediction``, ``lower`` and ``upper``."""
        lower, upper = self.bounds(coverage).T
        return pd.DataFrame({"prediction": self.prediction, "lower": lower, "upper": upper}, index=index)

    def chance_above(self, value: float | FloatArray) -> FloatArray:
        """The chance that each row's target exceeds ``value``."""
        low, high = self.target.limits
        chance = self.calibration.chance_below((self.middle - value) / self.target.scale / self.scaled_error)
        return np.where(value < low, 1.0, np.where(value >= high, 0.0, chance))
