"""A model's cross-validated predictions and scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import stats

from pdl_core.arrays import FloatArray
from pdl_core.conformal.levels import snap
from pdl_core.conformal.point_model import FitData, Validation
from pdl_core.saving.state import State, floats

# Folds share their training rows, so their errors are correlated (Bates, Hastie and Tibshirani).
_INFLATION = 1.25


@dataclass(frozen=True)
class HeldOutScores:
    """In the target's units. Arrays have a row for each row given, with NaN where it was never held out."""

    scores: pd.DataFrame  # mae, rmse and r2 of the model, its members and the two baselines
    predictions: FloatArray  # (n,)
    estimates: FloatArray | None  # (2, n): an `Estimate`'s middle and scaled error
    interval: tuple[float, float] | None  # 95%, of the model's MAE

    @classmethod
    def of(
        cls, repeats: Sequence[tuple[FitData, Validation]], expected_error: FloatArray, members: list[str]
    ) -> Self:
        """The scores are over all ``repeats`` of the folds. The predictions are those of the first."""
        (data, first), errors = repeats[0], pd.concat([_errors(*repeat, members) for repeat in repeats])
        scale, rows = data.target.scale, np.flatnonzero(data.training.kept)[data.held]
        estimates = np.full((2, len(data.training.y)), np.nan)
        estimates[:, rows] = data.target.clip(first.held.prediction), expected_error
        mse, variance = (errors**2).mean(), data.y[errors.index].var() or 1.0
        scores = {"mae": scale * errors.abs().mean(), "rmse": scale * mse**0.5, "r2": 1 - mse / variance}
        low, high = (scale * _interval(errors.iloc[:, 0].abs(), data)).tolist()
        return cls(pd.DataFrame(scores), snap(estimates[0], first.levels), estimates, (low, high))

    def get_state(self) -> tuple[dict[str, Any], State]:
        estimates = {} if self.estimates is None else {"cv_estimates": self.estimates}
        header = {
            "cv_scores": self.scores.to_dict("index"),
            "has_cv_estimates": bool(estimates),
            "cv_interval": self.interval and list(self.interval),
        }
        return header, {"cv_predictions": self.predictions, **estimates}

    @classmethod
    def from_state(cls, header: Mapping[str, Any], arrays: State, n: int) -> Self:
        return cls(
            pd.DataFrame.from_dict(header["cv_scores"], orient="index", dtype=float),
            arrays["cv_predictions"].astype(float).reshape(n),
            arrays["cv_estimates"].astype(float).reshape(2, n) if header["has_cv_estimates"] else None,
            header["cv_interval"] and tuple(floats(header, "cv_interval", 2, low=0).tolist()),
        )


def _errors(data: FitData, validation: Validation, members: list[str]) -> pd.DataFrame:
    """Of the model, its members and the baselines, by held-out row. In the target's scale, squares stay finite."""
    target, held = data.target, validation.held
    rivals = dict(zip(members, held.members.T, strict=False))
    for name, centre in (("mean", np.mean), ("median", np.median)):
        rivals[name] = np.array([centre(data.y[train]) for train, _ in data.splits])[data.fold_of]
    table = {"auto" if members else "model": snap(target.clip(held.prediction), validation.levels)}
    table |= {name: target.clip(target.restore(values)) for name, values in rivals.items()}
    return pd.DataFrame(table, data.held).sub(data.raw_y[data.held], axis=0) / target.scale


def _interval(errors: pd.Series, data: FitData) -> FloatArray:
    """Student's 95% interval for the mean of ``errors``, on logarithms.

    The independent units are the rows, or their groups, or the stretches of time.
    """
    rows = errors.index.to_numpy()
    by = data.splitting.take(rows)
    units = rows if by.groups is None else by.groups
    if by.times is not None and len(data.splits) > 1:
        units = data.fold_of
    sums = (errors / (errors.mean() or 1.0) - 1).groupby(units).sum()
    spread = _INFLATION * np.nan_to_num(sums.std()) * np.sqrt(len(sums)) / len(errors)
    return errors.mean() * np.exp(np.array([-1, 1]) * stats.t.ppf(0.975, max(len(sums) - 1, 1)) * spread)
