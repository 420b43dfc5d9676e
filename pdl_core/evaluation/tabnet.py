"""TabNet behind scikit-learn's interface."""

import contextlib
import io

import numpy as np
from pytorch_tabnet.tab_model import TabNetRegressor
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.model_selection import train_test_split

from pdl_core.arrays import FloatArray


class TabNet(RegressorMixin, BaseEstimator):
    """pytorch-tabnet's regressor, stopped early on 15% of the training rows."""

    def __init__(
        self,
        width: int = 8,
        n_steps: int = 3,
        max_epochs: int = 200,
        patience: int = 20,
        random_state: int = 0,
    ) -> None:
        self.width = width
        self.n_steps = n_steps
        self.max_epochs = max_epochs
        self.patience = patience
        self.random_state = random_state

    def fit(self, X: FloatArray, y: FloatArray) -> "TabNet":
        X_fit, X_stop, y_fit, y_stop = train_test_split(
            X, np.reshape(y, (-1, 1)), test_size=0.15, random_state=self.random_state
        )
        self.network_ = TabNetRegressor(
            n_d=self.width, n_a=self.width, n_steps=self.n_steps, seed=self.random_state, verbose=0
        )
        with contextlib.redirect_stdout(io.StringIO()):
            self.network_.fit(
                X_fit,
                y_fit,
                eval_set=[(X_stop, y_stop)],
                max_epochs=self.max_epochs,
                patience=self.patience,
                batch_size=int(np.clip(len(X_fit) // 8, 2, 1024)),  # its default is more than a small table
                compute_importance=False,
            )
        return self

    def predict(self, X: FloatArray) -> FloatArray:
        return self.network_.predict(X).ravel()
