"""Conformal intervals whose width follows each row's difficulty.

A row's expected error is a non-negative mix of a few signs of difficulty. Each out-of-fold error is divided
by it, and a quantile of those ratios scales a new row's expected error into its interval's half-width.
"""

import warnings
from dataclasses import dataclass, replace
from math import ceil, log
from numbers import Real
from typing import Self

import numpy as np

from pdl_core.arrays import FloatArray, IntArray
from pdl_core.errors import InputError
from pdl_core.inner_splits import InnerSplit
from pdl_core.saving.state import State, floats

_PRIOR_ROWS = 10.0  # The pull towards an even mix, as a number of rows for each sign.
_DRIFT_POWER = 1.5  # Above 1, since the next stretch of time is often worse than any so far.


def check_coverage(coverage: float) -> None:
    """Refuse a coverage that is no share."""
    if not (isinstance(coverage, Real) and 0 < coverage < 1):
        raise InputError(f"coverage must be between 0 and 1, such as 0.9, not {coverage!r}")


@dataclass(frozen=True)
class Calibration:
    """How signs of difficulty become half-widths."""

    mix: FloatArray  # (1 + n_signs,): a constant, then a factor for each sign
    ratios: FloatArray  # (n,): sorted errors over expected errors

    @classmethod
    def fit(cls, signs: FloatArray, errors: FloatArray, least: FloatArray, splits: list[InnerSplit]) -> Self:
        """Calibrate on ``signs`` (n, n_signs) and absolute ``errors`` (n,), both out of fold.

        No sign's usual size is taken to be less than ``least`` (n_signs,). The mix is cross-fitted over
        ``splits``, so that no error helps to set its own expected size.
        """
        ratios = [
            errors[held] / _expected(signs[held], _fit_mix(signs[train], errors[train], least))
            for train, held in splits
        ]
        return cls(_fit_mix(signs, errors, least), np.sort(np.concatenate(ratios)))

    def allow_for_drift(self, ratios: FloatArray, stretches: IntArray) -> Self:
        """Widen by how far the worst stretch of time's mean ratio exceeds that of all, to the power 1.5.

        The errors within a stretch move together, so the few stretches are all the evidence that there is.
        """
        worst = (np.bincount(stretches, ratios) / np.bincount(stretches)).max() / (ratios.mean() or 1.0)
        return replace(self, ratios=self.ratios * worst**_DRIFT_POWER)

    def expected_error(self, signs: FloatArray) -> FloatArray:
        return _expected(signs, self.mix)

    def quantile(self, coverage: float) -> float:
        """The half-width of an interval, in expected errors."""
        n = len(self.ratios)
        rank = ceil(coverage * (n + 1) - 1e-9)
        if rank <= n:
            return self.ratios[max(rank, 1) - 1]
        warnings.warn(
            f"{n} held-out errors can calibrate a coverage of at most {n / (n + 1):.1%}; "
            f"the {coverage * 100:g}% intervals assume an exponential tail beyond that",
            stacklevel=2,
        )
        return self.ratios[-1] * log(1 - coverage) / -log(n + 1)

    def chance_below(self, ratios: FloatArray) -> FloatArray:
        """The chance that a signed error is below ``ratios`` expected errors: the inverse of `quantile`."""
        n, size, last = len(self.ratios), np.abs(ratios), self.ratios[-1] + 1e-12
        inside = np.interp(size, np.r_[0, self.ratios], np.arange(n + 1) / (n + 1))
        within = np.where(size <= last, inside, -np.expm1(-size / last * log(n + 1)))
        return 0.5 + np.sign(ratios) * within / 2

    def get_state(self) -> State:
        return vars(self)

    @classmethod
    def from_state(cls, state: State, n_signs: int) -> Self:
        mix, ratios = floats(state, "mix", 1 + n_signs, low=0), floats(state, "ratios", None, low=0)
        if mix[0] == 0 or (np.diff(ratios) < 0).any():
            raise ValueError("the intervals' calibration is out of range")
        return cls(mix, ratios)


def _expected(signs: FloatArray, mix: FloatArray) -> FloatArray:
    return mix[0] + signs @ mix[1:]


def _fit_mix(signs: FloatArray, errors: FloatArray, least: FloatArray) -> FloatArray:
    """The mix under which exponentially distributed errors are most likely, by multiplicative updates."""
    columns = np.column_stack([np.ones(len(signs)), signs])
    sizes, unit = np.maximum(columns.mean(axis=0), np.r_[0, least]) + 1e-12, errors.mean() + 1e-12
    columns, errors = columns / sizes, errors / unit
    even = np.full(columns.shape[1], 1 / columns.shape[1])
    mix = even
    for _ in range(60):
        inverse = 1 / (columns @ mix)
        up = (errors * inverse**2) @ columns + _PRIOR_ROWS * even / mix
        mix = mix * np.sqrt(up / (inverse @ columns + _PRIOR_ROWS))
    return mix * unit / sizes
