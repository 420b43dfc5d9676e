"""The members, their weights and the calibration, all learned from out-of-fold predictions."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self, cast

import numpy as np
from joblib import Parallel, delayed
from sklearn.utils import gen_batches

from pdl_core.arrays import FloatArray, IntArray
from pdl_core.auto.intervals import Calibration
from pdl_core.auto.members import MEMBERS, Member
from pdl_core.auto.near_pairs import NearPairsMember
from pdl_core.errors import InputError
from pdl_core.pairwise.one_pass import INNER_FOLDS, inner_folds
from pdl_core.pairwise.weights.interior_point import solve_convex
from pdl_core.saving.state import State, nest, part, shares
from pdl_core.threads import serial_algebra

MIN_ROWS = 4
ENOUGH_HELD_OUT = 1500  # Inner folds are run until this many rows have been held out.
_BLOCK_ROWS = 4096


@dataclass(frozen=True)
class Opinions:
    """What the members say about n rows."""

    predictions: FloatArray  # (n, n_members)
    anchors: IntArray  # (n, k): the nearest training rows
    per_anchor: FloatArray  # (n, k): their predictions
    distances: FloatArray  # (n, k)

    @classmethod
    def ask(cls, members: Mapping[str, Member], X: FloatArray) -> Self:
        pairs = cast(NearPairsMember, members["pdr"])
        distances, nearest, per_anchor = pairs.consult(X)
        predictions = np.column_stack(
            [np.median(per_anchor, axis=1) if one is pairs else one.predict(X) for one in members.values()]
        )
        # One wild extrapolation must not carry the blend with it.
        low, high = pairs.y.min(), pairs.y.max()
        predictions = np.clip(predictions, low - (high - low), high + (high - low))
        return cls(predictions, pairs.rows[nearest], per_anchor, distances)

    def signs_of_doubt(self, blended: FloatArray, y: FloatArray) -> FloatArray:
        """Non-negative columns that tend to grow with the error of ``blended``, given the training ``y``."""
        return np.column_stack(
            [
                np.median(np.abs(self.predictions - blended[:, None]), axis=1),
                self.per_anchor.std(axis=1),
                self.distances.mean(axis=1),
                np.abs(blended - y.min()),  # Errors often grow with the distance from a floor or a ceiling.
                np.abs(y.max() - blended),
            ]
        )


@dataclass(frozen=True)
class HeldOut:
    """Predictions of training rows by members and weights that never saw them."""

    rows: IntArray  # (m,)
    blended: FloatArray  # (m,)
    rivals: Mapping[str, FloatArray]  # each (m,): the members, then the baselines
    anchor_scores: FloatArray  # (n, 2): how often each row was an anchor, and its summed absolute error


@dataclass(frozen=True)
class Blend:
    """A fitted blend, on standardised features and a standardised target."""

    members: Mapping[str, Member]
    weights: FloatArray  # (n_members,)
    calibration: Calibration

    @classmethod
    def fit(
        cls, X: FloatArray, y: FloatArray, groups: Any, seed: int, n_jobs: int | None
    ) -> tuple[Self, HeldOut]:
        splits = list(inner_folds(len(X), groups, seed))
        splits = splits[: 1 + np.searchsorted(np.cumsum([len(held) for _, held in splits]), ENOUGH_HELD_OUT)]
        if min(len(train) for train, _ in splits) < MIN_ROWS - 1:
            raise InputError(f"at least {MIN_ROWS - 1} rows must lie outside the largest group")

        @serial_algebra()
        def hold_out(train: IntArray, held: IntArray) -> Opinions:
            members = {name: kind.fit(X[train], y[train], seed) for name, kind in MEMBERS.items()}
            return Opinions.ask(members, X[held])

        tasks = [delayed(hold_out)(*split) for split in splits]
        tasks += [delayed(serial_algebra()(kind.fit))(X, y, seed) for kind in MEMBERS.values()]
        done = Parallel(n_jobs, require="sharedmem")(tasks)
        by_fold, members = done[: len(splits)], dict(zip(MEMBERS, done[len(splits) :], strict=True))

        rows = np.concatenate([held for _, held in splits])
        predictions, truth = np.concatenate([opinions.predictions for opinions in by_fold]), y[rows]
        # The weights are cross-fitted too, or the errors would flatter the blend and its intervals.
        folds = np.arange(len(rows)) * INNER_FOLDS // len(rows)
        blended = np.empty(len(rows))
        for fold in np.unique(folds):
            own = folds == fold
            blended[own] = predictions[own] @ blend_weights(predictions[~own], truth[~own])
        pieces = np.split(blended, np.cumsum([len(held) for _, held in splits[:-1]], dtype=int))
        signs = np.concatenate(
            [one.signs_of_doubt(piece, y) for one, piece in zip(by_fold, pieces, strict=True)]
        )
        calibration = Calibration.fit(signs, np.abs(blended - truth), folds)

        rivals = dict(zip(members, predictions.T, strict=True))
        for name, centre in (("mean", np.mean), ("median", np.median)):
            rivals[name] = np.concatenate([np.full(len(held), centre(y[train])) for train, held in splits])
        blend = cls(members, blend_weights(predictions, truth), calibration)
        return blend, HeldOut(rows, blended, rivals, _anchor_scores(splits, by_fold, y))

    @property
    def pairs(self) -> NearPairsMember:
        return cast(NearPairsMember, self.members["pdr"])

    def predict(self, X: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The predictions (n,), and their signs of doubt (n, n_signs)."""
        blended, signs = [], []
        for block in gen_batches(len(X), _BLOCK_ROWS):
            opinions = Opinions.ask(self.members, X[block])
            blended.append(opinions.predictions @ self.weights)
            signs.append(opinions.signs_of_doubt(blended[-1], self.pairs.y))
        return np.concatenate(blended), np.concatenate(signs)

    def get_state(self) -> State:
        state = {"weights": self.weights, **nest("calibration", self.calibration.get_state())}
        for name, member in self.members.items():
            state |= nest(name, member.get_state())
        return state

    @classmethod
    def from_state(cls, state: State, names: list[str], n_features: int) -> Self:
        members = {name: MEMBERS[name].from_state(part(name, state), n_features) for name in names}
        return cls(
            members, shares(state, "weights", len(names)), Calibration.from_state(part("calibration", state))
        )


def _anchor_scores(
    splits: list[tuple[IntArray, IntArray]], by_fold: list[Opinions], y: FloatArray
) -> FloatArray:
    scores = np.zeros((len(y), 2))
    for (train, held), opinions in zip(splits, by_fold, strict=True):
        anchors, errors = train[opinions.anchors].ravel(), np.abs(opinions.per_anchor - y[held, None]).ravel()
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
