"""The pairwise difference regressor."""

import warnings
from collections.abc import Mapping
from hashlib import sha256
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.ensemble import BaseEnsemble
from sklearn.metrics.pairwise import nan_euclidean_distances
from sklearn.model_selection import GroupShuffleSplit, ShuffleSplit
from sklearn.tree import BaseDecisionTree
from sklearn.utils import Tags, gen_batches, get_tags
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from pdl_core.arguments import draw_seed, is_count
from pdl_core.arrays import FloatArray, IntArray
from pdl_core.errors import InputError, unknown_name
from pdl_core.pairwise.engines import (
    EngineFallbackWarning,
    Learner,
    PairModel,
    anchor_predictions,
    base_estimator,
    nearest_anchor_predictions,
)
from pdl_core.pairwise.memory import require_memory
from pdl_core.pairwise.one_pass import CrossFit
from pdl_core.pairwise.pairs import MaxPairs, PairSamplingWarning, pair_count, sample_pairs
from pdl_core.pairwise.weights import WEIGHTINGS, check_weighting, learn_weights

_ANCHOR_SELECTIONS = ("random", "nearest")
_BLOCK_PAIRS = 2**19  # Query-anchor pairs predicted at once.


class PairwiseDifferenceRegressor(RegressorMixin, BaseEstimator):
    """Learn ``y_i - y_j`` from pairs of rows, and predict by averaging over anchors.

    This is equations 3 to 7 of the weighted-PDL paper (Belaid et al. 2024).

    Parameters
    ----------
    estimator : regressor, default=None
        The base learner, which is never changed. None is ``ExtraTreesRegressor()``.
    weighting : str, default=None
        A key of ``WEIGHTINGS``, to learn the anchor weights inside ``fit``. None weights anchors equally.
    validation : float or "cv", default=0.3
        Where ``weighting`` gets its validation rows: a share held out from training, or five-fold
        cross-fitting, with which every row is both trained on and validated on.
    engine : {"auto", "native", "sklearn"}, default="auto"
        "native" is the compiled tree engine and refuses what it cannot do; "auto" then uses scikit-learn.
    max_pairs : "auto", int or None, default="auto"
        Train on a seeded sample of at most this many pairs. None is all of them; "auto" is all
        up to 1,500 rows, and warns beyond.
    n_jobs : int, default=None
        Threads. None takes the estimator's own ``n_jobs``, or 1. Results do not depend on it.
    random_state : int, RandomState or None, default=None
        Seeds all sampling, and the base learner unless that has a seed of its own.
    weighting_params : dict, default=None
        Parameters of ``weighting``, such as ``{"l2": 0.5}``.
    n_anchors : int, default=None
        Predict from only this many anchors. All rows are still trained on.
    anchor_selection : {"random", "nearest"}, default="random"
        With ``n_anchors``: one random subset, or each query's nearest in Euclidean distance.

    Attributes
    ----------
    X_anchors_ : ndarray of shape (n_anchors, n_features)
    y_anchors_ : ndarray of shape (n_anchors,)
    anchor_indices_ : ndarray of shape (n_anchors,)
        Each anchor's position among the rows given to ``fit``.
    anchor_weights_ : ndarray of shape (n_anchors,)
        Non-negative, summing to 1.
    engine_ : {"native", "sklearn"}
    fallback_reason_ : str or None
        Why ``engine="auto"`` chose scikit-learn.
    n_pairs_ : int
        The number of pairs trained on.
    """

    def __init__(
        self,
        estimator: Any = None,
        weighting: str | None = None,
        validation: float | str = 0.3,
        engine: str = "auto",
        max_pairs: MaxPairs = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        *,
        weighting_params: Mapping[str, Any] | None = None,
        n_anchors: int | None = None,
        anchor_selection: str = "random",
    ) -> None:
        self.estimator = estimator
        self.weighting = weighting
        self.validation = validation
        self.engine = engine
        self.max_pairs = max_pairs
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.weighting_params = weighting_params
        self.n_anchors = n_anchors
        self.anchor_selection = anchor_selection

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit the pair model and, with ``weighting``, the anchor weights.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
        y : array-like of shape (n_rows,)
        groups : array-like of shape (n_rows,), default=None
            Rows of one group stay on one side of each validation split.
        """
        self._check_params()
        X, y = self._validate(X, y, reset=True)
        check_consistent_length(X, groups)
        learner = Learner.choose(self.estimator, self.engine, X, self.n_jobs)
        self._seed = draw_seed(self.random_state)
        self._last_validation: tuple[bytes, FloatArray] | None = None
        validates = self.weighting is not None and WEIGHTINGS[self.weighting].needs_validation
        train, held = self._split(len(X), groups) if validates else (np.arange(len(X)), None)

        self._fit_pairs(learner, X[train], y[train])
        self.anchor_indices_ = self._choose_anchors(train)
        self.X_anchors_, self.y_anchors_ = X[self.anchor_indices_], y[self.anchor_indices_]
        self.anchor_weights_ = np.full(len(self.y_anchors_), 1 / len(self.y_anchors_))
        if self.weighting is None:
            return self

        params = self.weighting_params or {}
        if not validates:
            return self._weigh(self.weighting, None, None, params)
        if held is not None:
            return self._weigh(self.weighting, self._per_anchor(X[held]), y[held], params)
        cross_fit = CrossFit.run(learner, X, y, groups, self.max_pairs, self._seed)
        self.anchor_weights_ = cross_fit.weights(self.weighting, params, self.anchor_indices_)
        return self

    def learn_anchor_weights(
        self, X_val: Any = None, y_val: Any = None, method: str = "L2", **params: Any
    ) -> Self:
        """Learn ``anchor_weights_`` on rows that ``fit`` has not seen (section 3.4).

        Parameters
        ----------
        X_val : array-like of shape (n_validation, n_features)
        y_val : array-like of shape (n_validation,)
            "KMeansClusterCenters" needs neither.
        method : str, default="L2"
            A key of ``WEIGHTINGS``.
        **params
            The weighting's parameters.
        """
        check_is_fitted(self)
        check_weighting(method, params)
        if not WEIGHTINGS[method].needs_validation:
            return self._weigh(method, None, None, params)
        if X_val is None or y_val is None:
            raise InputError(f"the weighting {method!r} needs X_val and y_val")
        X_val, y_val = self._validate(X_val, y_val, reset=False)
        # Predicting costs more than weighting, and weightings are usually compared on the same rows.
        digest = sha256(X_val).digest()
        if self._last_validation is None or self._last_validation[0] != digest:
            self._last_validation = digest, self._per_anchor(X_val)
        return self._weigh(method, self._last_validation[1], y_val, params)

    def predict_per_anchor(self, X: Any) -> FloatArray:
        """``y_i`` plus the antisymmetrised difference, of shape (n_queries, n_anchors)."""
        return self._per_anchor(self._validate_queries(X))

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The weighted mean over anchors (equation 6), of shape (n_queries,).

        With ``return_std``, also the weighted standard deviation over anchors. It ranks queries by
        doubt but is no calibrated error; ``AutoDifferenceRegressor.predict_interval`` gives that.
        """
        X = self._validate_queries(X)
        active = np.flatnonzero(self.anchor_weights_)
        n_nearest = self.n_anchors if self.anchor_selection == "nearest" else None
        mean, std = np.empty(len(X)), np.empty(len(X))
        for block in gen_batches(len(X), max(1, _BLOCK_PAIRS // len(active))):
            if n_nearest is not None and n_nearest < len(active):
                per_anchor, weights = self._per_nearest_anchor(X[block], active, n_nearest)
            else:
                per_anchor, weights = self._per_anchor(X[block], active), self.anchor_weights_[active]
            mean[block] = (per_anchor * weights).sum(axis=1)
            std[block] = np.sqrt(((per_anchor - mean[block, None]) ** 2 * weights).sum(axis=1))
        return (mean, std) if return_std else mean

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        base = base_estimator(self.estimator)
        tags.input_tags.allow_nan = hasattr(base, "__sklearn_tags__") and get_tags(base).input_tags.allow_nan
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "anchor_weights_")

    def _check_params(self) -> None:
        if self.weighting is not None:
            check_weighting(self.weighting, self.weighting_params or {})
        if self.validation != "cv" and not (isinstance(self.validation, Real) and 0 < self.validation < 1):
            raise InputError(f"validation must be 'cv' or a share between 0 and 1, not {self.validation!r}")
        if self.n_anchors is not None and not is_count(self.n_anchors):
            raise InputError(f"n_anchors must be None or a whole number above 0, not {self.n_anchors!r}")
        if self.anchor_selection not in _ANCHOR_SELECTIONS:
            raise unknown_name("anchor_selection", self.anchor_selection, _ANCHOR_SELECTIONS)

    def _validate(self, X: Any, y: Any, *, reset: bool) -> tuple[FloatArray, FloatArray]:
        X, y = validate_data(self, X, y, reset=reset, y_numeric=True, **self._array_rules())
        return X, y.astype(np.float64)

    def _validate_queries(self, X: Any) -> FloatArray:
        check_is_fitted(self)
        return validate_data(self, X, reset=False, **self._array_rules())

    def _array_rules(self) -> dict[str, Any]:
        finite = "allow-nan" if get_tags(self).input_tags.allow_nan else True
        return {"dtype": np.float64, "order": "C", "ensure_all_finite": finite}

    def _split(self, n_rows: int, groups: Any) -> tuple[IntArray, IntArray | None]:
        """The rows to train on, and those held out."""
        if self.validation == "cv":
            return np.arange(n_rows), None
        splitter = ShuffleSplit if groups is None else GroupShuffleSplit
        splits = splitter(1, test_size=self.validation, random_state=self._seed)
        train, held = next(splits.split(np.arange(n_rows), groups=groups))
        return np.sort(train), np.sort(held)

    def _fit_pairs(self, learner: Learner, X: FloatArray, y: FloatArray) -> None:
        n_pairs = pair_count(len(X), self.max_pairs)
        require_memory(learner, n_pairs, X.shape[1], keep_model=True)
        if self.max_pairs == "auto" and n_pairs < len(X) ** 2:
            message = f"training on {n_pairs:,} of the {len(X) ** 2:,} pairs; set max_pairs to change that"
            warnings.warn(message, PairSamplingWarning, stacklevel=3)
        if learner.fallback_reason and isinstance(learner.estimator, BaseDecisionTree | BaseEnsemble):
            message = f"using the slower scikit-learn engine: {learner.fallback_reason}"
            warnings.warn(message, EngineFallbackWarning, stacklevel=3)
        pairs = sample_pairs(len(X), n_pairs, self._seed)
        self._model: PairModel = learner.new_model(self._seed).fit(X, y, pairs)
        self.engine_, self.fallback_reason_, self.n_pairs_ = learner.engine, learner.fallback_reason, n_pairs

    def _choose_anchors(self, rows: IntArray) -> IntArray:
        if self.anchor_selection != "random" or self.n_anchors is None or self.n_anchors >= len(rows):
            return rows
        return np.sort(np.random.default_rng(self._seed).choice(rows, self.n_anchors, replace=False))

    def _weigh(
        self, name: str, per_anchor: FloatArray | None, y_val: FloatArray | None, params: Mapping[str, Any]
    ) -> Self:
        self.anchor_weights_ = learn_weights(
            name, per_anchor, y_val, self.X_anchors_, random_state=self._seed, **params
        )
        return self

    def _per_anchor(self, X: FloatArray, anchors: IntArray | slice = slice(None)) -> FloatArray:
        self._refuse_new_nan(X)
        X_anchors, y_anchors = self.X_anchors_[anchors], self.y_anchors_[anchors]
        result = np.empty((len(X), len(y_anchors)))
        for block in gen_batches(len(X), max(1, _BLOCK_PAIRS // len(y_anchors))):
            result[block] = anchor_predictions(y_anchors, *self._model.differences(X[block], X_anchors))
        return result

    def _per_nearest_anchor(self, X: FloatArray, active: IntArray, k: int) -> tuple[FloatArray, FloatArray]:
        """Predictions and renormalised weights of each query's k nearest anchors, each (n_queries, k)."""
        self._refuse_new_nan(X)
        origin = np.nan_to_num(self.X_anchors_[0])  # Distances lose precision far from the origin.
        distances = nan_euclidean_distances(X - origin, self.X_anchors_[active] - origin, squared=True)
        nearest = active[np.argpartition(distances, k - 1, axis=1)[:, :k]]
        weights = self.anchor_weights_[nearest]
        per_anchor = nearest_anchor_predictions(self._model, X, self.X_anchors_, self.y_anchors_, nearest)
        return per_anchor, weights / weights.sum(axis=1, keepdims=True)

    def _refuse_new_nan(self, X: FloatArray) -> None:
        if self.engine_ == "native" and np.isnan(X).any():
            raise InputError(
                "X contains NaN, which the native engine cannot predict from; "
                "impute the missing values, or fit with engine='sklearn'"
            )
