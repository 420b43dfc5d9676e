"""Permutation effects: how far predictions move when a column is shuffled."""

import numpy as np

from pdl_core.arrays import FloatArray, IntArray
from pdl_core.conformal.calibrated import CalibratedModel
from pdl_core.conformal.training import sources

N_ROWS = 200
MOST_MEASURED = 64  # On a wide table, about this many columns are shuffled.


def shuffled_sample(fitted: CalibratedModel) -> tuple[FloatArray, FloatArray]:
    """Up to 200 training rows, and the same rows in another order."""
    table = fitted.training.table[fitted.training.kept]
    X = table[np.random.default_rng(0).permutation(len(table))[:N_ROWS]]
    return X, np.roll(X, 1, axis=0)


def permutation_effects(fitted: CalibratedModel, rough: FloatArray, likely: IntArray) -> dict[str, float]:
    """The mean change of the standardised prediction, for each of the user's columns.

    ``rough`` are cheap estimates for the first columns of the laid-out table. They stand in for all
    of those but the ``likely`` ones, which are measured, as every later column is.
    """
    (X, shuffled), names = shuffled_sample(fitted), sources(fitted.encoder)
    effects, owners, before = dict.fromkeys(names, 0.0), np.array(names), fitted.predict(X).middle
    for name, estimate in zip(names, rough.tolist(), strict=False):
        effects[name] += estimate
    for name in {*(names[j] for j in likely), *names[len(rough) :]}:
        after = fitted.predict(np.where(owners == name, shuffled, X)).middle
        effects[name] = float(np.abs(after - before).mean())
    return effects
