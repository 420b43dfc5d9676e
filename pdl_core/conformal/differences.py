"""Intervals for the difference between two rows' targets.

The errors at two near rows partly cancel, so the intervals are calibrated on pairs of held-out rows,
near and random, that one fold's model predicted. Every sign of difficulty is the same in both directions.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from pdl_core.arrays import FloatArray, IntArray
from pdl_core.conformal.calibration import Calibration
from pdl_core.conformal.folds import Splitting
from pdl_core.dnnr.neighbors import build_index
from pdl_core.inner_splits import N_FOLDS
from pdl_core.saving.state import State, floats

_NEAR_PARTNERS, _RANDOM_PARTNERS = 2, 2
_N_SIGNS = 3


class ComparedRows(NamedTuple):
    """One row of each of n pairs, standardised."""

    X: FloatArray  # (n, d)
    middle: FloatArray  # (n,)
    expected_error: FloatArray  # (n,)
    members: FloatArray  # (n, n_members)

    def take(self, rows: IntArray) -> "ComparedRows":
        return ComparedRows(*(values[rows] for values in self))


@dataclass(frozen=True)
class Differences:
    """The calibration of differences."""

    scales: FloatArray  # (d,): under these, two random rows are about 1 apart
    calibration: Calibration

    @classmethod
    def fit(
        cls, held: ComparedRows, y: FloatArray, folds: IntArray, columns: IntArray | None, by: Splitting
    ) -> Self:
        used = np.zeros(held.X.shape[1])
        used[slice(None) if columns is None else columns] = 1
        scales: FloatArray = used / (np.sqrt(2 * held.X.var(axis=0) @ used) or 1.0)
        if np.bincount(folds).max() < 4:  # Too few rows to pair within the folds.
            folds = np.zeros_like(folds)
        i, j = _choose_pairs((held.X * scales)[:, scales > 0], folds, np.random.default_rng(by.seed))
        misses = held.middle - y
        signs = _signs(held.take(i), held.take(j), scales)
        least = np.full(_N_SIGNS, 0.1 * held.expected_error.mean())
        parts = np.arange(len(i)) * N_FOLDS // len(i)  # The pairs of one fold lie together.
        splits = replace(by.take(i), groups=parts if by.times is None else None).cross_fit(np.arange(len(i)))
        return cls(scales, Calibration.fit(signs, np.abs(misses[i] - misses[j]), least, splits))

    def expected_error(self, first: ComparedRows, second: ComparedRows) -> FloatArray:
        return self.calibration.expected_error(_signs(first, second, self.scales))

    def get_state(self) -> State:
        return {"scales": self.scales, **self.calibration.get_state()}

    @classmethod
    def from_state(cls, state: State, width: int) -> Self:
        return cls(floats(state, "scales", width, low=0), Calibration.from_state(state, _N_SIGNS))


def _choose_pairs(X: FloatArray, folds: IntArray, rng: np.random.Generator) -> tuple[IntArray, IntArray]:
    """Each row with its nearest rows and some random ones, all of its own fold."""
    firsts, seconds = [], []
    for fold in np.unique(folds):
        rows = rng.permutation(np.flatnonzero(folds == fold))
        near = rows[build_index(X[rows]).query(X[rows], min(1 + _NEAR_PARTNERS, len(rows)))[1]]
        partners = np.column_stack([near, *(np.roll(rows, 1 + step) for step in range(_RANDOM_PARTNERS))])
        firsts.append(np.repeat(rows, partners.shape[1]))
        seconds.append(partners.ravel())
    i, j = np.concatenate(firsts), np.concatenate(seconds)
    return i[i != j], j[i != j]


def _signs(first: ComparedRows, second: ComparedRows, scales: FloatArray) -> FloatArray:
    apart = np.hypot(first.expected_error, second.expected_error)  # were the two errors independent
    distance = np.linalg.norm((second.X - first.X) * scales, axis=1)
    step = second.middle - first.middle
    disagreement = np.median(np.abs(second.members - first.members - step[:, None]), axis=1)
    return np.column_stack([apart, apart * np.tanh(4 * distance), disagreement])
