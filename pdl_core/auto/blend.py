"""The members' weights, learned from out-of-fold predictions."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self, cast

import numpy as np
import pandas as pd
from scipy.optimize import nnls

from pdl_core.anchor_table import anchor_table
from pdl_core.arrays import FloatArray, IntArray
from pdl_core.auto.ensemble import LEAST_SIGNS, Ensemble, MemberPredictions
from pdl_core.auto.members import PROCESSES, WHOLE_TABLE, LinearMember
from pdl_core.auto.pairs import Anchors
from pdl_core.conformal.estimate import Target
from pdl_core.conformal.folds import Splitting
from pdl_core.conformal.levels import snap
from pdl_core.conformal.point_model import FitData, ModelOutput
from pdl_core.conformal.training import Layout, TrainingRows
from pdl_core.pairwise.weights.interior_point import solve_convex
from pdl_core.saving.state import State, floats, shares

ABSOLUTE, SQUARED = "absolute_error", "squared_error"
_MOST_BIAS = 0.1  # of the total, as a share of the sum of the targets' sizes


class Mix(NamedTuple):
    """A weighted mean of the members' predictions. For the squared error, it is also stretched and shifted."""

    loss: str
    weights: FloatArray  # (n_members,), which sum to 1
    slope: float = 1.0
    intercept: float = 0.0

    @classmethod
    def fit(cls, predictions: FloatArray, y: FloatArray, loss: str) -> Self:
        """Least squares leave no bias, though most members aim at the median."""
        if loss == ABSOLUTE:
            return cls(loss, blend_weights(predictions, y))
        (n, k), means = predictions.shape, predictions.mean(axis=0)
        centred, rise = predictions - means, y - y.mean()
        # The pull towards equal weights fades as the rows grow, and as the best member's error falls.
        pull = np.sqrt(2 * np.sqrt(n) * np.square(centred - rise[:, None]).mean(axis=0).min()) + 1e-6
        factors = nnls(np.vstack([centred, pull * np.eye(k)]), np.r_[rise, np.full(k, pull / k)])[0] + 1e-12
        return cls(loss, factors / factors.sum(), factors.sum(), y.mean() - means @ factors)

    def apply(self, predictions: FloatArray) -> FloatArray:
        return self.intercept + self.slope * (predictions @ self.weights)


def choose_mix(
    data: FitData, folds: list[MemberPredictions], loss: str, may_snap: bool
) -> tuple[Mix, ModelOutput, FloatArray | None]:
    """The mix, its output for the held-out rows, and the levels that predictions snap to."""
    predictions, truth = np.concatenate([fold.predictions for fold in folds]), data.y[data.held]
    aim, target = SQUARED if loss == SQUARED else ABSOLUTE, data.target
    # The weights are cross-fitted too, or the errors would flatter the blend and its intervals.
    middle = predictions.mean(axis=1)
    for train, own in data.splitting.cross_fit(data.held):
        middle[own] = Mix.fit(predictions[train], truth[train], aim).apply(predictions[own])
    levels = data.levels(target.restore(middle)) if may_snap and aim == ABSOLUTE else None
    bias = np.mean(target.standardise(snap(target.clip(target.restore(middle)), levels)) - truth)
    if loss == "auto" and abs(bias) > _MOST_BIAS * np.abs(data.raw_y[data.held] / target.scale).mean() + 1e-9:
        return choose_mix(data, folds, SQUARED, may_snap)
    mix = Mix.fit(predictions, truth, aim)
    outputs = (
        _output(fold, middle[data.fold_of == at], mix, data.y, target) for at, fold in enumerate(folds)
    )
    return mix, ModelOutput.join(outputs), levels


@dataclass(frozen=True)
class Blend:
    """Auto's `PointModel`: a mix of members, whose disagreement shows a row's difficulty."""

    ensemble: Ensemble
    mix: Mix
    anchor_scores: FloatArray  # (n, 2): how often each row given was an anchor, and its MAE there

    least_signs: ClassVar[FloatArray] = LEAST_SIGNS

    @property
    def columns(self) -> IntArray | None:
        return self.ensemble.inputs.columns

    @property
    def member_names(self) -> list[str]:
        return list(self.ensemble.members)

    def predict(self, X: FloatArray, target: Target) -> ModelOutput:
        members = self.ensemble.predict(X)
        return _output(members, self.mix.apply(members.predictions), self.mix, self.ensemble.y, target)

    def explain(self, X: FloatArray, target: Target) -> pd.DataFrame:
        distances, rows, predictions = self.ensemble.consult(X)
        return anchor_table(
            rows, *map(target.restore, (self.ensemble.y[rows], predictions)), distance=distances
        )

    def dense(self, X: FloatArray) -> FloatArray:
        return self.ensemble.inputs.dense(X)

    def ranker(self, X: FloatArray, scores: FloatArray) -> Callable[[FloatArray], FloatArray]:
        """The blend's fullest Gaussian process, fitted to ``scores``."""
        ensemble, name = self.ensemble, self.ensemble.first_of(PROCESSES)
        process = type(ensemble.members[name]).fit(ensemble.read_by(name, X), scores, Splitting(0))
        return lambda rows: process.predict(ensemble.read_by(name, rows))

    def linear_effects(self, X: FloatArray, shuffled: FloatArray) -> FloatArray:
        """Each column's effect if every member that reads the whole table moved as the linear one does."""
        share = self.mix.slope * self.mix.weights[[name in WHOLE_TABLE for name in self.member_names]].sum()
        slopes = cast(LinearMember, self.ensemble.members["linear"]).coefficients[:-1]
        return share * np.abs(slopes * (self.dense(shuffled) - self.dense(X))).mean(axis=0)

    def get_state(self) -> tuple[dict[str, Any], State]:
        loss, weights, *line = self.mix
        arrays = {"weights": weights, "line": np.array(line), "anchor_scores": self.anchor_scores}
        return {"members": self.member_names, "chosen_loss": loss}, arrays | dict(self.ensemble.get_state())

    @classmethod
    def from_state(cls, header: Mapping[str, Any], state: State, layout: Layout) -> Self:
        training, (centre, scale) = TrainingRows.from_state(header, state, layout), state["target"]
        y, names = (training.fit_y[training.kept] - centre) / scale, header["members"]
        anchor_scores = floats(state, "anchor_scores", len(training.y), 2, low=0)
        mix = Mix(str(header["chosen_loss"]), shares(state, "weights", len(names)), *floats(state, "line", 2))
        return cls(Ensemble.from_state(state, names, layout, y), mix, anchor_scores)


def _output(
    members: MemberPredictions, middle: FloatArray, mix: Mix, y: FloatArray, target: Target
) -> ModelOutput:
    signs, distance = members.signs_of_difficulty(middle, y), members.distance
    return ModelOutput(
        target.restore(middle), middle, signs, members.predictions, distance, members.capped @ mix.weights
    )


def score_anchors(data: FitData, folds: list[MemberPredictions]) -> FloatArray:
    """`Blend.anchor_scores`."""
    given = np.flatnonzero(data.training.kept)
    uses, errors = np.zeros((2, len(data.training.y)))
    for (train, held), fold in zip(data.splits, folds, strict=True):
        _, rows, predictions = cast(Anchors, fold.anchors)
        anchors = given[train[rows]].ravel()
        uses += np.bincount(anchors, minlength=len(uses))
        errors += np.bincount(anchors, np.abs(predictions - data.y[held, None]).ravel(), len(uses))
    return np.column_stack([uses, data.target.scale * errors / np.maximum(uses, 1)])


def blend_weights(predictions: FloatArray, y: FloatArray) -> FloatArray:
    """Weights on the simplex that minimise the MAE, pulled towards equal weights when the rows are few."""
    residuals = predictions - y[:, None]
    errors = np.abs(residuals).mean(axis=0)
    if errors.max() < 1e-12:
        return np.full(len(errors), 1 / len(errors))
    pull = errors.min() / errors.mean() / np.sqrt(len(y))
    return solve_convex(residuals / errors.mean(), np.zeros(len(errors)), squared=pull, kld=0.0)
