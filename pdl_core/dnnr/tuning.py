"""Choosing the scaling, k, k′ and the ridge by the error on held-out rows."""

from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from pdl_core.arrays import FloatArray, IntArray
from pdl_core.dnnr.neighbors import twin_groups
from pdl_core.dnnr.scaling import average_scales, learn_distances, learn_relevance
from pdl_core.dnnr.taylor import Form, Scales, TaylorModel
from pdl_core.inner_splits import N_FOLDS, inner_splits

HELD_OUT_ROWS = 600  # folds are added until they hold about this many rows, and none holds more
K_GRID = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128)
RIDGE_GRID = (1e-4, 0.01, 0.1, 0.5, 2.5, 12.0)
MAX_K_PRIME = 256
POWER = 1.5  # of the errors compared: below 2, so that one wild row does not settle the choice
HOPELESS = 3  # a scaling with this many times the lowest error is not refined
LARGE_ROWS = 30_000  # from here on more neighbours cost seconds, and must earn them


class Request(NamedTuple):
    """What the user fixed. None is left to the search."""

    k: int | None
    k_prime: int | None
    ridge: float | None


class Hyperparameters(NamedTuple):
    """Settings, and their error on the held-out rows, in the units of a mean squared error."""

    k: int
    k_prime: int
    ridge: float
    error: float


class TuningFold(NamedTuple):
    """The rows on each side of one split."""

    train: IntArray
    held_out: IntArray


@dataclass(frozen=True)
class Problem:
    """The standardised ``X`` (n, d) and ``y`` (n,), and what is asked of the search."""

    X: FloatArray
    y: FloatArray
    form: Form
    request: Request
    n_jobs: int
    groups: IntArray | None = None
    times: IntArray | None = None
    n_twins: int = 1  # how often nearly every row is repeated: neighbourhoods need that many times the rows


def tune(
    problem: Problem, start: Scales, learn: bool, rng: np.random.Generator, most_folds: int = N_FOLDS
) -> tuple[Scales, Hyperparameters]:
    """Choose whatever the request leaves open and, if ``learn``, better scales than ``start``."""
    (n, d), request = problem.X.shape, problem.request
    learn = learn and d > 1
    ridge = 0.1 if request.ridge is None else request.ridge
    untuned = Hyperparameters(request.k or 3, request.k_prime or n - 1, ridge, np.nan)
    if n < N_FOLDS or (not learn and None not in request):
        return start, untuned

    groups = twin_groups(problem.X, rng)
    if groups.max() + 1 < N_FOLDS:  # so few distinct rows that a new one will be a replicate too
        groups = np.arange(n)
    problem = replace(problem, n_twins=min(int(np.quantile(np.bincount(groups), 0.1)), K_GRID[-1]))
    if problem.groups is not None:
        groups = problem.groups
    folds = make_folds(groups if problem.times is None else problem.groups, problem.times, n, rng)[
        :most_folds
    ]
    if not folds:
        return start, untuned

    # Scales are compared at first order, where a trial is cheap.
    linear = problem
    if problem.form.order != "1":
        linear = replace(
            problem, form=replace(problem.form, order="1"), request=Request(request.k, None, None)
        )
    # Among few rows, the held-out ones need nearly every gradient anyway, so a large k is free to try.
    folds, max_k = _affordable(folds, d, request.k or (32 if n < 4000 else 4))
    best = ScalingTrial(linear, folds, [start] * len(folds), max_k)
    if learn:
        best = _best_scaling(best, groups, rng)
    scales = average_scales(best.scales)

    best.widen()
    if linear is problem:
        best.walk()
        best.widen()
        choice = best.choice
    else:
        choice = _at_higher_order(problem, best, int(np.count_nonzero(scales.relevance)))

    # Held-out rows had no twins to go by, but a query may have some: it should average them.
    return scales, choice._replace(k=request.k or max(choice.k, problem.n_twins))


def make_folds(
    groups: IntArray | None, times: IntArray | None, n_rows: int, rng: np.random.Generator
) -> list[TuningFold]:
    """The first inner splits that hold out about 600 rows, less those with too few rows to train on."""
    n_folds, seed = max(N_FOLDS, n_rows // HELD_OUT_ROWS), int(rng.integers(2**31))
    folds: list[TuningFold] = []
    for train, held in islice(
        inner_splits(n_rows, seed, groups=groups, times=times, n_folds=n_folds), N_FOLDS
    ):
        # The smallest training set caps every fold's neighbourhoods.
        if (
            len(train) >= max(2, n_rows / 3)
            and sum(len(fold.held_out) for fold in folds) < 0.9 * HELD_OUT_ROWS
        ):
            folds.append(TuningFold(train, rng.permutation(held)[:HELD_OUT_ROWS]))
    return folds


class ScalingTrial:
    """One scaling per fold, learned without that fold's held-out rows, and the best settings so far."""

    def __init__(self, problem: Problem, folds: list[TuningFold], scales: list[Scales], max_k: int) -> None:
        self.problem, self.folds, self.scales, self.max_k = problem, folds, scales, max_k
        X, y, request = problem.X, problem.y, problem.request
        self._models = [
            TaylorModel(X[fold.train], y[fold.train], its_scales, problem.form)
            for fold, its_scales in zip(folds, scales, strict=True)
        ]
        self._n_train = min(len(fold.train) for fold in folds)
        self._large = len(y) >= LARGE_ROWS
        n_terms = max(model.n_terms for model in self._models)
        base = min(3 * n_terms, n_terms + 80) + 12
        usual = min(base * problem.n_twins, MAX_K_PRIME)
        if request.ridge == 0:  # only a ridge copes with fewer rows than terms
            usual = max(usual, base)
        self._max_k_prime = min(self._n_train - 1, max(usual, 48 if self._large else MAX_K_PRIME))
        self._ridges = RIDGE_GRID if request.ridge is None else (request.ridge,)
        self.choice = self._evaluate(max(1, min(request.k_prime or usual, self._n_train - 1)), self._ridges)

    def widen(self) -> None:
        """Try larger k for as long as the best is among the largest tried."""
        limit = 16 if self._large or self._models[0].n_terms > 40 else 64
        while self.problem.request.k is None and self.max_k < limit and self.choice.k >= 0.75 * self.max_k:
            self.max_k *= 4
            self.choice = self._evaluate(self.choice.k_prime, self._nearby_ridges())

    def walk(self) -> None:
        """Double k′ for as long as that helps; if it never does, halve it."""
        start = self.choice
        for factor in (2, 0.5):
            while self.problem.request.k_prime is None:
                k_prime = min(max(int(self.choice.k_prime * factor), 3), self._max_k_prime)
                if 0.85 < k_prime / self.choice.k_prime < 1.15:
                    break
                other = self._evaluate(k_prime, self._nearby_ridges())
                if other.error >= 0.99 * self.choice.error - 1e-12:
                    break
                self.choice = other
            if self.choice is not start:
                break

    def _nearby_ridges(self) -> tuple[float, ...]:
        at = self._ridges.index(self.choice.ridge)
        return self._ridges[max(at - 1, 0) : at + 2]

    def _evaluate(self, k_prime: int, ridges: tuple[float, ...]) -> Hyperparameters:
        """The best k and ridge at this k′; among many rows, the smallest k that is nearly the best."""
        fixed = self.problem.request.k
        ks = np.unique(
            np.minimum([fixed] if fixed else [k for k in K_GRID if k <= self.max_k], self._n_train)
        )
        misses = []
        for model, fold in zip(self._models, self.folds, strict=True):
            X, y = self.problem.X[fold.held_out], self.problem.y[fold.held_out]
            local = model.predict_locally(X, ks[-1], k_prime, ridges, self.problem.n_jobs).predictions
            misses.append(np.abs(local.cumsum(axis=1)[:, ks - 1] / ks[:, None] - y[:, None, None]))
        errors = np.mean(np.concatenate(misses) ** POWER, axis=0) ** (2 / POWER)  # (k, ridge)
        by_k = errors.min(axis=1)
        good_enough = 1.02 * by_k.min() + 1e-5 if self._large else by_k.min()
        at_k = np.argmax(by_k <= good_enough)
        return Hyperparameters(int(ks[at_k]), k_prime, ridges[errors[at_k].argmin()], float(by_k[at_k]))


def _best_scaling(standard: ScalingTrial, groups: IntArray, rng: np.random.Generator) -> ScalingTrial:
    """The best of equal scales, relevances, and the poster's objective climbed from either."""
    problem, folds = standard.problem, standard.folds
    X, y, max_k = problem.X, problem.y, standard.max_k
    relevances = [learn_relevance(X[f.train], y[f.train], groups[f.train], rng) for f in folds]
    relevant = ScalingTrial(problem, folds, relevances, max_k)
    trials = [standard, relevant]
    lowest = min(standard.choice.error, relevant.choice.error)
    for origin in (standard, relevant):
        if origin.choice.error <= HOPELESS * lowest:
            pairs = zip(folds, origin.scales, strict=True)
            scales = [
                learn_distances(X[f.train], y[f.train], start, rng, problem.n_twins) for f, start in pairs
            ]
            trials.append(ScalingTrial(problem, folds, scales, max_k))
    return min(trials, key=lambda trial: trial.choice.error)


def _at_higher_order(problem: Problem, linear: ScalingTrial, n_features: int) -> Hyperparameters:
    """Search again at the order asked for, under the scales that won at first order."""
    folds, max_k = _affordable(
        linear.folds, problem.form.n_terms(n_features), max(linear.choice.k, min(linear.max_k, 32))
    )
    trial = ScalingTrial(problem, folds, linear.scales[: len(folds)], max_k)
    trial.walk()
    if trial.choice.k == max_k:  # no more were tried, so go by the first order
        return trial.choice._replace(k=max(max_k, linear.choice.k))
    return trial.choice


def _affordable(folds: list[TuningFold], n_terms: int, max_k: int) -> tuple[list[TuningFold], int]:
    """Fewer held-out rows, and fewer neighbours for each, where a least-squares fit is dear."""
    n_fits = max(800, 6_000_000 // n_terms**2)
    n_train = len(folds[0].train)
    if n_train <= n_fits:
        return folds[: n_fits // n_train], max_k
    n_held_out = max(200, n_fits // max_k)
    if max_k * n_held_out > n_fits:
        max_k = 16 if 16 * n_held_out <= n_fits else 4
    return [TuningFold(folds[0].train, folds[0].held_out[:n_held_out])], max_k
