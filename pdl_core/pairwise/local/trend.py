"""A ridge regression's prediction, as one more feature. Trees need many splits to follow a slope."""

import numpy as np
from sklearn.linear_model import Ridge, RidgeCV

from pdl_core.arrays import FloatArray, IntArray

_PENALTIES = np.geomspace(1e-3, 1e5, 17)  # for columns whose variances sum to 1
_CELLS, _FEWEST_ROWS = 2**21, 1000  # a larger table is fitted on its first rows
_FOLDS = 5


def fit_trend(
    Z: FloatArray, y: FloatArray, weights: FloatArray, groups: IntArray | None = None
) -> tuple[FloatArray, FloatArray]:
    """The slopes, and ``Z @ slopes`` as each row gets it from the other folds. Rows are in random order.

    A query's value owes nothing to its target, so a training row's must not either. Leaving out one row
    at a time will not do: among rows that share their settings, the value then falls as the target rises.
    """
    n = min(len(Z), max(_FEWEST_ROWS, _CELLS // Z.shape[1]))
    folds = (np.arange(n) if groups is None else np.unique(groups[:n], return_inverse=True)[1]) % _FOLDS
    if n < 2 * _FOLDS or not folds.any():
        return np.zeros(Z.shape[1]), np.zeros(len(Z))
    rows, y, weights = Z[:n], y[:n], weights[:n] / weights[:n].mean()
    whole = RidgeCV(_PENALTIES).fit(rows, y, weights)
    column = Z @ whole.coef_
    for fold in np.unique(folds):
        kept, held = folds != fold, np.flatnonzero(folds == fold)
        column[held] = rows[held] @ Ridge(whole.alpha_).fit(rows[kept], y[kept], weights[kept]).coef_
    return whole.coef_, column
