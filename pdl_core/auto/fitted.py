"""The parts of a fitted model, and their saved form."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from pdl_core.arrays import FloatArray
from pdl_core.auto.blend import Blend, Blended
from pdl_core.auto.cross_validation import Progress
from pdl_core.auto.diagnosis import Diagnosis
from pdl_core.auto.differences import Side
from pdl_core.auto.ensemble import Ensemble
from pdl_core.auto.estimate import Estimate, Target
from pdl_core.auto.flags import Flagger
from pdl_core.auto.limits import read_limits
from pdl_core.auto.training import Training, lay_out, layout_of, sources
from pdl_core.auto.unknowns import UnseenValues
from pdl_core.data import TableEncoder
from pdl_core.data.encoder import Parsed
from pdl_core.errors import InputError
from pdl_core.saving.state import State, floats, nest, part

VERSION = 2


@dataclass(frozen=True)
class Fitted:
    """All that `fit` learns."""

    encoder: TableEncoder
    training: Training
    target: Target
    blend: Blend
    diagnosis: Diagnosis

    @cached_property
    def flagger(self) -> Flagger:
        return Flagger(self.training, self.encoder, self.blend, self.target, self.unknowns)

    @cached_property
    def unknowns(self) -> UnseenValues:
        training, layout, reach = self.training, layout_of(self.encoder), self.blend.reach
        slopes = reach.slopes if reach else np.zeros(layout.n_numbers)
        X, complete = training.table[training.kept], np.flatnonzero(training.complete)
        return UnseenValues.fit(X, self.blend.panel.y, layout, sources(self.encoder), complete, slopes)

    def estimate(
        self, numbers: FloatArray, table: FloatArray, progress: Progress | None = None
    ) -> tuple[Estimate, list[str]]:
        """Each row's estimate, and why it is unusual. Unusual rows are also counted in a warning."""
        blended = self._blended(numbers, table, progress)
        middle = self.target.restore(blended.middle)
        estimate = Estimate(middle, blended.expected_error, self.blend.calibration, self.target)
        return estimate, self.flagger.flag(numbers, table, blended)

    def held_out_table(self, coverage: float = 0.9) -> pd.DataFrame:
        """The cross-validated ``prediction``, ``lower`` and ``upper``, by the training row's position."""
        if self.diagnosis.estimates is None:
            raise InputError("this model was saved without its held-out intervals; fit it again")
        rows = np.flatnonzero(~np.isnan(self.diagnosis.predictions))
        middle, error = self.diagnosis.estimates[:, rows]
        return Estimate(middle, error, self.blend.calibration, self.target).table(coverage, rows)

    def difference(self, start: Parsed, end: Parsed) -> Estimate:
        """The target of the rows ``end``, less that of ``start``."""
        if (differences := self.blend.differences) is None:
            raise InputError(
                "this model was saved by an earlier pdlab, which did not calibrate differences; fit it again"
            )
        sizes = len(start.numbers), len(end.numbers)
        if sizes[0] != sizes[1] and 1 not in sizes:
            raise InputError(
                f"cannot compare {sizes[0]:,} rows with {sizes[1]:,}; give as many on each side, or one"
            )
        # Each distinct row is predicted once and in one order, so that rounding cannot break the symmetry.
        both = np.vstack([lay_out(self.encoder, start), lay_out(self.encoder, end)])
        numbers = np.vstack([start.numbers, end.numbers])
        at, place = np.unique(
            np.hstack([both, np.isnan(numbers)]), return_index=True, return_inverse=True, axis=0
        )[1:]
        table, numbers = both[at], numbers[at]
        blended = self._blended(numbers, table)
        self.flagger.flag(numbers, table, blended)
        first, second = np.broadcast_arrays(*np.split(place.ravel(), sizes[:1]))
        side = Side(
            self.blend.panel.inputs.dense(table), blended.middle, blended.expected_error, blended.members
        )
        middle, (low, high) = self.target.restore(blended.middle), self.target.limits
        return Estimate(
            middle[second] - middle[first],
            differences.expected_error(side.take(first), side.take(second)),
            differences.calibration,
            Target(0.0, self.target.scale, (low - high, high - low)),
        )

    def _blended(self, numbers: FloatArray, table: FloatArray, progress: Progress | None = None) -> Blended:
        """What the blend says about ``table``, whose parsed ``numbers`` show where it had gaps."""
        blended = self.blend.predict(table, progress)
        if self.blend.reach is None:  # Version 1 keeps its intervals.
            return blended
        return blended._replace(expected_error=self.unknowns.widen(blended.expected_error, numbers, table))

    def get_state(self) -> tuple[dict[str, Any], State]:
        """A model of version 1 is written as that again: it lacks what version 2 adds."""
        target, (header, arrays) = self.target, self.diagnosis.get_state()
        header |= {
            "version": VERSION if self.blend.reach else 1,
            "levels": None if target.levels is None else target.levels.tolist(),
            "target_limits": limits_as_json(target.limits),
            "members": list(self.blend.panel.members),
            "encoder": self.encoder.get_state(),
        }
        arrays = {"target": np.array([target.centre, target.scale]), **arrays, **self.blend.get_state()}
        if self.blend.reach:
            header["training"], rows = self.training.get_state()
            arrays |= nest("training", rows)
        return header, arrays

    @classmethod
    def from_state(cls, header: Mapping[str, Any], arrays: State) -> Self:
        if (version := header.get("version", 1)) not in (1, VERSION):
            raise ValueError(f"its blend has version {version!r}, and this pdlab reads up to {VERSION}")
        encoder, target = TableEncoder.from_state(header["encoder"]), _read_target(header, arrays)
        layout = layout_of(encoder)
        if version == 1:
            training = Training.from_anchors(part("pdr", arrays), layout, target.centre, target.scale)
            y = floats(arrays, "pdr/y", None)[np.argsort(arrays["pdr/rows"])]
        else:
            training = Training.from_state(header["training"], part("training", arrays), layout)
            y = (training.y[training.kept] - target.centre) / target.scale
        panel = Ensemble.from_state(arrays, header["members"], layout, y)
        blend = Blend.from_state(arrays, panel, layout, first_version=version == 1)
        # The parts must agree now, not at the first real prediction.
        trial = blend.predict(training.table[training.kept][:1])
        if not np.isfinite(target.restore(trial.middle) + trial.expected_error).all():
            raise ValueError("it predicts values that are not finite")
        diagnosis = Diagnosis.from_state(header, arrays, len(training.y), first_version=version == 1)
        return cls(encoder, training, target, blend, diagnosis)


def limits_as_json(limits: tuple[float, float]) -> list[float | None]:
    """JSON has no infinity."""
    return [end if np.isfinite(end) else None for end in limits]


def _read_target(header: Mapping[str, Any], arrays: State) -> Target:
    centre, scale = floats(arrays, "target", 2)
    levels = None if header["levels"] is None else floats(header, "levels", None)
    if scale <= 0 or (levels is not None and (len(levels) < 2 or (np.diff(levels) <= 0).any())):
        raise ValueError("the target's scale or levels are impossible")
    return Target(centre, scale, read_limits(header.get("target_limits")), levels)
