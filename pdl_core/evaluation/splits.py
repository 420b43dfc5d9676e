"""Which rows train, validate and test in each fold."""

from dataclasses import dataclass
from itertools import islice

import numpy as np
from sklearn.model_selection import RepeatedKFold, ShuffleSplit, train_test_split

from pdl_core.arrays import IntArray
from pdl_core.errors import InputError

MIN_TRAINING_ROWS = 2


@dataclass(frozen=True)
class Split:
    """Row numbers. ``full`` is ``train`` and ``validation`` together."""

    train: IntArray
    validation: IntArray
    full: IntArray
    test: IntArray


@dataclass(frozen=True)
class Splitter:
    """The weighted-PDL paper's protocol: repeated K-fold, then a validation share of each training fold.

    A repeat's folds do not depend on how many repeats there are, so more can be added later.
    """

    folds: int = 5
    seed: int = 11
    validation: float = 0.3
    holdout: float | None = None
    """A test share: each repeat is then one random split, in place of K folds."""
    train_size: int | None = None
    """Keep only this many rows of the training fold. Smaller sizes are subsets of larger ones."""

    @property
    def folds_per_repeat(self) -> int:
        return 1 if self.holdout else self.folds

    def split(self, n_rows: int, groups: IntArray | None, repeat: int, fold: int) -> Split:
        """One fold's rows. Rows of one group always land on the same side."""
        if self.holdout:
            outer = ShuffleSplit(repeat + 1, test_size=self.holdout, random_state=self.seed)
        else:
            outer = RepeatedKFold(n_splits=self.folds, n_repeats=repeat + 1, random_state=self.seed)
        units = np.arange(n_rows) if groups is None else np.unique(groups)
        position = repeat * self.folds_per_repeat + fold
        inside, outside = next(islice(outer.split(units), position, None))
        full, test = (_rows_of(units[part], groups) for part in (inside, outside))
        if self.train_size is not None:
            full = np.random.default_rng([self.seed, repeat, fold]).permutation(full)[: self.train_size]
        train, validation = train_test_split(
            full if groups is None else np.unique(groups[full]),
            test_size=self.validation,
            random_state=self.seed,
        )
        if groups is not None:
            train, validation = (full[np.isin(groups[full], part)] for part in (train, validation))
        return Split(train, validation, full, test)

    def check(self, n_rows: int, groups: IntArray | None) -> Split:
        """The first fold, or ``InputError`` when there are too few rows for this protocol."""
        size = f"{n_rows} rows" if groups is None else f"{len(np.unique(groups))} groups"
        protocol = f"a {self.holdout:.0%} test share" if self.holdout else f"{self.folds} folds"
        too_few = InputError(f"too few rows: {size} cannot fill {protocol} and a validation share")
        try:
            first = self.split(n_rows, groups, 0, 0)
        except ValueError as error:
            raise too_few from error
        if len(first.train) < MIN_TRAINING_ROWS:
            raise too_few
        return first


def _rows_of(units: IntArray, groups: IntArray | None) -> IntArray:
    return units if groups is None else np.flatnonzero(np.isin(groups, units))
