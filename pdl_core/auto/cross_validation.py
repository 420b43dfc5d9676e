"""Fitting every member in every inner fold, and on all rows."""

from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
from joblib import Parallel, delayed

from pdl_core.arrays import IntArray
from pdl_core.auto.ensemble import Answer, Ensemble, MemberPredictions, answer
from pdl_core.auto.inputs import Inputs
from pdl_core.auto.members import STAND_INS, choose_members
from pdl_core.conformal.point_model import FitData
from pdl_core.inner_splits import InnerSplit
from pdl_core.threads import serial_algebra


def cross_validate(data: FitData, n_jobs: int | None) -> list[MemberPredictions]:
    """The members' predictions of each inner fold's held-out rows."""
    X, y, within, kinds = data.X, data.y, data.splitting.within, choose_members(data.layout)

    def prepare(train: IntArray) -> Any:
        return Inputs.fit(X[train], y[train], data.layout, within(train))

    def predict(job: tuple[tuple[InnerSplit, Any], str]) -> Answer:
        ((train, held), (inputs, rows)), name = job
        member = STAND_INS.get(name, kinds[name]).fit(inputs.read_by(name, rows), y[train], within(train))
        return answer(name, member, inputs.read_by(name, inputs.apply(X[held])), consult=True)

    prepared = _run(prepare, [train for train, _ in data.splits], data, n_jobs)
    done = iter(_run(predict, list(product(zip(data.splits, prepared, strict=True), kinds)), data, n_jobs))
    return [MemberPredictions.gather([next(done) for _ in kinds], y[train]) for train, _ in data.splits]


def fit_ensemble(data: FitData, n_jobs: int | None) -> Ensemble:
    """The members, fitted on all rows."""
    y, by, kinds = data.y, data.splitting.within(np.arange(len(data.y))), choose_members(data.layout)
    inputs, rows = Inputs.fit(data.X, y, data.layout, by)
    data.step()
    members = _run(lambda name: kinds[name].fit(inputs.read_by(name, rows), y, by), list(kinds), data, n_jobs)
    return Ensemble(inputs, dict(zip(kinds, members, strict=True)), y)


def _run(function: Callable[[Any], Any], jobs: list[Any], data: FitData, n_jobs: int | None) -> list[Any]:
    """Run the jobs on threads, and report each from the caller's."""
    threads = Parallel(n_jobs, backend="threading", return_as="generator")
    results = []
    for result in threads(delayed(serial_algebra()(function))(job) for job in jobs):
        results.append(result)
        data.step()
    return results
