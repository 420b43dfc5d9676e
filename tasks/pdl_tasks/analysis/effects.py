"""How much, and which way, each main feature moves a fitted model's predictions."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.inspection import partial_dependence

from pdl_core.arrays import FloatArray

MOST_FEATURES = 8
_ROWS = 50  # that stand for the table
_POINTS = 9
_COMMON = 0.25  # the share of rows that the levels shown must cover
_WOBBLE = 0.2  # of a curve's range: a smaller move against its course does not change its direction
_NEGLIGIBLE = 0.02  # of the strongest effect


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
        ``rises``, ``falls``, ``peaks``, ``dips``, ``varies`` or ``flat``; ``differs`` between unordered levels.
    """

    name: str
    size: float
    curve: pd.Series
    direction: str


def main_effects(model: Any, X: pd.DataFrame) -> list[Effect]:
    """The effects of the features that matter most, the strongest first."""
    sample = X.iloc[np.random.default_rng(0).permutation(len(X))[:_ROWS]]
    with warnings.catch_warnings(action="ignore"):  # rows that are made up here are unusual by design
        sizes = model.feature_effects().rename(index={str(name): name for name in X})
        sizes = sizes[sizes.index.isin(X.columns)]
        sizes = sizes[sizes > _NEGLIGIBLE * sizes.max()].nlargest(MOST_FEATURES)
        return [_effect(model, X[name], size, sample) for name, size in sizes.items()]


def direction(predictions: FloatArray) -> str:
    """The course of a curve, in a word.

    Examples
    --------
    >>> direction(np.array([1, 4, 3.9, 6])), direction(np.array([1, 6, 2]))
    ('rises', 'peaks')
    """
    if not (spread := np.ptp(predictions)) > 1e-9 * np.abs(predictions).max():
        return "flat"

    def climbs(values: FloatArray) -> bool:
        return bool((np.maximum.accumulate(values) - values).max() <= _WOBBLE * spread)

    if climbs(predictions) or climbs(-predictions):
        return "rises" if climbs(predictions) else "falls"
    for word, values in (("peaks", predictions), ("dips", -predictions)):
        if climbs(values[: values.argmax() + 1]) and climbs(-values[values.argmax() :]):
            return word
    return "varies"


def _effect(model: Any, column: pd.Series, size: float, sample: pd.DataFrame) -> Effect:
    known = column.reset_index(drop=True).dropna()
    is_ordered = column.dtype.kind in "iufmM" or bool(getattr(column.dtype, "ordered", False))
    if not is_ordered:
        chosen = known[known.isin(known.value_counts().index[:_POINTS])]
        if len(chosen) < _COMMON * len(known):
            return Effect(str(column.name), size, pd.Series(dtype=float), "differs")
    elif known.nunique() <= _POINTS:
        chosen = known.sort_values()
    else:  # the middle of the range, since one mistyped cell must not stretch it
        chosen = known.sort_values().iloc[
            np.linspace(0.05, 0.95, _POINTS).dot(len(known) - 1).round().astype(int)
        ]
    kind = float if column.dtype.kind in "iuf" else object
    values, at = chosen.drop_duplicates().to_numpy(kind), sample.columns.get_loc(column.name)
    dependence = partial_dependence(
        model, sample.astype({column.name: kind}), [at], custom_values={at: values}
    )
    curve = pd.Series(dependence["average"][0], list(chosen.drop_duplicates()))
    if is_ordered:
        return Effect(str(column.name), size, curve, direction(curve.to_numpy()))
    return Effect(str(column.name), size, curve.sort_values(kind="stable"), "differs")
