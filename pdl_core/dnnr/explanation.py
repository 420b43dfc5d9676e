"""What stands behind a prediction, and a plot for studying one that failed (the poster's figure 6)."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pdl_core.anchor_table import anchor_table
from pdl_core.arrays import FloatArray, IntArray
from pdl_core.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

PLOTTED_FEATURES = 10


@dataclass(frozen=True, eq=False)
class Explanation:
    """The k neighbours behind each prediction, nearest first. Features are in the units given to ``fit``.

    Attributes
    ----------
    predictions : (n_queries,)
        What ``predict`` returns: the mean of ``local_predictions``.
    neighbors : (n_queries, k)
        Positions among the training rows.
    distances : (n_queries, k)
        In the scaled features.
    targets : (n_queries, k)
        The neighbours' own y. Their mean is the KNN prediction.
    offsets : (n_queries, k, d)
        ``x - X_m``.
    gradients : (n_queries, k, d)
        ``γ_m``; 0 for a feature that is not used.
    local_predictions : (n_queries, k)
        ``targets + (gradients * offsets).sum(-1)``, plus any higher terms, then clipped.
    clipped : (n_queries, k)
        Whether clipping changed the local prediction.
    feature_names : tuple of str

    Examples
    --------
    >>> from pdl_core import DNNRegressor
    >>> X = np.arange(20.0)[:, None]
    >>> why = DNNRegressor(2, 4, ridge=0).fit(X, 3 * X[:, 0]).explain([[4.25]])
    >>> why.neighbors, why.targets, why.local_predictions.round(6)
    (array([[4, 5]]), array([[12., 15.]]), array([[12.75, 12.75]]))
    """

    predictions: FloatArray
    neighbors: IntArray
    distances: FloatArray
    targets: FloatArray
    offsets: FloatArray
    gradients: FloatArray
    local_predictions: FloatArray
    clipped: NDArray[np.bool_]
    feature_names: tuple[str, ...]

    def to_frame(self) -> pd.DataFrame:
        """The table that PDR's and Auto's ``explain`` give, with the neighbours as the anchors."""
        weights = np.full(self.targets.shape, 1 / self.targets.shape[1])
        return anchor_table(
            self.neighbors, self.targets, self.local_predictions, weight=weights, distance=self.distances
        )

    def plot(self, query: int = 0, y_true: float | None = None) -> "Figure":
        """Draw how each neighbour of one query steps to its prediction, and which features move it."""
        from matplotlib.figure import Figure

        n_queries = len(self.predictions)
        if not -n_queries <= query < n_queries:
            raise InputError(f"there is no query {query}: the explanation holds {n_queries}")
        figure = Figure(figsize=(10, 4.4), layout="constrained")
        steps, features = figure.subplots(1, 2, width_ratios=(3, 2))
        self._draw_steps(steps, query, y_true)
        self._draw_features(features, query)
        figure.legend(loc="outside lower center", ncols=5, frameon=False)
        return figure

    def _draw_steps(self, axes: "Axes", query: int, y_true: float | None) -> None:
        distances, targets, local = self.distances[query], self.targets[query], self.local_predictions[query]
        axes.vlines(distances, targets, local, color="0.7", linewidth=1)
        axes.plot(distances, targets, "o", color="0.4", markerfacecolor="white", label="neighbour's target")
        axes.plot(distances, local, "o", color="C0", label="its local prediction")
        if (clipped := self.clipped[query]).any():
            axes.plot(distances[clipped], local[clipped], "x", color="C1", markersize=11, label="clipped")
        axes.axhline(self.predictions[query], color="C0", label=f"prediction {self.predictions[query]:.4g}")
        if y_true is not None:
            axes.axhline(y_true, color="C3", linestyle="--", label=f"true value {y_true:.4g}")
        axes.set(title=f"Neighbours of query {query}", xlabel="scaled distance to the query", ylabel="target")

    def _draw_features(self, axes: "Axes", query: int) -> None:
        moves = self.gradients[query] * self.offsets[query]
        shown = np.argsort(-np.abs(moves).mean(axis=0), kind="stable")[:PLOTTED_FEATURES]
        places = np.arange(len(shown))
        axes.barh(places, moves[:, shown].mean(axis=0), color="C0", alpha=0.3)
        axes.plot(moves[:, shown].T, places, ".", color="C0")
        axes.axvline(0, color="0.4", linewidth=0.8)
        axes.set_yticks(places, [self.feature_names[j] for j in shown], parse_math=False)
        axes.invert_yaxis()
        axes.use_sticky_edges = False
        axes.set(title="First-order step by feature", xlabel="gradient × offset (bar: mean over neighbours)")
