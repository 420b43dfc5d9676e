"""Gaussian process regression with a length scale for each feature.

The covariance is ``a * matern52(|s * (x - x')|) + b * x . x' / d + 1``, plus noise. Its parameters maximise
the marginal likelihood under weak log-normal priors. scikit-learn's version holds an n x n x d gradient;
this one needs n x n.
"""

from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve, eigh
from scipy.linalg.lapack import dpotrf, dpotri, dpotrs
from scipy.optimize import minimize
from sklearn.svm import SVR
from sklearn.utils import gen_batches

from pdl_core.arrays import FloatArray
from pdl_core.saving.state import State, floats

TUNING_ROWS = 500  # The parameters are learned on at most this many rows.
_BLOCK_ROWS = 512


@dataclass(frozen=True)
class KernelMember:
    """The posterior mean."""

    # Beyond exact_rows, all rows are projected onto the kernels of n_centres of them.
    exact_rows: ClassVar[int] = 2500
    n_centres: ClassVar[int] = 1000

    centres: FloatArray  # (n_centres, d)
    coefficients: FloatArray  # (n_centres,)
    parameters: FloatArray  # (d + 3,): s, a, b and the noise variance
    intercept: FloatArray = field(default_factory=lambda: np.zeros(1))

    @classmethod
    def fit(cls, X: FloatArray, y: FloatArray, seed: int) -> Self:
        order = np.random.default_rng(seed).permutation(len(X))
        parameters = cls.tune(X[order[:TUNING_ROWS]], y[order[:TUNING_ROWS]])
        if len(X) <= cls.exact_rows:
            return cls._exact(X, y, parameters)

        centres = X[order[: cls.n_centres]]
        values, vectors = eigh(cls.covariance(centres, centres, parameters))
        kept = values > 1e-12 * values[-1]
        whiten = vectors[:, kept] / np.sqrt(values[kept])
        gram, moment = np.zeros((kept.sum(), kept.sum())), np.zeros(kept.sum())
        for block in gen_batches(len(X), _BLOCK_ROWS):
            features = cls.covariance(X[block], centres, parameters) @ whiten
            gram += features.T @ features
            moment += y[block] @ features
        return cls(centres, whiten @ _solve(gram, parameters[-1], moment), parameters)

    @classmethod
    def tune(cls, X: FloatArray, y: FloatArray) -> FloatArray:
        return _most_likely(X, y, X.shape[1], X.shape[1])

    @classmethod
    def n_parameters(cls, n_features: int) -> int:
        return n_features + 3

    @classmethod
    def covariance(cls, A: FloatArray, B: FloatArray, parameters: FloatArray) -> FloatArray:
        scales, (smooth, linear, _) = parameters[:-3], parameters[-3:]
        return smooth * _matern(A * scales, B * scales)[0] + linear / A.shape[1] * A @ B.T + 1

    @classmethod
    def _exact(cls, X: FloatArray, y: FloatArray, parameters: FloatArray) -> Self:
        return cls(X, _solve(cls.covariance(X, X, parameters), parameters[-1], y), parameters)

    def predict(self, X: FloatArray) -> FloatArray:
        blocks = gen_batches(len(X), _BLOCK_ROWS)
        return self.intercept + np.concatenate(
            [self.covariance(X[b], self.centres, self.parameters) @ self.coefficients for b in blocks]
        )

    def get_state(self) -> State:
        return vars(self)

    @classmethod
    def from_state(cls, state: State, n_features: int) -> Self:
        centres = floats(state, "centres", None, n_features)
        return cls(
            centres,
            floats(state, "coefficients", len(centres)),
            floats(state, "parameters", cls.n_parameters(n_features), low=0),
            floats(state, "intercept", 1),
        )


class RobustKernelMember(KernelMember):
    """The same kernel under support vector regression's absolute loss, which suits the MAE better."""

    @classmethod
    def _exact(cls, X: FloatArray, y: FloatArray, parameters: FloatArray) -> Self:
        noise = np.sqrt(parameters[-1])
        machine = SVR(kernel="precomputed", C=1.4 / noise, epsilon=0.4 * noise, max_iter=200 * len(X))
        machine.fit(cls.covariance(X, X, parameters), y)
        coefficients = np.zeros(len(X))
        coefficients[machine.support_] = machine.dual_coef_[0]
        return cls(X, coefficients, parameters, machine.intercept_)


class BroadKernelMember(RobustKernelMember):
    """One length scale for all columns, for tables in which many say a little each."""

    @classmethod
    def tune(cls, X: FloatArray, y: FloatArray) -> FloatArray:
        d = X.shape[1]
        if d > len(X):  # Such a kernel sees only the rows' products, and n columns can hold those.
            values, vectors = eigh(X @ X.T)
            X = vectors * np.sqrt(np.maximum(values, 0))
        scale, smooth, linear, noise = _most_likely(X, y, 1, d)
        return np.r_[np.full(d, scale), smooth, linear * d / X.shape[1], noise]


def _matern(A: FloatArray, B: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The Matérn 5/2 kernel, and its derivative by the squared distance."""
    squared = 5 * np.maximum((A * A).sum(axis=1)[:, None] + (B * B).sum(axis=1) - 2 * A @ B.T, 0.0)
    r = np.sqrt(squared)
    decay = np.exp(-r)
    first = (1 + r) * decay
    return first + squared * decay / 3, -5 / 6 * first


def _solve(matrix: FloatArray, noise: float, rhs: FloatArray) -> FloatArray:
    jitter = 1e-12 * np.trace(matrix)
    return cho_solve(cho_factor(matrix + (noise + jitter) * np.eye(len(matrix))), rhs)


def _most_likely(X: FloatArray, y: FloatArray, n_scales: int, d: int) -> FloatArray:
    """One scale, or one for each column, then a, b and the noise. ``X`` stands for ``d`` standardised columns."""
    prior_mean = np.r_[
        np.full(n_scales, -0.5 * np.log(d) - 0.5), 0.0, np.log(0.1 * X.shape[1] / d), np.log(0.1)
    ]
    prior_std = np.r_[np.full(n_scales, 1.5), 2.0, 3.0, 3.0]

    def cost(logs: FloatArray) -> tuple[float, FloatArray]:
        value, gradient = negative_log_likelihood(logs, X, y)
        z = (logs - prior_mean) / prior_std
        return value + z @ z / 2, gradient + z / prior_std

    bounds = [(-9, 4)] * n_scales + [(-7, 7), (-10, 5), (-13, 2)]
    options = {"maxiter": 30, "ftol": 1e-4}
    return np.exp(minimize(cost, prior_mean, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x)


def negative_log_likelihood(logs: FloatArray, X: FloatArray, y: FloatArray) -> tuple[float, FloatArray]:
    """The value without its constant, and the gradient by the parameters' logarithms."""
    Z, (smooth, linear, noise) = X * np.exp(logs[:-3]), np.exp(logs[-3:])
    matern, slope = _matern(Z, Z)
    products = X @ X.T / X.shape[1]
    factor, failed = dpotrf(smooth * matern + linear * products + 1 + noise * np.eye(len(X)), lower=1)
    if failed:
        return 1e10, np.zeros_like(logs)
    alpha = dpotrs(factor, y, lower=1)[0]
    half = dpotri(factor, lower=1)[0]
    # Each derivative is half the sum of W times the covariance's own derivative.
    W = half + half.T - np.diag(half.diagonal()) - np.outer(alpha, alpha)
    H = W * slope
    by_scales = 2 * smooth * (H.sum(axis=1) @ (Z * Z) - (Z * (H @ Z)).sum(axis=0))
    if len(logs) == 4:  # one scale for all columns
        by_scales = by_scales.sum(keepdims=True)
    by_others = [smooth * np.vdot(W, matern), linear * np.vdot(W, products), noise * np.trace(W)]
    return y @ alpha / 2 + np.log(factor.diagonal()).sum(), np.r_[by_scales, np.divide(by_others, 2)]
