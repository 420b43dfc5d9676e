"""Estimated time and memory of a fold, from its shape alone. benchmarks/plan.py measures the rates."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pdl_core.evaluation.fold import FoldTask
from pdl_core.evaluation.methods import Method
from pdl_core.evaluation.search import SEARCH_FOLDS, Range
from pdl_core.inner_splits import N_FOLDS
from pdl_core.pairwise import pair_count, pair_memory_bytes
from pdl_core.pairwise.engines import Learner
from pdl_core.pairwise.memory import local_size

PROCESS_BYTES = 300e6
FIT_OVERHEAD_SECONDS = 0.005
"""Splitting, encoding and scoring."""


class Rate(NamedTuple):
    """Seconds to fit and predict: a constant, and a power law that is ``unit`` at 10,000 rows x 10 features."""

    constant: float
    unit: float
    row_power: float
    feature_power: float

    def seconds(self, rows: float, features: int) -> float:
        return (
            self.constant + self.unit * (rows / 1e4) ** self.row_power * (features / 10) ** self.feature_power
        )


PLAIN_RATES = {
    "Bagging": Rate(0.021, 0.679, 1.27, 0.76),
    "DecisionTree": Rate(0.00144, 0.119, 1.24, 0.85),
    "ExtraTree": Rate(0.00125, 0.0199, 0.872, 0.624),
    "ExtraTrees": Rate(0.0821, 2.58, 0.93, 0.554),
    "GradientBoosting": Rate(0.0474, 2.27, 1.05, 0.802),
    "HistGradientBoosting": Rate(0.0, 0.433, 0.506, 0.184),
    "RandomForest": Rate(0.0974, 7.48, 1.25, 0.695),
    "DNNR": Rate(0.0706, 1.86, 0.648, 0.987),
    "DNNR2": Rate(0.00719, 4.57, 0.62, 0.778),
    "KNN": Rate(0.00221, 0.0904, 1.66, 0.201),
    "Auto": Rate(0.0, 60.6, 0.78, 0.355),
    "Ridge": Rate(0.00266, 0.00136, 0.602, 0.418),
    "SVR": Rate(0.02, 6.0, 2.0, 0.5),
    "GaussianProcess": Rate(0.01, 25.0, 1.3, 0.3),
    "TabNet": Rate(14.0, 25.0, 1.0, 0.3),
    "MLP": Rate(0.047, 3.45, 0.785, 0.268),
    "CatBoost": Rate(0.0, 4.66, 0.443, 0.804),
    "XGBoost": Rate(0.00836, 0.283, 0.543, 0.708),
    "LightGBM": Rate(0.00213, 0.297, 0.764, 0.466),
}
NATIVE_RATES = {
    "Bagging": Rate(0.0103, 0.0895, 1.09, 0.6),
    "DecisionTree": Rate(0.00292, 0.0252, 1.1, 0.63),
    "ExtraTree": Rate(0.00229, 0.00666, 1.1, 0.353),
    "ExtraTrees": Rate(0.0654, 0.546, 1.03, 0.594),
    "GradientBoosting": Rate(0.0266, 0.163, 1.1, 0.533),
    "HistGradientBoosting": Rate(0.0486, 0.1, 0.726, 0.763),
    "RandomForest": Rate(0.0668, 0.73, 1.1, 0.524),
}
"""Rows are pairs."""
WEIGHTING_RATE = Rate(0.00576, 0.0016, 1.5, 0.0)
"""The mean of the ten. Rows are anchors x validation rows."""
LOCAL_SETUP_SECONDS, LOCAL_SETUP_SHARE = 0.05, 0.25
"""Local pairs' metric and tuning: a constant, and a share of a default ExtraTrees on as many pairs."""
UNKNOWN_RATE = Rate(0.02, 0.5, 1.0, 1.0)


@dataclass(frozen=True)
class FoldShape:
    n_train: int
    n_full: int
    n_test: int
    n_features: int
    """After encoding."""


def fold_seconds(task: FoldTask, shape: FoldShape) -> float:
    """On one core."""
    n_trials = search.n_trials if (search := task.model.search) else 0
    total = 0.0
    for kind in {method.shared_fit: method for method in task.methods}.values():
        n = shape.n_full if kind.full else shape.n_train
        # Cross-validation with k folds is k fits on (k - 1) / k of the rows.
        fits = [(1, n), (n_trials * SEARCH_FOLDS, n - n // SEARCH_FOLDS)]
        fits.append((kind.cross_fitted * N_FOLDS, n - n // N_FOLDS))
        total += sum(
            count * _fit_seconds(task, kind, rows, shape.n_features) for count, rows in fits if count
        )
    return total + weighting_seconds(task, shape)


def fold_trials(task: FoldTask) -> int:
    """How many trials its searches make. Each fit has a search of its own."""
    search = task.model.search
    return search.n_trials * len({method.shared_fit for method in task.methods}) if search else 0


def weighting_seconds(task: FoldTask, shape: FoldShape) -> float:
    """The part of `fold_seconds` that is left when the per-anchor predictions are kept."""
    total = 0.0
    for method in task.methods:
        if method.weighting:
            cells = shape.n_full**2 if method.full else shape.n_train * (shape.n_full - shape.n_train)
            total += WEIGHTING_RATE.seconds(cells, shape.n_features)
    return total


def _fit_seconds(task: FoldTask, kind: Method, n_rows: int, n_features: int) -> float:
    model = task.model
    rate, overhead = PLAIN_RATES.get(model.name, UNKNOWN_RATE), FIT_OVERHEAD_SECONDS
    if kind.pairs:
        learner = Learner.choose(
            model.build(), task.engine, np.zeros((2, 1)), pair_features=model.pair_function
        )
        if kind.local:
            n_rows, n_features = local_size(learner, n_rows, n_features, task.max_pairs)
            overhead += LOCAL_SETUP_SECONDS + LOCAL_SETUP_SHARE * NATIVE_RATES["ExtraTrees"].seconds(
                n_rows, n_features
            )
        else:
            n_rows = pair_count(n_rows, task.max_pairs)
        if learner.engine == "native" and model.name in NATIVE_RATES:
            rate = NATIVE_RATES[model.name]
        else:
            n_features *= 3
    sizes = {**model.params, **(model.search.space if model.search else {})}
    size = sizes.get("n_estimators", sizes.get("max_iter") if model.name == "HistGradientBoosting" else None)
    if isinstance(size, Range):
        size = round((size.low * size.high) ** 0.5)
    share = size / {"Bagging": 10, "CatBoost": 1000}.get(model.name, 100) if isinstance(size, int) else 1
    return overhead + share * rate.seconds(n_rows, n_features)


def fold_bytes(task: FoldTask, shape: FoldShape) -> int:
    """Of the process that computes it."""
    n_rows = shape.n_full + shape.n_test
    total = PROCESS_BYTES + 10 * 8 * n_rows * shape.n_features
    by_fit = [0]
    for kind in {method.shared_fit: method for method in task.methods if method.pairs}.values():
        n_anchors = shape.n_full if kind.full else shape.n_train
        model = pair_memory_bytes(
            task.model.build(),
            n_anchors,
            shape.n_features,
            engine=task.engine,
            max_pairs=task.max_pairs,
            pair_features=task.model.pair_function,
            pairs="local" if kind.local else "all",
        )
        per_anchor = 0 if kind.local else 4 * 8 * n_anchors * (n_rows - n_anchors)  # in both directions
        by_fit.append(model + per_anchor)
    return int(total + max(by_fit))


def kept_bytes(task: FoldTask, shape: FoldShape) -> int:
    """Of the files that keep the fold's per-anchor predictions."""
    n_rows, total = shape.n_full + shape.n_test, 0.0
    for kind in {method.shared_fit: method for method in task.methods if method.reweighs}.values():
        if kind.cross_fitted:
            cells = shape.n_full * (shape.n_test + shape.n_full * (1 - 1 / N_FOLDS) + N_FOLDS)
        elif kind.full:
            cells = shape.n_full * (shape.n_test + 1)
        else:
            cells = shape.n_train * (n_rows - shape.n_train) + shape.n_full
        total += 8 * (cells + n_rows * (shape.n_features + 3)) + 700
    return int(total)
