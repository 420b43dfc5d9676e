"""Equations 9 to 11: the penalised validation MAE, minimised over weights that sum to 1."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.optimize import brentq, minimize
from scipy.special import xlogy

from pdl_core.arrays import FloatArray, IntArray
from pdl_core.pairwise.weights.evidence import NULL_WEIGHT
from pdl_core.pairwise.weights.interior_point import solve_convex
from pdl_core.pairwise.weights.simplex import Tableau

_EXHAUSTIVE_ANCHORS = 12  # Up to here, every anchor is tried as the largest.
_LINEAR_TRIALS = 12
_QUADRATIC_TRIALS = 4


@dataclass(frozen=True)
class _Penalty:
    """``kld * KL(w || u) - peak * max(w) + squared * |w|^2 + norm * |w|``."""

    kld: float = 0.0
    peak: float = 0.0
    squared: float = 0.0
    norm: float = 0.0

    def value(self, w: FloatArray) -> float:
        squares = w @ w
        divergence = xlogy(w, w * len(w)).sum() if self.kld else 0.0
        return self.kld * divergence - self.peak * w.max() + self.squared * squares + self.norm * squares**0.5

    def gradient(self, w: FloatArray) -> FloatArray:
        gradient = self.kld * (np.log(np.maximum(w, 1e-12) * len(w)) + 1)
        gradient += (2 * self.squared + self.norm / np.linalg.norm(w)) * w
        largest = w == w.max()
        return gradient - self.peak * largest / largest.sum()


class WeightProblem:
    """One validation set's weighting problem, to be solved for one or more penalties.

    Parameters
    ----------
    residuals : ndarray of shape (n_validation, n_anchors)
        Each anchor's prediction minus the target.
    solver : {"fast", "slsqp"}
    formulation : {"paper", "pdll"}
        pdll does not square the L2 norm, and divides the KL term by the number of anchors.
    """

    def __init__(self, residuals: FloatArray, solver: str = "fast", formulation: str = "paper") -> None:
        # Every term is proportional to the residuals' scale, so dividing by it moves no optimum.
        self.residuals = np.ascontiguousarray(residuals / (np.abs(residuals).mean() or 1.0))
        self.solver, self.formulation = solver, formulation
        self.uniform = np.full(residuals.shape[1], 1 / residuals.shape[1])

    def solve(self, kld: float = 0.0, l1: float = 0.0, l2: float = 0.0) -> FloatArray:
        """The weights for the paper's λ (``kld``), λ₁ and λ₂, which are relative to the uniform loss."""
        uniform_loss = self._loss(self.uniform)
        if uniform_loss < 1e-12 or np.ptp(self.residuals, axis=1).max() < 1e-12:
            return self.uniform  # Nothing is left to gain, or nothing tells the anchors apart.
        kld, l1, l2 = kld * uniform_loss, l1 * uniform_loss, l2 * uniform_loss
        if self.formulation == "paper":
            penalty = _Penalty(kld=kld, peak=l1, squared=l2)
        else:
            penalty = _Penalty(kld=kld / len(self.uniform), peak=l1, norm=l2)

        if self.solver == "slsqp":
            weights = self._slsqp(penalty)
        elif penalty.peak:
            weights = self._search_largest(penalty)
        else:
            weights = self._convex(penalty)
        weights = np.where(weights < NULL_WEIGHT, 0.0, weights)
        return weights / weights.sum()

    def _loss(self, w: FloatArray) -> float:
        return float(np.abs(self.residuals @ w).mean())

    def _objective(self, w: FloatArray, penalty: _Penalty) -> float:
        return self._loss(w) + penalty.value(w)

    def _convex(self, penalty: _Penalty, largest: int | None = None) -> FloatArray:
        """The optimum with ``max(w)`` read as the weight of the anchor ``largest``, which is convex."""
        linear = np.zeros(len(self.uniform))
        if largest is not None:
            linear[largest] = -penalty.peak
        if not penalty.norm:
            return solve_convex(self.residuals, linear, penalty.squared, penalty.kld)

        # |w| is the minimum over t of |w|^2 / 2t + t / 2, reached where t = |w|.
        def at(t: float) -> FloatArray:
            return solve_convex(self.residuals, linear, penalty.norm / (2 * t), penalty.kld)

        shortest = np.linalg.norm(self.uniform)
        return at(brentq(lambda t: np.linalg.norm(at(t)) - t, 0.99 * shortest, 1.01, rtol=1e-6))

    def _search_largest(self, penalty: _Penalty) -> FloatArray:
        """``-max(w)`` is concave: take the best of the convex problems of the promising largest anchors."""
        if penalty == _Penalty(peak=penalty.peak):
            start = self._vertex.weights()
            anchors = self._promising(start, penalty, _LINEAR_TRIALS)
            trials = [self._vertex.favouring(anchor, penalty.peak).weights() for anchor in anchors]
        else:
            start = self._convex(replace(penalty, peak=0.0))
            trials = [self._convex(penalty, a) for a in self._promising(start, penalty, _QUADRATIC_TRIALS)]
        return min([start, *trials], key=lambda w: self._objective(w, penalty))

    @cached_property
    def _vertex(self) -> Tableau:
        return Tableau.minimise_loss(self.residuals)

    def _promising(self, start: FloatArray, penalty: _Penalty, count: int) -> IntArray:
        """Anchors that are heavy in ``start``, in turn with those that are good to move far towards."""
        if len(start) <= _EXHAUSTIVE_ANCHORS:
            return np.arange(len(start))
        by_weight = np.argsort(-start, kind="stable")
        halfway = np.abs(self.residuals + (self.residuals @ start)[:, None]).mean(axis=0) / 2
        by_halfway = np.argsort(halfway - penalty.peak * start / 2, kind="stable")
        merged = np.column_stack([by_weight[:count], by_halfway[:count]]).ravel()
        return np.array(list(dict.fromkeys(merged))[:count])

    def _slsqp(self, penalty: _Penalty) -> FloatArray:
        def value_and_gradient(w: FloatArray) -> tuple[float, FloatArray]:
            w = np.maximum(w, 0.0)
            slope = np.sign(self.residuals @ w) @ self.residuals / len(self.residuals)
            return self._objective(w, penalty), slope + penalty.gradient(w)

        sum_to_one = {"type": "eq", "fun": lambda w: w.sum() - 1, "jac": np.ones_like}
        bounds = [(0.0, 1.0)] * len(self.uniform)
        return minimize(
            value_and_gradient, self.uniform, jac=True, method="SLSQP", bounds=bounds, constraints=sum_to_one
        ).x
