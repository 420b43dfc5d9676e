"""What cross-validation says about a model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from pdl_core.arrays import FloatArray
from pdl_core.auto.blend import HeldOut
from pdl_core.auto.estimate import Target
from pdl_core.auto.levels import snap
from pdl_core.auto.training import Training
from pdl_core.saving.state import State, floats


@dataclass(frozen=True)
class Diagnosis:
    """In the target's units. Arrays have a row for each row given, with NaN where it was never held out."""

    scores: pd.DataFrame
    predictions: FloatArray  # (n,)
    estimates: FloatArray | None  # (2, n): an `Estimate`'s middle and scaled error; not in version 1
    anchor_scores: pd.DataFrame
    noise_floor: float | None
    notices: list[str]

    @classmethod
    def of(
        cls, held_out: HeldOut, training: Training, target: Target, noise: float | None, notices: list[str]
    ) -> Self:
        n, rows = len(training.y), np.flatnonzero(training.kept)[held_out.rows]
        estimates, predictions, anchors = np.full((2, n), np.nan), np.full(n, np.nan), np.zeros((n, 2))
        estimates[:, rows] = target.restore(held_out.blended), held_out.expected_error
        predictions[rows] = snap(estimates[0, rows], target.levels)
        rivals = {name: target.restore(values) for name, values in held_out.rivals.items()}
        scores = scores_of({"auto": predictions[rows], **rivals}, training.y[rows], target.scale)
        anchors[training.kept] = held_out.anchor_scores
        uses, errors = anchors.T
        anchor_scores = pd.DataFrame({"uses": uses, "mae": target.scale * errors / np.maximum(uses, 1)})
        return cls(scores, predictions, estimates, anchor_scores, noise, notices)

    def get_state(self) -> tuple[dict[str, Any], State]:
        header = {
            "cv_scores": self.scores.to_dict("index"),
            "noise_floor": self.noise_floor,
            "notices": self.notices,
        }
        arrays = {"cv_predictions": self.predictions, "anchor_scores": self.anchor_scores.to_numpy()}
        return header, arrays if self.estimates is None else arrays | {"cv_estimates": self.estimates}

    @classmethod
    def from_state(cls, header: Mapping[str, Any], arrays: State, n: int, *, first_version: bool) -> Self:
        noise = header.get("noise_floor")
        return cls(
            pd.DataFrame.from_dict(header["cv_scores"], orient="index", dtype=float),
            arrays["cv_predictions"].astype(float).reshape(n),
            None if first_version else arrays["cv_estimates"].astype(float).reshape(2, n),
            pd.DataFrame(floats(arrays, "anchor_scores", n, 2, low=0), columns=["uses", "mae"]),
            None if noise is None else float(noise),
            [str(sentence) for sentence in header.get("notices", [])],
        )


def scores_of(predictions: Mapping[str, FloatArray], truth: FloatArray, scale: float) -> pd.DataFrame:
    """A row of ``mae``, ``rmse`` and ``r2`` for each name. Dividing by ``scale`` keeps the squares finite."""
    errors = pd.DataFrame(predictions).sub(truth, axis=0) / scale
    mse, variance = (errors**2).mean(), (truth / scale).var() or 1.0
    return pd.DataFrame(
        {"mae": scale * errors.abs().mean(), "rmse": scale * mse**0.5, "r2": 1 - mse / variance}
    )
