"""The members' weights, learned from out-of-fold predictions."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self, cast

import numpy as np

from pdl_core.arrays import FloatArray, IntArray
from pdl_core.auto.ensemble import LEAST_SIGNS, Ensemble, MemberPredictions
from pdl_core.auto.members import PROCESSES, WHOLE_TABLE, LinearMember
from pdl_core.conformal.calibration import in_parts
from pdl_core.conformal.estimate import Target
from pdl_core.conformal.folds import Splitting
from pdl_core.conformal.point_model import FitData, ModelOutput
from pdl_core.conformal.training import Layout, TrainingRows
from pdl_core.pairwise.weights.interior_point import solve_convex
from pdl_core.saving.state import State, floats, shares


@dataclass(frozen=True)
class Blend:
    """Auto's `PointModel`: a weighted mean of members, whose disagreement shows a row's difficulty."""

    ensemble: Ensemble
    weights: FloatArray  # (n_members,)
    anchor_scores: FloatArray  # (n, 2): how often each row given was an anchor, and its MAE there

    least_signs: ClassVar[FloatArray] = LEAST_SIGNS

    @classmethod
    def fit(
        cls, data: FitData, ensemble: Ensemble, folds: list[MemberPredictions]
    ) -> tuple[Self, ModelOutput]:
        """The blend, and its output for the held-out rows."""
        predictions, truth = np.concatenate([fold.predictions for fold in folds]), data.y[data.held]
        # The weights are cross-fitted too, or the errors would flatter the blend and its intervals.
        blended = np.empty(len(truth))
        for own in in_parts(len(truth)):
            blended[own] = predictions[own] @ blend_weights(predictions[~own], truth[~own])
        blend = cls(ensemble, blend_weights(predictions, truth), _anchor_scores(data, folds))
        return blend, ModelOutput.join(
            blend._output(fold, blended[data.fold_of == at], data.target) for at, fold in enumerate(folds)
        )

    @property
    def columns(self) -> IntArray | None:
        return self.ensemble.inputs.columns

    @property
    def member_names(self) -> list[str]:
        return list(self.ensemble.members)

    def predict(self, X: FloatArray, target: Target) -> ModelOutput:
        members = self.ensemble.predict(X)
        return self._output(members, members.predictions @ self.weights, target)

    def dense(self, X: FloatArray) -> FloatArray:
        return self.ensemble.inputs.dense(X)

    def ranker(self, X: FloatArray, scores: FloatArray) -> Callable[[FloatArray], FloatArray]:
        """The blend's fullest Gaussian process, fitted to ``scores``."""
        ensemble, name = self.ensemble, self.ensemble.first_of(PROCESSES)
        process = type(ensemble.members[name]).fit(ensemble.read_by(name, X), scores, Splitting(0))
        return lambda rows: process.predict(ensemble.read_by(name, rows))

    def linear_effects(self, X: FloatArray, shuffled: FloatArray) -> FloatArray:
        """Each column's effect if every member that reads the whole table moved as the linear one does."""
        share = self.weights[[name in WHOLE_TABLE for name in self.member_names]].sum()
        slopes = cast(LinearMember, self.ensemble.members["linear"]).coefficients[:-1]
        return share * np.abs(slopes * (self.dense(shuffled) - self.dense(X))).mean(axis=0)

    def get_state(self) -> tuple[dict[str, Any], State]:
        arrays = {"weights": self.weights, "anchor_scores": self.anchor_scores, **self.ensemble.get_state()}
        return {"members": self.member_names}, arrays

    @classmethod
    def from_state(cls, header: Mapping[str, Any], state: State, layout: Layout) -> Self:
        training, (centre, scale) = TrainingRows.from_state(header, state, layout), state["target"]
        y, names = (training.y[training.kept] - centre) / scale, header["members"]
        anchor_scores = floats(state, "anchor_scores", len(training.y), 2, low=0)
        return cls(
            Ensemble.from_state(state, names, layout, y), shares(state, "weights", len(names)), anchor_scores
        )

    def _output(self, members: MemberPredictions, middle: FloatArray, target: Target) -> ModelOutput:
        signs, distance = (
            members.signs_of_difficulty(middle, self.ensemble.y),
            members.anchors.distances.mean(axis=1),
        )
        return ModelOutput(
            target.restore(middle),
            middle,
            signs,
            members.predictions,
            distance,
            members.capped @ self.weights,
        )


def _anchor_scores(data: FitData, folds: list[MemberPredictions]) -> FloatArray:
    given = np.flatnonzero(data.training.kept)
    uses, errors = np.zeros((2, len(data.training.y)))
    for (train, held), fold in zip(data.splits, folds, strict=True):
        anchors = given[train[fold.anchors.rows]].ravel()
        uses += np.bincount(anchors, minlength=len(uses))
        errors += np.bincount(
            anchors, np.abs(fold.anchors.predictions - data.y[held, None]).ravel(), len(uses)
        )
    return np.column_stack([uses, data.target.scale * errors / np.maximum(uses, 1)])


def blend_weights(predictions: FloatArray, y: FloatArray) -> FloatArray:
    """Weights on the simplex that minimise the MAE, pulled towards equal weights when the rows are few."""
    residuals = predictions - y[:, None]
    errors = np.abs(residuals).mean(axis=0)
    if errors.max() < 1e-12:
        return np.full(len(errors), 1 / len(errors))
    pull = errors.min() / errors.mean() / np.sqrt(len(y))
    return solve_convex(residuals / errors.mean(), np.zeros(len(errors)), squared=pull, kld=0.0)
