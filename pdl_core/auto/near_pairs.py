"""PDR on pairs of neighbours.

A query's nearest anchors predict it best, so the pair model mostly learns the differences between
neighbours. The pairs then grow with the rows, not with their square.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor

from pdl_core.arrays import FloatArray, IntArray
from pdl_core.dnnr.neighbors import NeighborIndex, build_index
from pdl_core.pairwise.engines import nearest_anchor_predictions
from pdl_core.pairwise.pairs import Pairs
from pdl_core.saving.state import State, floats, indices, nest, part
from pdl_core.trees import NativePairModel

N_NEAR_PARTNERS, N_RANDOM_PARTNERS = 16, 8  # for each row; each pair is used in both orders
N_ANCHORS = 8
N_TREES = 40
MAX_PAIRS = 200_000
MAX_LEAVES = 2_000_000  # Trees times pairs. It bounds the time, and the saved file.


@dataclass(frozen=True)
class NearPairsMember:
    """The median over a query's nearest anchors of ``y_i`` plus the antisymmetrised difference."""

    X: FloatArray  # (n, d): the anchors, shuffled so that ties in distance do not favour a table's first rows
    y: FloatArray  # (n,)
    rows: IntArray  # (n,): each anchor's position before the shuffle
    model: NativePairModel

    @classmethod
    def fit(cls, X: FloatArray, y: FloatArray, seed: int) -> Self:
        rng = np.random.default_rng(seed)
        rows = rng.permutation(len(X))
        X, y = X[rows], y[rows]
        pairs = _choose_pairs(X, rng)
        forest = ExtraTreesRegressor(min(N_TREES, MAX_LEAVES // len(pairs[0])))
        return cls(X, y, rows, NativePairModel(forest, seed=seed).fit(X, y, pairs))

    def predict(self, X: FloatArray) -> FloatArray:
        return np.median(self.consult(X)[2], axis=1)

    def consult(self, X: FloatArray) -> tuple[FloatArray, IntArray, FloatArray]:
        """The distances, numbers and predictions of each query's nearest anchors, each (n_queries, k)."""
        distances, nearest = self.index.query(X, min(N_ANCHORS, len(self.X)))
        return distances, nearest, nearest_anchor_predictions(self.model, X, self.X, self.y, nearest)

    @cached_property
    def index(self) -> NeighborIndex:
        return build_index(self.X)

    def get_state(self) -> State:
        return {"X": self.X, "y": self.y, "rows": self.rows, **nest("trees", self.model.get_state())}

    @classmethod
    def from_state(cls, state: State, n_features: int) -> Self:
        X = floats(state, "X", None, n_features)
        y, rows = floats(state, "y", len(X)), indices(state, "rows", len(X), below=len(X))
        return cls(X, y, rows, NativePairModel.from_state(part("trees", state)))


def _choose_pairs(X: FloatArray, rng: np.random.Generator) -> Pairs:
    """Each row with its nearest rows and a few random ones. A large table takes fewer of each."""
    n, wanted = len(X), N_NEAR_PARTNERS + N_RANDOM_PARTNERS
    share = np.clip(MAX_PAIRS / (2 * n * wanted), 0.25, 1.0)
    n_near, n_random = min(n, int(share * N_NEAR_PARTNERS)), int(share * N_RANDOM_PARTNERS)
    starts = X[: MAX_PAIRS // (2 * (n_near + n_random))]
    j = np.hstack([build_index(X).query(starts, n_near)[1], rng.integers(n, size=(len(starts), n_random))])
    i = np.indices(j.shape)[0]
    return np.divmod(np.union1d(i * n + j, j * n + i), n)
