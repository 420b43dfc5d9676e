"""What is learned from the target before any member is fitted: levels' means, and the columns worth keeping.

Each inner fold learns its own, so neither flatters the cross-validated error.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pdl_core.arrays import FloatArray, IntArray
from pdl_core.auto.members import ON_FINGERPRINTS, WHOLE_TABLE, WIDE, LinearMember
from pdl_core.conformal.folds import Splitting
from pdl_core.conformal.training import Layout
from pdl_core.conformal.unseen import shrunken_means
from pdl_core.importances import forest_importances
from pdl_core.inner_splits import inner_splits
from pdl_core.saving.state import State, floats, indices

_LEVEL_FOLDS = 10
_LEAST_UNCOVERED = 0.1
_SCREENING_ROWS, _SCREENING_TREES = 1000, 50


@dataclass(frozen=True)
class Inputs:
    """From a table in a `Layout` to what each member reads."""

    width: int  # the layout's
    level_means: tuple[FloatArray, ...]  # for each column of codes, (n_levels,)
    columns: IntArray | None  # on a wide table, those that most members are confined to

    @classmethod
    def fit(cls, X: FloatArray, y: FloatArray, layout: Layout, by: Splitting) -> tuple[Self, FloatArray]:
        """Also return the training rows, each with means from other groups' rows, or from earlier ones."""
        means: list[FloatArray] = []
        if layout.n_levels:
            X, numbers = X.copy(), X[:, : layout.n_numbers]
            rest = y - (LinearMember.fit(numbers, y, by).predict(numbers) if layout.n_numbers else 0)
            splits = list(
                inner_splits(len(y), by.seed, groups=by.groups, times=by.times, n_folds=_LEVEL_FOLDS)
            )
            for j, n_levels in enumerate(layout.n_levels, layout.n_encoded):
                codes = X[:, j].astype(np.intp)
                X[:, j] = 0
                if not _outgrows_one_hots(codes, layout.n_one_hots):
                    means.append(np.zeros(n_levels))
                    continue
                means.append(shrunken_means(codes, rest, n_levels))
                for train, held in splits:
                    X[held, j] = shrunken_means(codes[train], rest[train], n_levels)[codes[held]]
        columns = screen(X[:, : layout.width], y, by.seed) if layout.width > WIDE else None
        return cls(layout.width, tuple(means), columns), X

    def apply(self, X: FloatArray) -> FloatArray:
        """``X`` with each code replaced by its level's mean. The code -1, an unseen level, gets 0."""
        if self.level_means:
            X = X.copy()
            for j, means in enumerate(self.level_means, self.width - len(self.level_means)):
                X[:, j] = np.append(means, 0.0)[X[:, j].astype(np.intp)]
        return X

    def read_by(self, member: str, X: FloatArray) -> FloatArray:
        """The columns of ``X`` that the member of this name reads."""
        read = X[:, : self.width]
        if self.columns is not None and member not in WHOLE_TABLE:
            read = X.take(self.columns, axis=1)
        return np.hstack([read, X[:, self.width :]]) if member in ON_FINGERPRINTS else read

    def dense(self, X: FloatArray) -> FloatArray:
        """`apply`, without the fingerprints."""
        return self.apply(X[:, : self.width])

    def get_state(self) -> State:
        state: dict[str, np.ndarray] = {f"means{j}": means for j, means in enumerate(self.level_means)}
        return state if self.columns is None else state | {"columns": self.columns}

    @classmethod
    def from_state(cls, state: State, layout: Layout) -> Self:
        means = tuple(floats(state, f"means{j}", n) for j, n in enumerate(layout.n_levels))
        columns = indices(state, "columns", None, below=layout.width) if "columns" in state else None
        return cls(layout.width, means, columns)


def _outgrows_one_hots(codes: IntArray, n_one_hots: int) -> bool:
    """Whether enough rows share a level that has no one-hot. If not, the means would only add noise."""
    others = np.sort(np.bincount(codes))[::-1][n_one_hots:]
    return bool(others[others > 1].sum() >= _LEAST_UNCOVERED * len(codes))


def screen(X: FloatArray, y: FloatArray, seed: int) -> IntArray:
    """The columns that forests find most useful, in rounds: each sees better for the last one's discards."""
    most = int(np.clip(len(y) // 4, 16, WIDE))
    rows = np.random.default_rng(seed).permutation(len(y))[:_SCREENING_ROWS]
    columns = np.arange(X.shape[1])
    while True:
        importances = forest_importances(
            X[np.ix_(rows, columns)], y[rows], n_trees=_SCREENING_TREES, seed=seed, min_samples_split=8
        )
        if len(columns) <= most:
            return columns[importances >= 2 / len(y) * importances.max()]
        best = np.argsort(-importances, kind="stable")[: max(most, len(columns) // 8)]
        columns = columns[np.sort(best)]
