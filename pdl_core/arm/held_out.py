"""Cross-validating an arm."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from pdl_core.arm.learner import Learned, Recipe
from pdl_core.arrays import FloatArray, IntArray
from pdl_core.auto.cross_validation import Split
from pdl_core.auto.intervals import Calibration
from pdl_core.data.encoder import Parsed, TableEncoder


@dataclass(frozen=True)
class HeldOut:
    """What models that never saw them predict for some training rows."""

    rows: IntArray  # (m,)
    predictions: dict[str, FloatArray]  # each (m,): "model", and the baselines "mean" and "median"

    @classmethod
    def run(
        cls,
        recipe: Recipe,
        encoder: TableEncoder,
        table: tuple[Parsed, FloatArray, IntArray | None],
        splits: list[Split],
        after_each: Callable[[Learned], None],
    ) -> Self:
        """``table`` is the rows, the target and the groups. Each fold has its own medians and scales."""
        (rows, y, groups), own = table, copy.copy(encoder)
        parts: dict[str, list[FloatArray]] = {"model": [], "mean": [], "median": []}
        for train, held in splits:
            own.fit_statistics(rows.numbers[train])
            learned = recipe.fit(
                own.encode(rows.take(train)), y[train], None if groups is None else groups[train]
            )
            parts["model"].append(learned.predict(own.encode(rows.take(held))))
            parts["mean"].append(np.full(len(held), y[train].mean()))
            parts["median"].append(np.full(len(held), np.median(y[train])))
            after_each(learned)
        predictions = {name: np.concatenate(values) for name, values in parts.items()}
        return cls(np.concatenate([held for _, held in splits]), predictions)

    def calibrate(self, y: FloatArray, unit: float) -> Calibration:
        """Conformal intervals of one width, in units of ``unit``."""
        errors = np.abs(self.predictions["model"] - y[self.rows]) / unit
        return Calibration.fit(np.empty((len(errors), 0)), errors, np.empty(0))
