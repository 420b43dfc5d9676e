"""The estimator that needs no tuning."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags, check_array, column_or_1d
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from pdl_core.arguments import draw_seed
from pdl_core.arrays import FloatArray
from pdl_core.auto.blend import MIN_ROWS, Blend
from pdl_core.auto.intervals import check_coverage
from pdl_core.auto.levels import helpful_levels, snap
from pdl_core.data import Schema, TableEncoder
from pdl_core.errors import InputError
from pdl_core.saving.state import State, floats
from pdl_core.threads import serial_algebra

_IMPORTANCE_ROWS = 200


class AutoDifferenceRegressor(RegressorMixin, BaseEstimator):
    """PDR, DNNR, a linear model and Gaussian processes, blended on out-of-fold predictions.

    It takes raw tables, with text, dates and missing values, and aims at a low mean absolute error.

    Parameters
    ----------
    n_jobs : int, default=None
        Threads for `fit`; -1 is all cores. Results do not depend on it.
    random_state : int, RandomState or None, default=None
    snap : bool, default=True
        If the target takes few values, predict the nearest of them, provided that this clearly lowers
        the cross-validated MAE.

    Attributes
    ----------
    member_weights_ : dict of str to float
        Each member's share of the blend.
    cv_scores_ : DataFrame
        Cross-validated ``mae``, ``rmse`` and ``r2`` of the blend (the row "auto"), of each member, and of
        always predicting the training "mean" or "median".
    cv_predictions_ : ndarray of shape (n_rows,)
        Each training row's out-of-fold prediction. NaN for rows that a large table never had to hold out.
    anchor_scores_ : DataFrame
        For each training row, how many held-out rows had it as an anchor (``uses``), and its ``mae`` there.
    levels_ : ndarray or None
        The values that predictions snap to.
    encoder_ : TableEncoder
    schema_ : Schema
        What the encoder learned about each column: its type, unit, date order and levels.
    """

    def __init__(self, n_jobs: int | None = None, random_state: Any = None, *, snap: bool = True) -> None:
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.snap = snap

    @serial_algebra()
    def fit(self, X: Any, y: Any, groups: Any = None, *, schema: Schema | None = None) -> Self:
        """Fit the members, their weights and the intervals.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_features)
        y : array-like of shape (n_rows,)
        groups : array-like of shape (n_rows,), default=None
            Rows of one group are held out together, so that errors and intervals hold for new groups.
        schema : Schema, default=None
            With a `Dataset`'s ``X``, that dataset's schema. New rows are then read as its source was.
        """
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        encoder = TableEncoder()
        features = encoder.fit_transform(X, schema=schema)
        y = column_or_1d(check_array(y, ensure_2d=False, dtype=np.float64, input_name="y"), warn=True)
        check_consistent_length(features, y, groups)
        if len(y) < MIN_ROWS:
            raise InputError(f"at least {MIN_ROWS} rows are needed, got n_samples={len(y)}")
        unit = np.abs(y).max() or 1.0  # Squares of the raw target could overflow or vanish.
        centre, scale = unit * (y / unit).mean(), unit * ((y / unit).std() or 1.0)
        seed = draw_seed(self.random_state)
        blend, held_out = Blend.fit(features, (y - centre) / scale, groups, seed, self.n_jobs)

        self._adopt(encoder, blend, centre, scale)
        truth, blended = y[held_out.rows], centre + scale * held_out.blended
        self.levels_ = helpful_levels(y, blended, truth) if self.snap else None
        self.cv_predictions_ = np.full(len(y), np.nan)
        self.cv_predictions_[held_out.rows] = snap(blended, self.levels_)
        rivals = {name: centre + scale * values for name, values in held_out.rivals.items()}
        self.cv_scores_ = _scores({"auto": self.cv_predictions_[held_out.rows], **rivals}, truth, scale)
        uses, errors = held_out.anchor_scores.T
        self.anchor_scores_ = pd.DataFrame({"uses": uses, "mae": scale * errors / np.maximum(uses, 1)})
        return self

    def predict(self, X: Any) -> FloatArray:
        """Predictions of shape (n_queries,). A DataFrame's columns are matched by name."""
        return snap(self._blended(X)[0], self.levels_)

    def predict_interval(self, X: Any, coverage: float = 0.9) -> FloatArray:
        """Lower and upper bounds, of shape (n_queries, 2), that hold the target for that share of new rows."""
        return self.predict_table(X, coverage)[["lower", "upper"]].to_numpy(copy=True)

    def predict_table(self, X: Any, coverage: float = 0.9) -> pd.DataFrame:
        """The columns ``prediction``, ``lower`` and ``upper`` from one pass, with a DataFrame's index."""
        check_coverage(coverage)
        middle, signs = self._blended(X)
        half = self._scale * self._blend.calibration.half_widths(signs, coverage)
        prediction = snap(middle, self.levels_)
        lower, upper = np.minimum(middle - half, prediction), np.maximum(middle + half, prediction)
        index = X.index if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame({"prediction": prediction, "lower": lower, "upper": upper}, index=index)

    @serial_algebra()
    def explain(self, X: Any) -> pd.DataFrame:
        """The anchors that the PDR member consults: a row for each query and anchor, nearest first.

        ``query`` and ``anchor`` are positions in ``X`` and in the training rows. ``anchor_target`` plus
        the predicted ``difference`` is that anchor's prediction; ``distance`` is in standardised features.
        """
        features = self._encode(X)
        pairs = self._blend.pairs
        distances, nearest, per_anchor = pairs.consult(features)
        columns = {
            "query": np.indices(nearest.shape)[0],
            "anchor": pairs.rows[nearest],
            "distance": distances,
            "anchor_target": self._centre + self._scale * pairs.y[nearest],
            "difference": self._scale * (per_anchor - pairs.y[nearest]),
        }
        return pd.DataFrame({name: values.ravel() for name, values in columns.items()})

    def feature_effects(self) -> pd.Series:
        """How far predictions move, on average and in the target's units, when each column is shuffled.

        It is measured on up to 200 training rows, and sorted with the largest effect first.
        """
        check_is_fitted(self)
        X = self._blend.pairs.X[:_IMPORTANCE_ROWS]  # They are already in random order.
        sources = np.array(self.encoder_.feature_sources_)
        effects = {}
        with serial_algebra():
            before = self._blend.predict(X)[0]
            for name in dict.fromkeys(self.encoder_.feature_sources_):
                after = self._blend.predict(np.where(sources == name, np.roll(X, 1, axis=0), X))[0]
                effects[name] = self._scale * np.abs(after - before).mean()
        return pd.Series(effects, name="effect").sort_values(ascending=False, kind="stable")

    def get_state(self) -> tuple[dict[str, Any], State]:
        """The fitted model as JSON-able values and plain arrays."""
        check_is_fitted(self)
        header = {
            "random_state": int(self.random_state) if isinstance(self.random_state, Integral) else None,
            "snap": bool(self.snap),
            "levels": None if self.levels_ is None else self.levels_.tolist(),
            "members": list(self._blend.members),
            "encoder": self.encoder_.get_state(),
            "cv_scores": self.cv_scores_.to_dict("index"),
        }
        arrays = {
            "target": np.array([self._centre, self._scale]),
            "cv_predictions": self.cv_predictions_,
            "anchor_scores": self.anchor_scores_.to_numpy(),
        }
        return header, {**arrays, **self._blend.get_state()}

    @classmethod
    def from_state(cls, header: Mapping[str, Any], arrays: State) -> Self:
        """Rebuild the model that `get_state` described."""
        model = cls(random_state=header["random_state"], snap=header["snap"])
        encoder = TableEncoder.from_state(header["encoder"])
        n_features = len(encoder.feature_sources_)
        blend = Blend.from_state(arrays, header["members"], n_features)
        # The parts must agree now, not at the first real prediction.
        blend.calibration.half_widths(blend.predict(np.zeros((1, n_features)))[1], 0.5)
        model._adopt(encoder, blend, *floats(arrays, "target", 2))
        model.cv_scores_ = pd.DataFrame.from_dict(header["cv_scores"], orient="index")
        model.levels_ = None if header["levels"] is None else floats(header, "levels", None)
        n_rows = len(blend.pairs.y)
        model.cv_predictions_ = arrays["cv_predictions"].reshape(n_rows)
        model.anchor_scores_ = pd.DataFrame(
            floats(arrays, "anchor_scores", n_rows, 2), columns=["uses", "mae"]
        )
        return model

    @property
    def schema_(self) -> Schema:
        return self.encoder_.schema_

    @schema_.setter
    def schema_(self, schema: Schema | None) -> None:
        self.encoder_.adopt_source(schema)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _adopt(self, encoder: TableEncoder, blend: Blend, centre: float, scale: float) -> None:
        self.encoder_, self._blend, self._centre, self._scale = encoder, blend, centre, scale
        self.member_weights_ = dict(zip(blend.members, blend.weights.tolist(), strict=True))
        self.n_features_in_ = encoder.n_features_in_
        self.__dict__.pop("feature_names_in_", None)
        if hasattr(encoder, "feature_names_in_"):
            self.feature_names_in_ = encoder.feature_names_in_

    @serial_algebra()
    def _blended(self, X: Any) -> tuple[FloatArray, FloatArray]:
        """The blend's predictions in the target's units, before snapping, and their signs of doubt."""
        features = self._encode(X)
        standard, signs = self._blend.predict(features)
        return self._centre + self._scale * standard, signs

    def _encode(self, X: Any) -> FloatArray:
        check_is_fitted(self)
        return self.encoder_.transform(X)


def _scores(predictions: Mapping[str, FloatArray], truth: FloatArray, scale: float) -> pd.DataFrame:
    errors = pd.DataFrame(predictions).sub(truth, axis=0) / scale
    mse, variance = (errors**2).mean(), (truth / scale).var() or 1.0
    return pd.DataFrame(
        {"mae": scale * errors.abs().mean(), "rmse": scale * mse**0.5, "r2": 1 - mse / variance}
    )
