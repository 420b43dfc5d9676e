"""Evaluate one fold: a pure function of the data, the model, the split and the seed."""

import time
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from pdl_core.arguments import draw_seed
from pdl_core.arrays import FloatArray, IntArray
from pdl_core.data import Dataset, TableEncoder
from pdl_core.evaluation.estimators import build_estimator
from pdl_core.evaluation.methods import Method
from pdl_core.evaluation.metrics import interval_scores
from pdl_core.evaluation.models import Model
from pdl_core.evaluation.results import FoldResult, MethodResult
from pdl_core.evaluation.scoring import AnchorPredictions, Announce, FoldScorer, unannounced
from pdl_core.evaluation.splits import Split, Splitter
from pdl_core.inner_splits import split_arguments
from pdl_core.pairwise.engines import Learner
from pdl_core.pairwise.one_pass import CrossFit, run_once
from pdl_core.pairwise.weights.crossed import InnerPredictions
from pdl_core.phrases import count
from pdl_core.user_code.snapshot import UserCode

INTERVAL_COVERAGE = 0.9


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
    code: UserCode = field(default_factory=UserCode)
    keep_per_anchor: bool = False

    @property
    def seed(self) -> int:
        entropy = np.random.SeedSequence([self.splitter.seed, self.repeat, self.fold])
        return int(entropy.generate_state(1)[0] >> 1)

    def evaluate(self, dataset: Dataset, announce: Announce = unannounced) -> FoldResult:
        return evaluate_fold(dataset, self, announce)


def evaluate_fold(dataset: Dataset, task: FoldTask, announce: Announce = unannounced) -> FoldResult:
    """Score every method of ``task``. A method that raises is recorded with its reason; the others go on.

    Methods that train on the same rows share one pair model and one pass of per-anchor predictions.
    """
    started = time.perf_counter()
    task.code.activate()
    split = task.splitter.rows(dataset, task.repeat, task.fold)
    by_fit: dict[str, list[Method]] = {}
    for method in task.methods:
        by_fit.setdefault(method.shared_fit, []).append(method)

    result = FoldResult({}, {"test_rows": split.test.astype(float), "truth": dataset.y[split.test]})
    for methods in by_fit.values():
        kind = methods[0]
        try:
            training = _FoldFit(dataset, task, split, kind)
            if kind.reweighs:
                predictions = _fit_pairs(training, kind)
                predictions.score_into(result, methods, announce)
                if task.keep_per_anchor:
                    result.kept[kind.name] = predictions
            else:
                result.methods[kind.name] = _fit_local(training) if kind.local else _fit_plain(training)
        except Exception as error:
            result.record_failure([method.name for method in methods], error)
    result.seconds = time.perf_counter() - started
    return result


class _FoldFit:
    """The encoder, the target's scale and the tuned estimator: all from the training rows alone."""

    def __init__(self, dataset: Dataset, task: FoldTask, split: Split, kind: Method) -> None:
        self.dataset, self.task, self.split = dataset, task, split
        entry = task.model.entry
        self.rows = split.full if kind.full else split.train
        self.groups, self.times = (
            None if values is None else values[self.rows]
            for values in (task.splitter.groups(dataset), dataset.times)
        )
        self.encoder = None if entry.takes_raw_table else TableEncoder().fit(dataset.X.iloc[self.rows])
        self.X = self.features(self.rows)
        y = dataset.y[self.rows]
        self.spread = float(y.std()) or 1.0
        self.centre, self.scale = (float(y.mean()), self.spread) if entry.standardise_target else (0.0, 1.0)
        self.y = self.target(self.rows)
        # Methods that share a fit differ only in their weightings, which are applied afterwards.
        method = Method(kind.name, pairs=True) if kind.reweighs else kind
        self.estimator, search = build_estimator(
            task.model, method, task.seed, engine=task.engine, max_pairs=task.max_pairs
        )
        started = time.perf_counter()
        chosen = (
            search.tune(self.estimator, self.X, self.y, task.seed, self.groups, self.times) if search else {}
        )
        self.scorer = FoldScorer(
            target=dataset.y,
            train_rows=self.rows,
            test_rows=split.test,
            centre=self.centre,
            scale=self.scale,
            search_seconds=time.perf_counter() - started,
            grid_note=f"grid chose {chosen}" if task.model.grid else None,
            params=chosen,
        )

    def fit(self) -> None:
        self.estimator.fit(self.X, self.y, **split_arguments(self.estimator, self.groups, self.times))

    def features(self, rows: IntArray) -> Any:
        table = self.dataset.X.iloc[rows]
        return table if self.encoder is None else self.encoder.encode(self.encoder.parse(table, quiet=True))

    def target(self, rows: IntArray) -> FloatArray:
        return (self.dataset.y[rows] - self.centre) / self.scale


def _fit_plain(training: _FoldFit) -> MethodResult:
    estimator, test = training.estimator, training.split.test
    X_test = training.features(test)
    started = time.perf_counter()
    training.fit()
    fitted = time.perf_counter()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Clipping held back")  # DNNR's, and part of what is being scored
        predicted = estimator.predict(X_test)
    n_wild = len({cell.row for cell in getattr(estimator, "wild_cells_", ())})
    treated = "left out" if getattr(estimator, "drop_wild", None) is True else "bounded"
    notes = (
        [f"{treated} {count(n_wild, 'training row')} with what looks like a typing error"] if n_wild else []
    )
    result = training.scorer.result(predicted, fitted - started, time.perf_counter() - fitted, notes)
    if hasattr(estimator, "predict_interval"):
        interval = training.scorer.unscale(estimator.predict_interval(X_test, coverage=INTERVAL_COVERAGE))
        result.scores |= interval_scores(interval, training.dataset.y[test])
        result.arrays |= {"lower": interval[:, 0], "upper": interval[:, 1]}
    if hasattr(estimator, "feature_scales_") and training.encoder is not None:
        names = training.encoder.get_feature_names_out()
        result.feature_scales = dict(zip(names, map(float, estimator.feature_scales_), strict=True))
    return result


def _fit_local(training: _FoldFit) -> MethodResult:
    model, X_test = training.estimator, training.features(training.split.test)
    started = time.perf_counter()
    training.fit()
    fitted = time.perf_counter()
    predicted = model.predict(X_test)
    notes = _engine_notes(model.fallback_reason_)
    result = training.scorer.result(predicted, fitted - started, time.perf_counter() - fitted, notes)
    result.engine = model.engine_
    return result


def _fit_pairs(training: _FoldFit, kind: Method) -> AnchorPredictions:
    task, X, y, test = training.task, training.X, training.y, training.split.test
    # The queries do not depend on which methods are asked for, so neither does any score.
    validation = training.split.validation[: 0 if kind.full else None]
    queries = training.features(np.concatenate([test, validation]))
    learner = Learner.choose(
        training.estimator.estimator,
        task.engine,
        np.vstack([X, queries]),
        pair_features=task.model.pair_function,
    )
    seed = draw_seed(task.seed)
    shared = run_once(learner, X, y, queries, task.max_pairs, seed)
    on_test, on_validation = np.split(shared.per_anchor, [len(test)])
    started = time.perf_counter()
    if kind.cross_fitted:
        folds = CrossFit.run(learner, X, y, training.groups, task.max_pairs, seed, times=training.times).folds
    else:
        folds = [(np.arange(len(y)), len(y) + np.arange(len(validation)), on_validation)]
    unit = training.spread / training.scale
    notes = _engine_notes(shared.fallback_reason)
    if shared.n_pairs < len(y) ** 2:
        notes.append("trained on a sample of the pairs (max_pairs)")
    return AnchorPredictions(
        grader=training.scorer,
        queries=queries[: len(test)],
        on_test=on_test,
        held_out=InnerPredictions(
            np.vstack([X, queries[len(test) :]]),
            np.concatenate([y, training.target(validation)]),
            folds,
            seed if kind.cross_fitted else task.seed,
        ),
        unit=unit,
        engine=shared.engine,
        notes=notes,
        antisymmetry_error=shared.antisymmetry_error / unit,
        fit_seconds=shared.fit_seconds + time.perf_counter() - started,
        predict_seconds=shared.predict_seconds,
    )


def _engine_notes(fallback_reason: str | None) -> list[str]:
    return [f"scikit-learn engine: {fallback_reason}"] if fallback_reason else []
