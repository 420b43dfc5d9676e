"""The members, their weights and the calibration, all learned from out-of-fold predictions."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice
from math import ceil
from typing import Any, Self, cast

import numpy as np
from joblib import Parallel, delayed
from sklearn.utils import gen_batches

from pdl_core.arrays import FloatArray, IntArray
from pdl_core.auto.intervals import Calibration
from pdl_core.auto.members import MEMBERS, Member
from pdl_core.auto.near_pairs import NearPairsMember
from pdl_core.auto.state import State, floats, nest, part
from pdl_core.pairwise.one_pass import INNER_FOLDS, inner_folds
from pdl_core.pairwise.weights.interior_point import solve_convex

MIN_ROWS = 4
ENOUGH_HELD_OUT = 1500  # Inner folds are run until this many rows have been held out.
_BLOCK_ROWS = 4096


@dataclass(frozen=True)
class Opinions:
    """What the members say about n rows."""

    predictions: FloatArray  # (n, n_members)
    anchor_spread: FloatArray  # (n,): how far the nearest anchors' predictions differ
    anchor_distance: FloatArray  # (n,): how far away those anchors are

    @classmethod
    def ask(cls, members: Mapping[str, Member], X: FloatArray) -> Self:
        pairs = cast(NearPairsMember, members["pdr"])
        distances, _, per_anchor = pairs.consult(X)
        predictions = np.column_stack(
            [np.median(per_anchor, axis=1) if one is pairs else one.predict(X) for one in members.values()]
        )
        # One wild extrapolation must not carry the blend with it.
        low, high = pairs.y.min(), pairs.y.max()
        predictions = np.clip(predictions, low - (high - low), high + (high - low))
        return cls(predictions, per_anchor.std(axis=1), distances.mean(axis=1))

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        return cls(
            *(np.concatenate(arrays) for arrays in zip(*(vars(p).values() for p in parts), strict=True))
        )

    def signs_of_doubt(self, blended: FloatArray, y: FloatArray) -> FloatArray:
        """Non-negative columns that tend to grow with the error of ``blended``, given the training ``y``."""
        disagreement = np.median(np.abs(self.predictions - blended[:, None]), axis=1)
        above_floor, below_ceiling = np.abs(blended - y.min()), np.abs(y.max() - blended)
        return np.column_stack(
            [disagreement, self.anchor_spread, self.anchor_distance, above_floor, below_ceiling]
        )


@dataclass(frozen=True)
class HeldOut:
    """Predictions of training rows by members and weights that never saw them."""

    rows: IntArray  # (m,)
    blended: FloatArray  # (m,)
    members: FloatArray  # (m, n_members)
    baselines: Mapping[str, FloatArray]  # each (m,)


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
        n_splits = ceil(ENOUGH_HELD_OUT * INNER_FOLDS / len(X))
        splits = list(islice(inner_folds(len(X), groups, seed), n_splits))
        splits = [(train, held) for train, held in splits if len(train) >= 2]

        def hold_out(train: IntArray, held: IntArray) -> Opinions:
            return Opinions.ask(
                {name: kind.fit(X[train], y[train], seed) for name, kind in MEMBERS.items()}, X[held]
            )

        tasks = [delayed(hold_out)(*split) for split in splits]
        tasks += [delayed(kind.fit)(X, y, seed) for kind in MEMBERS.values()]
        done = Parallel(n_jobs, require="sharedmem")(tasks)
        opinions, members = (
            Opinions.join(done[: len(splits)]),
            dict(zip(MEMBERS, done[len(splits) :], strict=True)),
        )

        rows = np.concatenate([held for _, held in splits])
        predictions, truth = opinions.predictions, y[rows]
        # The weights are cross-fitted too, or the errors would flatter the blend and its intervals.
        folds = np.arange(len(rows)) * INNER_FOLDS // len(rows)
        blended = np.empty(len(rows))
        for fold in np.unique(folds):
            own = folds == fold
            blended[own] = predictions[own] @ blend_weights(predictions[~own], truth[~own])
        calibration = Calibration.fit(opinions.signs_of_doubt(blended, y), np.abs(blended - truth), folds)
        baselines = {
            name: np.concatenate([np.full(len(held), centre(y[train])) for train, held in splits])
            for name, centre in (("mean", np.mean), ("median", np.median))
        }
        blend = cls(members, blend_weights(predictions, truth), calibration)
        return blend, HeldOut(rows, blended, predictions, baselines)

    @property
    def pairs(self) -> NearPairsMember:
        return cast(NearPairsMember, self.members["pdr"])

    def predict(self, X: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The predictions (n,), and their signs of doubt (n, n_signs)."""
        opinions = Opinions.join([Opinions.ask(self.members, X[b]) for b in gen_batches(len(X), _BLOCK_ROWS)])
        blended = opinions.predictions @ self.weights
        return blended, opinions.signs_of_doubt(blended, self.pairs.y)

    def get_state(self) -> State:
        state = {"weights": self.weights, **nest("calibration", self.calibration.get_state())}
        for name, member in self.members.items():
            state |= nest(name, member.get_state())
        return state

    @classmethod
    def from_state(cls, state: State, names: list[str], n_features: int) -> Self:
        members = {name: MEMBERS[name].from_state(part(name, state), n_features) for name in names}
        return cls(
            members, floats(state, "weights", len(names)), Calibration.from_state(part("calibration", state))
        )


def blend_weights(predictions: FloatArray, y: FloatArray) -> FloatArray:
    """Weights on the simplex that minimise the MAE, pulled towards equal weights when the rows are few."""
    residuals = predictions - y[:, None]
    errors = np.abs(residuals).mean(axis=0)
    if errors.max() < 1e-12:
        return np.full(len(errors), 1 / len(errors))
    pull = errors.min() / errors.mean() / np.sqrt(len(y))
    return solve_convex(residuals / errors.mean(), np.zeros(len(errors)), squared=pull, kld=0.0)
