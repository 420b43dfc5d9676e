"""Adaptive: each query's own anchor weights, from signs that need no validation rows."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import ndtri, softmax

from pdl_core.arrays import FloatArray, IntArray
from pdl_core.gaussian_process import covariance, most_likely, solve
from pdl_core.pairwise.scaling import FAR, RankScaler
from pdl_core.pairwise.weights.evidence import Evidence
from pdl_core.saving.state import State, floats, nest, part
from pdl_core.threads import serial_algebra

COEFFICIENTS = {"disagreement": -4.4, "difference": -1.0}
"""Of each sign in the logarithm of a weight. ``python benchmarks/adaptive.py fit`` finds them to 0.1."""
FULL_STRENGTH_ROWS = 400
"""With n anchors, and n above this, the coefficients are multiplied by this over n.

They were fitted up to this size. Beyond it the pair model goes on improving faster than the process does.
"""

_MOST_ROWS, _TUNING_ROWS = 2000, 400  # of the Gaussian process, and for its parameters
_SCALE_STD, _TUNING_STEPS = 0.7, 12
_NORMAL_QUANTILES = ndtri((np.arange(9) + 0.5) / 9)
_TINY = 1e-3  # standard deviations; keeps a ratio finite where all anchors are alike


@dataclass(frozen=True)
class AdaptiveWeights:
    """A softmax over the anchors of a weighted sum of two `signs`.

    The first uses a Gaussian process, which is fitted to the anchors' rank-scaled features and targets.
    """

    features: RankScaler
    target: RankScaler
    anchor_targets: FloatArray  # (n_anchors,), standardised
    rows: FloatArray  # (n_rows, n_features): the anchors that the process was fitted to, rank-scaled
    parameters: FloatArray  # (n_features + 3,), of its covariance
    dual: FloatArray  # (n_rows,): it predicts covariance(queries, rows) @ dual
    error: FloatArray  # (): the standard deviation of its errors on rows that it leaves out
    coefficients: FloatArray  # (n_signs,)

    reads_predictions = True

    @classmethod
    @serial_algebra()
    def fit(cls, evidence: Evidence) -> Self:
        X, y = evidence.anchors, evidence.anchor_targets[:, None]
        used = _evenly_spaced(np.lexsort(np.hstack([X, y]).T), _MOST_ROWS)  # whatever order they came in
        features, target = RankScaler.fit(X[used]), RankScaler.fit(y[used])
        rows, scaled = features.transform(X[used]), target.transform(y[used]).ravel()
        few, d = _evenly_spaced(np.arange(len(rows)), _TUNING_ROWS), X.shape[1]
        parameters = most_likely(rows[few], scaled[few], d, d, scale_std=_SCALE_STD, n_steps=_TUNING_STEPS)
        inverse = solve(covariance(rows, rows, parameters), parameters[-1], np.eye(len(rows)))
        dual = inverse @ scaled
        alone, error = (
            (dual / inverse.diagonal()).std(),
            np.array(_held_out_errors(rows, inverse, dual).std()),
        )
        coefficients = np.array([*COEFFICIENTS.values()]) * min(1, FULL_STRENGTH_ROWS / len(X))
        if alone < error:  # Replicates have made the process look better, and fit tighter, than it should.
            coefficients[0] *= alone / error
        return cls(
            features, target, target.standardise(y).ravel(), rows, parameters, dual, error, coefficients
        )

    def __call__(self, queries: FloatArray, predictions: Any = None, anchors: Any = ...) -> FloatArray:
        """A weight for each prediction. ``anchors`` says whose each is, unless there is one from every anchor."""
        return softmax(self.signs(queries, predictions, anchors) @ self.coefficients, axis=1)

    def signs(self, queries: FloatArray, predictions: FloatArray, anchors: Any = ...) -> FloatArray:
        """Two reasons to distrust an anchor's prediction, of shape (n_queries, n_anchors, 2).

        - Disagreement: how far the prediction is from the process's, over the sum of two standard
          deviations: that of the process's error, and that of all the anchors' predictions.
        - Difference: ``log(0.1 + h / mean(h))``, where h is the size of the predicted difference that was
          added to the anchor's target, and the mean is over the anchors.
        """
        predictions, (mean, std) = self.target.standardise(predictions), self.smooth_prediction(queries)
        disagreement = np.abs(predictions - mean) / (std + predictions.std(axis=1, keepdims=True) + _TINY)
        sizes = np.abs(predictions - self.anchor_targets[anchors])
        difference = np.log(0.1 + sizes / (sizes.mean(axis=1, keepdims=True) + _TINY))
        return np.stack([disagreement, difference], axis=-1)

    def smooth_prediction(self, queries: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The process's mean and standard deviation of the standardised target, each (n_queries, 1).

        Both are of nine equally likely outcomes, each taken back from the rank scale.
        """
        scaled = covariance(self.features.transform(queries), self.rows, self.parameters) @ self.dual[:, None]
        # Far outside the data, rounding would otherwise hide the differences between the anchors.
        outcomes = self.target.to_standardised(scaled.clip(-1e3, 1e3) + self.error * _NORMAL_QUANTILES)
        return outcomes.mean(axis=1, keepdims=True), outcomes.std(axis=1, keepdims=True)

    def get_state(self) -> State:
        arrays = {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        return arrays | nest("features", self.features._asdict()) | nest("target", self.target._asdict())

    @classmethod
    def from_state(cls, state: State, n_anchors: int, n_features: int) -> Self:
        def read(name: str, *shape: int | None) -> FloatArray:
            return floats(state, name, *shape, low=-10 * FAR, high=10 * FAR)

        rows = read("rows", None, n_features)
        return cls(
            RankScaler.from_state(part("features", state), n_features),
            RankScaler.from_state(part("target", state), 1),
            read("anchor_targets", n_anchors),
            rows,
            read("parameters", n_features + 3),
            read("dual", len(rows)),
            read("error"),
            read("coefficients", len(COEFFICIENTS)),
        )


def _held_out_errors(rows: FloatArray, inverse: FloatArray, dual: FloatArray) -> FloatArray:
    """The process's error at each row, were that row left out together with the rows that equal it."""
    errors = dual / inverse.diagonal()
    _, groups, sizes = np.unique(rows, axis=0, return_inverse=True, return_counts=True)
    for group in np.flatnonzero(sizes > 1):
        held = np.flatnonzero(groups == group)
        errors[held] = np.linalg.solve(inverse[np.ix_(held, held)], dual[held])
    return errors


def _evenly_spaced(rows: IntArray, most: int) -> IntArray:
    return rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).round().astype(np.intp)]
