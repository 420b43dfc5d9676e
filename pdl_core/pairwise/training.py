"""The rows that a `PairwiseDifferenceRegressor` is given, and fitting a pair model on them."""

import warnings
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.ensemble import BaseEnsemble
from sklearn.model_selection import GroupShuffleSplit, ShuffleSplit
from sklearn.tree import BaseDecisionTree

from pdl_core.arrays import FloatArray, IntArray
from pdl_core.errors import InputError
from pdl_core.inner_splits import inner_splits, number_groups, rank_times
from pdl_core.pairwise.engines import EngineFallbackWarning, Learner, PairModel
from pdl_core.pairwise.local import LocalPairs
from pdl_core.pairwise.memory import require_memory
from pdl_core.pairwise.one_pass import CrossFit
from pdl_core.pairwise.pairs import MaxPairs, PairSamplingWarning, pair_count, sample_pairs
from pdl_core.pairwise.weights.crossed import InnerPredictions

_MOST_RESIDUALS = 25_000_000


def require_few_residuals(n_residuals: float) -> None:
    """Refuse to weigh the anchors of local pairs where that would cost what all pairs cost."""
    if n_residuals > _MOST_RESIDUALS:
        raise InputError(
            f"a weighting needs each anchor's prediction of each validation row, here {n_residuals:,.0f}, and "
            f"pairs='local' makes at most {_MOST_RESIDUALS:,}; validate on fewer rows, or use no weighting"
        )


def row_weights(sample_weight: Any, n_rows: int) -> FloatArray | None:
    """Check ``sample_weight``. None stands for weights that are all 1."""
    if sample_weight is None:
        return None
    try:
        weights = np.array(np.asarray(sample_weight), dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError("sample_weight must hold numbers") from None
    weights = np.full(n_rows, weights) if weights.ndim == 0 else weights
    if weights.shape != (n_rows,):
        raise InputError(f"sample_weight must have the shape ({n_rows},), not {weights.shape}")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise InputError("sample_weight must be finite and at least 0")
    if not weights.any():
        raise InputError("sample_weight is all zero; at least one weight must be above zero")
    return weights


class Rows(NamedTuple):
    """Training rows, each of positive weight."""

    X: FloatArray
    y: FloatArray
    numbers: IntArray  # each one's position among those given to ``fit``
    groups: np.ndarray | None
    weights: FloatArray | None  # None when all are 1
    times: IntArray | None  # as ranks

    @classmethod
    def of(
        cls, X: FloatArray, y: FloatArray, groups: Any, weights: FloatArray | None, times: Any = None
    ) -> "Rows":
        rows = cls(X, y, np.arange(len(X)), number_groups(groups), weights, rank_times(times))
        if weights is None:
            return rows
        rows = rows.take(np.flatnonzero(weights))
        return rows._replace(weights=None) if (weights[rows.numbers] == 1).all() else rows

    def take(self, places: IntArray) -> Self:
        parts: list[Any] = [None if array is None else array[places] for array in self]
        return type(self)(*parts)

    def split(self, share: float, seed: int) -> tuple[Self, Self]:
        """The rows to train on, and the ``share`` that is held out. A group stays on one side.

        With times, the latest rows are held out, and the earlier rows of their groups are left out.
        """
        if self.times is not None:
            first_held = max(np.quantile(self.times, 1 - share, method="higher"), self.times.min() + 1)
            train, held = next(
                inner_splits(len(self.y), seed, groups=self.groups, times=1 * (self.times >= first_held))
            )
            return self.take(train), self.take(held)
        splitter = ShuffleSplit if self.groups is None else GroupShuffleSplit
        train, held = next(splitter(1, test_size=share, random_state=seed).split(self.y, groups=self.groups))
        return self.take(np.sort(train)), self.take(np.sort(held))


@dataclass(frozen=True)
class PairTrainer:
    """How a pair model is fitted."""

    learner: Learner
    is_local: bool
    max_pairs: MaxPairs
    seed: int

    def fit(self, rows: Rows) -> tuple[PairModel, LocalPairs | None, int]:
        """The pair model, the local pairs that it belongs to if any, and its number of pairs."""
        learner, n_rows = self.learner, len(rows.X)
        n_pairs = pair_count(n_rows, self.max_pairs)
        if not self.is_local:
            require_memory(learner, n_pairs, rows.X.shape[1], keep_model=True)
        if not self.is_local and self.max_pairs == "auto" and n_pairs < n_rows**2:
            message = (
                f"training on {n_pairs:,} of the {n_rows**2:,} pairs; set max_pairs to change that, "
                'or use pairs="local", which is made for this many rows'
            )
            warnings.warn(message, PairSamplingWarning, stacklevel=3)
        if learner.fallback_reason and isinstance(learner.estimator, BaseDecisionTree | BaseEnsemble):
            message = f"using the slower scikit-learn engine: {learner.fallback_reason}"
            warnings.warn(message, EngineFallbackWarning, stacklevel=3)
        if self.is_local:
            local = self._fit_local(rows, self.seed)
            return local.model, local, local.n_pairs
        pairs = sample_pairs(n_rows, n_pairs, self.seed)
        return learner.new_model(self.seed).fit(rows.X, rows.y, pairs, rows.weights), None, n_pairs

    def cross_fit(self, rows: Rows) -> InnerPredictions:
        """Predict each inner fold's held-out rows from each of its other rows."""
        X, y, _, groups, weights, times = rows
        if not self.is_local:
            return CrossFit.run(self.learner, X, y, groups, self.max_pairs, self.seed, weights, times)

        def predict(train: IntArray, Q: FloatArray, seed: int) -> FloatArray:
            return self._fit_local(rows.take(train), seed).per_anchor(Q)

        return CrossFit.by(
            predict, X, y, inner_splits(len(X), self.seed, groups=groups, times=times), self.seed
        )

    def _fit_local(self, rows: Rows, seed: int) -> LocalPairs:
        return LocalPairs.fit(
            rows.X,
            rows.y,
            self.learner.effective_seed(seed),
            learner=self.learner,
            weights=rows.weights,
            groups=rows.groups,
            times=rows.times,
            max_pairs=self.max_pairs,
        )
