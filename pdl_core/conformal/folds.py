"""The inner folds, on which a model's errors are measured and its intervals calibrated."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pdl_core.arrays import IntArray
from pdl_core.errors import InputError
from pdl_core.inner_splits import InnerSplit, inner_splits

MIN_ROWS = 4
ENOUGH_HELD_OUT = 1500
_ENOUGH_GROUPS = 30  # A group's rows share their error, so many rows of a few groups say little.
_GAP = 0.5  # of a stretch of time. A model is used for longer than one stretch lasts.


@dataclass(frozen=True)
class Splitting:
    """What every split of some training rows follows."""

    seed: int
    groups: IntArray | None = None
    times: IntArray | None = None

    def take(self, rows: IntArray) -> Self:
        groups, times = (None if values is None else values[rows] for values in (self.groups, self.times))
        return replace(self, groups=groups, times=times)

    def within(self, rows: IntArray) -> Self:
        """For a fit on ``rows`` alone. Groups and times that leave nothing to split by are dropped."""
        groups, times = (
            None if values is None or np.ptp(values[rows]) == 0 else values[rows]
            for values in (self.groups, self.times)
        )
        try:
            inner_splits(len(rows), self.seed, groups=groups, times=times)
        except InputError:
            groups = None
        return replace(self, groups=groups, times=times)

    def cross_fit(self, rows: IntArray) -> list[InnerSplit]:
        """Splits of the held-out ``rows``, for what is learned from their errors. Positions count ``rows``."""
        by = self.within(rows)
        return list(inner_splits(len(rows), by.seed, groups=by.groups, times=by.times))

    def folds(self, n_rows: int) -> list[InnerSplit]:
        """Five folds, or as many as hold out 1,500 rows and 30 groups. A stretch of time gives at most 500 rows."""
        splits = list(inner_splits(n_rows, self.seed, groups=self.groups, times=self.times, gap=_GAP))
        if self.times is None:
            units = np.arange(n_rows) if self.groups is None else self.groups
            sizes = np.cumsum([(len(held), len(np.unique(units[held]))) for _, held in splits], axis=0)
            splits = splits[: 1 + np.count_nonzero((sizes < (ENOUGH_HELD_OUT, _ENOUGH_GROUPS)).any(axis=1))]
        else:
            rng = np.random.default_rng(self.seed)
            splits = [
                (train, np.sort(rng.permutation(held)[: ENOUGH_HELD_OUT // 3]))
                for train, held in splits
                if len(train) >= MIN_ROWS - 1
            ]
        if sum(len(held) for _, held in splits) < 2 or min(len(train) for train, _ in splits) < MIN_ROWS - 1:
            where = "outside the largest group" if self.times is None else "before the two latest"
            raise InputError(f"at least {MIN_ROWS - 1} rows must lie {where}")
        return splits
