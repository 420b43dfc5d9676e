"""The Gaussian process behind scikit-learn's interface."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import check_random_state, gen_batches
from sklearn.utils.validation import check_is_fitted, validate_data

from pdl_core.arrays import FloatArray
from pdl_core.errors import InputError
from pdl_core.gaussian_process import covariance, most_likely, solve

MAX_ROWS, LIKELIHOOD_ROWS = 8_000, 1_000


class GaussianProcess(RegressorMixin, BaseEstimator):
    """An exact Gaussian process with a Matérn 5/2 and a linear kernel, for up to 8,000 standardised rows.

    Parameters
    ----------
    per_feature : bool, default=True
        Whether each feature has a length scale of its own.
    random_state : int, default=None
        Draws the 1,000 rows whose marginal likelihood the kernel's parameters maximise.
    """

    def __init__(self, per_feature: bool = True, random_state: Any = None) -> None:
        self.per_feature = per_feature
        self.random_state = random_state

    def fit(self, X: FloatArray, y: FloatArray) -> Self:
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        n_rows, n_features = X.shape
        if n_rows > MAX_ROWS:
            raise InputError(f"GaussianProcess takes up to {MAX_ROWS:,} training rows, and got {n_rows:,}")
        self.centre_, scale = float(y.mean()), float(y.std()) or 1.0
        y = y - self.centre_
        some = check_random_state(self.random_state).permutation(n_rows)[:LIKELIHOOD_ROWS]
        kernel = most_likely(X[some], y[some] / scale, n_features if self.per_feature else 1, n_features)
        self.X_, self.kernel_, self.dual_coef_ = X, kernel, solve(covariance(X, X, kernel), kernel[-1], y)
        return self

    def predict(self, X: FloatArray) -> FloatArray:
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, reset=False)
        parts = [
            covariance(X[rows], self.X_, self.kernel_) @ self.dual_coef_ for rows in gen_batches(len(X), 500)
        ]
        return self.centre_ + np.concatenate(parts)
