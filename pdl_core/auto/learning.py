"""From encoded training rows to a fitted model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pdl_core.auto.blend import Blend
from pdl_core.auto.cross_validation import Progress, Task, cross_validate
from pdl_core.auto.diagnosis import Diagnosis
from pdl_core.auto.estimate import Target
from pdl_core.auto.fitted import Fitted
from pdl_core.auto.levels import helpful_levels
from pdl_core.auto.limits import choose_limits
from pdl_core.auto.members import choose_members
from pdl_core.auto.replicates import Replicates
from pdl_core.auto.training import Training, layout_of, sources
from pdl_core.data import TableEncoder


@dataclass(frozen=True)
class Settings:
    """The estimator's parameters, and what its `fit` was told."""

    snap: bool
    limits: Any
    replicates: str
    seed: int
    n_jobs: int | None
    progress: Progress | None
    name_row: Callable[[int], str]


def learn(encoder: TableEncoder, training: Training, groups: Any, settings: Settings) -> Fitted:
    """Fit everything on the rows that ``training`` keeps."""
    layout, kept = layout_of(encoder), np.flatnonzero(training.kept)
    X, y = training.table[kept], training.y[kept]
    limits = choose_limits(settings.limits, y, lambda row: settings.name_row(kept[row]))
    unit = np.abs(y).max() or 1.0  # Squares of the raw target could overflow or vanish.
    target = Target(unit * (y / unit).mean(), unit * ((y / unit).std() or 1.0), limits)

    replicates = Replicates.find(X, sources(encoder), layout.n_numbers, settings.replicates)
    if groups is None:
        units, notices = replicates.groups, replicates.describe(settings.replicates)
    else:
        units, notices = np.unique(np.ravel(groups)[kept], return_inverse=True)[1], []
    if limits[0] == 0 and isinstance(settings.limits, str):
        notices.append(
            "The target was never negative, so no prediction or bound is; --limits none lifts that."
        )

    standard = (y - target.centre) / target.scale
    kinds = choose_members(layout.width, bool(layout.n_packed))
    task = Task(X, standard, units, layout, kinds, settings.seed)
    blend, held_out = Blend.fit(task, *cross_validate(task, settings.n_jobs, settings.progress))
    if settings.snap:
        target = replace(target, levels=helpful_levels(y, target.restore(held_out.blended), y[held_out.rows]))
    diagnosis = Diagnosis.of(held_out, training, target, replicates.noise(y), notices)
    return Fitted(encoder, training, target, blend, diagnosis)
