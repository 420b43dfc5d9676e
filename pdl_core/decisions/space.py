"""The experiments that could be run, going by those that were."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from pdl_core.arrays import FloatArray
from pdl_core.data import Schema
from pdl_core.data.reading.units import PERCENT
from pdl_core.data.schema import Column, notify
from pdl_core.decisions.log_scale import LogScale
from pdl_core.decisions.shares import Mixture, fill_to_total, find_mixtures, to_steps
from pdl_core.errors import InputError
from pdl_core.phrases import listing

Allowed = Mapping[str, Sequence[Any]]
"""By column, the lowest and highest value, or the levels, as `Schema.apply` gives them."""

ORDERED = ("number", "date", "ordinal")


@dataclass(frozen=True)
class Space:
    """Ranges and steps for the ordered columns, and levels for the others."""

    names: list[str]
    low: FloatArray
    high: FloatArray
    steps: FloatArray
    mixtures: list[Mixture]
    log_scale: LogScale
    levels: dict[str, Sequence[str | None]]
    percents: set[str]

    @classmethod
    def of(cls, schema: Schema, done: pd.DataFrame, allowed: Allowed) -> Self:
        """``done`` has the finished experiments' ordered columns, with their gaps, and ``allowed`` overrules it."""
        ordered = [column for column in schema.features if column.role in ORDERED]
        numbers = done[[column.name for column in ordered]].to_numpy(float)
        written = np.array([_step(values[~np.isnan(values)]) for values in numbers.T])
        mixtures = find_mixtures(np.nan_to_num(numbers), written)
        is_free = np.array([column.role == "number" for column in ordered], dtype=bool)
        for columns, _ in mixtures:
            is_free[columns] = False
        log_scale = LogScale.find(numbers, is_free)
        ranges = [
            _range(column, numbers[:, j], written[j], allowed.get(column.name), log_scale.columns[j])
            for j, column in enumerate(ordered)
        ]
        low, high, steps = np.array(ranges).reshape(-1, 3).T
        for columns, total in mixtures:  # The free shares must be able to make up the rest exactly.
            fixed = low[columns] == high[columns]
            rest = _step(np.array([total, *low[columns[fixed]]]))
            if rest < steps[columns[~fixed]].min(initial=0.0 if fixed.all() else np.inf):
                steps[columns] = rest
        levels = {
            column.name: allowed.get(column.name, column.levels) or [None]
            for column in schema.features
            if column.role not in ORDERED
        }
        percents = {column.name for column in ordered if column.unit == PERCENT}
        return cls(
            [column.name for column in ordered], low, high, steps, mixtures, log_scale, levels, percents
        )

    def draw(self, n: int, rng: np.random.Generator) -> pd.DataFrame:
        """Up to ``n`` rows from all over the space. Some values lie on their bounds."""
        numbers = self._move(self.low, rng.uniform(-0.1, 1.1, (n, len(self.names))))
        rows = self._settle(numbers, self._draw_levels(n, rng))
        if rows.empty:
            raise InputError(f"no recipe fits the fixed and varied columns: {'; '.join(self.rules())}")
        return rows

    def vary(self, rows: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        """The rows, each with a few values changed, by a little or by much."""
        n, chance = len(rows), min(0.5, 3 / rows.shape[1])
        moves = rng.normal(size=(n, len(self.names))) * rng.choice([0.05, 0.2, 0.5], (n, 1))
        moves *= rng.random(moves.shape) < chance
        levels = {
            name: np.where(rng.random(n) < chance, drawn, rows[name].to_numpy(object))
            for name, drawn in self._draw_levels(n, rng).items()
        }
        return self._settle(self._move(rows[self.names].to_numpy(float), moves), levels)

    def rules(self) -> list[str]:
        """What every row obeys besides its ranges, in words."""
        rules = []
        for columns, total in self.mixtures:
            names = [self.names[j] for j in columns]
            shown = f"{100 * total:g}%" if self.percents.issuperset(names) else f"{total:g}"
            rules.append(f"{listing(map(repr, names), 8)} sum to {shown}, as in training")
        return rules

    def _move(self, numbers: FloatArray, shares: FloatArray) -> FloatArray:
        """``numbers``, each moved by a share of its column's range."""
        start, low, high = map(self.log_scale.even_out, (numbers, self.low, self.high))
        return self.log_scale.restore(start + shares * (high - low))

    def _draw_levels(self, n: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        return {name: rng.choice(np.array(levels, dtype=object), n) for name, levels in self.levels.items()}

    def _settle(self, numbers: FloatArray, levels: dict[str, np.ndarray]) -> pd.DataFrame:
        numbers = to_steps(numbers, self.low, self.high, self.steps)
        for columns, total in self.mixtures:
            bounds = self.low[columns], self.high[columns], self.steps[columns]
            numbers[:, columns] = fill_to_total(numbers[:, columns], total, *bounds)
        found = ~np.isnan(numbers).any(axis=1)
        columns_by_name = {
            name: _rounded(values, step) if low < high else np.full(len(values), low)
            for name, values, step, low, high in zip(
                self.names, numbers.T, self.steps, self.low, self.high, strict=True
            )
        }
        return pd.DataFrame(columns_by_name | levels)[found]


def _range(
    column: Column, values: FloatArray, step: float, given: Sequence | None, spans_decades: bool
) -> tuple[float, float, float]:
    """The lowest and highest value to try, and the step between values."""
    low, high = given or _rounded(np.nan_to_num([np.fmin.reduce(values), np.fmax.reduce(values)]), step)
    if given is None and column.role == "date":
        notify([f"{column.name!r} is held at its latest date; fix or vary it for another."])
        low = high
    if low == high:
        return low, high, step
    if spans_decades:  # Its smallest values need the finest step.
        step = min(step, _step(np.array(given))) if given and step != 1 else step
    elif step != 1:  # Whole numbers stay whole. Others get between ten and a thousand steps.
        size = 10 ** np.floor(np.log10(high - low) + 1e-9)
        step = max(min(step, size / 10) if given else step, size / 100)
    first, last = np.ceil(low / step - 1e-9) * step, np.floor(high / step + 1e-9) * step
    if first > last:
        raise InputError(f"{column.name!r} held only whole numbers, and none lies from {low:g} to {high:g}")
    return first, last, step


def _step(values: FloatArray) -> float:
    """The place of the last digit that the values were written with, and 1 at most."""
    size = np.abs(values).max(initial=0.0) or 1.0
    finest = min(int(np.floor(np.log10(size))) - 9, 0)
    for step in 10.0 ** np.arange(0, finest - 1, -1):
        if (np.abs(values - np.round(values / step) * step) <= 1e-12 * size).all():
            break
    return float(step)


def _rounded(values: Any, step: float) -> Any:
    """Without the binary noise that multiplying by a step leaves."""
    return np.round(values, -round(np.log10(step))) + 0.0
