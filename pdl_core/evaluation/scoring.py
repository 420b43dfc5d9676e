"""From a fit's predictions to each method's result. Nothing here fits, or needs scikit-learn."""

import math
import time
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pdl_core.arrays import FloatArray, IntArray
from pdl_core.evaluation.methods import Method
from pdl_core.evaluation.metrics import error_scores, weight_scores
from pdl_core.evaluation.results import FoldResult, MethodResult
from pdl_core.pairwise.weights import WEIGHTINGS, Evidence, UniformWeightsWarning, Weights, weigh
from pdl_core.pairwise.weights.crossed import InnerPredictions
from pdl_core.user_code.snapshot import UserCode

Announce = Callable[[str | None], None]
"""Is told a method's name before its weighting runs, and None after: a hang or crash between is that method's."""


def unannounced(name: str | None) -> None:
    """The `Announce` that tells nobody."""


@dataclass(frozen=True)
class FoldScorer:
    """Scores the test predictions of a model that was fitted to ``(target - centre) / scale``."""

    target: FloatArray
    """Of every row of the dataset."""
    train_rows: IntArray
    test_rows: IntArray
    centre: float
    scale: float
    search_seconds: float
    grid_note: str | None
    params: dict[str, Any] = field(default_factory=dict)
    """What the search chose."""

    def unscale(self, predicted: Any) -> FloatArray:
        return np.asarray(predicted, dtype=float) * self.scale + self.centre

    def result(
        self, predicted: Any, fit_seconds: float, predict_seconds: float, notes: Sequence[str] = ()
    ) -> MethodResult:
        predictions = self.unscale(predicted).reshape(len(self.test_rows))
        scores = error_scores(predictions, self.target[self.test_rows], self.target) | {
            "n_train": len(self.train_rows),
            "n_test": len(self.test_rows),
            "fit_seconds": fit_seconds + self.search_seconds,
            "predict_seconds": predict_seconds,
        }
        note = "; ".join(filter(None, [*notes, self.grid_note]))
        return MethodResult(scores, {"predictions": predictions}, note=note or None, params=self.params)


@dataclass(frozen=True)
class AnchorPredictions:
    """What one pair model's anchors predict: all that any weighting of them needs."""

    grader: FoldScorer
    queries: FloatArray
    on_test: FloatArray
    """Of shape (n_test, n_anchors)."""
    held_out: InnerPredictions
    """Its rows start with the anchors. It has one fold for the validation rows, if any, or those of cross-fitting."""
    unit: float
    """The training target's standard deviation. The paper's constants, such as epsilon, assume that it is 1."""
    engine: str
    notes: list[str]
    antisymmetry_error: float
    fit_seconds: float
    predict_seconds: float

    def score(self, method: Method) -> MethodResult:
        started = time.perf_counter()
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UniformWeightsWarning)
            unit = self._unit_for(method)
            weights = self._weights(method, self.held_out.in_units_of(unit))
            weighed = time.perf_counter()
            if callable(weights):
                by_query = weights(self.queries, self.on_test / unit)
                predicted, weights = (self.on_test * by_query).sum(axis=1), by_query.mean(axis=0)
            else:
                predicted, by_query = self.on_test @ weights, weights[None]
        notes = self.notes + sorted({str(w.message) for w in caught if w.category is UniformWeightsWarning})
        fit_seconds = self.fit_seconds + weighed - started
        predict_seconds = self.predict_seconds + time.perf_counter() - weighed
        if (
            self.engine == "native"
        ):  # It applies each tree as it is grown, so predicting has no time of its own.
            fit_seconds, predict_seconds = fit_seconds + predict_seconds, math.nan
        result = self.grader.result(predicted, fit_seconds, predict_seconds, notes)
        result.scores |= weight_scores(by_query) | {"antisymmetry_error": self.antisymmetry_error}
        result.arrays |= {"weights": weights, "anchor_rows": self.grader.train_rows.astype(float)}
        result.engine = self.engine
        return result

    def score_into(
        self, result: FoldResult, methods: Sequence[Method], announce: Announce = unannounced
    ) -> None:
        """A method that raises is recorded with its reason; the others go on."""
        for method in methods:
            announce(method.name if method.weighting else None)
            try:
                result.methods[method.name] = self.score(method)
            except Exception as error:
                result.record_failure([method.name], error)
            announce(None)

    def _unit_for(self, method: Method) -> float:
        """Dividing changes the rounding, and rounding breaks ties: where it is needless, stored scores would move."""
        needless = method.cross_fitted and not method.own and WEIGHTINGS[str(method.use)].scale_free
        return 1.0 if needless else self.unit

    def _weights(self, method: Method, inner: InnerPredictions) -> Weights:
        function, n_anchors = method.function, self.on_test.shape[1]
        if function is None:
            return np.full(n_anchors, 1 / n_anchors)
        if method.cross_fitted:
            return inner.weights(function, method.params, np.arange(n_anchors))
        ((rows, held, per_anchor),) = inner.folds
        evidence = Evidence.of(
            inner.X[rows], inner.y[rows], inner.X[held], inner.y[held], per_anchor, inner.seed
        )
        return weigh(function, evidence, method.params)


@dataclass(frozen=True)
class RescoreTask:
    """The task of scoring methods from the predictions that their fit left."""

    methods: Sequence[Method]
    code: UserCode = field(default_factory=UserCode)

    def evaluate(self, kept: AnchorPredictions, announce: Announce = unannounced) -> FoldResult:
        started = time.perf_counter()
        self.code.activate()
        rows = kept.grader.test_rows
        result = FoldResult({}, {"test_rows": rows.astype(float), "truth": kept.grader.target[rows]})
        kept.score_into(result, self.methods, announce)
        result.seconds = time.perf_counter() - started
        return result
