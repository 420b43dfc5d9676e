"""A primal-dual interior-point method (Mehrotra's) for the convex weighting problems.

With R w = p - q and x = [w, p, q] >= 0, the problem is

    minimise  mean(p + q) + linear . w + squared |w|^2 + kld sum(w log w)
    subject to  R w - p + q = 0,  sum(w) = 1.

The Hessian is diagonal, so a Newton step needs one Cholesky factor, of the smaller side of R.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg.blas import dsyrk
from scipy.linalg.lapack import dpotrf, dpotrs

from pdl_core.arrays import FloatArray

_Solver = Callable[[FloatArray, FloatArray], tuple[FloatArray, FloatArray]]

_MAX_ITERATIONS = 100
_TOLERANCE = 1e-10


def solve_convex(residuals: FloatArray, linear: FloatArray, squared: float, kld: float) -> FloatArray:
    """The optimal weights, of shape (k,), for residuals of shape (m, k) and about unit size."""
    m, k = residuals.shape
    # As the weights sum to 1, each row's mean can move to the right-hand side. That conditions A far better.
    row_means = residuals.mean(axis=1)
    A = np.vstack([residuals - row_means[:, None], np.ones(k)])
    b = np.append(-row_means, 1.0)
    cost = np.concatenate([linear, np.full(2 * m, 1 / m)])

    x = np.concatenate([np.full(k, 1 / k), np.maximum(row_means, 0) + 0.3, np.maximum(-row_means, 0) + 0.3])
    z = np.concatenate([np.full(k, 0.5 * k / m + np.abs(linear).max()), np.full(2 * m, 1 / m)])
    y = np.zeros(m + 1)
    best, best_error = x[:k], np.inf
    for _ in range(_MAX_ITERATIONS):
        w = x[:k]
        gradient = cost - np.concatenate([y @ A, -y[:m], y[:m]])
        gradient[:k] += 2 * squared * w + (kld * np.log(k * w) if kld else 0.0)
        infeasibility = b - A @ w
        infeasibility[:m] += x[k : k + m] - x[k + m :]
        gap = x @ z
        error = gap + np.abs(gradient - z) @ x + np.abs(infeasibility).mean()
        if error < best_error:
            # A weight far below its multiplier is on its way to zero. The KL term allows no zeros.
            best, best_error = (w if kld else np.where((w < 1e-7) & (w < 1e-3 * z[:k]), 0.0, w)), error
        if not error >= _TOLERANCE or gap < 1e-3 * _TOLERANCE:
            break

        curvature = z / x
        curvature[:k] += 2 * squared + kld / w
        inverse = 1 / curvature[k:]
        solve = _newton_solver(A, curvature[:k], inverse[:m] + inverse[m:])
        # The predictor aims at x z = 0; the corrector, at a centred target with the predictor's error undone.
        target: FloatArray | float = 0.0
        for correcting in (False, True):
            pull = target / x - gradient
            drift = inverse * pull[k:]
            needed = infeasibility.copy()
            needed[:m] += drift[:m] - drift[m:]
            dw, dy = solve(pull[:k], needed)
            dx = np.concatenate([dw, drift[:m] - inverse[:m] * dy[:m], drift[m:] + inverse[m:] * dy[:m]])
            dz = (target - z * dx) / x - z
            step = 1 / max(1.0, -1.005 * (dx / x).min(), -1.005 * (dz / z).min())
            if not correcting:
                centring = ((x + step * dx) @ (z + step * dz) / gap) ** 3
                target = centring * gap / len(x) - step * dx * dz
        x, y, z = x + step * dx, y + step * dy, z + step * dz
    return best / best.sum()


def _newton_solver(A: FloatArray, h: FloatArray, e: FloatArray) -> _Solver:
    """The function that solves ``h dw - A' dy = f`` and ``A dw + diag(e, 0) dy = g`` for dw and dy."""
    m, k = len(e), len(h)
    if m <= 3 * k:
        factor = _cholesky(dsyrk(1.0, (A / np.sqrt(h)).T, trans=1, lower=1), np.append(e, 0.0))

        def by_rows(f: FloatArray, g: FloatArray) -> tuple[FloatArray, FloatArray]:
            dy = dpotrs(factor, g - A @ (f / h), lower=1)[0]
            return (f + dy @ A) / h, dy

        return by_rows

    R = A[:m]
    factor = _cholesky(dsyrk(1.0, (R / np.sqrt(e)[:, None]).T, lower=1), h)
    of_ones = dpotrs(factor, np.ones(k), lower=1)[0]

    def by_anchors(f: FloatArray, g: FloatArray) -> tuple[FloatArray, FloatArray]:
        dw = dpotrs(factor, f + (g[:m] / e) @ R, lower=1)[0]
        last = (g[m] - dw.sum()) / of_ones.sum()
        dw += last * of_ones
        return dw, np.append((g[:m] - R @ dw) / e, last)

    return by_anchors


def _cholesky(matrix: FloatArray, diagonal: FloatArray) -> FloatArray:
    """Factor ``matrix + diag(diagonal)``, lifting its diagonal where rounding has made it singular."""
    diagonal = diagonal + matrix.diagonal()
    for lift in (0.0, 1e-14, 1e-12, 1e-9, 1e-6):
        np.fill_diagonal(matrix, diagonal * (1 + lift))
        factor, failed = dpotrf(matrix, lower=1, clean=0)
        if not failed:
            break
    return factor
