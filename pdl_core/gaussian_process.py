"""Gaussian process regression with a length scale for each feature.

The covariance is ``a * matern52(|s * (x - x')|) + b * x . x' / d + 1``, plus noise. Its parameters maximise
the marginal likelihood under weak log-normal priors. scikit-learn's version holds an n x n x d gradient;
this one needs n x n.
"""

from math import factorial

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.linalg.lapack import dpotrf, dpotri, dpotrs
from scipy.optimize import minimize

from pdl_core.arrays import FloatArray
from pdl_core.trees.kernels.jit import kernel

_BLOCK_ROWS = 64
_HALVINGS = 6
_SERIES = tuple(1 / factorial(k) for k in reversed(range(10)))  # of exp; they give the kernel to 1e-13
_FARTHEST = 50.0  # The Matérn kernel is below 1e-18 there.


def covariance(A: FloatArray, B: FloatArray, parameters: FloatArray) -> FloatArray:
    """Between the rows of ``A`` and ``B``, without noise. ``parameters`` are s, a, b and the noise variance."""
    scales, (smooth, linear, _) = parameters[:-3], parameters[-3:]
    return smooth * _matern(A * scales, B * scales)[0] + linear / A.shape[1] * A @ B.T + 1


def posterior_mean(
    A: FloatArray, B: FloatArray, parameters: FloatArray, coefficients: FloatArray
) -> FloatArray:
    """``covariance(A, B, parameters) @ coefficients``, in a fifth of the time."""
    scales, (smooth, linear, _) = parameters[:-3], parameters[-3:]
    mean = linear / A.shape[1] * A @ (coefficients @ B) + coefficients.sum()
    A, B, weights = A * scales, B[coefficients != 0] * scales, smooth * coefficients[coefficients != 0]
    a, b, scratch = (A * A).sum(axis=1), (B * B).sum(axis=1), np.empty((_BLOCK_ROWS, len(B)))
    for at in range(0, len(A), _BLOCK_ROWS):
        block = slice(at, at + _BLOCK_ROWS)
        values = np.matmul(A[block], B.T, out=scratch[: len(a[block])])
        _matern_in_place(values, a[block], b)
        mean[block] += values @ weights
    return mean


@kernel
def _matern_in_place(products: FloatArray, a: FloatArray, b: FloatArray) -> None:
    """Turn the rows' ``products`` (m, n) into the kernel, given their squared lengths ``a`` (m,) and ``b`` (n,)."""
    for i in range(len(a)):
        row, length = products[i], a[i]
        for j in range(len(b)):
            row[j] = min(np.sqrt(5 * max(length + b[j] - 2 * row[j], 0.0)), _FARTHEST)
        for j in range(len(b)):
            # Unlike a call of exp, a series and repeated squaring compile to vector instructions.
            r, x, odd, even = row[j], row[j] / 2**_HALVINGS, _SERIES[0], _SERIES[1]
            for k in range(2, len(_SERIES), 2):  # two sums, which do not wait for each other
                odd, even = _SERIES[k] + odd * (x * x), _SERIES[k + 1] + even * (x * x)
            decay = even - x * odd
            for _ in range(_HALVINGS):
                decay *= decay
            row[j] = (1 + r + r * r * (1 / 3)) * decay


def _matern(A: FloatArray, B: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The Matérn 5/2 kernel, and its derivative by the squared distance."""
    squared = 5 * np.maximum((A * A).sum(axis=1)[:, None] + (B * B).sum(axis=1) - 2 * A @ B.T, 0.0)
    r = np.sqrt(squared)
    decay = np.exp(-r)
    first = (1 + r) * decay
    return first + squared * decay / 3, -5 / 6 * first


def solve(matrix: FloatArray, noise: float, rhs: FloatArray) -> FloatArray:
    jitter = 1e-12 * np.trace(matrix)
    return cho_solve(cho_factor(matrix + (noise + jitter) * np.eye(len(matrix))), rhs)


def most_likely(
    X: FloatArray, y: FloatArray, n_scales: int, d: int, *, scale_std: float = 1.5, n_steps: int = 30
) -> FloatArray:
    """One scale, or one for each column, then a, b and the noise. ``X`` stands for ``d`` standardised columns."""
    prior_mean = np.r_[
        np.full(n_scales, -0.5 * np.log(d) - 0.5), 0.0, np.log(0.1 * X.shape[1] / d), np.log(0.1)
    ]
    prior_std = np.r_[np.full(n_scales, scale_std), 2.0, 3.0, 3.0]

    def cost(logs: FloatArray) -> tuple[float, FloatArray]:
        value, gradient = negative_log_likelihood(logs, X, y)
        z = (logs - prior_mean) / prior_std
        return value + z @ z / 2, gradient + z / prior_std

    bounds = [(-9, 4)] * n_scales + [(-7, 7), (-10, 5), (-13, 2)]
    options = {"maxiter": n_steps, "ftol": 1e-4}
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
