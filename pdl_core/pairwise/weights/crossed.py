"""Weights by cross-fitting: the mean of those that each inner fold learns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from pdl_core.arrays import FloatArray, IntArray
from pdl_core.pairwise.weights.evidence import Evidence
from pdl_core.pairwise.weights.own import Function, Weights
from pdl_core.pairwise.weights.table import takes_validation, weigh


@dataclass(frozen=True)
class InnerPredictions:
    """Each inner fold's held-out rows, as predicted by the anchors of a pair model that never saw them."""

    X: FloatArray
    y: FloatArray
    folds: list[tuple[IntArray, IntArray, FloatArray]]  # training rows, held-out rows, per-anchor predictions
    seed: int

    def in_units_of(self, unit: float) -> "InnerPredictions":
        folds = [(train, held, per_anchor / unit) for train, held, per_anchor in self.folds]
        return InnerPredictions(self.X, self.y / unit, folds, self.seed)

    def weights(self, name: str | Function, params: Mapping[str, Any], anchors: IntArray) -> Weights:
        """The weights of the rows ``anchors``, which are in rising order."""
        X, y = self.X, self.y
        if not takes_validation(name):
            return weigh(name, Evidence.of(X[anchors], y[anchors], random_state=self.seed), params)
        parts = []
        for train, held, per_anchor in self.folds:
            if (used := np.isin(train, anchors)).any():
                rows = train[used]
                evidence = Evidence.of(X[rows], y[rows], X[held], y[held], per_anchor[:, used], self.seed)
                parts.append((rows, weigh(name, evidence, params)))
        if not parts:  # Every anchor is among the latest rows.
            return np.full(len(anchors), 1 / len(anchors))
        mean = _MeanWeights(parts, len(X), anchors)
        return mean if any(callable(weights) for _, weights in parts) else mean(X[:1])[0]


@dataclass(frozen=True)
class _MeanWeights:
    parts: list[tuple[IntArray, Weights]]  # some rows, and their weights
    n_rows: int
    anchors: IntArray

    @property
    def reads_predictions(self) -> bool:
        return any(callable(weights) and weights.reads_predictions for _, weights in self.parts)

    def __call__(self, queries: FloatArray, predictions: Any = None) -> FloatArray:
        """Splits by time use early rows more often than late ones, and the last never: those are average."""
        total = np.zeros((len(queries), self.n_rows))
        counts = np.bincount(np.concatenate([rows for rows, _ in self.parts]), minlength=self.n_rows)[
            self.anchors
        ]
        for rows, weights in self.parts:
            of_rows = None if predictions is None else predictions[:, np.searchsorted(self.anchors, rows)]
            total[:, rows] += len(rows) * (weights(queries, of_rows) if callable(weights) else weights)
        total = np.where(
            counts, total[:, self.anchors] * (counts.max() / np.maximum(counts, 1)), counts.max()
        )
        return total / total.sum(axis=1, keepdims=True)
