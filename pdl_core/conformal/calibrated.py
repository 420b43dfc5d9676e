"""A fitted model with everything that turns its predictions into intervals, differences and flags."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.utils import gen_batches

from pdl_core.arrays import FloatArray
from pdl_core.conformal.calibration import Calibration
from pdl_core.conformal.differences import ComparedRows, Differences
from pdl_core.conformal.estimate import Estimate, Target
from pdl_core.conformal.flags import Flagger
from pdl_core.conformal.limits import limits_as_json, read_limits
from pdl_core.conformal.point_model import FitData, ModelOutput, PointModel, Progress, Validation
from pdl_core.conformal.scores import HeldOutScores
from pdl_core.conformal.training import Layout, TrainingRows, lay_out, layout_of, sources, typed_columns
from pdl_core.conformal.training_range import TrainingRange
from pdl_core.conformal.unseen import LEAST_WIDENING, UnseenValues
from pdl_core.data import TableEncoder
from pdl_core.data.encoder import Parsed
from pdl_core.errors import InputError
from pdl_core.outliers import without_codes
from pdl_core.saving.state import State, floats, nest, part
from pdl_core.threads import serial_algebra

_BLOCK_ROWS = 4096


@dataclass(frozen=True)
class CalibratedModel:
    """All that `TableRegressor.fit` learns. A model from a file may lack the parts that can be None."""

    encoder: TableEncoder
    target: Target
    model: PointModel
    calibration: Calibration
    training_range: TrainingRange
    held_out: HeldOutScores
    rows: TrainingRows | None
    differences: Differences | None
    least_widening: float = LEAST_WIDENING  # for an unknown cell; with 0, such a cell widens nothing

    @classmethod
    def fit(
        cls, encoder: TableEncoder, model: PointModel, repeats: Sequence[tuple[FitData, Validation]]
    ) -> Self:
        """Calibrate ``model`` on the first of the ``repeats`` of its inner folds, and score it on all."""
        data, (held, levels, _) = repeats[0]
        truth, X, by = data.y[data.held], model.dense(data.X), data.splitting
        errors = np.abs(held.middle - truth)
        calibration = Calibration.fit(held.signs, errors, model.least_signs, by.cross_fit(data.held))
        expected = calibration.expected_error(held.signs)
        if by.times is not None:
            calibration = calibration.allow_for_drift(errors / expected, data.fold_of)
        ranges = TrainingRange.fit(X[:, : data.layout.n_numbers], data.y, held.distance, model.columns)
        compared = ComparedRows(X[data.held], held.middle, expected, held.members)
        differences = Differences.fit(compared, truth, data.fold_of, model.columns, by.take(data.held))
        scores, target = (
            HeldOutScores.of(repeats, expected, model.member_names),
            replace(data.target, levels=levels),
        )
        return cls(encoder, target, model, calibration, ranges, scores, data.training, differences)

    @property
    def training(self) -> TrainingRows:
        if self.rows is None:
            raise InputError("this model was saved without its training rows; fit it again")
        return self.rows

    @cached_property
    def given_table(self) -> FloatArray:
        """The training table with its wild cells as they were given, to tell whether a row is one of its rows."""
        table, places = (
            self.training.table.copy(),
            {name: j for j, name in typed_columns(self.encoder).items()},
        )
        for row, column, value, *_ in self.training.wild_cells:
            if column is not None:
                table[row, places[column]] = self.encoder.standardise(np.array([value]))[places[column]]
        return table

    def parse(self, X: Any, *, quiet: bool = False) -> Parsed:
        """New rows as the encoder reads them, with a gap for each of the training rows' codes."""
        rows = self.encoder.parse(X, quiet=quiet)
        return rows._replace(numbers=without_codes(rows.numbers, self.rows.codes)) if self.rows else rows

    def predict(
        self, table: FloatArray, progress: Progress | None = None, n_jobs: int | None = None
    ) -> ModelOutput:
        """The model's output for laid-out rows, in blocks that are the same for any ``n_jobs``."""
        blocks, predict = list(gen_batches(len(table), _BLOCK_ROWS)), serial_algebra()(self.model.predict)
        threads = Parallel(n_jobs if len(blocks) > 1 else 1, backend="threading", return_as="generator")
        outputs = []
        for output, block in zip(
            threads(delayed(predict)(table[at], self.target) for at in blocks), blocks, strict=True
        ):
            outputs.append(output)
            if progress:
                progress(block.stop, len(table))
        return ModelOutput.join(outputs)

    def estimate(
        self, rows: Parsed, progress: Progress | None = None, n_jobs: int | None = None
    ) -> tuple[Estimate, list[str]]:
        """Each row's estimate, and why it is unusual. Unusual rows are also counted in a warning."""
        output, error, flags = self._assess(rows, lay_out(self.encoder, rows), progress, n_jobs)
        return Estimate(self.target.clip(output.prediction), error, self.calibration, self.target), flags

    def explain(self, rows: Parsed) -> pd.DataFrame:
        """The model's anchors, by their positions, names and targets among all the rows that were given."""
        table, training = self.model.explain(lay_out(self.encoder, rows), self.target), self.training
        table = table[rows.unreadable[table["query"]] == ""].reset_index(drop=True)
        anchors = np.flatnonzero(training.kept)[table["anchor"]]
        targets, names = training.y[anchors], np.array(training.names, object)[anchors]
        return table.assign(
            anchor=anchors, target=targets, difference=table["prediction"] - targets, row=names
        )

    def difference(self, start: Parsed, end: Parsed) -> Estimate:
        """The target of the rows ``end``, less that of ``start``."""
        if self.differences is None:
            raise InputError(
                "this model was saved by an earlier pdlab, which did not calibrate differences; fit it again"
            )
        sizes = len(start.numbers), len(end.numbers)
        if sizes[0] != sizes[1] and 1 not in sizes:
            raise InputError(
                f"cannot compare {sizes[0]:,} rows with {sizes[1]:,}; give as many on each side, or one"
            )
        # Each distinct row is predicted once and in one order, so that rounding cannot break the symmetry.
        rows = Parsed(*map(np.concatenate, zip(start, end, strict=True)))
        both = lay_out(self.encoder, rows)
        at, place = np.unique(
            np.hstack([both, np.isnan(rows.numbers), (rows.unreadable != "")[:, None]]),
            return_index=True,
            return_inverse=True,
            axis=0,
        )[1:]
        output, error, _ = self._assess(rows.take(at), both[at])
        first, second = np.broadcast_arrays(*np.split(place.ravel(), sizes[:1]))
        compared = ComparedRows(self.model.dense(both[at]), output.middle, error, output.members)
        middle, (low, high) = self.target.clip(output.prediction), self.target.limits
        return Estimate(
            middle[second] - middle[first],
            self.differences.expected_error(compared.take(first), compared.take(second)),
            self.differences.calibration,
            Target(0.0, self.target.scale, (low - high, high - low)),
        )

    def _assess(
        self, rows: Parsed, table: FloatArray, progress: Progress | None = None, n_jobs: int | None = None
    ) -> tuple[ModelOutput, FloatArray, list[str]]:
        """The output, expected errors and flags of ``rows``, which ``table`` lays out. NaN if unreadable."""
        output = self.predict(table, progress, n_jobs)
        error = self.training_range.widen(self.calibration.expected_error(output.signs), table)
        if self.least_widening:
            error = self._unseen.widen(error, rows, table, self.least_widening)
        output = output._replace(prediction=np.where(rows.unreadable == "", output.prediction, np.nan))
        return output, error, self._flagger.flag(rows, table, output)

    @cached_property
    def _unseen(self) -> UnseenValues:
        if (rows := self.rows) is None:
            return UnseenValues({}, [])
        X, y = rows.table[rows.kept], self.target.standardise(rows.fit_y[rows.kept])
        layout, names, slopes = layout_of(self.encoder), sources(self.encoder), self.training_range.slopes
        return UnseenValues.fit(X, y, layout, names, np.flatnonzero(rows.complete), slopes)

    @cached_property
    def _flagger(self) -> Flagger:
        table = None if self.rows is None else self.rows.table[self.rows.kept]
        return Flagger(
            table, self.encoder, self.training_range, self.model.columns, self.target, self._unseen
        )

    def get_state(self) -> tuple[dict[str, Any], State]:
        target = self.target
        header: dict[str, Any] = {
            "levels": None if target.levels is None else target.levels.tolist(),
            "target_limits": limits_as_json(target.limits),
            "encoder": self.encoder.get_state(),
            "least_widening": self.least_widening,
        }
        arrays = {"target": np.array([target.centre, target.scale])}
        for own_header, own_arrays in (
            one.get_state() for one in (self.model, self.held_out, self.rows) if one
        ):
            header |= own_header
            arrays |= own_arrays
        parts = {
            "calibration": self.calibration,
            "range": self.training_range,
            "differences": self.differences,
        }
        for name, one in parts.items():
            arrays |= nest(name, one.get_state()) if one else {}  # type: ignore[attr-defined]
        return header, arrays

    @classmethod
    def from_state(
        cls, header: Mapping[str, Any], arrays: State, read_model: Callable[[Layout], PointModel]
    ) -> Self:
        encoder, target = TableEncoder.from_state(header["encoder"]), _read_target(header, arrays)
        layout = layout_of(encoder)
        model, row = read_model(layout), np.zeros((1, layout.full_width))
        rows = TrainingRows.from_state(header, arrays, layout) if "training" in header else None
        differences = part("differences", arrays)
        fitted = cls(
            encoder,
            target,
            model,
            Calibration.from_state(part("calibration", arrays), len(model.least_signs)),
            TrainingRange.from_state(part("range", arrays), layout.n_numbers),
            HeldOutScores.from_state(header, arrays, len(rows.y if rows else arrays["cv_predictions"])),
            rows,
            Differences.from_state(differences, model.dense(row).shape[1]) if differences else None,
            float(floats(header, "least_widening", low=0)),
        )
        # The parts must agree now, not at the first real prediction.
        trial = fitted.predict(row if rows is None else rows.table[rows.kept][:1])
        if not np.isfinite(trial.prediction + fitted.calibration.expected_error(trial.signs)).all():
            raise ValueError("it predicts values that are not finite")
        return fitted


def _read_target(header: Mapping[str, Any], arrays: State) -> Target:
    centre, scale = floats(arrays, "target", 2)
    levels = None if header["levels"] is None else floats(header, "levels", None)
    if scale <= 0 or (levels is not None and (len(levels) < 2 or (np.diff(levels) <= 0).any())):
        raise ValueError("the target's scale or levels are impossible")
    return Target(centre, scale, read_limits(header["target_limits"]), levels)
