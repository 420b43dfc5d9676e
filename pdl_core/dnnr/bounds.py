"""Pointwise error bounds of DNNR and KNN, and their plot (the poster's figure 5).

Let ϑ bound the norms of f's gradient and Hessian, and let the targets be free of noise. A row's
least-squares fit has the rows ``ν_i = w_i·Δ_i``. By Taylor's theorem ``w_i·Δy_i = ν_i·∇f + r_i`` with
``|r_i| ≤ ϑ·h·‖ν_i‖₁ / 2``, so the gradient is off by at most ``‖r‖ / σ₁ ≤ ϑ·h·τ / 2``. A step of length
at most h adds ``ϑ·h² / 2`` of its own, and the total is within ``h²·ϑ·(1 + τ)``.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from pdl_core.arrays import FloatArray, IntArray
from pdl_core.dnnr.taylor import BLOCK_NUMBERS, TaylorModel
from pdl_core.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class ErrorBounds:
    """Bounds on the absolute error at each query. Every attribute has shape (n_queries,).

    Attributes
    ----------
    dnnr
        ``h_dnnr²·ϑ·(1 + τ)``, plus however far a ridge, clipping or higher terms moved the prediction from
        the plain first-order one. Infinite where the derivative neighbours do not span the features.
    knn
        ``2·ϑ·h_knn``, for the mean of the same k neighbours' targets.
    tau
        The neighbours' mean of ``sqrt(Σ‖ν_i‖₁²) / σ₁``.
    h_knn
        The distance to the farthest of the k neighbours, in the features as given.
    h_dnnr
        The larger of ``h_knn`` and the distance from any neighbour to its farthest derivative neighbour.
    dnnr_predictions, knn_predictions
        The predictions that the bounds are for.

    Examples
    --------
    >>> from pdl_core import DNNRegressor
    >>> X = np.linspace(0, 1, 101)[:, None]
    >>> bounds = DNNRegressor(2, 4, ridge=0).fit(X, np.sin(X[:, 0])).error_bounds([[0.505]], theta=1)
    >>> bounds.dnnr.round(4), bounds.knn.round(4)
    (array([0.0008]), array([0.01]))
    """

    dnnr: FloatArray
    knn: FloatArray
    tau: FloatArray
    h_dnnr: FloatArray
    h_knn: FloatArray
    dnnr_predictions: FloatArray
    knn_predictions: FloatArray

    def plot(self, y_true: ArrayLike | None = None) -> "Figure":
        """Draw both bounds over the queries, sorted by DNNR's; with ``y_true``, the errors under them too."""
        from matplotlib.figure import Figure

        truth = None if y_true is None else np.asarray(y_true, dtype=float)
        if truth is not None and truth.shape != self.dnnr.shape:
            raise InputError(f"y_true has shape {truth.shape}, but there are {len(self.dnnr)} queries")
        figure = Figure(figsize=(8, 4.6), layout="constrained")
        axes = figure.subplots()
        order = np.argsort(self.dnnr)
        for name, color, bound, predictions in (
            ("KNN", "#e69f00", self.knn, self.knn_predictions),
            ("DNNR", "#0072b2", self.dnnr, self.dnnr_predictions),
        ):
            axes.plot(bound[order], "_", color=color, markeredgewidth=2, label=f"{name} bound")
            if truth is not None:
                errors = np.abs(predictions - truth)[order]
                axes.plot(errors, ".", color=color, alpha=0.5, markersize=4, label=f"{name} error")
        n_infinite = np.isinf(self.dnnr).sum()
        note = f" (infinite for the last {n_infinite})" if n_infinite else ""
        axes.set(yscale="log", ylabel="absolute error", xlabel=f"queries, sorted by DNNR's bound{note}")
        figure.legend(loc="outside upper center", ncols=4, frameon=False, markerscale=2)
        return figure


def error_bounds(
    model: TaylorModel,
    X: FloatArray,
    queries: FloatArray,
    neighbors: IntArray,
    predictions: FloatArray,
    k_prime: int,
    theta: float,
) -> ErrorBounds:
    """Bound the errors of ``predictions``, which ``model`` made from the ``neighbors`` among its rows ``X``."""
    varies = np.ptp(X, axis=0) > 0
    anchors, place = np.unique(neighbors, return_inverse=True)
    place, inputs = place.reshape(neighbors.shape), X[:, varies]
    blocks = np.array_split(
        anchors, min(len(anchors), 1 + len(anchors) * k_prime * len(varies) // BLOCK_NUMBERS)
    )
    fits = [_plain_fits(model, inputs, block, k_prime) for block in blocks]
    gradients, taus, radii = (np.concatenate(parts)[place] for parts in zip(*fits, strict=True))

    offsets, targets = queries[:, None] - X[neighbors], model.y[neighbors]
    plain = (targets + (gradients * offsets[..., varies]).sum(axis=2)).mean(axis=1)
    h_knn = np.linalg.norm(offsets, axis=2).max(axis=1)
    h_dnnr = np.maximum(h_knn, radii.max(axis=1))
    tau = taus.mean(axis=1)
    tau[offsets[:, 0, ~varies].any(axis=1)] = np.inf  # no slope is known along a constant column
    dnnr = np.where(np.isinf(tau), 1, h_dnnr**2) * theta * (1 + tau) + np.abs(predictions - plain)
    return ErrorBounds(dnnr, 2 * theta * h_knn, tau, h_dnnr, h_knn, predictions, targets.mean(axis=1))


def _plain_fits(
    model: TaylorModel, X: FloatArray, anchors: IntArray, k_prime: int
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Each anchor's unpenalised gradient (n_anchors, d), its τ, and the radius of its fit."""
    rows, weights = model.derivative_neighbors(anchors, k_prime)
    delta = X[rows] - X[anchors, None]
    nu, rise = delta * weights[..., None], (model.y[rows] - model.y[anchors, None]) * weights
    gradients = (np.linalg.pinv(nu, rtol=1e-13) @ rise[..., None])[..., 0]
    tau = np.full(len(anchors), np.inf)
    if k_prime >= X.shape[1] > 0:
        singular = np.linalg.svd(nu, compute_uv=False)
        lengths = np.linalg.norm(np.abs(nu).sum(axis=2), axis=1)
        np.divide(lengths, singular[:, -1], out=tau, where=singular[:, -1] > 1e-12 * singular[:, 0])
    return gradients, tau, np.linalg.norm(delta, axis=2).max(axis=1)
