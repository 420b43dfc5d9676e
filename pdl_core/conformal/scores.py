"""A model's cross-validated predictions and scores."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from pdl_core.arrays import FloatArray
from pdl_core.conformal.estimate import Target
from pdl_core.conformal.levels import snap
from pdl_core.conformal.point_model import FitData, ModelOutput
from pdl_core.saving.state import State


@dataclass(frozen=True)
class HeldOutScores:
    """In the target's units. Arrays have a row for each row given, with NaN where it was never held out."""

    scores: pd.DataFrame  # mae, rmse and r2 of the model, its members and the two baselines
    predictions: FloatArray  # (n,)
    estimates: FloatArray | None  # (2, n): an `Estimate`'s middle and scaled error

    @classmethod
    def of(
        cls, data: FitData, held: ModelOutput, expected_error: FloatArray, members: list[str], target: Target
    ) -> Self:
        y, rows = data.training.y, np.flatnonzero(data.training.kept)[data.held]
        estimates, predictions = np.full((2, len(y)), np.nan), np.full(len(y), np.nan)
        estimates[:, rows] = target.clip(held.prediction), expected_error
        predictions[rows] = snap(estimates[0, rows], target.levels)
        rivals = dict(zip(members, held.members.T, strict=False))
        for name, centre in (("mean", np.mean), ("median", np.median)):
            rivals[name] = np.array([centre(data.y[train]) for train, _ in data.splits])[data.fold_of]
        table = {"auto" if members else "model": predictions[rows]}
        table |= {name: target.clip(target.restore(values)) for name, values in rivals.items()}
        # Dividing by the scale keeps the squares finite.
        errors, scale = pd.DataFrame(table).sub(y[rows], axis=0) / target.scale, target.scale
        mse, variance = (errors**2).mean(), (y[rows] / scale).var() or 1.0
        scores = {"mae": scale * errors.abs().mean(), "rmse": scale * mse**0.5, "r2": 1 - mse / variance}
        return cls(pd.DataFrame(scores), predictions, estimates)

    def get_state(self) -> tuple[dict[str, Any], State]:
        estimates = {} if self.estimates is None else {"cv_estimates": self.estimates}
        header = {"cv_scores": self.scores.to_dict("index"), "has_cv_estimates": bool(estimates)}
        return header, {"cv_predictions": self.predictions, **estimates}

    @classmethod
    def from_state(cls, header: Mapping[str, Any], arrays: State, n: int) -> Self:
        return cls(
            pd.DataFrame.from_dict(header["cv_scores"], orient="index", dtype=float),
            arrays["cv_predictions"].astype(float).reshape(n),
            arrays["cv_estimates"].astype(float).reshape(2, n) if header["has_cv_estimates"] else None,
        )
