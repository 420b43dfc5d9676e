"""Predictions of each query from its near anchors, called votes, and their trimmed mean."""

from typing import NamedTuple

import numpy as np

from pdl_core.arrays import FloatArray, IntArray
from pdl_core.pairwise.engines import PairModel, nearest_anchor_predictions
from pdl_core.trees import NativePairModel

ANCHORS_PER_TREE = 4
_FEWEST_VOTES = 128  # a small forest asks more anchors of each tree
_GOLDEN = (5**0.5 - 1) / 2
_POWER = 1.5  # an anchor's rank is n_anchors * u ** _POWER for a uniform u, so the nearest vote most
MIDDLE = 0.3  # the share of the votes, around their median, that is averaged


class TreeVotes(NamedTuple):
    """Predictions of each query, each from one anchor."""

    votes: FloatArray  # (n_queries, n_votes)
    ranks: IntArray  # (n_votes,): which of the query's anchors gave the vote; 0 is the nearest
    shares: FloatArray  # (n_votes,): how much it counts, before anchor weights

    def weights(self, anchor_weights: FloatArray) -> FloatArray:
        """Each vote's weight, from those of each query's anchors, (n_queries, n_anchors). A row sums to 1."""
        weights = anchor_weights[:, self.ranks]
        weights = weights / weights.max(axis=1, keepdims=True) * self.shares  # the tiniest must not underflow
        return weights / weights.sum(axis=1, keepdims=True)


def tree_votes(
    model: NativePairModel, Q: FloatArray, X: FloatArray, y: FloatArray, nearest: IntArray, stretch: float
) -> TreeVotes:
    """Each tree votes from a few of the anchors ``nearest``, (n_queries, n_anchors).

    A tree's ranks are the same for every query, so a query's votes depend on nothing else in its batch.
    """
    per_tree = max(ANCHORS_PER_TREE, -(-_FEWEST_VOTES // model.n_trees))
    offsets = (0.5 + _GOLDEN * np.arange(model.n_trees)) % 1
    quantiles = (np.arange(per_tree) + offsets[:, None]) / per_tree
    ranks = (nearest.shape[1] * quantiles**_POWER).astype(np.intp)
    differences = model.differences_by_tree(Q, X, nearest, ranks).reshape(len(Q), ranks.size)
    return TreeVotes(
        y[nearest].take(ranks.ravel(), axis=1) + stretch * differences,
        ranks.ravel(),
        np.full(ranks.size, 1 / ranks.size),
    )


def model_votes(
    model: PairModel, Q: FloatArray, X: FloatArray, y: FloatArray, nearest: IntArray, stretch: float
) -> TreeVotes:
    """The whole model votes once from each anchor, which counts as often as a tree would have drawn it."""
    n_anchors = nearest.shape[1]
    shares = np.diff(np.linspace(0, 1, n_anchors + 1) ** (1 / _POWER))
    differences = nearest_anchor_predictions(model, Q, X, np.zeros(len(X)), nearest)
    return TreeVotes(y[nearest] + stretch * differences, np.arange(n_anchors), shares)


def middle_mean(votes: FloatArray, weights: FloatArray | None) -> FloatArray:
    """The mean of the middle of each row of ``votes``: between a median and a mean. Weights sum to 1 in a row.

    None stands for equal weights, which need only a sort.

    Examples
    --------
    >>> middle_mean(np.array([[90.0, 1, 2, 4, 3]]), np.full((1, 5), 0.2)).round(9)
    array([3.])
    """
    if weights is None:
        n = votes.shape[1]
        return (np.sort(votes) * middle_weights(np.arange(float(n))[None], np.full((1, n), 1 / n))).sum(
            axis=1
        )
    return (votes * middle_weights(votes, weights)).sum(axis=1)


def middle_weights(votes: FloatArray, weights: FloatArray) -> FloatArray:
    """``weights`` without those of each row's lowest and highest votes, and again summing to 1."""
    order, low = np.argsort(votes, axis=1), (1 - MIDDLE) / 2
    passed = np.clip(np.take_along_axis(weights, order, axis=1).cumsum(axis=1), low, 1 - low)
    kept = np.empty(votes.shape)
    np.put_along_axis(kept, order, np.diff(passed, prepend=low), axis=1)
    return kept / MIDDLE
