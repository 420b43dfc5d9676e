"""How much, and which way, each main feature moves a fitted model's predictions."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.inspection import partial_dependence

from pdl_core.arrays import FloatArray
from pdl_core.data.reading.units import PERCENT

_ROWS = 50  # that stand for the table
_POINTS = 9
_COMMON = 0.25  # the share of rows that the levels shown must cover
_WOBBLE = 0.2  # of a curve's range: a smaller move against its course does not change its direction
_SHOWN = 0.5  # A curve shows an effect if its range is at least this share of the effect's size.


@dataclass(frozen=True)
class Effect:
    """One feature's partial dependence.

    Attributes
    ----------
    size : float
        How far predictions move on average when the column is shuffled, in the target's units.
    curve : Series
        The mean prediction, indexed by the value that the feature was set to. Empty if no level is common,
        as in a column of molecules.
    direction : str
        ``rises``, ``falls``, ``peaks``, ``dips`` or ``varies``; ``differs`` between unordered levels; and
        ``interacts`` if the feature's pulls on different rows cancel in the curve.
    unit : str
        Of the values that index the curve.
    """

    name: str
    size: float
    curve: pd.Series
    direction: str
    unit: str = ""

    def in_unit(self, unit: str) -> "Effect":
        """With the unit that the table wrote the feature in. Percentages were read as fractions."""
        curve = self.curve.set_axis(100 * self.curve.index) if unit == PERCENT else self.curve
        return replace(self, curve=curve, unit=unit)

    @property
    def phrase(self) -> str:
        """Such as "rises with dose"."""
        if self.direction == "interacts":
            return f"depends on {self.name} together with other columns"
        return f"{self.direction} {'midway along' if self.direction in ('peaks', 'dips') else 'with'} {self.name}"


def main_effects(model: Any, X: pd.DataFrame, sizes: pd.Series) -> list[Effect]:
    """The effects of the columns of ``X`` that have these ``sizes``."""
    sample = X.iloc[np.random.default_rng(0).permutation(len(X))[:_ROWS]]
    with warnings.catch_warnings(action="ignore"):  # rows that are made up here are unusual by design
        return [_effect(model, X[name].dropna(), size, sample) for name, size in sizes.items()]


def direction(predictions: FloatArray) -> str:
    """The course of a curve, in a word.

    Examples
    --------
    >>> direction(np.array([1, 4, 3.9, 6])), direction(np.array([1, 6, 2]))
    ('rises', 'peaks')
    """
    spread = np.ptp(predictions)

    def climbs(values: FloatArray) -> bool:
        return bool((np.maximum.accumulate(values) - values).max() <= _WOBBLE * spread)

    if climbs(predictions) or climbs(-predictions):
        return "rises" if climbs(predictions) else "falls"
    for word, values in (("peaks", predictions), ("dips", -predictions)):
        if climbs(values[: values.argmax() + 1]) and climbs(-values[values.argmax() :]):
            return word
    return "varies"


def _effect(model: Any, column: pd.Series, size: float, sample: pd.DataFrame) -> Effect:
    name, counts = str(column.name), column.value_counts().loc[lambda n: n > 0]
    if column.dtype.kind not in "iufmM" and not getattr(column.dtype, "ordered", False):
        if counts.iloc[:_POINTS].sum() < _COMMON * len(column):
            return Effect(name, size, pd.Series(dtype=float), "differs")
        curve = _curve(model, sample, name, counts.index[:_POINTS])
        return Effect(name, size, curve.sort_values(kind="stable"), "differs")
    values = counts.sort_index()
    for tail in (0.05, 0.0):  # The ends are left out, unless the effect lies there.
        at = np.linspace(tail, 1 - tail, _POINTS) * (len(values) - 1)
        chosen = np.isin(np.arange(len(values)), at.round()) | (values.to_numpy() > len(column) / _POINTS)
        curve = _curve(model, sample, name, values.index[chosen | (len(values) <= _POINTS)])
        if np.ptp(curve.to_numpy()) > _SHOWN * size:
            return Effect(name, size, curve, direction(curve.to_numpy()))
    return Effect(name, size, curve, "interacts")


def _curve(model: Any, sample: pd.DataFrame, name: str, values: pd.Index) -> pd.Series:
    """The mean prediction for the ``sample``, with the column set to each of the values."""
    kind, at = float if values.dtype.kind in "iuf" else object, sample.columns.get_loc(name)
    found = partial_dependence(
        model, sample.astype({name: kind}), [at], custom_values={at: values.to_numpy(kind)}
    )
    return pd.Series(found["average"][0], list(values))
