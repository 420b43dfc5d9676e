"""How far predictions move when a column is shuffled."""

from typing import cast

import numpy as np

from pdl_core.arrays import FloatArray
from pdl_core.auto.blend import Blend
from pdl_core.auto.members import WHOLE_TABLE, LinearMember

N_ROWS = 200
MOST_MEASURED = 64  # On a wide table, this many columns at most are shuffled through the whole blend.
_FROM_LINEAR = 8


def shuffled_effects(blend: Blend, table: FloatArray, sources: list[str]) -> dict[str, float]:
    """The mean change of the standardised prediction, for each of the ``sources`` of the table's columns."""
    X = table[np.random.default_rng(0).permutation(len(table))[:N_ROWS]]
    shuffled, names = np.roll(X, 1, axis=0), np.array(sources)
    effects = dict.fromkeys(sources, 0.0)
    measured = list(effects)
    if (columns := blend.panel.inputs.columns) is not None:
        estimates = _linear_effects(blend, X, shuffled)
        for name, estimate in zip(sources[: len(estimates)], estimates.tolist(), strict=True):
            effects[name] += estimate
        likely = [*columns[:MOST_MEASURED], *np.argsort(-estimates)[:_FROM_LINEAR]]
        measured = list(dict.fromkeys([*(sources[j] for j in likely), *sources[len(estimates) :]]))
    before = blend.predict(X).middle
    for name in measured:
        after = blend.predict(np.where(names == name, shuffled, X)).middle
        effects[name] = float(np.abs(after - before).mean())
    return effects


def _linear_effects(blend: Blend, X: FloatArray, shuffled: FloatArray) -> FloatArray:
    """Each column's effect if every member that reads the whole table moved as the linear one does."""
    panel = blend.panel
    share = blend.weights[[name in WHOLE_TABLE for name in panel.members]].sum()
    slopes = cast(LinearMember, panel.members["linear"]).coefficients[:-1]
    return share * np.abs(slopes * (panel.inputs.dense(shuffled) - panel.inputs.dense(X))).mean(axis=0)
