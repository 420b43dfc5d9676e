"""Cells that a model cannot read: a gap where training had none, and a level that it never saw."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from pdl_core.arrays import FloatArray, IntArray
from pdl_core.conformal.training import Layout
from pdl_core.data.encoder import EMPTY, Parsed

RARE = 0.03  # What this share of the training rows would be flagged for is not unusual.
LEAST_WIDENING = 1.25  # of an interval, for an unknown cell in a column that seemed not to matter


class UnseenCells(NamedTuple):
    """The rows in which one column is unknown."""

    rows: IntArray
    reason: str
    effect: float  # the standard deviation of the standardised target that the column accounts for


class _Category(NamedTuple):
    name: str
    columns: IntArray  # its one-hots, or its code alone
    codes: IntArray | None  # those that training saw, if it has a code
    effect: float


@dataclass(frozen=True)
class UnseenValues:
    """The columns in which a gap or a new level is flagged, and widens the interval."""

    numbers: dict[int, tuple[str, float]]  # the name and the effect, by position
    categories: list[_Category]

    @classmethod
    def fit(
        cls,
        X: FloatArray,
        y: FloatArray,
        layout: Layout,
        names: list[str],
        complete: IntArray,
        slopes: FloatArray,
    ) -> Self:
        """``complete`` are the number columns that had no gap, and ``slopes`` every number column's effect."""
        categories, owners = [], np.array(names[: layout.width])
        for name in dict.fromkeys(names[layout.n_numbers : layout.width]):
            columns = np.flatnonzero(owners == name)
            if coded := bool(columns[-1] >= layout.n_encoded):
                columns, codes = columns[-1:], X[:, columns[-1]].astype(np.intp)
            else:
                codes = X[:, columns].argmax(axis=1)
            # Levels that were seen once foretell new ones (Good). So do those too rare for a one-hot.
            n_rare = np.count_nonzero(np.bincount(codes) == 1)
            n_rare += 0 if coded else np.count_nonzero(~X[:, columns].any(axis=1))
            # Held-out rows then had new levels too, and the intervals already allow for their effect.
            foretold = n_rare > max(1, RARE * len(y))
            effect = 0.0 if foretold else shrunken_means(codes, y, codes.max() + 1)[codes].std()
            categories.append(_Category(name, columns, np.unique(codes) if coded else None, effect))
        return cls({j: (names[j], slopes[j]) for j in complete.tolist()}, categories)

    def find(self, parsed: Parsed, X: FloatArray) -> Iterator[UnseenCells]:
        """``X`` is the ``parsed`` rows, laid out."""
        numbers = parsed.numbers
        for j in np.flatnonzero(np.isnan(numbers).any(axis=0)).tolist():
            if j in self.numbers:
                name, effect = self.numbers[j]
                rows = np.flatnonzero(np.isnan(numbers[:, j]))
                yield UnseenCells(rows, f"{name} is missing, and never was in training", effect)
        for (name, columns, codes, effect), levels in zip(self.categories, parsed.levels.T, strict=False):
            new = ~(X[:, columns].any(axis=1) if codes is None else np.isin(X[:, columns[0]], codes))
            empty = levels == EMPTY
            yield UnseenCells(
                np.flatnonzero(new & empty), f"{name} is empty, and never was in training", effect
            )
            yield UnseenCells(
                np.flatnonzero(new & ~empty), f"{name} is a level that training never saw", effect
            )

    def widen(self, expected_error: FloatArray, parsed: Parsed, X: FloatArray, least: float) -> FloatArray:
        """Add each unknown column's effect as an independent error, and widen such rows ``least`` times or more."""
        widened = expected_error.copy()
        for rows, _, effect in self.find(parsed, X):
            widened[rows] = np.maximum(np.hypot(widened[rows], effect), least * expected_error[rows])
        return widened


def shrunken_means(codes: IntArray, y: FloatArray, n_levels: int) -> FloatArray:
    """Each level's random effect: its mean deviation, shrunk as a one-way analysis of variance advises."""
    counts = np.bincount(codes, minlength=n_levels)
    n, n_seen = len(y), np.count_nonzero(counts)
    if not 1 < n_seen < n:
        return np.zeros(n_levels)
    y = y - y.mean()
    means = np.bincount(codes, y, n_levels) / np.maximum(counts, 1)
    within = np.square(y - means[codes]).sum() / (n - n_seen)
    between = max(counts @ means**2 - (n_seen - 1) * within, 0.0) / (n - counts @ counts / n)
    return means * counts * between / (counts * between + within + 1e-12)
