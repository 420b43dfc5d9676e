"""How local the pairs and the anchors are, and choosing that from rows that a few trial trees leave out."""

from dataclasses import dataclass
from itertools import islice

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor

from pdl_core.arrays import FloatArray, IntArray
from pdl_core.errors import InputError
from pdl_core.inner_splits import inner_splits
from pdl_core.pairwise.local.metric import Distance, Metric
from pdl_core.pairwise.local.votes import middle_mean, tree_votes
from pdl_core.trees import LocalDraws, NativePairModel


@dataclass(frozen=True)
class Locality:
    n_anchors: int  # a query's anchors are among this many nearest rows
    n_near: int  # and a row's near partners among this many
    near_share: float  # of the partners; the others are any rows
    stretch: float  # trees understate differences, so theirs are multiplied by this


# From clean tables to noisy ones.
CHOICES = (Locality(5, 10, 0.9, 1.15), Locality(12, 16, 0.85, 1.1), Locality(32, 32, 0.75, 1.0))
DEFAULT = CHOICES[2]

_FEWEST_ROWS = 20  # or groups; fewer tell the choices apart by chance alone
_TRIAL_TREES, _TRIAL_PAIRS, _TRIAL_ROWS = 8, 4, 600
_TRIAL_NEAR = 24  # between the choices, so that the trial trees favour none
_CAUTION = 0.5  # standard errors by which a choice must beat the default


@dataclass(frozen=True)
class LocalitySearch:
    """The search for a `Locality` on the distinct training rows, which are in random order."""

    X: FloatArray
    y: FloatArray
    weights: FloatArray
    groups: IntArray | None
    times: IntArray | None
    neighbors: IntArray
    metric: Metric
    distance: Distance | None

    def choose(self, seed: int, n_jobs: int) -> Locality:
        """Try each choice's anchors on the same small forests, until ``_TRIAL_ROWS`` rows have been held out."""
        if len(self.y if self.groups is None else np.unique(self.groups)) < _FEWEST_ROWS:
            return DEFAULT
        n_folds = -(-5 * _TRIAL_ROWS // len(self.y))
        try:
            folds = islice(inner_splits(len(self.y), seed, groups=self.groups, times=self.times), n_folds)
        except InputError:  # no row has an earlier one to be predicted from
            return DEFAULT
        Z = self.metric.standardise(self.X)
        errors = np.hstack(
            [
                self._errors(Z, kept, held[: 2 * _TRIAL_ROWS], seed + 1 + fold, n_jobs)
                for fold, (kept, held) in enumerate(folds)
            ]
        )
        excess = errors - errors[CHOICES.index(DEFAULT)]
        standard_error = excess.std(axis=1) / np.sqrt(errors.shape[1])
        scores = excess.mean(axis=1) + _CAUTION * standard_error
        return CHOICES[scores.argmin()] if scores.min() < 0 else DEFAULT

    def _errors(self, Z: FloatArray, kept: IntArray, held: IntArray, seed: int, n_jobs: int) -> FloatArray:
        """The weighted error of each choice's anchors at each held-out row, (n_choices, n_held)."""
        weights = np.zeros(len(self.y))
        weights[kept] = self.weights[kept]
        neighbors = self.neighbors[:, :_TRIAL_NEAR]
        draws = LocalDraws.among(
            neighbors, weights, DEFAULT.near_share, _TRIAL_PAIRS * len(kept), self.metric.extended_relevance
        )
        model = NativePairModel(ExtraTreesRegressor(_TRIAL_TREES), n_jobs, seed).fit_local(Z, self.y, draws)
        search = self.metric.search(self.X[kept], self.distance)
        nearest = kept[search(self.X[held], min(CHOICES[-1].n_anchors, len(kept)))[1]]
        errors = []
        for choice in CHOICES:
            found = tree_votes(model, Z[held], Z, self.y, nearest[:, : choice.n_anchors], choice.stretch)
            predicted = middle_mean(found.votes, found.weights(weights[nearest]))
            errors.append(np.abs(predicted - self.y[held]))
        return np.array(errors) * self.weights[held] / (np.ptp(self.y) or 1.0)
