"""The members' weights and the calibrations, all learned from out-of-fold predictions."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from sklearn.utils import gen_batches

from pdl_core.arrays import FloatArray, IntArray
from pdl_core.auto.cross_validation import Fold, Progress, Task
from pdl_core.auto.differences import Differences, Side
from pdl_core.auto.ensemble import LEAST_SIGNS, Ensemble
from pdl_core.auto.inputs import Layout
from pdl_core.auto.intervals import Calibration, in_parts
from pdl_core.auto.reach import TrainingRange
from pdl_core.pairwise.weights.interior_point import solve_convex
from pdl_core.saving.state import State, nest, part, shares

_BLOCK_ROWS = 4096


class Blended(NamedTuple):
    """What the blend says about n rows, on the standardised target."""

    middle: FloatArray  # (n,)
    expected_error: FloatArray  # (n,)
    members: FloatArray  # (n, n_members)
    distance: FloatArray  # (n,): to the pair member's anchors, on average
    capped: FloatArray  # (n,): the weight of the members that were capped


@dataclass(frozen=True)
class HeldOut:
    """Predictions of training rows by members and weights that never saw them."""

    rows: IntArray  # (m,)
    blended: FloatArray  # (m,)
    expected_error: FloatArray  # (m,)
    rivals: Mapping[str, FloatArray]  # each (m,): the members, then the baselines
    anchor_scores: FloatArray  # (n, 2): how often each row was an anchor, and its summed absolute error


@dataclass(frozen=True)
class Blend:
    """A fitted blend, on standardised features and a standardised target."""

    panel: Ensemble
    weights: FloatArray  # (n_members,)
    calibration: Calibration
    reach: TrainingRange | None  # Files of version 1 have neither of these.
    differences: Differences | None

    @classmethod
    def fit(cls, task: Task, panel: Ensemble, folds: list[Fold]) -> tuple[Self, HeldOut]:
        y, rows = task.y, np.concatenate([fold.held for fold in folds])
        predictions, truth = np.concatenate([fold.opinions.predictions for fold in folds]), y[rows]
        # The weights are cross-fitted too, or the errors would flatter the blend and its intervals.
        blended = np.empty(len(rows))
        for own in in_parts(len(rows)):
            blended[own] = predictions[own] @ blend_weights(predictions[~own], truth[~own])
        fold_of = np.repeat(np.arange(len(folds)), [len(fold.held) for fold in folds])
        signs = np.concatenate(
            [fold.opinions.signs_of_doubt(blended[fold_of == at], y) for at, fold in enumerate(folds)]
        )
        calibration = Calibration.fit(signs, np.abs(blended - truth), LEAST_SIGNS)
        expected = calibration.expected_error(signs)

        X = panel.inputs.dense(task.X)
        distances = np.concatenate([fold.opinions.anchors.distances.mean(axis=1) for fold in folds])
        reach = TrainingRange.fit(X[:, : task.layout.n_numbers], y, distances, panel.inputs.columns)
        side = Side(X[rows], blended, expected, predictions)
        differences = Differences.fit(side, truth, fold_of, panel.inputs.columns, task.seed)

        rivals = dict(zip(panel.members, predictions.T, strict=True))
        for name, centre in (("mean", np.mean), ("median", np.median)):
            rivals[name] = np.array([centre(y[fold.train]) for fold in folds])[fold_of]
        blend = cls(panel, blend_weights(predictions, truth), calibration, reach, differences)
        return blend, HeldOut(rows, blended, expected, rivals, _anchor_scores(folds, y))

    def predict(self, X: FloatArray, progress: Progress | None = None) -> Blended:
        blocks = []
        for block in gen_batches(len(X), _BLOCK_ROWS):
            blocks.append(self._predict_block(X[block]))
            if progress:
                progress(block.stop, len(X))
        return Blended(*map(np.concatenate, zip(*blocks, strict=True)))

    def _predict_block(self, X: FloatArray) -> Blended:
        opinions = self.panel.ask(X)
        middle = opinions.predictions @ self.weights
        expected = self.calibration.expected_error(opinions.signs_of_doubt(middle, self.panel.y))
        if self.reach:
            expected = self.reach.widen(expected, X)
        distance, capped = opinions.anchors.distances.mean(axis=1), opinions.capped @ self.weights
        return Blended(middle, expected, opinions.predictions, distance, capped)

    def get_state(self) -> State:
        state = {"weights": self.weights, **self.panel.get_state()}
        for name in ("calibration", "reach", "differences"):
            if piece := getattr(self, name):
                state |= nest(name, piece.get_state())
        return state

    @classmethod
    def from_state(cls, state: State, panel: Ensemble, layout: Layout, *, first_version: bool) -> Self:
        return cls(
            panel,
            shares(state, "weights", len(panel.members)),
            Calibration.from_state(part("calibration", state), len(LEAST_SIGNS)),
            None if first_version else TrainingRange.from_state(part("reach", state), layout.n_numbers),
            None if first_version else Differences.from_state(part("differences", state), layout.width),
        )


def _anchor_scores(folds: list[Fold], y: FloatArray) -> FloatArray:
    scores = np.zeros((len(y), 2))
    for fold in folds:
        _, nearest, predictions = fold.opinions.anchors
        anchors, errors = fold.train[nearest].ravel(), np.abs(predictions - y[fold.held, None]).ravel()
        scores[:, 0] += np.bincount(anchors, minlength=len(y))
        scores[:, 1] += np.bincount(anchors, errors, minlength=len(y))
    return scores


def blend_weights(predictions: FloatArray, y: FloatArray) -> FloatArray:
    """Weights on the simplex that minimise the MAE, pulled towards equal weights when the rows are few."""
    residuals = predictions - y[:, None]
    errors = np.abs(residuals).mean(axis=0)
    if errors.max() < 1e-12:
        return np.full(len(errors), 1 / len(errors))
    pull = errors.min() / errors.mean() / np.sqrt(len(y))
    return solve_convex(residuals / errors.mean(), np.zeros(len(errors)), squared=pull, kld=0.0)
