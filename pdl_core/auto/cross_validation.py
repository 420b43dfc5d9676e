"""Fitting every member in every inner fold, and on all rows."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from pdl_core.auto.ensemble import Ensemble, MemberPredictions, answer
from pdl_core.auto.inputs import Inputs
from pdl_core.auto.members import STAND_INS, choose_members
from pdl_core.conformal.point_model import FitData, Progress
from pdl_core.threads import serial_algebra


def cross_validate(data: FitData, n_jobs: int | None) -> tuple[Ensemble, list[MemberPredictions]]:
    """The members fitted on all rows, and each inner fold's predictions of its held-out rows."""
    X, y, splits, layout = data.X, data.y, data.splits, data.layout
    kinds = choose_members(layout.width, bool(layout.n_packed))
    trains = [train for train, _ in splits] + [np.arange(len(y))]
    within = data.splitting.within
    steps = _Steps(len(trains) * (1 + len(kinds)), n_jobs, data.progress)
    prepared = steps.run(lambda train: Inputs.fit(X[train], y[train], layout, within(train)), trains)

    def fit(job: tuple[int, str]) -> Any:
        """The member itself if it has all rows. Otherwise only its predictions, to spare memory."""
        at, name = job
        inputs, rows = prepared[at]
        kind = kinds[name] if at == len(splits) else STAND_INS.get(name, kinds[name])
        member = kind.fit(inputs.read_by(name, rows), y[trains[at]], within(trains[at]))
        if at == len(splits):
            return member
        return answer(name, member, inputs.read_by(name, inputs.apply(X[splits[at][1]])))

    done = iter(steps.run(fit, list(product(range(len(trains)), kinds))))
    folds = [MemberPredictions.gather([next(done) for _ in kinds], y[train]) for train, _ in splits]
    return Ensemble(prepared[-1][0], dict(zip(kinds, done, strict=True)), y), folds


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
