"""Fitting every member in every inner fold, and on all rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from pdl_core.arrays import FloatArray, IntArray
from pdl_core.auto.ensemble import Ensemble, Opinions, answer
from pdl_core.auto.inputs import Inputs, Layout
from pdl_core.auto.members import STAND_INS, Member
from pdl_core.errors import InputError
from pdl_core.pairwise.one_pass import inner_folds
from pdl_core.threads import serial_algebra

MIN_ROWS = 4
ENOUGH_HELD_OUT = 1500  # Inner folds are run until this many rows have been held out.

Split = tuple[IntArray, IntArray]
Progress = Callable[[int, int], None]
"""Is told how many steps are done, and of how many."""


@dataclass(frozen=True)
class Fold:
    """What members that were fitted on the rows ``train`` say about the rows ``held``."""

    train: IntArray
    held: IntArray
    opinions: Opinions


@dataclass(frozen=True)
class Task:
    """A standardised table, and how to fit it."""

    X: FloatArray
    y: FloatArray
    groups: IntArray | None  # numbered from 0
    layout: Layout
    kinds: Mapping[str, type[Member]]
    seed: int


def choose_splits(n_rows: int, groups: IntArray | None, seed: int) -> list[Split]:
    """Five folds, or as many of them as hold out enough rows."""
    splits = list(inner_folds(n_rows, groups, seed))
    splits = splits[: 1 + np.searchsorted(np.cumsum([len(held) for _, held in splits]), ENOUGH_HELD_OUT)]
    if min(len(train) for train, _ in splits) < MIN_ROWS - 1:
        raise InputError(f"at least {MIN_ROWS - 1} rows must lie outside the largest group")
    return splits


def cross_validate(task: Task, n_jobs: int | None, progress: Progress | None) -> tuple[Ensemble, list[Fold]]:
    """The members fitted on all rows, and the inner folds."""
    X, y, seed = task.X, task.y, task.seed
    splits = choose_splits(len(y), task.groups, seed)
    trains = [train for train, _ in splits] + [np.arange(len(y))]
    units = np.arange(len(y)) if task.groups is None else task.groups
    steps = _Steps(len(trains) * (1 + len(task.kinds)), n_jobs, progress)
    prepared = steps.run(
        lambda train: Inputs.fit(X[train], y[train], units[train], task.layout, seed), trains
    )

    def fit(job: tuple[int, str]) -> Any:
        """The member itself if it has all rows. A fold's is asked and let go, to spare memory."""
        at, name = job
        inputs, rows = prepared[at]
        kind = task.kinds[name] if at == len(splits) else STAND_INS.get(name, task.kinds[name])
        member = kind.fit(inputs.read_by(name, rows), y[trains[at]], seed)
        if at == len(splits):
            return member
        return answer(name, member, inputs.read_by(name, inputs.apply(X[splits[at][1]])))

    done = iter(steps.run(fit, list(product(range(len(trains)), task.kinds))))
    folds = [
        Fold(train, held, Opinions.gather([next(done) for _ in task.kinds], y[train]))
        for train, held in splits
    ]
    return Ensemble(prepared[-1][0], dict(zip(task.kinds, done, strict=True)), y), folds


@dataclass
class _Steps:
    """Runs jobs on threads, and reports from the caller's."""

    total: int
    n_jobs: int | None
    progress: Progress | None
    done: int = 0

    def run(self, function: Callable[[Any], Any], jobs: list[Any]) -> list[Any]:
        threads = Parallel(self.n_jobs, backend="threading", return_as="generator")
        results = []
        for result in threads(delayed(serial_algebra()(function))(job) for job in jobs):
            results.append(result)
            self.done += 1
            if self.progress:
                self.progress(self.done, self.total)
        return results
