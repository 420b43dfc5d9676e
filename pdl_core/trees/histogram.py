"""HistGradientBoostingRegressor on pairs: its bins, its held-out pairs and its early stopping."""

from collections.abc import Iterator
from math import ceil, frexp

import numpy as np
from scipy.linalg.blas import dasum

from pdl_core.arrays import FloatArray, IntArray

from .growers import TrainingPairs, aligned_zeros, draw_state, empty_tables
from .kernels import histogram_split
from .kernels.common import TreeDraws
from .kernels.histogram_split import (
    BINS,
    GROUP,
    NODE,
    WORD,
    BinnedPairs,
    HistogramRules,
    HistogramScratch,
)
from .prediction import Tree
from .spec import MAX_PAIRS, HistogramSpec

_BINNING_PAIRS = 200_000  # scikit-learn places its bins on a sample of this size
_FEW_PAIRS = 10_000


def _edges(values: FloatArray, ranks: IntArray) -> FloatArray:
    """Midpoints between a column's sorted values or, where it has too many, between those at two ``ranks``."""
    rises = values[1:] != values[:-1]
    if np.count_nonzero(rises) <= ranks.shape[1]:
        return np.unique((values[:-1][rises] + values[1:][rises]) / 2)
    below, above = values[ranks]
    return np.unique(above - (above - below) / 2)


class HistogramGrower:
    """Bins the pairs once, then grows trees on the first ``n_training`` and updates the residuals of all."""

    def __init__(
        self,
        X: FloatArray,
        i: IntArray,
        j: IntArray,
        residuals: FloatArray,
        n_training: int,
        spec: HistogramSpec,
        rng: np.random.Generator,
    ) -> None:
        self.i, self.j, self.residuals = i, j, residuals
        (n_rows, self.n_features), n = X.shape, len(i)
        width, n_padded = ceil(self.n_features / GROUP) * GROUP, ceil(n / WORD) * WORD
        self.terms, self.exponent = np.empty(n_training, np.int64), -np.inf
        self.row_bins, self.pair_bins = (
            np.zeros((2 * n_rows, width), np.uint8),
            np.zeros((n, width), np.uint8),
        )
        # A group of slots costs as much as its slot with the most bins, so alike features are grouped.
        self.features = np.argsort(-np.count_nonzero(np.diff(np.sort(X, axis=0), axis=0), axis=0))
        self.slot_bins = aligned_zeros((3 * width, n_padded), np.uint8)
        self.edges = np.full((3, width, BINS), np.inf)
        self._bin(X[:, self.features], spec.max_bins, rng)
        group_bins = np.isfinite(self.edges).sum(axis=2).reshape(-1, GROUP).max(axis=1) + 1
        starts = GROUP * np.append(0, group_bins.cumsum())
        columns = (self.n_features * np.arange(3)[:, None] + np.resize(self.features, width)).ravel()
        bins = self.row_bins, self.pair_bins, self.slot_bins, self.edges.reshape(-1, BINS)
        self.binned = BinnedPairs(*bins, columns, starts, i, j, residuals, self.terms)
        slots = (width * np.array(spec.blocks)[:, None] + np.argsort(self.features)).flatten()
        self.draws = TreeDraws(slots, draw_state(rng))
        n_leaves = spec.most_leaves(n_training)
        self.rules = HistogramRules(
            min(spec.max_depth or MAX_PAIRS, MAX_PAIRS),
            min(spec.min_samples_leaf, MAX_PAIRS),
            n_leaves,
            ceil(spec.max_features * len(slots)),
            spec.l2_regularization,
            spec.learning_rate,
            max(12, n_training.bit_length()),
        )
        self.scratch = HistogramScratch(
            leaves=aligned_zeros((n_padded,), np.min_scalar_type(n_leaves - 1)),
            members=np.empty(n_padded + WORD, np.int32),
            totals=np.empty((n_leaves, GROUP)),
            values=np.empty(n_leaves),
            steps=np.empty(n_leaves, np.int64),
            row_sums=np.zeros(2 * n_rows, np.int64),
            histograms=aligned_zeros((n_leaves, starts[-1]), np.int64),
            scores=np.empty(3 * width),
            nodes=np.zeros(2 * n_leaves, NODE),
        )

    def _bin(self, X: FloatArray, max_bins: int, rng: np.random.Generator) -> None:
        n, width, n_pairs = len(self.terms), self.edges.shape[1], len(self.i)
        seen = rng.integers(n, size=_BINNING_PAIRS) if n > _BINNING_PAIRS else slice(n)
        percentiles = np.linspace(0, 100, max_bins + 1)[1:-1]
        places = np.percentile(np.arange(min(n, _BINNING_PAIRS)), percentiles, method="averaged_inverted_cdf")
        ranks = np.array([np.floor(places), np.ceil(places)], np.intp)
        sides = i, j = self.i.astype(np.intp), self.j.astype(np.intp)
        repeats = [np.bincount(rows[seen], minlength=len(X)) for rows in sides]
        row_bins, slot_bins = self.row_bins.reshape(2, -1, width), self.slot_bins.reshape(3, width, -1)
        for feature, x in enumerate(np.ascontiguousarray(X.T)):
            for block, counts in enumerate(repeats):
                order = np.flatnonzero(counts)[x[counts > 0].argsort()]
                edges = _edges(x[order], counts[order].cumsum().searchsorted(ranks, "right"))
                self.edges[block, feature, : len(edges)] = edges
                row_bins[block, :, feature] = bins = edges.searchsorted(x).astype(np.uint8)
                slot_bins[block, feature, :n_pairs] = bins.take(sides[block])
            difference = x.take(i) - x.take(j)
            edges = _edges(np.sort(difference[seen]), ranks)
            self.edges[2, feature, : len(edges)] = edges
            histogram_split.assign_bins(difference, self.edges[2, feature], slot_bins[2, feature])
        self.pair_bins[:] = slot_bins[2, :, :n_pairs].T

    def grow(self) -> Tree:
        tables, thresholds = empty_tables(self.rules.max_leaves), np.empty(self.rules.max_leaves)
        new_terms = self._renew_terms()
        n_leaves = histogram_split.grow(
            self.binned,
            self.rules,
            self.draws,
            self.scratch,
            tables,
            thresholds,
            2.0**self.exponent,
            new_terms,
        )
        return Tree(tables.splits[: n_leaves - 1], tables.leaves[:n_leaves], thresholds[: n_leaves - 1])

    def _renew_terms(self) -> bool:
        """Round the residuals anew if their sums could overflow, or have shrunk by over two bits.

        A few pairs are rounded anew for each tree, through float32, and so break ties as in scikit-learn.
        """
        bits, residuals = self.rules.count_bits, self.residuals[: len(self.terms)]
        exponent = min(62 - bits - frexp(dasum(residuals))[1], 200)
        if 0 <= exponent - self.exponent <= 2 and len(self.terms) > _FEW_PAIRS:
            return False
        self.exponent, gradients = exponent, residuals.astype(np.float32).astype(np.float64)
        self.terms[:] = (np.rint(gradients * 2.0**exponent).astype(np.int64) << bits) + 1
        return True


def boost_histograms(pairs: TrainingPairs, spec: HistogramSpec, seed: int) -> Iterator[list[Tree]]:
    """Yield the mean, then one tree after another until the loss stops falling."""
    rng, X, targets = np.random.default_rng(seed), pairs.X, pairs.differences()
    stops_early = spec.stops_early(len(pairs))
    is_held = np.zeros(len(pairs), bool)
    if stops_early:
        is_held[rng.choice(len(pairs), spec.n_held_out(len(pairs)), replace=False)] = True
    mean, order = float(targets[~is_held].mean()), np.argsort(is_held, kind="stable")
    residuals, n_training = targets[order] - mean, int(np.count_nonzero(~is_held))
    grower = HistogramGrower(X, pairs.i[order], pairs.j[order], residuals, n_training, spec, rng)
    watched = residuals[n_training:] if is_held.any() else residuals
    tolerance, losses = spec.tol / pairs.scale / pairs.scale, []

    yield [Tree.constant(mean * pairs.scale)]
    for _ in range(spec.n_trees):
        if stops_early:
            losses.append(watched @ watched / len(watched) / 2)
            recent = losses[-spec.n_iter_no_change - 1 :]
            if len(recent) > spec.n_iter_no_change and not min(recent[1:]) < recent[0] - tolerance:
                return
        yield [grower.grow().times(pairs.scale)]
