"""The members fitted to one set of rows, and their predictions of others."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self, cast

import numpy as np

from pdl_core.arrays import FloatArray
from pdl_core.auto.inputs import Inputs
from pdl_core.auto.members import MEMBERS, PAIRS, Member
from pdl_core.auto.pairs import Anchors, PairsMember
from pdl_core.conformal.training import Layout
from pdl_core.saving.state import State, nest, part


class Answer(NamedTuple):
    """One member's predictions of n rows. Only the pair member fills the other fields."""

    predictions: FloatArray
    spread: FloatArray | None = None  # of its votes
    distance: FloatArray | None = None  # to its nearest anchors
    anchors: Anchors | None = None


def answer(
    name: str, member: Member, X: FloatArray, *, consult: bool = False, by_votes: bool = True
) -> Answer:
    """``consult`` adds the anchors. Without ``by_votes`` the spread is of their predictions, which is slower."""
    if name not in PAIRS:
        return Answer(member.predict(X))
    pairs = cast(PairsMember, member)
    if by_votes:
        predictions, spread, distance = pairs.predict_with_spread(X)
        return Answer(predictions, spread, distance, pairs.consult(X) if consult else None)
    anchors = pairs.consult(X)
    return Answer(pairs.predict(X), anchors.predictions.std(axis=1), anchors.distances.mean(axis=1))


@dataclass(frozen=True)
class MemberPredictions:
    """Each member's standardised predictions of n rows."""

    predictions: FloatArray  # (n, n_members)
    capped: np.ndarray  # (n, n_members): whether the member had gone further
    spread: FloatArray  # (n,)
    distance: FloatArray  # (n,)
    anchors: Anchors | None

    @classmethod
    def gather(cls, answers: list[Answer], y: FloatArray) -> Self:
        """Join the answers of members that were trained on the targets ``y``."""
        free = np.column_stack([one.predictions for one in answers])
        # One wild extrapolation must not carry the blend with it.
        predictions = np.clip(free, y.min() - np.ptp(y), y.max() + np.ptp(y))
        pairs: Any = next(one for one in answers if one.spread is not None)
        return cls(predictions, np.abs(predictions - free) > 1e-6, *pairs[1:])

    def signs_of_difficulty(self, blended: FloatArray, y: FloatArray) -> FloatArray:
        """Non-negative columns that tend to grow with the error of ``blended``, given the training ``y``."""
        return np.column_stack(
            [
                np.median(np.abs(self.predictions - blended[:, None]), axis=1),
                self.spread,
                self.distance,
                np.abs(blended - y.min()),  # Errors often grow with the distance from a floor or a ceiling.
                np.abs(y.max() - blended),
            ]
        )


# The least size that each sign is assumed to have. Where every held-out row repeats a training row, all
# distances are zero, and the first one that is not would otherwise make an interval boundless.
LEAST_SIGNS = np.array([0.0, 0.0, 0.1, 0.0, 0.0])


@dataclass(frozen=True)
class Ensemble:
    """Fitted members by name, with their inputs and their standardised training targets."""

    inputs: Inputs
    members: Mapping[str, Member]
    y: FloatArray
    by_votes: bool = True  # as in `answer`; the intervals are calibrated on one kind of spread

    def predict(self, X: FloatArray) -> MemberPredictions:
        X = self.inputs.apply(X)
        answers = [
            answer(name, one, self.inputs.read_by(name, X), by_votes=self.by_votes)
            for name, one in self.members.items()
        ]
        return MemberPredictions.gather(answers, self.y)

    def consult(self, X: FloatArray) -> Anchors:
        name = self.first_of(PAIRS)
        return cast(PairsMember, self.members[name]).consult(self.read_by(name, X))

    def first_of(self, names: tuple[str, ...]) -> str:
        return next(name for name in names if name in self.members)

    def read_by(self, name: str, X: FloatArray) -> FloatArray:
        """Rows in the layout, as the member of this name reads them."""
        return self.inputs.read_by(name, self.inputs.apply(X))

    def get_state(self) -> State:
        state = nest("inputs", self.inputs.get_state()) | {"by_votes": np.array(self.by_votes)}
        for name, member in self.members.items():
            state |= nest(name, member.get_state())
        return state

    @classmethod
    def from_state(cls, state: State, names: list[str], layout: Layout, y: FloatArray) -> Self:
        inputs, row = Inputs.from_state(part("inputs", state), layout), np.zeros((1, layout.full_width))
        members = {
            name: MEMBERS[name].from_state(part(name, state), inputs.read_by(name, row).shape[1])
            for name in names
        }
        ensemble = cls(inputs, members, y, bool(state["by_votes"]))
        pairs = [cast(PairsMember, members[name]).model for name in names if name in PAIRS]
        if [len(model.anchors.of_row) for model in pairs] != [len(y)]:
            raise ValueError("the anchors are not the training rows")
        return ensemble
