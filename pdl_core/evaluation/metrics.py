"""Scores of one fold's predictions."""

import math

import numpy as np

from pdl_core.arrays import FloatArray
from pdl_core.pairwise.weights.evidence import NULL_WEIGHT


def error_scores(predicted: FloatArray, truth: FloatArray, whole_target: FloatArray) -> dict[str, float]:
    """MAE, MSE and R². As in the paper, ``mae_std`` and ``nmae`` are scaled by the whole dataset's target."""
    if not np.isfinite(predicted).all():
        raise ValueError("the model predicted NaN or infinity")
    errors = predicted - truth
    mae, mse = float(np.abs(errors).mean()), float(np.square(errors).mean())
    return {
        "mae": mae,
        "mae_std": _ratio(mae, float(whole_target.std())),
        "nmae": _ratio(mae, float(np.ptp(whole_target))),
        "mse": mse,
        "r2": 1 - _ratio(mse, float(truth.var()) if np.ptp(truth) else 0.0),
    }


def weight_scores(weights: FloatArray) -> dict[str, float]:
    """How many anchors are kept, and Kish's effective number of them: the means over the rows of ``weights``."""
    rows = np.atleast_2d(weights)
    return {
        "n_anchors": round(float((rows > NULL_WEIGHT).sum(axis=1).mean())),
        "effective_anchors": float((1 / np.square(rows).sum(axis=1)).mean()),
    }


def interval_scores(interval: FloatArray, truth: FloatArray) -> dict[str, float]:
    """The share of targets inside their interval, and the intervals' mean width."""
    lower, upper = interval.T
    return {
        "coverage": float(((lower <= truth) & (truth <= upper)).mean()),
        "interval_width": float((upper - lower).mean()),
    }


def _ratio(value: float, scale: float) -> float:
    return value / scale if scale > 0 else math.nan
