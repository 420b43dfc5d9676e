"""The scikit-learn estimator."""

from collections.abc import Mapping
from numbers import Integral
from typing import Self

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags, gen_batches
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from pdl_core.arguments import draw_seed, is_count, is_non_negative
from pdl_core.arrays import FloatArray
from pdl_core.data.checks import check_row_order, validate_numbers
from pdl_core.data.schema import notify
from pdl_core.dnnr import saved
from pdl_core.dnnr.bounds import ErrorBounds, error_bounds
from pdl_core.dnnr.explanation import Explanation
from pdl_core.dnnr.scaling import robust_spread
from pdl_core.dnnr.taylor import ORDERS, Form, LocalPredictions, Scales, TaylorModel
from pdl_core.dnnr.tuning import Problem, Request, tune
from pdl_core.errors import InputError, unknown_name
from pdl_core.inner_splits import N_FOLDS, number_groups, rank_times
from pdl_core.outliers import bound_targets, kept_rows, screen_cells, without_codes
from pdl_core.phrases import count
from pdl_core.threads import serial_algebra

FLAGGED_SHARE = 0.01  # of the targets' range: clipping that moves a prediction further is reported
PAIRS_PER_PASS = 2**21  # queries times neighbours that `predict` holds at once


class DNNRegressor(RegressorMixin, BaseEstimator):
    """Differential nearest neighbours regression (Nader, Sixt and Landgraf).

    The prediction at ``x`` is the mean, over its k nearest training rows, of ``y_m + γ_m·(x - X_m)``
    and the higher Taylor terms. Each row's derivatives are a least-squares fit over its own k′ neighbours.

    Parameters
    ----------
    n_neighbors : int or "auto"
        k. Whatever is "auto" is chosen by the error on rows held out inside `fit`.
    n_derivative_neighbors : int or "auto"
        k′, not counting the row itself.
    order : {1, "2diag", 2, "3diag"}
        The gradient; with pure second derivatives; with the Hessian; with pure second and third derivatives.
    scaling : "learned" or None
        "learned" standardises the features, then learns a factor for each, kept only if it helps on
        held-out rows. None measures distance in the features as given.
    ridge : float or "auto"
        The penalty on the derivatives, with Δx in units of the neighbourhood's radius. 0 is plain
        least squares.
    clip : bool
        Keep each local prediction within the range of the training targets, and within the range of its
        own neighbourhood's targets widened by that range's width on each side. `predict` warns when this
        moves a prediction by over 1% of the targets' range.
    n_jobs : int or None
        Threads; -1 is all cores. Results do not depend on it.
    random_state : int, RandomState or None
        Seeds the held-out rows and the scaling's batches.
    derivative_weights : {"uniform", "distance"}
        "distance" divides each row of a least-squares fit by its distance.
    max_hessian_features : int or None
        With ``order=2`` the Hessian covers at most this many features, those that count most in the
        distance; the others enter at first order. None is all, at a cost that grows as d⁶.
    drop_wild : "auto" or bool
        A row with what may be a typing error is kept with a bounded pull ("auto"), left out (True) or taken as
        it is (False), as in `AutoDifferenceRegressor`. A code such as -999 counts as its column's median.

    Attributes
    ----------
    feature_scales_ : ndarray of shape (n_features,)
        Distance is Euclidean in ``X * feature_scales_``. A feature that is not used has 0.
    n_neighbors_, n_derivative_neighbors_ : int
        k and k′ as used: never more than the training rows allow.
    ridge_ : float
    wild_cells_ : list of Outlier
        The cells whose rows were bounded or left out.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only after fitting on named columns.

    Examples
    --------
    >>> X = np.arange(20.0)[:, None]
    >>> DNNRegressor(random_state=0).fit(X, 3 * X[:, 0]).predict([[4.5]]).round(1)
    array([13.5])
    """

    _tuning_folds = N_FOLDS

    def __init__(
        self,
        n_neighbors: int | str = "auto",
        n_derivative_neighbors: int | str = "auto",
        order: int | str = 1,
        scaling: str | None = "learned",
        ridge: float | str = "auto",
        clip: bool = True,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        *,
        derivative_weights: str = "uniform",
        max_hessian_features: int | None = 12,
        drop_wild: bool | str = "auto",
    ) -> None:
        self.n_neighbors = n_neighbors
        self.n_derivative_neighbors = n_derivative_neighbors
        self.order = order
        self.scaling = scaling
        self.ridge = ridge
        self.clip = clip
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.derivative_weights = derivative_weights
        self.max_hessian_features = max_hessian_features
        self.drop_wild = drop_wild

    @serial_algebra()
    def fit(
        self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None, *, times: ArrayLike | None = None
    ) -> Self:
        """Keep ``X`` (n, d) and ``y`` (n,), learn the scaling and choose what is "auto".

        The rows held out for that share none of the ``groups`` (n,) with the others, and follow them in ``times`` (n,).
        """
        form, request = self._read_parameters()
        features, targets = validate_numbers(
            self, X, y, dtype=np.float64, y_numeric=True, ensure_min_samples=2
        )
        check_row_order(X, groups, times)
        check_consistent_length(targets, groups, times)
        given_y = np.array(targets, dtype=np.float64)
        given, self.wild_cells_, self._codes, kept = screen_cells(
            features, given_y, dict(enumerate(self._names())), self.drop_wild
        )
        trusted, self._rows = kept_rows(self.wild_cells_, len(kept)), np.flatnonzero(kept)
        given = np.array(
            np.where(np.isnan(given), np.nanmedian(given, axis=0), given) if self._codes else given, order="C"
        )
        features, targets = given[trusted], given_y[trusted]
        rng = np.random.default_rng(draw_seed(self.random_state))

        spread = robust_spread(features)
        if not spread.any():
            spread[0] = 1  # all rows are alike: any column says so
        used = np.flatnonzero(spread)
        spread = spread[used]
        standard = (features - np.median(features, axis=0))[:, used] / spread
        y_spread = robust_spread(targets[:, None])[0] or 1.0
        groups, times = (
            None if by is None else by[trusted] for by in (number_groups(groups), rank_times(times))
        )
        scaled = (targets - np.median(targets)) / y_spread
        problem = Problem(standard, scaled, form, request, effective_n_jobs(self.n_jobs), groups, times)
        ones, learn = np.ones(len(used)), self.scaling is not None
        found, choice = tune(problem, Scales(ones if learn else spread, ones), learn, rng, self._tuning_folds)

        scales = np.zeros((2, features.shape[1]))
        scales[:, used] = np.array(found) / spread
        if self.scaling is None:
            scales[0] = 1
        self.n_neighbors_ = min(request.k or choice.k, len(targets))
        self.n_derivative_neighbors_ = min(request.k_prime or choice.k_prime, len(targets) - 1)
        self.ridge_ = choice.ridge
        self._adopt(features, targets, Scales(*scales), form)
        if (wild := kept & ~trusted).any():
            expected = self._average(self._predict_locally(given[wild]))
            given_y[wild] = bound_targets(given_y[wild], expected, self._neighbour_error())
            self._adopt(given[kept], given_y[kept], Scales(*scales), form)
        return self

    def predict(self, X: ArrayLike) -> FloatArray:
        """Predict for ``X`` (n_queries, d). Derivatives are fitted only at the rows that it needs."""
        predictions, clipped = self.predict_flagged(X)
        if clipped.any():
            moved = (
                f"Clipping held back DNNR's prediction in {clipped.sum():,} of {count(len(clipped), 'row')}"
            )
            notify([f"{moved}; predict_flagged says which, and clip=False lets it extrapolate."], UserWarning)
        return predictions

    @serial_algebra()
    def predict_flagged(self, X: ArrayLike) -> tuple[FloatArray, NDArray[np.bool_]]:
        """The predictions, and whether clipping moved each by over 1% of the training targets' range."""
        queries = self._read_queries(X)
        predictions, excess = np.empty((2, len(queries)))
        for block in gen_batches(len(queries), max(1, PAIRS_PER_PASS // self.n_neighbors_)):
            local = self._predict_locally(queries[block])
            predictions[block], excess[block] = self._average(local), local.excess[..., 0].mean(axis=1)
        return predictions, np.abs(excess) > FLAGGED_SHARE * np.ptp(self._model.y_range)

    @serial_algebra()
    def explain(self, X: ArrayLike) -> Explanation:
        """Each query's neighbours, their gradients and their local predictions, for ``X`` (n_queries, d)."""
        queries = self._read_queries(X)
        local = self._predict_locally(queries)
        return Explanation(
            predictions=self._average(local),
            neighbors=self._rows[local.neighbors],
            distances=local.distances,
            targets=self._model.y[local.neighbors],
            offsets=queries[:, None] - self._X[local.neighbors],
            gradients=self._model.gradients(local),
            local_predictions=local.predictions[..., 0],
            clipped=local.excess[..., 0] != 0,
            feature_names=tuple(self._names()),
        )

    @serial_algebra()
    def error_bounds(self, X: ArrayLike, theta: float = 1.0) -> ErrorBounds:
        """The poster's bounds on the errors of DNNR and KNN at ``X`` (n_queries, d), for targets without noise.

        ``theta`` is ϑ: a bound on the length of the true function's gradient and on the spectral norm of its
        Hessian, in the features as given.
        """
        if not (is_non_negative(theta) and theta > 0):
            raise InputError(f"theta must be a number above 0, not {theta!r}")
        queries = self._read_queries(X)
        local = self._predict_locally(queries)
        predictions, k_prime = self._average(local), self.n_derivative_neighbors_
        return error_bounds(self._model, self._X, queries, local.neighbors, predictions, k_prime, theta)

    def get_state(self) -> dict[str, np.ndarray]:
        """The fitted model as plain arrays, which `numpy.savez` stores without pickling."""
        check_is_fitted(self, "feature_scales_")
        return saved.pack(self)

    @classmethod
    def from_state(cls, state: Mapping[str, np.ndarray]) -> Self:
        """Rebuild the model that `get_state` described. A damaged state raises `InputError`."""
        try:
            return saved.unpack(cls, state)
        except KeyError as error:
            raise InputError(f"the saved DNNR model cannot be used: it lacks {error}") from error
        except (TypeError, ValueError) as error:
            raise InputError(f"the saved DNNR model cannot be used: {error}") from error

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _adopt(self, X: FloatArray, y: FloatArray, scales: Scales, form: Form) -> None:
        self._fitted_with = self.get_params()
        self._X, self._centre = X, np.median(X, axis=0)
        self._model = TaylorModel(X - self._centre, y, scales, form)
        self.feature_scales_ = scales.distance.copy()

    def _names(self) -> list[str]:
        return list(getattr(self, "feature_names_in_", [f"x{j}" for j in range(self.n_features_in_)]))

    def _predict_locally(self, queries: FloatArray) -> LocalPredictions:
        settings = (self.n_neighbors_, self.n_derivative_neighbors_, [self.ridge_])
        return self._model.predict_locally(queries - self._centre, *settings, effective_n_jobs(self.n_jobs))

    def _neighbour_error(self) -> float:
        """The mean error with which up to 600 training rows are predicted from their second nearest."""
        rows, k_prime = slice(None, None, 1 + len(self._X) // 600), self.n_derivative_neighbors_
        local = self._model.predict_locally(self._X[rows] - self._centre, 2, k_prime, [self.ridge_], 1)
        return float(np.abs(local.predictions[:, 1, 0] - self._model.y[rows]).mean())

    def _average(self, local: LocalPredictions) -> FloatArray:
        mean = local.predictions[..., 0].mean(axis=1)
        return np.clip(mean, *self._model.y_range) if self._model.form.clip else mean  # against rounding

    def _read_queries(self, X: ArrayLike) -> FloatArray:
        check_is_fitted(self, "feature_scales_")
        return without_codes(
            validate_numbers(self, X, dtype=np.float64, reset=False), self._codes, self._centre
        )

    def _read_parameters(self) -> tuple[Form, Request]:
        if str(self.order) not in ORDERS:
            raise InputError(f"order must be 1, '2diag', 2 or '3diag', not {self.order!r}")
        if self.scaling not in ("learned", None):
            raise InputError(f"scaling must be 'learned' or None, not {self.scaling!r}")
        if self.derivative_weights not in ("uniform", "distance"):
            raise unknown_name("derivative_weights", self.derivative_weights, ("uniform", "distance"))
        if not isinstance(self.clip, bool | np.bool_):
            raise InputError(f"clip must be True or False, not {self.clip!r}")
        if not (self.n_jobs is None or (isinstance(self.n_jobs, Integral) and self.n_jobs != 0)):
            raise InputError(f"n_jobs must be None or a whole number other than 0, not {self.n_jobs!r}")
        form = Form(
            order=str(self.order),
            by_distance=self.derivative_weights == "distance",
            clip=bool(self.clip),
            max_hessian_features=self._read_count("max_hessian_features", None),
        )
        if self.ridge != "auto" and not is_non_negative(self.ridge):
            raise InputError(f"ridge must be 'auto' or a number of at least 0, not {self.ridge!r}")
        request = Request(
            k=self._read_count("n_neighbors", "auto"),
            k_prime=self._read_count("n_derivative_neighbors", "auto"),
            ridge=None if self.ridge == "auto" else float(self.ridge),
        )
        return form, request

    def _read_count(self, name: str, left_open: str | None) -> int | None:
        value = getattr(self, name)
        if is_count(value):
            return int(value)
        if value != left_open:
            raise InputError(f"{name} must be {left_open!r} or a whole number of at least 1, not {value!r}")
        return None


class QuickDNNRegressor(DNNRegressor):
    """Tuned on two folds at most: a stand-in inside another cross-validation, at half the cost."""

    _tuning_folds = 2
