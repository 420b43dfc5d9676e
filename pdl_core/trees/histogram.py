"""HistGradientBoostingRegressor on pairs: its bins, its held-out pairs and its early stopping."""

from collections.abc import Iterator
from math import ceil

import numpy as np

from pdl_core.arrays import FloatArray, IntArray

from .growers import TrainingPairs, aligned_zeros, draw_state, empty_tables
from .kernels import histogram_split
from .kernels.common import COLUMN, THRESHOLD, TreeDraws
from .kernels.histogram_split import (
    BINS,
    GROUP,
    GROUP_SIZE,
    NODE,
    BinnedPairs,
    HistogramRules,
    HistogramScratch,
)
from .prediction import ListedPairs, Tree
from .spec import MAX_PAIRS, HistogramSpec

_BINNING_PAIRS = 200_000  # scikit-learn places its bins on a sample of this size


def _edges(values: FloatArray, ranks: FloatArray) -> FloatArray:
    """Midpoints between a column's values or, where it has too many, its quantiles at ``ranks``."""
    values = np.sort(values)
    distinct = values[np.append(True, values[1:] != values[:-1])]
    if len(distinct) <= len(ranks) + 1:
        return np.unique((distinct[:-1] + distinct[1:]) / 2)
    below, above = values[np.floor(ranks).astype(int)], values[np.ceil(ranks).astype(int)]
    return np.unique(above - (above - below) / 2)


class HistogramGrower:
    """Bins the training pairs once, then grows trees on the residuals, which the kernel updates."""

    def __init__(
        self,
        X: FloatArray,
        i: IntArray,
        j: IntArray,
        residuals: FloatArray,
        spec: HistogramSpec,
        rng: np.random.Generator,
    ) -> None:
        self.i, self.j, self.residuals = i, j, residuals
        (n_rows, self.n_features), n = X.shape, len(i)
        width = ceil(self.n_features / GROUP) * GROUP
        self.row_bins, self.pair_bins = (
            np.zeros((2 * n_rows, width), np.uint8),
            np.zeros((n, width), np.uint8),
        )
        self.edges = np.full((3, width, BINS), np.inf)
        self._bin(X, spec.max_bins, rng)
        group_bins = np.isfinite(self.edges).sum(axis=2).reshape(-1, GROUP).max(axis=1) + 1
        self.binned = BinnedPairs(self.row_bins, self.pair_bins, group_bins, i, j, residuals, self.n_features)
        slots = np.arange(3 * width).reshape(3, width)[list(spec.blocks), : self.n_features].flatten()
        self.draws = TreeDraws(slots, draw_state(rng))
        n_leaves = spec.most_leaves(n)
        self.rules = HistogramRules(
            min(spec.max_depth or MAX_PAIRS, MAX_PAIRS),
            min(spec.min_samples_leaf, MAX_PAIRS),
            n_leaves,
            ceil(spec.max_features * len(slots)),
            spec.l2_regularization,
            spec.learning_rate,
        )
        self.scratch = HistogramScratch(
            members=np.empty(n, np.int32),
            spare=np.empty(n + 2, np.int32),
            terms=np.empty(2 * n),
            row_sums=np.zeros(4 * n_rows),
            touched=np.empty(2 * n_rows + 2, np.int32),
            histograms=aligned_zeros((n_leaves, 3 * width // GROUP * GROUP_SIZE), np.float64),
            scores=np.empty(3 * width),
            nodes=np.zeros(2 * n_leaves, NODE),
        )

    def _bin(self, X: FloatArray, max_bins: int, rng: np.random.Generator) -> None:
        n_rows, n = len(X), len(self.i)
        seen = rng.integers(n, size=_BINNING_PAIRS) if n > _BINNING_PAIRS else slice(None)
        i, j = self.i[seen], self.j[seen]
        percentiles = np.linspace(0, 100, max_bins + 1)[1:-1]
        ranks = np.percentile(np.arange(len(i)), percentiles, method="averaged_inverted_cdf")
        repeats = np.bincount(i, minlength=n_rows), np.bincount(j, minlength=n_rows)
        for feature, x in enumerate(np.ascontiguousarray(X.T)):
            difference = x.take(self.i) - x.take(self.j)
            columns = (
                (x.repeat(repeats[0]), x, self.row_bins[:n_rows]),
                (x.repeat(repeats[1]), x, self.row_bins[n_rows:]),
                (difference[seen], difference, self.pair_bins),
            )
            for block, (sample, values, bins) in enumerate(columns):
                edges, column = _edges(sample, ranks), np.empty(len(values), np.uint8)
                self.edges[block, feature, : len(edges)] = edges
                histogram_split.assign_bins(values, self.edges[block, feature], column)
                bins[:, feature] = column

    def grow(self) -> Tree:
        tables = empty_tables(self.rules.max_leaves)
        n_leaves = histogram_split.grow(self.binned, self.rules, self.draws, self.scratch, tables)
        splits = tables.splits[: n_leaves - 1].copy()
        block, feature = np.divmod(splits[:, COLUMN], self.n_features)
        return Tree(splits, tables.leaves[:n_leaves], self.edges[block, feature, splits[:, THRESHOLD]])


def boost_histograms(pairs: TrainingPairs, spec: HistogramSpec, seed: int) -> Iterator[list[Tree]]:
    """Yield the mean, then one tree after another until the loss stops falling."""
    rng, X, targets = np.random.default_rng(seed), pairs.X, pairs.differences()
    stops_early = spec.stops_early(len(pairs))
    is_held = np.zeros(len(pairs), bool)
    if stops_early:
        is_held[rng.choice(len(pairs), spec.n_held_out(len(pairs)), replace=False)] = True
    mean = float(targets[~is_held].mean())
    grower = HistogramGrower(X, pairs.i[~is_held], pairs.j[~is_held], targets[~is_held] - mean, spec, rng)
    held, held_residuals = ListedPairs(X, X, pairs.i[is_held], pairs.j[is_held]), targets[is_held] - mean
    watched = held_residuals if len(held_residuals) else grower.residuals
    tolerance, losses = spec.tol / pairs.scale / pairs.scale, []

    yield [Tree.constant(mean * pairs.scale)]
    for _ in range(spec.n_trees):
        if stops_early:
            losses.append(np.mean(watched**2) / 2)
            recent = losses[-spec.n_iter_no_change - 1 :]
            if len(recent) > spec.n_iter_no_change and not min(recent[1:]) < recent[0] - tolerance:
                return
        tree = grower.grow()
        held.add([tree.times(-1)], held_residuals)
        yield [tree.times(pairs.scale)]
