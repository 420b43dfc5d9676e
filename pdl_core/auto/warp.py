"""Shifted logarithms that pull in a skewed column's long tail."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pdl_core.arrays import FloatArray
from pdl_core.saving.state import State, floats


@dataclass(frozen=True)
class LogWarp:
    """``log(sign * x - low + shift)``, standardised. A column whose sign is 0 is left alone.

    Attributes
    ----------
    table : ndarray of shape (5, n_columns)
        Each column's sign, low and shift, and the logarithm's mean and standard deviation.
    """

    table: FloatArray

    @classmethod
    def fit(cls, X: FloatArray, shifts: FloatArray, min_skew: float) -> Self:
        """For each standardised column, the shift under which it is most nearly normal."""
        table = np.tile([[0.0], [0.0], [1.0], [0.0], [1.0]], X.shape[1])
        for j, x in enumerate(X.T):
            if x.std() < 1e-6 or len(np.unique(x)) <= 2:
                continue
            skew = np.mean(((x - x.mean()) / x.std()) ** 3)
            if abs(skew) <= min_skew:
                continue
            tail_up = np.sign(skew) * x
            logs = np.log(tail_up - tail_up.min() + shifts[:, None])
            best = np.argmin(np.log(logs.std(axis=1)) + logs.mean(axis=1))  # Box and Cox's likelihood.
            table[:, j] = np.sign(skew), tail_up.min(), shifts[best], logs[best].mean(), logs[best].std()
        return cls(table)

    @classmethod
    def read(cls, state: State, name: str, n_columns: int) -> Self:
        sign, _, shift, _, std = table = floats(state, name, 5, n_columns)
        if not (np.isin(sign, (-1, 0, 1)).all() and (shift > 0).all() and (std > 0).all()):
            raise ValueError(f"the logarithms of the {name} are out of range")
        return cls(table)

    def forward(self, X: FloatArray) -> FloatArray:
        sign, low, shift, mean, std = self.table
        above = sign * X - low
        # Below the training range the logarithm would dive, so there it is mirrored and flattened.
        logs = np.log(shift) + np.where(above < 0, -0.5, 1.0) * np.log1p(np.abs(above) / shift)
        return np.where(sign == 0, X, (logs - mean) / std)

    def inverse(self, T: FloatArray) -> FloatArray:
        sign, low, shift, mean, std = self.table
        return np.where(sign == 0, T, sign * (np.exp(np.minimum(T * std + mean, 50.0)) - shift + low))
