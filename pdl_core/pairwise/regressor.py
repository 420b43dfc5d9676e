"""The pairwise difference regressor."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from hashlib import sha256
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from pdl_core.arguments import draw_seed, is_count
from pdl_core.arrays import FloatArray, IntArray
from pdl_core.data.checks import check_row_order, validate_numbers
from pdl_core.errors import InputError, unknown_name
from pdl_core.pairwise import saved
from pdl_core.pairwise.engines import Learner, PairModel, base_estimator, count_threads, per_anchor
from pdl_core.pairwise.local import LocalPairs
from pdl_core.pairwise.pairs import MaxPairs, PairFeatures, pair_count
from pdl_core.pairwise.training import PairTrainer, Rows, require_few_residuals, row_weights
from pdl_core.pairwise.voting import AnchorVotes, anchor_votes, explanation, local_votes
from pdl_core.pairwise.weights import (
    Evidence,
    WeightFunction,
    Weights,
    check_weighting,
    takes_validation,
    weigh,
)
from pdl_core.saving.state import State

_ANCHOR_SELECTIONS = ("random", "nearest")
_PAIRS = ("all", "local")


class PairwiseDifferenceRegressor(RegressorMixin, BaseEstimator):
    """Learn ``y_i - y_j`` from pairs of rows, and predict by averaging over anchors.

    This is equations 3 to 7 of the weighted-PDL paper (Belaid et al. 2024). ``pairs="local"`` is pdlab's own.

    Parameters
    ----------
    estimator : regressor, default=None
        The base learner, which is never changed. None is ``ExtraTreesRegressor()``.
    weighting : str or function, default=None
        A key of ``WEIGHTINGS``, or a function from an ``Evidence`` to scores, to learn the anchor weights
        inside ``fit``. None weights anchors equally. A function returns a score for each anchor, or a
        function ``scores(queries)`` or ``scores(queries, predictions)`` that gives each query its own.
    validation : float, "cv" or None, default=0.3
        Where ``weighting`` gets its validation rows: a share held out from training, or five-fold
        cross-fitting, with which every row is both trained on and validated on. With None it gets none.
        "Adaptive" and "KMeansClusterCenters" need none, so nothing is held out for them.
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
    pairs : {"all", "local"}, default="all"
        "local" learns from a few pairs for each row, mostly of neighbours, and predicts from near anchors.
        Its cost grows with the rows, not with their square.
    pair_features : {"all", "difference", "concatenation"} or function, default="all"
        What the learner sees of a pair: ``[a, b, a - b]``, ``a - b``, ``[a, b]``, or ``function(A, B)``,
        which gives a row for each pair of rows of A and B.

    Attributes
    ----------
    X_anchors_ : ndarray of shape (n_anchors, n_features)
    y_anchors_ : ndarray of shape (n_anchors,)
    anchor_indices_ : ndarray of shape (n_anchors,)
        Each anchor's position among the rows given to ``fit``.
    anchor_weights_ : ndarray of shape (n_anchors,)
        Non-negative, summing to 1. Where weights depend on the query, their mean at some anchors.
    engine_ : {"native", "sklearn"}
    fallback_reason_ : str or None
        Why ``engine="auto"`` chose scikit-learn.
    n_pairs_ : int
        The number of pairs trained on; for a forest on local pairs, by each tree.

    Examples
    --------
    >>> X = np.linspace(0, 1, 40)[:, None]
    >>> model = PairwiseDifferenceRegressor(pairs="local", random_state=0).fit(X, 10 * X[:, 0])
    >>> model.predict([[0.3], [0.7]]).round()
    array([3., 7.])
    """

    _local: LocalPairs | None = None
    _query_weights: WeightFunction | None = None
    _last_validation: tuple[bytes, FloatArray] | None = None

    def __init__(
        self,
        estimator: Any = None,
        weighting: str | Callable[..., Any] | None = None,
        validation: float | str | None = 0.3,
        engine: str = "auto",
        max_pairs: MaxPairs = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        *,
        weighting_params: Mapping[str, Any] | None = None,
        n_anchors: int | None = None,
        anchor_selection: str = "random",
        pairs: str = "all",
        pair_features: PairFeatures = "all",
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
        self.pairs = pairs
        self.pair_features = pair_features

    def fit(
        self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None, *, times: Any = None
    ) -> Self:
        """Fit the pair model and, with ``weighting``, the anchor weights.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_features)
        y : array-like of shape (n_rows,)
        groups : array-like of shape (n_rows,), default=None
            Rows of one group stay on one side of each validation split.
        sample_weight : array-like of shape (n_rows,), default=None
            A pair weighs the product of its rows' weights, and an anchor its own, until a weighting
            replaces that. Rows of weight 0 are left out. The compiled trees round a pair's weight to 1/16,384
            of the heaviest pair's; whole weights up to 128 stay exact.
        times : array-like of shape (n_rows,), default=None
            Numbers or dates. Validation rows are then later than the rows that predict them.
        """
        self._check_params()
        check_row_order(X, groups, sample_weight, times)
        X, y = self._validate(X, y, reset=True)
        check_consistent_length(X, groups, times)
        rows = Rows.of(X, y, groups, row_weights(sample_weight, len(X)), times)
        weighted = rows.weights is not None and self.pairs == "all"  # local pairs are drawn by weight instead
        learner = Learner.choose(
            self.estimator,
            self.engine,
            rows.X,
            self.n_jobs,
            pair_features=self.pair_features,
            weighted=weighted,
        )
        self._seed, self._last_validation = draw_seed(self.random_state), None
        training = PairTrainer(learner, self.pairs == "local", self.max_pairs, self._seed)
        weighting, params = self.weighting, self.weighting_params or {}
        validates = weighting is not None and self.validation is not None and takes_validation(weighting)
        held = None
        if validates and isinstance(self.validation, Real):
            rows, held = rows.split(float(self.validation), self._seed)
        if validates and training.is_local:  # cross-fitting predicts each row from four fifths of the rows
            require_few_residuals(len(rows.X) * (0.8 * len(rows.X) if held is None else len(held.X)))

        places = self._choose_anchors(len(rows.X))
        anchors = rows.take(places)
        initial = np.ones(len(places)) if anchors.weights is None else anchors.weights
        weights: Weights = initial / initial.sum()
        if weighting is not None and not validates:  # before the costly fit, since it may be refused
            weights = weigh(weighting, Evidence.of(anchors.X, anchors.y, random_state=self._seed), params)

        self._model: PairModel
        self._model, self._local, self.n_pairs_ = training.fit(rows)
        self.engine_, self.fallback_reason_ = learner.engine, learner.fallback_reason
        self.anchor_indices_, self.X_anchors_, self.y_anchors_ = anchors.numbers, anchors.X, anchors.y
        self._set_weights(weights)
        if weighting is None or not validates:
            return self
        if held is not None:
            return self._weigh(weighting, params, held.X, held.y, self._per_anchor(held.X))
        return self._set_weights(training.cross_fit(rows).weights(weighting, params, places))

    @cached_property
    def anchor_weights_(self) -> FloatArray:
        """The anchors' weights, or for those that depend on the query their mean over up to 512 anchors."""
        weights, n = self._query_weights, len(self.X_anchors_)
        some = self.X_anchors_[:: 1 + max(n // 512, n * n // 2**20)]
        assert weights is not None, "fixed weights are set by fit"
        return weights(some, self._per_anchor(some) if weights.reads_predictions else None).mean(axis=0)

    def learn_anchor_weights(
        self, X_val: Any = None, y_val: Any = None, method: str | Callable[..., Any] = "L2", **params: Any
    ) -> Self:
        """Learn ``anchor_weights_`` on rows that ``fit`` has not seen (section 3.4).

        Parameters
        ----------
        X_val : array-like of shape (n_validation, n_features)
        y_val : array-like of shape (n_validation,)
            "Adaptive" and "KMeansClusterCenters" need neither, and a function may do without.
        method : str or function, default="L2"
            As ``weighting``.
        **params
            The weighting's parameters.
        """
        check_is_fitted(self)
        check_weighting(method, params)
        if not takes_validation(method) or (callable(method) and X_val is None and y_val is None):
            return self._weigh(method, params)
        if X_val is None or y_val is None:
            raise InputError(f"the weighting {getattr(method, '__name__', method)!r} needs X_val and y_val")
        X_val, y_val = self._validate(X_val, y_val, reset=False)
        if self._local is not None:
            require_few_residuals(len(X_val) * len(self.X_anchors_))
        # Predicting costs more than weighting, and weightings are usually compared on the same rows.
        digest = sha256(X_val).digest()
        if self._last_validation is None or self._last_validation[0] != digest:
            self._last_validation = digest, self._per_anchor(X_val)
        return self._weigh(method, params, X_val, y_val, self._last_validation[1])

    def predict_per_anchor(self, X: Any) -> FloatArray:
        """``y_i`` plus the antisymmetrised difference, of shape (n_queries, n_anchors)."""
        return self._per_anchor(self._validate_queries(X))

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """The weighted mean over anchors (equation 6), of shape (n_queries,).

        With local pairs it is the weighted mean of the middle of the near anchors' votes.
        With ``return_std``, also the weighted standard deviation over anchors. It ranks queries by
        doubt but is no calibrated error; ``AutoDifferenceRegressor.predict_interval`` gives that.
        """
        X = self._validate_queries(X)
        mean, std = np.empty(len(X)), np.empty(len(X))
        for block in self._votes(X):
            mean[block.queries] = block.mean() if self._local is None else block.middle()
            if return_std:
                std[block.queries] = block.spread()
        return (mean, std) if return_std else mean

    def explain(self, X: Any) -> pd.DataFrame:
        """The anchors behind each prediction, the weightiest first.

        Returns
        -------
        DataFrame
            A row for each query and anchor: ``query`` and ``anchor`` (positions in ``X`` and in the rows
            given to ``fit``), the anchor's ``target``, the ``difference`` that is added to it, their sum
            ``prediction``, and ``weight``. A query's ``weight * prediction`` add up to what ``predict`` gives.
        """
        blocks = self._votes(self._validate_queries(X))
        if self._local is not None:
            blocks = (block.trimmed() for block in blocks)
        return explanation(blocks, self.anchor_indices_, self.y_anchors_)

    def get_state(self) -> dict[str, np.ndarray]:
        """The fitted model as plain arrays, for ``save_model``."""
        check_is_fitted(self)
        return saved.pack(self)

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Undo `get_state`; raise a ``ValueError`` if the arrays are damaged."""
        return saved.unpack(cls, state)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        base = base_estimator(self.estimator)
        tags.input_tags.allow_nan = hasattr(base, "__sklearn_tags__") and get_tags(base).input_tags.allow_nan
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "X_anchors_")

    def _check_params(self) -> None:
        if self.weighting is not None:
            check_weighting(self.weighting, self.weighting_params or {})
        share = self.validation
        if share not in ("cv", None) and not (isinstance(share, Real) and 0 < share < 1):
            raise InputError(f"validation must be 'cv', None or a share between 0 and 1, not {share!r}")
        if self.n_anchors is not None and not is_count(self.n_anchors):
            raise InputError(f"n_anchors must be None or a whole number above 0, not {self.n_anchors!r}")
        if self.anchor_selection not in _ANCHOR_SELECTIONS:
            raise unknown_name("anchor_selection", self.anchor_selection, _ANCHOR_SELECTIONS)
        if not isinstance(self.pairs, str) or self.pairs not in _PAIRS:
            raise unknown_name("pairs", self.pairs, _PAIRS)
        if self.pairs == "local" and self.n_anchors is not None:
            raise InputError("pairs='local' chooses each query's anchors itself; leave n_anchors as None")
        pair_count(1, self.max_pairs)

    def _validate(self, X: Any, y: Any, *, reset: bool) -> tuple[FloatArray, FloatArray]:
        X, y = validate_numbers(self, X, y, reset=reset, y_numeric=True, **self._array_rules())
        return X, y.astype(np.float64)

    def _validate_queries(self, X: Any) -> FloatArray:
        check_is_fitted(self)
        return validate_numbers(self, X, reset=False, **self._array_rules())

    def _array_rules(self) -> dict[str, Any]:
        finite = "allow-nan" if get_tags(self).input_tags.allow_nan else True
        return {"dtype": np.float64, "order": "C", "ensure_all_finite": finite}

    def _choose_anchors(self, n_rows: int) -> IntArray:
        if self.anchor_selection != "random" or self.n_anchors is None or self.n_anchors >= n_rows:
            return np.arange(n_rows)
        return np.sort(np.random.default_rng(self._seed).choice(n_rows, self.n_anchors, replace=False))

    def _weigh(self, weighting: Any, params: Mapping[str, Any], *validation: FloatArray) -> Self:
        """``validation`` is nothing, or X, y and the per-anchor predictions."""
        X_val, y_val, predicted = validation or (None, None, None)
        evidence = Evidence.of(self.X_anchors_, self.y_anchors_, X_val, y_val, predicted, self._seed)
        return self._set_weights(weigh(weighting, evidence, params))

    def _set_weights(self, weights: Weights) -> Self:
        if not callable(weights):
            self.anchor_weights_, self._query_weights = weights, None
            return self
        if not weights.reads_predictions:
            weights(self.X_anchors_[:3])  # A fault in a user's function shows now, not at the first query.
        self._query_weights = weights
        self.__dict__.pop("anchor_weights_", None)  # They cost a pass over the anchors, so wait until asked.
        return self

    def _per_anchor(self, X: FloatArray) -> FloatArray:
        self._refuse_new_nan(X)
        if self._local is not None:
            return self._local.per_anchor(X)
        return per_anchor(self._threaded_model(), X, self.X_anchors_, self.y_anchors_)

    def _votes(self, X: FloatArray) -> Iterator[AnchorVotes]:
        self._refuse_new_nan(X)
        weights = self._query_weights or np.asarray(self.anchor_weights_)
        if self._local is not None:
            return local_votes(self._local, X, weights)
        n_nearest = self.n_anchors if self.anchor_selection == "nearest" else None
        return anchor_votes(self._threaded_model(), X, self.X_anchors_, self.y_anchors_, weights, n_nearest)

    def _threaded_model(self) -> PairModel:
        """The pair model with today's ``n_jobs``, which may have been set after the fit or after loading."""
        self._model.n_jobs = count_threads(self.estimator, self.n_jobs)
        return self._model

    def _refuse_new_nan(self, X: FloatArray) -> None:
        if self.engine_ == "native" and np.isnan(X).any():
            raise InputError(
                "X contains NaN, which the native engine cannot predict from; "
                "impute the missing values, or fit with engine='sklearn'"
            )
