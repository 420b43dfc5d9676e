"""Each anchor's vote, which is its prediction of a query, and the vote's weight."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics.pairwise import nan_euclidean_distances

from pdl_core.arrays import FloatArray, IntArray
from pdl_core.pairwise.engines import PairModel, nearest_anchor_predictions, per_anchor, query_blocks
from pdl_core.pairwise.local import LocalPairs
from pdl_core.pairwise.local.votes import middle_mean, middle_weights
from pdl_core.pairwise.weights import WeightFunction, Weights
from pdl_core.pairwise.weights.adaptive import AdaptiveWeights


class AnchorVotes(NamedTuple):
    """Each array is (n_queries, n_votes), or can be broadcast to that. A query's weights sum to 1."""

    queries: slice
    anchors: IntArray
    votes: FloatArray
    weights: FloatArray

    def mean(self) -> FloatArray:
        return (self.votes * self.weights).sum(axis=1)

    def middle(self) -> FloatArray:
        return middle_mean(self.votes, self.weights)

    def trimmed(self) -> "AnchorVotes":
        """The same votes, with weights whose `mean` is this one's `middle`."""
        return self._replace(weights=middle_weights(self.votes, self.weights))

    def spread(self) -> FloatArray:
        return np.sqrt(((self.votes - self.mean()[:, None]) ** 2 * self.weights).sum(axis=1))


def anchor_votes(
    model: PairModel, Q: FloatArray, X: FloatArray, y: FloatArray, weights: Weights, n_nearest: int | None
) -> Iterator[AnchorVotes]:
    """One vote from each anchor of non-zero weight, or from the ``n_nearest`` of those."""
    active = np.arange(len(X)) if callable(weights) else np.flatnonzero(weights)
    n_nearest = min(n_nearest or len(active), len(active))
    needs_all = n_nearest == len(active) or (callable(weights) and weights.reads_predictions)
    for block in query_blocks(len(Q), len(active)):
        votes = per_anchor(model, Q[block], X[active], y[active]) if needs_all else None
        shares = weights(Q[block], votes) if callable(weights) else weights[None, active]
        if votes is not None and n_nearest == len(active):
            yield AnchorVotes(block, active, votes, shares)
            continue
        origin = np.nan_to_num(X[0])  # Distances lose precision far from the origin.
        distances = nan_euclidean_distances(Q[block] - origin, X[active] - origin, squared=True)
        distances = np.where(shares > 0, distances, np.inf)
        places = np.argpartition(distances, n_nearest - 1, axis=1)[:, :n_nearest]
        shares, nearest = np.take_along_axis(shares, places, axis=1), active[places]
        votes = nearest_anchor_predictions(model, Q[block], X, y, nearest)
        yield AnchorVotes(block, nearest, votes, shares / shares.sum(axis=1, keepdims=True))


def local_votes(local: LocalPairs, Q: FloatArray, weights: Weights) -> Iterator[AnchorVotes]:
    """The votes of each query's nearest anchors of non-zero weight. ``weights`` are those of the given rows."""
    if isinstance(weights, AdaptiveWeights):
        yield from _adaptive_votes(local, Q, weights)
        return
    if callable(weights):
        yield from _votes_of_each_query(local, Q, weights)
        return
    totals = np.bincount(local.anchors.of_row, weights).astype(np.float64)
    for block, _, nearest, found in local.votes_by_block(Q, None if totals.all() else np.flatnonzero(totals)):
        rows = local.anchors.rows[nearest][:, found.ranks]
        yield AnchorVotes(block, rows, found.votes, found.weights(totals[nearest]))


def _adaptive_votes(local: LocalPairs, Q: FloatArray, weights: AdaptiveWeights) -> Iterator[AnchorVotes]:
    """Adaptive weighs the near anchors' votes themselves, so that it needs no pass over all anchors."""
    for block, _, nearest, found in local.votes_by_block(Q):
        rows = local.anchors.rows[nearest][:, found.ranks]
        shares = found.weights(local.anchors.weights[nearest]) * weights(Q[block], found.votes, rows)
        yield AnchorVotes(block, rows, found.votes, shares / shares.sum(axis=1, keepdims=True))


def _votes_of_each_query(local: LocalPairs, Q: FloatArray, weights: WeightFunction) -> Iterator[AnchorVotes]:
    """Each query has weights of its own, and so its own anchors to choose the nearest from."""
    for block in query_blocks(len(Q), len(local.anchors.of_row)):
        predictions = local.per_anchor(Q[block]) if weights.reads_predictions else None
        for query, shares in enumerate(weights(Q[block], predictions), block.start):
            one = slice(query, query + 1)
            yield next(local_votes(local, Q[one], shares))._replace(queries=one)


def explanation(blocks: Iterable[AnchorVotes], anchor_rows: IntArray, targets: FloatArray) -> pd.DataFrame:
    """The weight and the mean vote of each anchor that counts for a query."""
    parts = []
    for block in blocks:
        queries = block.queries.start + np.arange(len(block.votes))[:, None]
        columns = np.broadcast_arrays(queries, block.anchors, block.weights, block.votes * block.weights)
        votes = pd.DataFrame(
            dict(zip(("query", "anchor", "weight", "sum"), map(np.ravel, columns), strict=True))
        )
        parts.append(votes[votes["weight"] > 0].groupby(["query", "anchor"], as_index=False).sum())
    table = pd.concat(parts).sort_values(["query", "weight"], ascending=[True, False], ignore_index=True)
    target, prediction = targets[table["anchor"]], table["sum"] / table["weight"]
    table = table.assign(
        anchor=anchor_rows[table["anchor"]],
        target=target,
        difference=prediction - target,
        prediction=prediction,
    )
    return table[["query", "anchor", "target", "difference", "prediction", "weight"]]
