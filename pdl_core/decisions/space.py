"""The experiments that could be run, going by those that were."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from pdl_core.arrays import FloatArray
from pdl_core.data import Schema
from pdl_core.data.reading.units import PERCENT
from pdl_core.data.schema import Column, notify
from pdl_core.decisions.log_scale import LogScale
from pdl_core.decisions.region import Region
from pdl_core.decisions.shares import Mixture, fill_to_total, find_mixtures, to_steps
from pdl_core.errors import InputError
from pdl_core.phrases import listing

Allowed = Mapping[str, Sequence[Any]]
"""By column, the lowest and highest value, or the levels, as `Schema.apply` gives them."""

ORDERED = ("number", "date", "ordinal")
_TRIES = 4  # Rows are made up this many times over, since some will lie outside the region.
_SWAPPED = 0.3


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
    starts: FloatArray  # (n_rows, n_ordered): the finished experiments, with the median in each gap
    region: Region | None = None

    @classmethod
    def of(cls, schema: Schema, done: pd.DataFrame, allowed: Allowed) -> Self:
        """``done`` has the finished experiments' ordered columns, with their gaps, and ``allowed`` overrules it.

        A column whose allowed range goes beyond its training range is free of the `Region`'s limits. So is
        every column in ``allowed``, if no row could obey them otherwise.
        """
        space, rng = cls._of_ranges(schema, done, allowed), np.random.default_rng(0)
        if not space.names:
            return space
        whole = cls._of_ranges(schema, done, dict.fromkeys(schema.dates, (0, 0)))
        region = Region.find(space.starts, whole._even(rng), np.flatnonzero(whole.low < whole.high))
        given = np.isin(space.names, list(allowed))
        (least, most), slack = region.ranges, 1e-3 * space.steps
        beyond = (space.low < least - slack) | (space.high > most + slack)
        limited = replace(space, region=region.without(given & beyond & (space.low < space.high)))
        if len(limited._propose(300, rng)):
            return limited
        freed = replace(space, region=region.without(given))
        if given.any() and len(freed._propose(300, rng)):
            notify(
                ["No training row is like the values asked for, so the suggestions lie apart from them all."]
            )
            return freed
        return space

    @classmethod
    def _of_ranges(cls, schema: Schema, done: pd.DataFrame, allowed: Allowed) -> Self:
        ordered = [column for column in schema.features if column.role in ORDERED]
        numbers = done[[column.name for column in ordered]].to_numpy(float)
        written = np.array([_step(values[~np.isnan(values)]) for values in numbers.T])
        numbers = np.where(
            np.abs(numbers) < 1e-3 * written, 0.0, numbers
        )  # Standardising left noise on zeros.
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
        names = [column.name for column in ordered]
        starts = pd.DataFrame(numbers).pipe(lambda rows: rows.fillna(rows.median().fillna(0))).to_numpy(float)
        return cls(names, low, high, steps, mixtures, log_scale, levels, percents, starts)

    def draw(self, n: int, rng: np.random.Generator) -> pd.DataFrame:
        """Up to ``n`` rows from all over the space. Some values lie on their bounds."""
        rows = self._propose(n, rng)
        if not len(rows):
            raise InputError(f"no recipe fits the fixed and varied columns: {'; '.join(self.rules())}")
        return rows

    def vary(self, rows: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        """Up to as many rows, each one of these with a few values changed, by a little or by much."""
        n, rows = len(rows), pd.concat([rows] * _TRIES)
        levels = {
            name: np.where(rng.random(len(rows)) < self._chance, drawn, rows[name].to_numpy(object))
            for name, drawn in self._draw_levels(len(rows), rng).items()
        }
        return self._rows(self._change(rows[self.names].to_numpy(float), rng), levels).head(n)

    def rules(self) -> list[str]:
        """What every row obeys besides its ranges, in words."""
        rules = []
        for columns, total in self.mixtures:
            names = [self.names[j] for j in columns]
            shown = f"{100 * total:g}%" if self.percents.issuperset(names) else f"{total:g}"
            rules.append(f"{listing(map(repr, names), 8)} sum to {shown}, as in training")
        return rules

    @property
    def _chance(self) -> float:
        """Of each value's being changed."""
        return min(0.5, 3 / (len(self.names) + len(self.levels)))

    def _even(self, rng: np.random.Generator) -> FloatArray:
        """Rows in which each column is zero as often as in training, and else spread evenly over its range."""
        shape = 500, len(self.names)
        present = rng.random(shape) >= (self.starts == 0).mean(axis=0)
        numbers = self._settle(present * self._move(self.low, rng.random(shape)))
        return np.where(np.isnan(numbers).any(axis=1, keepdims=True), self.starts[0], numbers)

    def _propose(self, n: int, rng: np.random.Generator) -> pd.DataFrame:
        """Even draws. They may all miss a narrow region, so every other row is a finished one, changed."""
        numbers = self._move(self.low, rng.uniform(-0.1, 1.1, (_TRIES * n, len(self.names))))
        numbers[1::2] = self._change(
            rng.choice(self.starts, len(numbers) // 2).clip(self.low, self.high), rng
        )
        return self._rows(numbers, self._draw_levels(len(numbers), rng)).head(n)

    def _change(self, numbers: FloatArray, rng: np.random.Generator) -> FloatArray:
        """Move a few values of each row. Some rows swap two columns that can be zero, as in trading ingredients."""
        moves = rng.normal(size=numbers.shape) * rng.choice([0.05, 0.2, 0.5], (len(numbers), 1))
        moves *= rng.random(moves.shape) < self._chance
        numbers = numbers.copy()
        if len(optional := np.flatnonzero((self.low == 0) & (self.high > 0))) > 1:
            rows = np.flatnonzero(rng.random(len(numbers)) < _SWAPPED)[:, None]
            pairs = rng.choice(optional, (len(rows), 2))
            numbers[rows, pairs] = (numbers[rows, pairs] / self.high[pairs])[:, ::-1] * self.high[pairs]
            moves[rows, :] *= numbers[rows, :] != 0
        return self._move(numbers, moves)

    def _move(self, numbers: FloatArray, shares: FloatArray) -> FloatArray:
        """``numbers``, each moved by a share of its column's range."""
        start, low, high = map(self.log_scale.even_out, (numbers, self.low, self.high))
        return self.log_scale.restore(start + shares * (high - low))

    def _draw_levels(self, n: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        return {name: rng.choice(np.array(levels, dtype=object), n) for name, levels in self.levels.items()}

    def _settle(self, numbers: FloatArray) -> FloatArray:
        """The nearest rows in whole steps that keep each mixture's total. NaN where there is none."""
        numbers = to_steps(numbers, self.low, self.high, self.steps)
        for columns, total in self.mixtures:
            bounds = self.low[columns], self.high[columns], self.steps[columns]
            numbers[:, columns] = fill_to_total(numbers[:, columns], total, *bounds)
        return numbers

    def _rows(self, numbers: FloatArray, levels: dict[str, np.ndarray]) -> pd.DataFrame:
        """The settled rows that lie in the region."""
        numbers = self._settle(numbers)
        found = ~np.isnan(numbers).any(axis=1)
        if self.region is not None:
            found &= self.region.holds(numbers)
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
