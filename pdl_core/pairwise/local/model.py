"""Local pairs on plain arrays: what `PairwiseDifferenceRegressor` and Auto both use."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor

from pdl_core import trees
from pdl_core.arrays import FloatArray, IntArray
from pdl_core.inner_splits import N_FOLDS, rank_times
from pdl_core.pairwise.engines import (
    Learner,
    load_pair_model,
    load_rows,
    nearest_anchor_predictions,
    per_anchor,
)
from pdl_core.pairwise.local.anchors import DistinctRows
from pdl_core.pairwise.local.metric import Distance, Metric, Search, nearest_others
from pdl_core.pairwise.local.settings import CHOICES, DEFAULT, LocalitySearch
from pdl_core.pairwise.local.votes import TreeVotes, middle_mean, model_votes, tree_votes
from pdl_core.pairwise.memory import local_size, require_memory
from pdl_core.pairwise.pairs import MaxPairs
from pdl_core.saving.state import State, floats, indices, nest, part

VERSION = 1
_BLOCK_QUERIES, _BLOCK_CELLS = 4096, 2**22
_FORMAT_1_ANCHORS = 8


@dataclass(frozen=True)
class LocalPairs:
    """A pair model that learned mostly from neighbours, and predicts from a query's nearest anchors.

    Examples
    --------
    >>> X = np.linspace(0, 1, 50)[:, None]
    >>> model = LocalPairs.fit(X, 10 * X[:, 0], seed=0, n_trees=40, tune=False)
    >>> model.predict(np.array([[0.5]])).round()
    array([5.])
    """

    anchors: DistinctRows
    metric: Metric
    X: FloatArray  # the anchors, extended by the metric's trend if it has one
    model: Any  # a PairModel of such rows
    by_tree: bool  # whether each tree has pairs and anchors of its own
    n_anchors: int  # of each query
    stretch: float
    n_pairs: int = 0  # for each tree, or for the whole model
    distance: Distance | None = None
    plain_median: bool = False  # as in Auto's files of format 1

    @classmethod
    def fit(
        cls,
        X: FloatArray,
        y: FloatArray,
        seed: int,
        *,
        n_trees: int = 100,
        tune: bool = True,
        trend: bool = True,
        metric: Distance | None = None,
        n_jobs: int = 1,
        learner: Learner | None = None,
        weights: FloatArray | None = None,
        groups: Any = None,
        times: Any = None,
        max_pairs: MaxPairs = "auto",
    ) -> Self:
        """Fit ``learner``, or else ``n_trees`` extremely randomised trees on ``n_jobs`` threads.

        ``metric`` replaces the learned one. Without ``tune`` the settings are those for noisy tables.
        ``trend`` gives compiled trees a linear prediction as one more feature.
        ``weights`` are positive, and set each row's chance of being drawn and the weight of its votes.
        The search for settings follows ``groups`` and ``times``.
        """
        learner = learner or Learner(ExtraTreesRegressor(n_trees), "native", None, n_jobs)
        by_tree = learner.draws_by_tree
        anchors = DistinctRows.of(X, y, weights, seed)
        X, y, weights = anchors.X, anchors.y, anchors.weights
        groups, times = (None if each is None else np.asarray(each)[anchors.rows] for each in (groups, times))
        times = rank_times(times)
        n_pairs, n_features = local_size(learner, len(X), X.shape[1], max_pairs)
        require_memory(learner, n_pairs, n_features, keep_model=True)

        learned = Metric.learn(X, y, weights, seed)
        if trend and learner.engine == "native":
            stretches = None if times is None else N_FOLDS * times // (times.max() + 1)
            learned, column = learned.with_trend(X, y, weights, stretches if groups is None else groups)
            X = np.hstack([X, column])
        neighbors = nearest_others(learned.search(X, metric), X, max(choice.n_near for choice in CHOICES))
        settings = DEFAULT
        if tune:
            settings = LocalitySearch(X, y, weights, groups, times, neighbors, learned, metric).choose(
                seed, learner.n_jobs
            )
        order = learned.sweep(X)
        near, relevance = np.argsort(order)[neighbors[order, : settings.n_near]], learned.extended_relevance
        draws = trees.LocalDraws.among(near, weights[order], settings.near_share, n_pairs, relevance)
        model = learner.new_model(seed)
        if by_tree:
            model.fit_local(X[order], y[order], draws)
        else:
            model.fit(X[order], y[order], draws.pairs(np.random.default_rng(seed)))
        stretch = settings.stretch if by_tree else 1.0
        return cls(anchors, learned, X, model, by_tree, settings.n_anchors, stretch, draws.n_pairs, metric)

    def predict(self, Q: FloatArray) -> FloatArray:
        """The mean of the middle of each query's votes, (n_queries,)."""
        if self.plain_median:
            return np.median(self.consult(Q)[2], axis=1)
        return self.predict_with_spread(Q)[0]

    def predict_with_spread(self, Q: FloatArray, k: int = 8) -> FloatArray:
        """`predict`, the votes' standard deviation and the mean distance of the ``k`` nearest anchors, (3, n)."""
        result, weights = np.empty((3, len(Q))), self.anchors.weights
        all_equal = self.by_tree and (weights == 1).all()
        for block, distances, nearest, found in self.votes_by_block(Q):
            middle = middle_mean(found.votes, None if all_equal else found.weights(weights[nearest]))
            result[:, block] = middle, found.votes.std(axis=1), distances[:, :k].mean(axis=1)
        return result

    def consult(self, Q: FloatArray, k: int = 8) -> tuple[FloatArray, IntArray, FloatArray]:
        """The distances, training rows and predictions of each query's ``k`` nearest anchors, nearest first."""
        Q, X, y = self.metric.extend(Q), self.X, self.anchors.y
        distances, nearest = self._search(Q, min(k, len(X)))
        return distances, self.anchors.rows[nearest], nearest_anchor_predictions(self.model, Q, X, y, nearest)

    def per_anchor(self, Q: FloatArray) -> FloatArray:
        """What the whole model predicts from each training row, near or far, (n_queries, n_rows)."""
        return per_anchor(self.model, self.metric.extend(Q), self.X, self.anchors.y)[:, self.anchors.of_row]

    def votes_by_block(
        self, Q: FloatArray, among: IntArray | None = None
    ) -> Iterator[tuple[slice, FloatArray, IntArray, TreeVotes]]:
        """For each block of ``Q``: the distances, numbers and votes of its nearest anchors, of all or ``among``."""
        X, y = self.X, self.anchors.y
        search = self._search if among is None else self.metric.search(X[among], self.distance)
        among = np.arange(len(X)) if among is None else among
        vote = tree_votes if self.by_tree else model_votes
        size = int(
            np.clip(_BLOCK_CELLS // (X.shape[1] * (1 if self.by_tree else self.n_anchors)), 1, _BLOCK_QUERIES)
        )
        for start in range(0, len(Q), size):
            block = slice(start, start + size)
            queries = self.metric.extend(Q[block])
            distances, places = search(queries, min(self.n_anchors, len(among)))
            nearest, order = among[places], self.metric.sweep(queries)
            found = vote(self.model, queries[order], X, y, nearest[order], self.stretch)
            yield block, distances, nearest, found._replace(votes=found.votes[np.argsort(order)])

    @cached_property
    def _search(self) -> Search:
        return self.metric.search(self.X, self.distance)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_search"}

    def get_state(self) -> State:
        """Plain arrays for a saved file. A metric of the caller's is not among them."""
        X, y, _, rows, _ = self.anchors
        if self.plain_median:
            return {"X": X, "y": y, "rows": rows, **nest("trees", self.model.get_state())}
        numbers = {"reach": self.n_anchors} | {k: getattr(self, k) for k in ("by_tree", "stretch", "n_pairs")}
        arrays = {"version": VERSION, **self.anchors._asdict(), **vars(self.metric), **numbers}
        if len(self.metric.slopes):
            arrays["trend"] = self.X[:, -1]
        return {k: np.asarray(v) for k, v in arrays.items()} | nest("trees", self.model.get_state())

    @classmethod
    def from_state(cls, state: State, n_features: int, metric: Distance | None = None) -> Self:
        """Undo `get_state`. It also reads the near-pairs members of Auto's files of format 1."""
        X = load_rows(state, n_features)
        n, y, extended = len(X), floats(state, "y", len(X)), X
        slopes: FloatArray = np.empty(0)
        if "trend" in state:
            slopes = floats(state, "slopes", n_features, low=-1e30, high=1e30)
            extended = np.column_stack([X, floats(state, "trend", n, low=-1e30, high=1e30)])
        model = load_pair_model(part("trees", state), extended.shape[1])
        if "version" not in state:
            rows, ones = indices(state, "rows", n, below=n), np.ones(n_features)
            anchors = DistinctRows(X, y, np.ones(n), rows, np.argsort(rows))
            plain = cls(anchors, Metric(0 * ones, ones, ones), X, model, False, _FORMAT_1_ANCHORS, 1.0)
            return replace(plain, plain_median=True)
        if state["version"] != VERSION:
            raise ValueError(f"the local pairs have format {state['version']}; this release reads {VERSION}")
        of_row = indices(state, "of_row", None, below=n)
        rows, tiny = indices(state, "rows", n, below=len(of_row)), np.finfo(np.float64).tiny
        by_tree, relevance = bool(state["by_tree"]), floats(state, "relevance", n_features, low=0, high=1.001)
        if (of_row[rows] != np.arange(n)).any() or not relevance.any():
            raise ValueError("the anchors or the metric are impossible")
        if by_tree and not isinstance(model, trees.NativePairModel):
            raise ValueError("the pair model is not a forest")
        return cls(
            DistinctRows(X, y, floats(state, "weights", n, low=tiny, high=1e100), rows, of_row),
            Metric(
                floats(state, "centres", n_features),
                floats(state, "spreads", n_features, low=tiny),
                relevance,
                slopes,
            ),
            extended,
            model,
            by_tree,
            n_anchors=int(floats(state, "reach", low=1, high=1024)),
            stretch=float(floats(state, "stretch", low=0.5, high=2)),
            n_pairs=int(floats(state, "n_pairs", low=0)),
            distance=metric,
        )
