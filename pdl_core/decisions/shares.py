"""Columns that are shares of one total, as in a mixture."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pdl_core.arrays import FloatArray, IntArray

_MOST_COLUMNS = 300  # A spectrum is no mixture.
_EXACT_ROWS = 0.9  # The others may hold a gap or a slip.


class Mixture(NamedTuple):
    columns: IntArray
    total: float


def find_mixtures(numbers: FloatArray, steps: FloatArray) -> list[Mixture]:
    """Separate sets of columns whose sum is constant, but for rounding each column to its step."""
    usable = np.flatnonzero((numbers.min(axis=0) >= 0) & (np.ptp(numbers, axis=0) > 0))
    if not 2 <= len(usable) <= _MOST_COLUMNS:
        return []
    values, steps = numbers[:1000, usable], steps[usable]
    spreads = values.std(axis=0)
    mixtures, taken = [], np.zeros(len(usable), dtype=bool)
    for columns in sorted(_likely_sets(values), key=len):
        if taken[columns].any():
            continue
        sums = values[:, columns].sum(axis=1)
        total = np.quantile(sums, 0.5, method="lower")
        # Each share must move far more than the sum does, or a large, steady column would pass for a total.
        slack = min(steps[columns].sum() / 2, 0.015 * total, 0.25 * spreads[columns].min()) + 1e-9 * total
        if (close := np.abs(sums - total) <= slack).mean() >= _EXACT_ROWS:
            taken[columns] = True
            mixtures.append(Mixture(usable[columns], _roundest(sums[close])))
    return mixtures


def fill_to_total(
    shares: FloatArray, total: float, low: FloatArray, high: FloatArray, steps: FloatArray
) -> FloatArray:
    """Rows near ``shares`` that sum to ``total``, within the bounds and in whole steps. NaN where none was found."""
    widths, bracket = (high - low) * (shares != 0), np.ones((len(shares), 2)) * [-1, 1]
    for _ in range(40):  # Bisect for a shift of every share that is present by the same part of its range.
        shift = bracket.mean(axis=1)
        too_much = np.clip(shares + shift[:, None] * widths, low, high).sum(axis=1) > total
        bracket[np.arange(len(shares)), too_much.astype(int)] = shift
    filled = to_steps(shares + shift[:, None] * widths, low, high, steps)
    for inside_only in (True, False):  # A share that is left out stays out, if the others can make up for it.
        for j in np.argsort(-steps, kind="stable"):
            mended = to_steps(filled[:, j] + total - filled.sum(axis=1), low[j], high[j], steps[j])
            filled[:, j] = np.where(inside_only & (filled[:, j] == low[j]), low[j], mended)
    missed = np.abs(filled.sum(axis=1) - total) > 1e-9 * total
    return np.where(missed[:, None], np.nan, filled)


def to_steps(values: FloatArray, low: FloatArray, high: FloatArray, steps: FloatArray) -> FloatArray:
    return np.clip(np.round(values / steps) * steps, low, high)


def _roundest(sums: FloatArray) -> float:
    """The number of fewest digits among the sums: rounded shares of 100 add up to 99.9 or 100.1."""
    low, high = sums.min() * (1 - 1e-9), sums.max() * (1 + 1e-9)
    rounded = (float(f"{np.median(sums):.{digits}g}") for digits in range(1, 18))
    return next(total for total in rounded if low <= total <= high)


def _likely_sets(values: FloatArray) -> Iterator[IntArray]:
    """The columns that a linear dependence ties together, and runs of neighbours, for when rows are few."""
    d, spreads = values.shape[1], values.std(axis=0) + 1e-300
    standard = (values - values.mean(axis=0)) / spreads
    precision = np.linalg.inv(standard.T @ standard / len(values) + 1e-9 * np.eye(d))
    # Row j holds the coefficients of the dependence that best explains column j.
    for row in precision / precision.diagonal()[:, None] * spreads[:, None] / spreads:
        if (tied := np.abs(row - 1) < 0.5).sum() > 1:
            yield np.flatnonzero(tied)
    for length in range(2, min(d, 40) + 1):
        yield from (np.arange(start, start + length) for start in range(d - length + 1))
