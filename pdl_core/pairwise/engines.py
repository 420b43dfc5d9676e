"""The two engines that learn differences, and the choice between them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from sklearn.base import clone
from sklearn.ensemble import (
    AdaBoostRegressor,
    BaggingRegressor,
    ExtraTreesRegressor,
    GradientBoostingRegressor,
)
from sklearn.tree import BaseDecisionTree
from sklearn.utils import gen_batches
from sklearn.utils.validation import has_fit_parameter

from pdl_core import trees
from pdl_core.arguments import draw_seed
from pdl_core.arrays import FloatArray, IntArray
from pdl_core.errors import InputError, unknown_name
from pdl_core.pairwise.pairs import (
    PAIR_FEATURES,
    PairFeatures,
    Pairs,
    all_pairs,
    check_pair_features,
    pair_features,
)
from pdl_core.saving.learners import pack_estimator, unpack_estimator
from pdl_core.saving.state import State, floats, pack_json, unpack_json
from pdl_core.trees.rescaling import Rescaling, rescaled
from pdl_core.trees.state import unpack_rescaling

ENGINES = ("auto", "native", "sklearn")
_TREE_LEARNERS = (BaseDecisionTree, AdaBoostRegressor, BaggingRegressor, GradientBoostingRegressor)
_BLOCK_PAIRS = 2**19  # Query-anchor pairs predicted at once.
_BLOCK_VALUES = 2**22  # Pair features built at once for prediction: 32 MB a thread.


class EngineFallbackWarning(UserWarning):
    """A tree learner runs on scikit-learn, because the compiled engine cannot honour something about it."""


class PairModel(Protocol):
    """The function h, which predicts ``y_a - y_b`` from ``[x_a, x_b, x_a - x_b]``."""

    n_jobs: Any

    def fit(
        self, X: FloatArray, y: FloatArray, pairs: Pairs | None = None, weights: FloatArray | None = None
    ) -> Self:
        """Learn from the given pairs of rows, or from all. A pair weighs the product of its rows' weights."""

    def differences(self, Q: FloatArray, anchors: FloatArray) -> tuple[FloatArray, FloatArray]:
        """h(q, a) and h(a, q), each of shape (n_queries, n_anchors)."""

    def paired_differences(self, A: FloatArray, B: FloatArray) -> FloatArray:
        """h(A[r], B[r]) for each row r."""

    def get_state(self) -> State:
        """Plain arrays for `load_pair_model`."""


class SklearnPairModel:
    """Any scikit-learn regressor, fitted on the pair matrix."""

    def __init__(self, estimator: Any, n_jobs: int, seed: int, features: PairFeatures = "all") -> None:
        self.estimator = clone(estimator)
        self.n_jobs, self.features = n_jobs, features
        self.rescaling: Rescaling | None = None
        unseeded = [name for name, value in self._params("random_state").items() if value is None]
        self.estimator.set_params(**dict.fromkeys(unseeded, seed))

    def fit(
        self, X: FloatArray, y: FloatArray, pairs: Pairs | None = None, weights: FloatArray | None = None
    ) -> Self:
        i, j = pairs or all_pairs(len(X), len(X))
        self._set_threads(self.n_jobs)
        matrix = pair_features(X, X, (i, j), self.features)
        self.rescaling = Rescaling.fit(matrix) if self._grows_trees() else None
        options = {} if weights is None else {"sample_weight": weights[i] * weights[j]}
        self.estimator.fit(rescaled(matrix, self.rescaling), y[i] - y[j], **options)
        # A threaded forest adds up its trees in any order. Threads over blocks of pairs repeat exactly.
        self._set_threads(1)
        return self

    def differences(self, Q: FloatArray, anchors: FloatArray) -> tuple[FloatArray, FloatArray]:
        q, a = all_pairs(len(Q), len(anchors))
        forward, backward = self._predict(Q, anchors, (q, a)), self._predict(anchors, Q, (a, q))
        return forward.reshape(len(Q), len(anchors)), backward.reshape(len(Q), len(anchors))

    def paired_differences(self, A: FloatArray, B: FloatArray) -> FloatArray:
        rows = np.arange(len(A))
        return self._predict(A, B, (rows, rows))

    def get_state(self) -> State:
        state = {} if self.rescaling is None else self.rescaling._asdict()
        if callable(self.features):
            state["function"] = pack_estimator(self.features)
        else:
            state["features"] = pack_json(self.features)
        return state | {"estimator": pack_estimator(self.estimator)}

    @classmethod
    def from_state(cls, state: State, n_features: int) -> Self:
        model = cls.__new__(cls)
        model.estimator, model.n_jobs = unpack_estimator(state["estimator"]), 1
        if "function" in state:
            model.features, n_columns = unpack_estimator(state["function"]), np.size(state.get("shifts", ()))
            model.rescaling = unpack_rescaling(state, n_columns)
            return model
        model.features = unpack_json(state["features"])
        n_columns = len(PAIR_FEATURES[str(model.features)]) * n_features
        if getattr(model.estimator, "n_features_in_", n_columns) != n_columns:
            raise ValueError("the base learner has another number of features")
        model.rescaling = unpack_rescaling(state, n_columns)
        return model

    def _predict(self, left: FloatArray, right: FloatArray, pairs: Pairs) -> FloatArray:
        i, j = pairs
        result = np.empty(len(i))

        def fill(block: slice) -> None:
            matrix = pair_features(left, right, (i[block], j[block]), self.features)
            result[block] = np.ravel(self.estimator.predict(rescaled(matrix, self.rescaling)))

        blocks = gen_batches(len(i), max(1, _BLOCK_VALUES // (3 * left.shape[1])))
        Parallel(self.n_jobs, require="sharedmem")(delayed(fill)(block) for block in blocks)
        return result

    def _grows_trees(self) -> bool:
        """Whether it compares columns in float32, and is indifferent to their units."""
        member = getattr(self.estimator, "estimator", None)
        if member is None:
            return isinstance(self.estimator, _TREE_LEARNERS)
        return isinstance(member, _TREE_LEARNERS)

    def _params(self, leaf_name: str) -> dict[str, Any]:
        params = self.estimator.get_params()
        return {name: value for name, value in params.items() if name.split("__")[-1] == leaf_name}

    def _set_threads(self, n_jobs: int) -> None:
        # Only ensembles: other estimators ignore n_jobs, or warn about it.
        if {"n_jobs", "n_estimators"} <= self.estimator.get_params(deep=False).keys():
            self.estimator.set_params(n_jobs=n_jobs)


def count_threads(estimator: Any, n_jobs: int | None) -> int:
    """From ``n_jobs``, or else from the estimator's own."""
    return int(effective_n_jobs(getattr(estimator, "n_jobs", None) if n_jobs is None else n_jobs))


@dataclass(frozen=True)
class Learner:
    """A base estimator and the engine that will fit it."""

    estimator: Any
    engine: str
    fallback_reason: str | None
    n_jobs: int
    pair_features: PairFeatures = "all"

    @classmethod
    def choose(
        cls,
        estimator: Any,
        engine: str,
        X: FloatArray,
        n_jobs: int | None = None,
        *,
        pair_features: PairFeatures = "all",
        weighted: bool = False,
    ) -> Self:
        """Resolve ``engine`` for this estimator and data; ``"native"`` refuses what it cannot do."""
        if engine not in ENGINES:
            raise unknown_name("engine", engine, ENGINES)
        check_pair_features(pair_features)
        estimator = base_estimator(estimator)
        if weighted and not has_fit_parameter(estimator, "sample_weight"):
            raise InputError(
                f"{type(estimator).__name__} takes no sample_weight, so its pairs cannot be weighted"
            )
        threads = count_threads(estimator, n_jobs)
        if engine == "sklearn":
            return cls(estimator, "sklearn", None, threads, pair_features)
        reason = trees.unsupported_reason(estimator, X, weighted=weighted)
        if callable(pair_features):
            reason = reason or "a pair_features function is not compiled"
        if reason and engine == "native":
            raise InputError(f"engine='native' cannot fit this: {reason}; use engine='auto' or 'sklearn'")
        return cls(estimator, "sklearn" if reason else "native", reason, threads, pair_features)

    def new_model(self, seed: int) -> Any:
        """An unfitted pair model. The estimator's own ``random_state``, where set, comes before ``seed``."""
        if self.engine == "sklearn":
            return SklearnPairModel(self.estimator, self.n_jobs, seed, self.pair_features)
        return trees.NativePairModel(
            clone(self.estimator), self.n_jobs, self.effective_seed(seed), self.blocks
        )

    def effective_seed(self, seed: int) -> int:
        """The seed that the estimator's ``random_state`` gives, or ``seed`` where it has none."""
        if getattr(self.estimator, "random_state", None) is None:
            return seed
        return draw_seed(clone(self.estimator).random_state)

    @property
    def draws_by_tree(self) -> bool:
        """Whether each of its trees can have local pairs of its own."""
        return self.engine == "native" and trees.is_forest(self.estimator)

    @property
    def blocks(self) -> tuple[int, ...]:
        """The pair features, as the native engine names them."""
        return PAIR_FEATURES[str(self.pair_features)]


def load_pair_model(state: State, n_features: int) -> PairModel:
    """Undo either engine's ``get_state``."""
    if "estimator" in state:
        return SklearnPairModel.from_state(state, n_features)
    model = trees.NativePairModel.from_state(state)
    if model.n_features != n_features:
        raise ValueError("the trees have another number of features")
    return model


def load_rows(state: State, n_features: int) -> FloatArray:
    """The anchors ``X`` of a saved state, in which values may be missing."""
    X = np.asarray(state["X"], dtype=np.float64, order="C")
    floats({"X": np.where(np.isnan(X), 0.0, X)}, "X", None, n_features)
    return X


def base_estimator(estimator: Any) -> Any:
    """The given regressor, or the default one."""
    if estimator is None:
        return ExtraTreesRegressor()
    if isinstance(estimator, type) or not (hasattr(estimator, "fit") and hasattr(estimator, "predict")):
        raise InputError(f"estimator must be an instance of a scikit-learn regressor, not {estimator!r}")
    return estimator


def anchor_predictions(y_anchors: FloatArray, forward: FloatArray, backward: FloatArray) -> FloatArray:
    """Each anchor's target plus the antisymmetrised difference (equation 5, and the terms of equation 6)."""
    return y_anchors + (forward - backward) / 2


def nearest_anchor_predictions(
    model: PairModel, Q: FloatArray, X_anchors: FloatArray, y_anchors: FloatArray, nearest: IntArray
) -> FloatArray:
    """`anchor_predictions` of each query's own anchors, ``nearest``, of shape (n_queries, k)."""
    queries, anchors = np.repeat(Q, nearest.shape[1], axis=0), X_anchors[nearest.ravel()]
    forward = model.paired_differences(queries, anchors).reshape(nearest.shape)
    backward = model.paired_differences(anchors, queries).reshape(nearest.shape)
    return anchor_predictions(y_anchors[nearest], forward, backward)


def per_anchor(model: PairModel, Q: FloatArray, X: FloatArray, y: FloatArray) -> FloatArray:
    """Each anchor's prediction of each query, (n_queries, n_anchors)."""
    result = np.empty((len(Q), len(y)))
    for block in query_blocks(len(Q), len(y)):
        result[block] = anchor_predictions(y, *model.differences(Q[block], X))
    return result


def query_blocks(n_queries: int, n_anchors: int) -> Iterator[slice]:
    return gen_batches(n_queries, max(1, _BLOCK_PAIRS // n_anchors))
