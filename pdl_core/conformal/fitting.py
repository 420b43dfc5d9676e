"""The steps from a model's training rows to a calibrated model."""

from collections.abc import Callable
from dataclasses import replace
from itertools import count
from math import ceil
from typing import NamedTuple

import numpy as np

from pdl_core.conformal.calibrated import CalibratedModel
from pdl_core.conformal.estimate import Target
from pdl_core.conformal.folds import Splitting
from pdl_core.conformal.point_model import FitData, Progress, Validation
from pdl_core.conformal.training import TrainingRows, layout_of
from pdl_core.data import TableEncoder
from pdl_core.inner_splits import InnerSplit
from pdl_core.outliers import bound_targets

_MOST_REPEATS = 4
_ENOUGH_ROWS, _ENOUGH_CELLS = 400, 20_000  # summed over the repeats


class Fitting(NamedTuple):
    """How an estimator validates itself, and what its caller asked for."""

    validate: Callable[[FitData], Validation]
    steps_per_fit: int
    progress: Progress | None
    repeat_folds: bool
    to_be_saved: bool

    def run(
        self, encoder: TableEncoder, training: TrainingRows, target: Target, by: Splitting
    ) -> tuple[CalibratedModel, list[InnerSplit]]:
        """The model, and every split behind its scores. Positions count all the rows given, as ``by`` does.

        Weights, errors and intervals come from the rows that have no wild cell.
        """
        trusted, kept = np.flatnonzero(training.trusted), np.flatnonzero(training.kept)
        splitting, n_repeats = by.take(trusted), 1
        if self.repeat_folds and by.times is None:
            enough = min(_ENOUGH_ROWS / len(trusted), _ENOUGH_CELLS / training.table.size)
            n_repeats = min(_MOST_REPEATS, ceil(enough))
        repeats = [replace(splitting, seed=by.seed + k).folds(len(trusted)) for k in range(n_repeats)]
        n_steps = self.steps_per_fit * (sum(map(len, repeats)) + 1 + (len(kept) > len(trusted)))
        done = count(1)

        def step() -> None:
            if self.progress:
                self.progress(next(done), n_steps)

        rows, layout = replace(training, kept=training.trusted), layout_of(encoder)
        data = FitData(rows, layout, target, splitting, repeats[0], step, self.to_be_saved)
        validation = self.validate(data)
        model = validation.finish(data)
        others = [(again := replace(data, splits=splits), self.validate(again)) for splits in repeats[1:]]
        fitted = CalibratedModel.fit(encoder, model, [(data, validation), *others])
        if len(wild := np.setdiff1d(kept, trusted)):
            expected, fit_y = target.clip(fitted.predict(training.table[wild]).prediction), training.y.copy()
            # Of the first repeat alone, so that asking for more repeats does not change the model.
            error = float(np.nanmean(np.abs(fitted.held_out.predictions - training.y)))
            fit_y[wild] = target.clip(bound_targets(fit_y[wild], expected, error))
            training = replace(training, fit_y=fit_y)
            model = validation.finish(replace(data, training=training, splitting=by.take(kept), splits=[]))
        splits: list[InnerSplit] = [
            (trusted[train], trusted[held]) for splits in repeats for train, held in splits
        ]
        return replace(fitted, model=model, rows=training), splits
