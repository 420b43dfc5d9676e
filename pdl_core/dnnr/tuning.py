"""Choosing the scaling, k, k′ and the ridge by the error on held-out rows."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pdl_core.arrays import FloatArray, IntArray
from pdl_core.dnnr import scaling
from pdl_core.dnnr.neighbors import twin_groups
from pdl_core.dnnr.taylor import Form, Scales, TaylorModel

N_FOLDS = 5
HELD_OUT_ROWS = 600  # folds are added until they hold this many rows, and none holds more
K_GRID = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128)
RIDGE_GRID = (1e-4, 0.01, 0.1, 0.5, 2.5, 12.0)
MIN_GAIN = 0.01
MAX_K_PRIME = 256
NEIGHBOR_BUDGET = 4_000_000


@dataclass(frozen=True)
class Request:
    """What the user fixed. None is left to the search."""

    k: int | None
    k_prime: int | None
    ridge: float | None


class Choice(NamedTuple):
    """Settings, and their mean squared error on the held-out rows."""

    k: int
    k_prime: int
    ridge: float
    error: float


class Fold(NamedTuple):
    train: IntArray
    held_out: IntArray


def tune(
    X: FloatArray,
    y: FloatArray,
    start: Scales,
    learn_scales: bool,
    form: Form,
    request: Request,
    rng: np.random.Generator,
    n_jobs: int,
) -> tuple[Scales, Choice]:
    """Choose whatever is open for the standardised ``X`` (n, d) and ``y`` (n,)."""
    nothing_open = not learn_scales and None not in (request.k, request.k_prime, request.ridge)
    if nothing_open or len(y) < N_FOLDS:
        ridge = 0.1 if request.ridge is None else request.ridge
        return start, Choice(request.k or 3, request.k_prime or len(y) - 1, ridge, np.nan)
    groups = twin_groups(X, rng)
    if groups.max() < 2 * N_FOLDS:  # so few sites that a new row will be a replicate too
        groups = np.arange(len(y))
    folds = make_folds(groups, rng)

    def trial(scales: list[Scales]) -> Trial:
        return Trial(X, y, folds, scales, form, request, n_jobs)

    trials = [trial([start] * len(folds))]
    if learn_scales and X.shape[1] > 1:
        found = [scaling.learn_relevance(X[f.train], y[f.train], groups[f.train], rng) for f in folds]
        found = [r * (r > scaling.PRUNE) for r in found]
        trials.append(trial([Scales(r, r) for r in found]))
        for t in trials[:2]:
            trials.append(
                trial(
                    [
                        scaling.learn_distances(X[f.train], y[f.train], m.scales, rng)
                        for f, m in zip(folds, t.models)
                    ]
                )
            )
    best = min(trials, key=lambda t: t.best.error)
    best.refine()
    return best.mean_scales(), best.best


def make_folds(groups: IntArray, rng: np.random.Generator) -> list[Fold]:
    """Split rows so that a group stays together."""
    n_groups = int(groups.max()) + 1
    n_parts = min(max(N_FOLDS, len(groups) // HELD_OUT_ROWS), n_groups)
    part = rng.permutation(n_groups)[groups] % n_parts
    folds: list[Fold] = []
    while len(folds) < min(n_parts, N_FOLDS) and sum(len(f.held_out) for f in folds) < 0.9 * HELD_OUT_ROWS:
        inside = part == len(folds)
        folds.append(Fold(np.flatnonzero(~inside), rng.permutation(np.flatnonzero(inside))[:HELD_OUT_ROWS]))
    return folds


class Trial:
    """One way of scaling, learned in each fold without its held-out rows, and its best settings so far."""

    def __init__(self, X, y, folds, scales, form, request, n_jobs) -> None:
        self.request = request
        self.models = [
            TaylorModel(X[f.train], y[f.train], s, form, n_jobs) for f, s in zip(folds, scales, strict=True)
        ]
        self.held_out = [(X[f.held_out], y[f.held_out]) for f in folds]
        self.n_train = min(len(f.train) for f in folds)
        n_terms = int(np.mean([model.n_terms for model in self.models]))
        usual = 3 * n_terms + 12
        self.max_k_prime = min(self.n_train - 1, max(usual, min(MAX_K_PRIME, NEIGHBOR_BUDGET // len(y))))
        self.max_k = 16 if len(y) < 4000 else 4
        self.best = self._evaluate(min(request.k_prime or usual, self.n_train - 1))

    def refine(self) -> None:
        self._widen()
        if self.request.k_prime is None and not self._walk(2.0):
            self._walk(0.5)
        self._widen()

    def mean_scales(self) -> Scales:
        if len(self.models) == 1:
            return self.models[0].scales
        distance = np.mean([m.scales.distance for m in self.models], axis=0)
        relevance = np.mean([m.scales.relevance for m in self.models], axis=0)
        keep = relevance > scaling.PRUNE / 2 * relevance.max()
        return Scales(distance * keep, relevance * keep)

    def _widen(self) -> None:
        while self.request.k is None and self.best.k == self.max_k < K_GRID[-1]:
            self.max_k *= 2
            self.best = self._evaluate(self.best.k_prime)

    def _walk(self, factor: float) -> bool:
        moved = False
        while (
            k_prime := min(max(int(self.best.k_prime * factor), 3), self.max_k_prime)
        ) != self.best.k_prime:
            choice = self._evaluate(k_prime)
            if choice.error >= (1 - MIN_GAIN) * self.best.error - 1e-12:
                break
            self.best, moved = choice, True
        return moved

    def _evaluate(self, k_prime: int) -> Choice:
        request = self.request
        ks = np.array([request.k] if request.k else [k for k in K_GRID if k <= self.max_k])
        ks = np.unique(np.minimum(ks, self.n_train))
        ridges = RIDGE_GRID if request.ridge is None else (request.ridge,)
        squared = []
        for model, (X, y) in zip(self.models, self.held_out, strict=True):
            neighbors = model.nearest(X, ks[-1])[1]
            anchors, place = model.distinct(neighbors)
            local = model.local_predictions(X, neighbors, model.expand(anchors, k_prime, ridges), place)
            predicted = local.cumsum(axis=1)[:, ks - 1] / ks[:, None]
            squared.append(np.square(predicted - y[:, None, None]))
        errors = np.concatenate(squared).mean(axis=0)
        at_k, at_ridge = np.unravel_index(errors.argmin(), errors.shape)
        return Choice(int(ks[at_k]), k_prime, ridges[at_ridge], float(errors[at_k, at_ridge]))
