"""Evaluate one fold: a pure function of the data, the model, the split and the seed."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold

from pdl_core.arrays import FloatArray, IntArray
from pdl_core.data import Dataset, TableEncoder
from pdl_core.errors import error_line
from pdl_core.evaluation.methods import Method
from pdl_core.evaluation.metrics import error_scores, interval_scores, weight_scores
from pdl_core.evaluation.models import Model
from pdl_core.evaluation.results import FoldResult, MethodResult
from pdl_core.evaluation.splits import Split, Splitter
from pdl_core.pairwise import PairwiseDifferenceRegressor, cross_fit_once, learn_weights, predict_once

INTERVAL_COVERAGE = 0.9
GRID_FOLDS = 3

Pending = Iterator[tuple[Method, Callable[[], MethodResult]]]
"""Methods that share a fit, each with the work that is its own."""


@dataclass(frozen=True)
class FoldTask:
    """Everything but the data that decides a fold's results."""

    model: Model
    methods: Sequence[Method]
    splitter: Splitter = field(default_factory=Splitter)
    repeat: int = 0
    fold: int = 0
    engine: Literal["auto", "native", "sklearn"] = "auto"
    max_pairs: int | Literal["auto"] | None = "auto"

    @property
    def seed(self) -> int:
        entropy = np.random.SeedSequence([self.splitter.seed, self.repeat, self.fold])
        return int(entropy.generate_state(1)[0] >> 1)


def evaluate_fold(dataset: Dataset, task: FoldTask) -> FoldResult:
    """Score every method of ``task``. A method that raises is recorded with its reason; the others go on.

    Methods that train on the same rows share one pair model and one pass of per-anchor predictions.
    """
    started = time.perf_counter()
    split = task.splitter.split(len(dataset.y), dataset.groups, task.repeat, task.fold)
    by_fit: dict[tuple[bool, bool, bool], list[Method]] = {}
    for method in task.methods:
        by_fit.setdefault(method.shared_fit, []).append(method)

    results: dict[str, MethodResult] = {}
    for (pairs, full, cross_fitted), methods in by_fit.items():
        fit = _fit_cross if cross_fitted else _fit_pairs if pairs else _fit_plain
        try:
            training = _Training(dataset, task, split, full=full, pairs=pairs)
            for method, finish in fit(training, methods):
                try:
                    results[method.name] = finish()
                except Exception as error:
                    results[method.name] = MethodResult(error=error_line(error))
        except Exception as error:
            results.update({method.name: MethodResult(error=error_line(error)) for method in methods})
    arrays = {"test_rows": split.test.astype(float), "truth": dataset.y[split.test]}
    return FoldResult(results, arrays, time.perf_counter() - started)


class _Training:
    """The encoder, the target's scale and the tuned estimator: all from the training rows alone."""

    def __init__(self, dataset: Dataset, task: FoldTask, split: Split, *, full: bool, pairs: bool) -> None:
        self.dataset, self.task, self.split = dataset, task, split
        entry = task.model.entry
        self.rows = split.full if full else split.train
        self.groups = None if dataset.groups is None else dataset.groups[self.rows]
        self.encoder = None if entry.takes_raw_table else TableEncoder().fit(dataset.X.iloc[self.rows])
        self.X = self.features(self.rows)
        y = dataset.y[self.rows]
        self.spread = float(y.std()) or 1.0
        self.centre, self.scale = (float(y.mean()), self.spread) if entry.standardise_target else (0.0, 1.0)
        self.y = self.target(self.rows)
        self.pair_options: dict[str, Any] = {
            "engine": task.engine,
            "max_pairs": task.max_pairs,
            "random_state": task.seed,
        }
        self.estimator = task.model.build(task.seed)
        started = time.perf_counter()
        self.chosen = self._search_grid(pairs) if task.model.grid else {}
        self.search_seconds = time.perf_counter() - started

    def features(self, rows: IntArray) -> Any:
        table = self.dataset.X.iloc[rows]
        return table if self.encoder is None else self.encoder.transform(table)

    def target(self, rows: IntArray) -> FloatArray:
        return (self.dataset.y[rows] - self.centre) / self.scale

    def unscale(self, predicted: Any) -> FloatArray:
        return np.asarray(predicted, dtype=float) * self.scale + self.centre

    def result(
        self,
        predicted: Any,
        fit_seconds: float,
        predict_seconds: float,
        weights: FloatArray | None = None,
        note: str | None = None,
    ) -> MethodResult:
        test = self.split.test
        predictions = self.unscale(predicted).reshape(len(test))
        scores = error_scores(predictions, self.dataset.y[test], self.dataset.y) | {
            "n_train": len(self.rows),
            "n_test": len(test),
            "fit_seconds": fit_seconds + self.search_seconds,
            "predict_seconds": predict_seconds,
        }
        arrays = {"predictions": predictions}
        if weights is not None:
            scores |= weight_scores(weights)
            arrays |= {"weights": weights, "anchor_rows": self.rows.astype(float)}
        notes = [note, f"grid chose {self.chosen}" if self.chosen else None]
        return MethodResult(scores, arrays, note="; ".join(filter(None, notes)) or None)

    def _search_grid(self, pairs: bool) -> dict[str, Any]:
        """Set the grid's best parameters, by cross-validated MAE of the plain or the pair model."""
        searched, prefix = clone(self.estimator), ""
        if pairs:
            searched, prefix = PairwiseDifferenceRegressor(searched, **self.pair_options), "estimator__"
        inner = KFold if self.groups is None else GroupKFold
        search = GridSearchCV(
            searched,
            {prefix + name: list(values) for name, values in self.task.model.grid.items()},
            scoring="neg_mean_absolute_error",
            cv=inner(GRID_FOLDS, shuffle=True, random_state=self.task.seed),
            refit=False,
        ).fit(self.X, self.y, groups=self.groups)
        if np.isnan(search.best_score_):
            raise ValueError("no point of the parameter grid could be scored")
        chosen = {name.removeprefix(prefix): value for name, value in search.best_params_.items()}
        self.estimator.set_params(**chosen)
        return chosen


def _fit_plain(training: _Training, methods: Sequence[Method]) -> Pending:
    estimator, test = training.estimator, training.split.test
    options = {"groups": training.groups} if training.task.model.entry.takes_raw_table else {}
    X_test = training.features(test)
    started = time.perf_counter()
    estimator.fit(training.X, training.y, **options)
    fitted = time.perf_counter()
    predicted = estimator.predict(X_test)
    result = training.result(predicted, fitted - started, time.perf_counter() - fitted)
    if hasattr(estimator, "predict_interval"):
        interval = training.unscale(estimator.predict_interval(X_test, coverage=INTERVAL_COVERAGE))
        result.scores |= interval_scores(interval, training.dataset.y[test])
        result.arrays |= {"lower": interval[:, 0], "upper": interval[:, 1]}
    if hasattr(estimator, "feature_scales_") and training.encoder is not None:
        names = training.encoder.get_feature_names_out()
        result.feature_scales = dict(zip(names, map(float, estimator.feature_scales_), strict=True))
    for method in methods:
        yield method, lambda: result


def _fit_pairs(training: _Training, methods: Sequence[Method]) -> Pending:
    test, n_anchors = training.split.test, len(training.rows)
    # The queries do not depend on which methods are asked for, so neither does any score.
    validation = training.split.validation[: 0 if methods[0].full else None]
    queries = training.features(np.concatenate([test, validation]))
    shared = predict_once(training.estimator, training.X, training.y, queries, **training.pair_options)
    on_test, on_validation = np.split(shared.per_anchor, [len(test)])
    # The paper's constants, such as InverseError's epsilon, assume a standardised target.
    unit = training.spread / training.scale
    notes = [shared.fallback_reason and f"scikit-learn engine: {shared.fallback_reason}"]
    if shared.n_pairs < n_anchors**2:
        notes.append("trained on a sample of the pairs (max_pairs)")

    def finish(method: Method) -> MethodResult:
        started = time.perf_counter()
        weights = np.full(n_anchors, 1 / n_anchors)
        if method.weighting:
            weights = learn_weights(
                method.weighting,
                on_validation / unit,
                training.target(validation) / unit,
                training.X,
                random_state=training.task.seed,
                **method.params,
            )
        fit_seconds = shared.fit_seconds + time.perf_counter() - started
        note = "; ".join(filter(None, notes))
        result = training.result(on_test @ weights, fit_seconds, shared.predict_seconds, weights, note)
        result.scores["antisymmetry_error"] = shared.antisymmetry_error / unit
        result.engine = shared.engine
        return result

    for method in methods:
        yield method, partial(finish, method)


def _fit_cross(training: _Training, methods: Sequence[Method]) -> Pending:
    fits = cross_fit_once(
        training.estimator,
        training.X,
        training.y,
        training.features(training.split.test),
        {str(method.weighting): method.params for method in methods},
        groups=training.groups,
        **training.pair_options,
    )

    def finish(method: Method) -> MethodResult:
        fit = fits[str(method.weighting)]
        result = training.result(fit.predictions, fit.fit_seconds, fit.predict_seconds, fit.weights)
        result.engine = fit.engine
        return result

    for method in methods:
        yield method, partial(finish, method)
