"""A forest in which each tree has pairs of its own, and predicts from anchors of its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from pdl_core.arrays import FloatArray, IntArray

from .growers import BestGrower, RandomGrower, TrainingPairs, draw_state
from .kernels.common import COLUMN
from .kernels.local_draws import Chances, draw_pairs, pair_with_anchors
from .prediction import RowPairs, Tree, thread_map
from .spec import TreeSpec

TREE_FEATURES = 48  # the most features that one tree sees


@dataclass(frozen=True)
class LocalDraws:
    """What the trees draw from: the rows' chances, and on a wide table the features' too."""

    chances: Chances
    n_pairs: int
    relevance: FloatArray  # (n_features,), not negative

    @classmethod
    def among(
        cls, neighbors: IntArray, weights: FloatArray, near_share: float, n_pairs: int, relevance: FloatArray
    ) -> Self:
        """Pairs of ``neighbors``, (n_rows, n_near), or of any rows. A row's chance is its weight."""
        neighbors = np.ascontiguousarray(neighbors, np.int32)
        chances = Chances(np.cumsum(weights), neighbors, np.cumsum(weights[neighbors], axis=1), near_share)
        return cls(chances, max(2, n_pairs - n_pairs % 2), relevance)

    def pairs(self, rng: np.random.Generator) -> tuple[IntArray, IntArray]:
        first, second = np.empty((2, self.n_pairs), np.int32)
        draw_pairs(self.chances, draw_state(rng), first, second)
        return first, second

    def features(self, rng: np.random.Generator) -> IntArray:
        """``TREE_FEATURES`` distinct features, each as likely as it is relevant."""
        waits = rng.exponential(size=len(self.relevance)) / (self.relevance + 1e-12)
        return np.sort(np.argpartition(waits, TREE_FEATURES)[:TREE_FEATURES])


def grow_local_trees(
    X: FloatArray, y: FloatArray, draws: LocalDraws, spec: TreeSpec, seed: int, n_jobs: int
) -> list[Tree]:
    """Trees whose leaves add up to the prediction. Each has its own random stream, whichever thread grows it."""
    kind, none = RandomGrower if spec.random_splits else BestGrower, np.empty(0, np.int32)
    is_wide = X.shape[1] > TREE_FEATURES
    shared = None if is_wide else TrainingPairs(X, y, none, none)

    def grow(number: int) -> Tree:
        rng = np.random.default_rng([seed, number])
        if shared is not None:
            pairs = shared.with_pairs(*draws.pairs(rng))
            return kind(pairs, spec).grow(rng).times(pairs.scale / spec.n_trees)
        features = draws.features(rng)
        pairs = TrainingPairs(X[:, features], y, *draws.pairs(rng))
        tree = kind(pairs, spec.within(3 * TREE_FEATURES)).grow(rng)
        columns = (np.arange(3)[:, None] * X.shape[1] + features).ravel()
        tree.splits[:, COLUMN] = columns[tree.splits[:, COLUMN]]
        return tree.times(pairs.scale / spec.n_trees)

    with thread_map(n_jobs) as run:
        return list(run(grow, range(spec.n_trees)))


def differences_by_tree(
    trees: Sequence[Tree], X: FloatArray, nearest: IntArray, ranks: IntArray
) -> FloatArray:
    """Each tree t's antisymmetrised difference between the rows q and ``nearest[q, ranks[t]]`` of ``X``."""
    rows, places, n_queries = RowPairs(X), np.ascontiguousarray(nearest, np.int32), len(nearest)
    listed = np.empty((2 * n_queries * ranks.shape[1], 2), np.int32)
    sums = np.zeros((len(trees), n_queries, ranks.shape[1], 2))
    for tree, own_ranks, own_sums in zip(trees, np.ascontiguousarray(ranks, np.int64), sums, strict=True):
        pair_with_anchors(places, own_ranks, listed)
        rows.add(tree, listed, own_sums.reshape(-1))
    return ((sums[..., 0] - sums[..., 1]) * (len(trees) / 2)).transpose(1, 0, 2)
