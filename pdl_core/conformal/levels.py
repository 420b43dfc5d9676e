"""Targets that take few values, such as grades. The best guess for the MAE is then one of those values."""

import numpy as np

from pdl_core.arrays import FloatArray

_ROWS_PER_LEVEL = 5
_STANDARD_ERRORS = 2.0


def helpful_levels(y: FloatArray, predicted: FloatArray, truth: FloatArray) -> FloatArray | None:
    """The values of ``y``, if they are few and moving the out-of-fold predictions to them clearly helps."""
    levels = np.unique(y)
    if not 2 <= len(levels) <= len(y) / _ROWS_PER_LEVEL:
        return None
    gains = (np.abs(predicted - truth) - np.abs(snap(predicted, levels) - truth)) / np.ptp(levels)
    return levels if gains.mean() > _STANDARD_ERRORS * gains.std() / np.sqrt(len(gains)) else None


def snap(values: FloatArray, levels: FloatArray | None) -> FloatArray:
    """Each value's nearest level. A value more than a step beyond the ends is an extrapolation, and stays."""
    if levels is None:
        return values
    nearest = levels[np.searchsorted((levels[:-1] + levels[1:]) / 2, values)]
    return np.where(np.abs(nearest - values) <= np.diff(levels).max(), nearest, values)
