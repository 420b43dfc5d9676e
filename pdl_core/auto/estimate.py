"""Predictions in the target's units, with their intervals and chances."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pdl_core.arrays import FloatArray
from pdl_core.auto.intervals import Calibration, check_coverage
from pdl_core.auto.levels import snap
from pdl_core.auto.limits import Limits


@dataclass(frozen=True)
class Target:
    """The way from a standardised target back to its units, its limits and its levels."""

    centre: float
    scale: float
    limits: Limits
    levels: FloatArray | None = None

    def restore(self, standard: FloatArray) -> FloatArray:
        """In the target's units, and within its limits."""
        return np.clip(self.centre + self.scale * standard, *self.limits)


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

    @property
    def expected_error(self) -> FloatArray:
        return self.target.scale * self.scaled_error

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
