"""The members that are Gaussian processes, or support vector machines with the same kernel."""

from dataclasses import dataclass, field
from typing import ClassVar, Self

import numpy as np
from scipy.linalg import eigh
from sklearn.svm import SVR
from sklearn.utils import gen_batches

from pdl_core.arrays import FloatArray
from pdl_core.conformal.folds import Splitting
from pdl_core.gaussian_process import covariance, most_likely, posterior_mean, solve
from pdl_core.saving.state import State, floats

TUNING_ROWS = 500  # The parameters are learned on at most this many rows.
BLOCK_ROWS = 512


@dataclass(frozen=True)
class KernelMember:
    """The posterior mean."""

    # Beyond exact_rows, all rows are projected onto the kernels of n_centres of them.
    exact_rows: ClassVar[int] = 2500
    n_centres: ClassVar[int] = 1000

    centres: FloatArray  # (n_centres, d)
    coefficients: FloatArray  # (n_centres,)
    parameters: FloatArray  # (d + 3,): s, a, b and the noise variance
    intercept: FloatArray = field(default_factory=lambda: np.zeros(1))

    @classmethod
    def fit(cls, X: FloatArray, y: FloatArray, by: Splitting) -> Self:
        order = np.random.default_rng(by.seed).permutation(len(X))
        parameters = cls.tune(X[order[:TUNING_ROWS]], y[order[:TUNING_ROWS]])
        if len(X) <= cls.exact_rows:
            return cls._exact(X, y, parameters)

        centres = X[order[: cls.n_centres]]
        values, vectors = eigh(cls.covariance(centres, centres, parameters))
        kept = values > 1e-12 * values[-1]
        whiten = vectors[:, kept] / np.sqrt(values[kept])
        gram, moment = np.zeros((kept.sum(), kept.sum())), np.zeros(kept.sum())
        for block in gen_batches(len(X), BLOCK_ROWS):
            features = cls.covariance(X[block], centres, parameters) @ whiten
            gram += features.T @ features
            moment += y[block] @ features
        return cls(centres, whiten @ solve(gram, parameters[-1], moment), parameters)

    @classmethod
    def tune(cls, X: FloatArray, y: FloatArray) -> FloatArray:
        return most_likely(X, y, X.shape[1], X.shape[1])

    @classmethod
    def n_parameters(cls, n_features: int) -> int:
        return n_features + 3

    @classmethod
    def covariance(cls, A: FloatArray, B: FloatArray, parameters: FloatArray) -> FloatArray:
        return covariance(A, B, parameters)

    @classmethod
    def _exact(cls, X: FloatArray, y: FloatArray, parameters: FloatArray) -> Self:
        return cls(X, solve(cls.covariance(X, X, parameters), parameters[-1], y), parameters)

    def predict(self, X: FloatArray) -> FloatArray:
        return self.intercept + posterior_mean(X, self.centres, self.parameters, self.coefficients)

    def get_state(self) -> State:
        return vars(self)

    @classmethod
    def from_state(cls, state: State, n_features: int) -> Self:
        centres = floats(state, "centres", None, n_features)
        return cls(
            centres,
            floats(state, "coefficients", len(centres)),
            floats(state, "parameters", cls.n_parameters(n_features), low=0),
            floats(state, "intercept", 1),
        )


class RobustKernelMember(KernelMember):
    """The same kernel under support vector regression's absolute loss, which suits the MAE better."""

    @classmethod
    def _exact(cls, X: FloatArray, y: FloatArray, parameters: FloatArray) -> Self:
        noise = np.sqrt(parameters[-1])
        machine = SVR(kernel="precomputed", C=1.4 / noise, epsilon=0.4 * noise, max_iter=200 * len(X))
        machine.fit(cls.covariance(X, X, parameters), y)
        coefficients = np.zeros(len(X))
        coefficients[machine.support_] = machine.dual_coef_[0]
        return cls(X, coefficients, parameters, machine.intercept_)


class BroadKernelMember(RobustKernelMember):
    """One length scale for all columns, for tables in which many say a little each."""

    @classmethod
    def tune(cls, X: FloatArray, y: FloatArray) -> FloatArray:
        d = X.shape[1]
        if d > len(X):  # Such a kernel sees only the rows' products, and n columns can hold those.
            values, vectors = eigh(X @ X.T)
            X = vectors * np.sqrt(np.maximum(values, 0))
        scale, smooth, linear, noise = most_likely(X, y, 1, d)
        return np.r_[np.full(d, scale), smooth, linear * d / X.shape[1], noise]
