"""Which rows train, validate and test in each fold."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from itertools import islice
from typing import Any, Self

import numpy as np
from sklearn.model_selection import RepeatedKFold, ShuffleSplit, TimeSeriesSplit, train_test_split

from pdl_core.arrays import FloatArray, IntArray
from pdl_core.conformal.replicates import find_replicates
from pdl_core.data import Dataset
from pdl_core.data.own_splits import UNUSED, VALIDATION
from pdl_core.errors import InputError
from pdl_core.phrases import listing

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

    A repeat's folds do not depend on how many repeats there are, so more can be added later. A dataset
    with folds or times of its own is split by those, once: the same test rows again would be no new evidence.

    Examples
    --------
    >>> split = Splitter(folds=5, validation=0.25).split(100, None, repeat=0, fold=0)
    >>> len(split.train), len(split.validation), len(split.test)
    (60, 20, 20)
    """

    folds: int = 5
    seed: int = 11
    validation: float = 0.3
    holdout: float | None = None
    """A test share: each repeat is then one random split, in place of K folds."""
    train_size: int | None = None
    """Keep only this many rows of the training fold. Smaller sizes are subsets of larger ones."""
    replicates: str = "apart"
    """Whether rows with equal features are held out ``together``, ``apart``, or (``auto``) as ``fit`` would."""

    @property
    def key(self) -> dict[str, Any]:
        """For results' keys, after `for_dataset`. Without replicates it is what earlier releases hashed."""
        return {
            name: value for name, value in asdict(self).items() if (name, value) != ("replicates", "apart")
        }

    def for_dataset(self, dataset: Dataset) -> Self:
        """With ``replicates`` set to ``together`` only if that changes the dataset's splits."""
        return replace(self, replicates="apart" if self.groups(dataset) is dataset.groups else "together")

    def groups(self, dataset: Dataset) -> IntArray | None:
        """What stays on one side of every split: the dataset's groups, or else its replicates."""
        recipes = None if self.replicates == "apart" else _recipes(dataset, self.replicates)
        return dataset.groups if recipes is None else recipes

    def has_replicates(self, dataset: Dataset) -> bool:
        """Whether some are held out together, or would be under ``auto``."""
        return _recipes(dataset, "together" if self.replicates == "together" else "auto") is not None

    def replicates_notice(self, names: Sequence[str]) -> str:
        """One message for all the datasets of which `has_replicates` is true."""
        found = f"Some rows repeat the features of others in {listing(names)}."
        if self.replicates == "apart":
            return (
                f"{found} As in the weighted-PDL paper, such repeats may fall on both sides of a split, which "
                "flatters models that memorise; protocol.replicates: auto holds them out together"
            )
        return (
            f"{found} A row and its repeats stay on one side of each split, so that no model is tested on "
            "a row that it has seen. To split them at random, set protocol.replicates to apart."
        )

    @property
    def folds_per_repeat(self) -> int:
        return 1 if self.holdout else self.folds

    def schedule(self, dataset: Dataset, repeats: int) -> list[tuple[int, int]]:
        """Every (repeat, fold) of a dataset."""
        if dataset.folds is not None:
            sizes = [int(parts.max()) + 1 for parts in dataset.folds]
        else:
            sizes = [self.folds_per_repeat] * (repeats if dataset.times is None else 1)
        return [(repeat, fold) for repeat, size in enumerate(sizes) for fold in range(size)]

    def rows(self, dataset: Dataset, repeat: int, fold: int) -> Split:
        """One fold's rows, by the dataset's own folds or times if it has any."""
        groups, times = self.groups(dataset), dataset.times
        full: IntArray
        test: IntArray
        if dataset.folds is not None:
            parts = dataset.folds[repeat]
            full, test = np.flatnonzero((parts != fold) & (parts != UNUSED)), np.flatnonzero(parts == fold)
            if VALIDATION in parts:
                full = self._sized(full, repeat, fold)
                return Split(full[parts[full] != VALIDATION], full[parts[full] == VALIDATION], full, test)
        elif times is not None:
            full, test = self._forward(times, fold)
            full = _apart_from(test, full, groups)
        else:
            return self.split(len(dataset.y), groups, repeat, fold)
        return self._with_validation(self._sized(full, repeat, fold), test, groups, times)

    def check_dataset(self, dataset: Dataset) -> Split:
        """The fold to plan for, the largest where they differ; or ``InputError`` when one is unusable."""
        if dataset.split_kind == "random":
            groups = self.groups(dataset)
            try:
                return self.check(len(dataset.y), groups)
            except InputError as error:
                if groups is dataset.groups:
                    raise
                raise InputError(
                    f"{error}; equal rows are one group, unless protocol.replicates is apart"
                ) from error
        splits = (self._checked(dataset, *place) for place in self.schedule(dataset, 1))
        return max(splits, key=lambda split: len(split.full))

    def split(self, n_rows: int, groups: IntArray | None, repeat: int, fold: int) -> Split:
        """One random fold's rows. Rows of one group always land on the same side."""
        if self.holdout:
            outer = ShuffleSplit(repeat + 1, test_size=self.holdout, random_state=self.seed)
        else:
            outer = RepeatedKFold(n_splits=self.folds, n_repeats=repeat + 1, random_state=self.seed)
        units = np.arange(n_rows) if groups is None else np.unique(groups)
        position = repeat * self.folds_per_repeat + fold
        inside, outside = next(islice(outer.split(units), position, None))
        full, test = (_rows_of(units[part], groups) for part in (inside, outside))
        return self._with_validation(self._sized(full, repeat, fold), test, groups, None)

    def check(self, n_rows: int, groups: IntArray | None) -> Split:
        """The first fold, or ``InputError`` when there are too few rows for this protocol."""
        size = f"{n_rows} rows" if groups is None else f"{len(np.unique(groups))} groups"
        too_few = InputError(f"too few rows: {size} cannot fill {self._protocol} and a validation share")
        try:
            first = self.split(n_rows, groups, 0, 0)
        except ValueError as error:
            raise too_few from error
        if len(first.train) < MIN_TRAINING_ROWS:
            raise too_few
        return first

    @property
    def _protocol(self) -> str:
        return f"a {self.holdout:.0%} test share" if self.holdout else f"{self.folds} folds"

    def _checked(self, dataset: Dataset, repeat: int, fold: int) -> Split:
        try:
            split = self.rows(dataset, repeat, fold)
        except ValueError as error:
            raise self._too_few(dataset, fold) from error
        if len(split.train) < MIN_TRAINING_ROWS or not len(split.validation) or not len(split.test):
            raise self._too_few(dataset, fold)
        if len(split.full) < (self.train_size or 0):
            raise InputError(
                f"fold {fold} has {len(split.full)} training rows, fewer than the train size {self.train_size}"
            )
        return split

    def _too_few(self, dataset: Dataset, fold: int) -> InputError:
        if dataset.folds is not None or dataset.times is None:
            return InputError(f"too few rows: fold {fold} of the given split cannot train, validate and test")
        problem = f"too few rows: {len(np.unique(dataset.times))} times cannot fill {self._protocol}"
        grouped = "" if dataset.groups is None else ", when no group may be on both sides"
        return InputError(f"{problem} forward in time and a validation share{grouped}")

    def _forward(self, times: FloatArray, fold: int) -> tuple[IntArray, IntArray]:
        """All the rows before a stretch of time, and the rows in it. Equal times stay together."""
        moments = np.unique(times)
        if self.holdout:
            tested = _latest(moments, self.holdout)
        else:
            tested = moments[next(islice(TimeSeriesSplit(self.folds).split(moments), fold, None))[1]]
        return np.flatnonzero(times < tested[0]), np.flatnonzero(np.isin(times, tested))

    def _sized(self, full: IntArray, repeat: int, fold: int) -> IntArray:
        if self.train_size is None:
            return full
        return np.random.default_rng([self.seed, repeat, fold]).permutation(full)[: self.train_size]

    def _with_validation(
        self, full: IntArray, test: IntArray, groups: IntArray | None, times: FloatArray | None
    ) -> Split:
        """Set aside the latest share of the training rows where they have times, and else a random one."""
        if times is not None:
            late = np.isin(times[full], _latest(np.unique(times[full]), self.validation))
            if groups is not None:
                late = np.isin(groups[full], groups[full[late]])
            return Split(full[~late], full[late], full, test)
        train, validation = train_test_split(
            full if groups is None else np.unique(groups[full]),
            test_size=self.validation,
            random_state=self.seed,
        )
        if groups is not None:
            train, validation = (full[np.isin(groups[full], part)] for part in (train, validation))
        return Split(train, validation, full, test)


@lru_cache(maxsize=1)
def _recipes(dataset: Dataset, choice: str) -> IntArray | None:
    """As in ``fit``, a dataset's own groups or splits take the place of replicates."""
    if dataset.groups is not None or dataset.split_kind != "random":
        return None
    return find_replicates(dataset.X, choice=choice).groups


def _latest(moments: FloatArray, share: float) -> FloatArray:
    return moments[-math.ceil(share * len(moments)) :]


def _apart_from(test: IntArray, rows: IntArray, groups: IntArray | None) -> IntArray:
    """The rows that share no group with a test row."""
    return rows if groups is None else rows[~np.isin(groups[rows], groups[test])]


def _rows_of(units: IntArray, groups: IntArray | None) -> IntArray:
    return units if groups is None else np.flatnonzero(np.isin(groups, units))
