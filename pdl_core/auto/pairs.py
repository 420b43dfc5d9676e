"""The members that are PDR on local pairs."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

from pdl_core.arrays import FloatArray, IntArray
from pdl_core.conformal.folds import Splitting
from pdl_core.pairwise.local import LocalPairs
from pdl_core.pairwise.local.metric import Distance
from pdl_core.saving.state import State

N_TREES = 40
MAX_LEAVES = 2_000_000  # Trees times pairs. It bounds the time, and the saved file.
_LEAST_TREES, _PAIRS_PER_ROW = 10, 10


class Anchors(NamedTuple):
    """Each query's nearest training rows, nearest first. Every field is (n_queries, k)."""

    distances: FloatArray
    rows: IntArray
    predictions: FloatArray


def fit_pairs(
    X: FloatArray, y: FloatArray, by: Splitting, *, tune: bool = False, metric: Distance | None = None
) -> LocalPairs:
    affordable = max(MAX_LEAVES // (_PAIRS_PER_ROW * len(X)), _LEAST_TREES)
    n_trees = min(N_TREES * (2 if tune else 1), affordable)
    return LocalPairs.fit(
        X,
        y,
        by.seed,
        groups=by.groups,
        times=by.times,
        n_trees=n_trees,
        tune=tune,
        metric=metric,
        max_pairs=MAX_LEAVES // n_trees,
    )


@dataclass(frozen=True)
class PairsMember:
    """PDR on local pairs, with the settings for noisy tables."""

    tune: ClassVar[bool] = False
    model: LocalPairs

    @classmethod
    def fit(cls, X: FloatArray, y: FloatArray, by: Splitting) -> Self:
        return cls(fit_pairs(X, y, by, tune=cls.tune))

    def rows(self, X: FloatArray) -> FloatArray:
        """``X`` as the pair model reads it."""
        return X

    def predict(self, X: FloatArray) -> FloatArray:
        return self.model.predict(self.rows(X))

    def predict_with_spread(self, X: FloatArray) -> FloatArray:
        """The predictions, their votes' standard deviation and the nearest anchors' mean distance, (3, n)."""
        return self.model.predict_with_spread(self.rows(X))

    def consult(self, X: FloatArray) -> Anchors:
        return Anchors(*self.model.consult(self.rows(X)))

    def get_state(self) -> State:
        return self.model.get_state()

    @classmethod
    def from_state(cls, state: State, n_features: int) -> Self:
        return cls(LocalPairs.from_state(state, n_features))


class TunedPairsMember(PairsMember):
    """The same with twice the trees, and settings chosen on held-out rows."""

    tune = True
