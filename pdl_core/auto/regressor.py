"""The estimator that needs no tuning."""

from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from pdl_core.arguments import draw_seed
from pdl_core.arrays import FloatArray
from pdl_core.auto.cross_validation import MIN_ROWS, Progress
from pdl_core.auto.effects import shuffled_effects
from pdl_core.auto.fitted import Fitted, limits_as_json
from pdl_core.auto.intervals import check_coverage
from pdl_core.auto.learning import Settings, learn
from pdl_core.auto.limits import read_limits
from pdl_core.auto.training import Training, lay_out, sources
from pdl_core.data import Schema, TableEncoder
from pdl_core.data.inputs import as_target, index_of
from pdl_core.decisions import suggestion
from pdl_core.errors import InputError
from pdl_core.outliers import warn_of
from pdl_core.saving.state import State
from pdl_core.threads import serial_algebra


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
    limits : "auto", None or (low, high), default="auto"
        No prediction or bound lies outside them; None in the pair is an open end. "auto" is (0, None) for
        a target that was never negative.
    replicates : {"auto", "together", "apart"}, default="auto"
        How rows with equal features are held out when `fit` gets no groups. "auto" is together, unless the
        table already holds most of the recipes that there can be.
    drop_wild : bool, default=True
        Leave out, with a warning, a row in which a cell looks like a typing error.

    Attributes
    ----------
    member_weights_ : dict of str to float
        Each member's share of the blend.
    cv_scores_ : DataFrame
        Cross-validated ``mae``, ``rmse`` and ``r2`` of the blend (the row "auto"), of each member, and of
        always predicting the training "mean" or "median".
    cv_predictions_ : ndarray of shape (n_rows,)
        Each training row's out-of-fold prediction. NaN for rows that a large table never had to hold out,
        and for those left out.
    anchor_scores_ : DataFrame
        For each training row, how many held-out rows had it as an anchor (``uses``), and its ``mae`` there.
    levels_ : ndarray or None
        The values that predictions snap to.
    limits_ : (float, float)
        The limits in force; an open end is infinite.
    wild_cells_ : list of WildCell
        The cells whose rows were left out.
    noise_floor_ : float or None
        The noise among replicates, as an MAE that no model can be expected to beat.
    notices_ : list of str
        What `fit` decided about replicates and limits.
    encoder_ : TableEncoder
    schema_ : Schema
        What the encoder learned about each column: its type, unit, date order and levels.

    Examples
    --------
    >>> doses = pd.DataFrame({"dose": np.arange(12.0)})
    >>> model = AutoDifferenceRegressor(random_state=0).fit(doses, 2 * doses["dose"] + 1)
    >>> model.predict(pd.DataFrame({"dose": [4.5]})).round()
    array([10.])
    >>> model.predict_difference(doses[2:3], doses[5:6])["difference"].round().item()
    6.0
    """

    def __init__(
        self,
        n_jobs: int | None = None,
        random_state: Any = None,
        *,
        snap: bool = True,
        limits: str | tuple[float | None, float | None] | None = "auto",
        replicates: str = "auto",
        drop_wild: bool = True,
    ) -> None:
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.snap = snap
        self.limits = limits
        self.replicates = replicates
        self.drop_wild = drop_wild

    @serial_algebra()
    def fit(
        self,
        X: Any,
        y: Any,
        groups: Any = None,
        *,
        schema: Schema | None = None,
        progress: Progress | None = None,
        name_row: Callable[[int], str] | None = None,
    ) -> Self:
        """Fit the members, their weights and the intervals.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_features)
        y : array-like of shape (n_rows,)
        groups : array-like of shape (n_rows,), default=None
            Rows of one group are held out together, so that errors and intervals hold for new groups.
        schema : Schema, default=None
            With a `Dataset`'s ``X``, that dataset's schema. New rows are then read as its source was.
        progress : callable, default=None
            Is called with the number of steps done, and their total.
        name_row : callable, default=None
            From a row's position to what messages call it.
        """
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        encoder = TableEncoder()
        rows = encoder.fit_parse(X, schema=schema)
        y = as_target(y, rows.numbers, groups, MIN_ROWS)
        name_row = name_row or "position {}".format
        training = Training.encode(encoder, rows, y, self.drop_wild)
        warn_of(training.wild_cells, name_row)
        seed = draw_seed(self.random_state)
        settings = Settings(self.snap, self.limits, self.replicates, seed, self.n_jobs, progress, name_row)
        return self._adopt(learn(encoder, training, groups, settings))

    @serial_algebra()
    def predict(self, X: Any) -> FloatArray:
        """Predictions of shape (n_queries,). A DataFrame's columns are matched by name."""
        rows = self._read(X)
        return self.fitted_.estimate(*rows)[0].prediction

    def predict_interval(self, X: Any, coverage: float = 0.9) -> FloatArray:
        """Lower and upper bounds, of shape (n_queries, 2), that hold the target for that share of new rows."""
        return self.predict_table(X, coverage)[["lower", "upper"]].to_numpy(copy=True)

    @serial_algebra()
    def predict_table(
        self, X: Any, coverage: float = 0.9, flags: bool = False, *, progress: Progress | None = None
    ) -> pd.DataFrame:
        """The columns ``prediction``, ``lower`` and ``upper`` from one pass, with a DataFrame's index.

        ``flags`` adds ``flag``: why a row is unlike the training rows or was capped, or else empty text.
        """
        check_coverage(coverage)
        rows = self._read(X)
        estimate, reasons = self.fitted_.estimate(*rows, progress)
        table = estimate.table(coverage, index_of(X))
        return table.assign(flag=reasons) if flags else table

    @serial_algebra()
    def predict_difference(self, X_from: Any, X_to: Any, coverage: float = 0.9) -> pd.DataFrame:
        """By how much the target is predicted to differ, row by row. It is no proof of cause.

        Either side may be a single row. The columns are ``difference`` (to minus from, before any snapping),
        ``lower`` and ``upper``, which hold the difference between one measurement of each row, and
        ``p_higher``, the chance that it is positive.
        """
        check_coverage(coverage)
        check_is_fitted(self)
        parsed = [self.encoder_.parse(X) for X in (X_from, X_to)]
        difference = self.fitted_.difference(*parsed)
        lower, upper = difference.bounds(coverage).T
        columns = {"difference": difference.middle, "lower": lower, "upper": upper}
        index = index_of(X_to if len(parsed[1].numbers) == len(lower) else X_from)
        return pd.DataFrame(columns | {"p_higher": difference.chance_above(0.0)}, index=index)

    @serial_algebra()
    def suggest(
        self, candidates: Any, n: int = 5, maximize: bool = True, *, coverage: float = 0.9
    ) -> pd.DataFrame:
        """The n candidates most worth trying next, with their own index, the best prediction first.

        None repeats a finished experiment, and near copies of one another are avoided. They gain the columns
        ``prediction``, ``lower``, ``upper`` and ``p_better``, the chance of beating the best result so far.
        """
        check_is_fitted(self)
        return suggestion.suggest(self.fitted_, candidates, n, maximize, coverage)

    @serial_algebra()
    def explain(self, X: Any) -> pd.DataFrame:
        """The anchors that the PDR member consults: a row for each query and anchor, nearest first.

        ``query`` and ``anchor`` are positions in ``X`` and in the training rows. ``anchor_target`` plus
        the predicted ``difference`` is that anchor's prediction; ``distance`` is the member's own measure.
        """
        table, training, target = self._read(X)[1], self.training_, self.fitted_.target
        distances, nearest, predictions = self.fitted_.blend.panel.consult(table)
        anchors = np.flatnonzero(training.kept)[nearest]
        columns = {
            "query": np.indices(nearest.shape)[0],
            "anchor": anchors,
            "distance": distances,
            "anchor_target": training.y[anchors],
            "difference": target.centre + target.scale * predictions - training.y[anchors],
        }
        return pd.DataFrame({name: values.ravel() for name, values in columns.items()})

    @serial_algebra()
    def feature_effects(self) -> pd.Series:
        """How far predictions move, on average and in the target's units, when each column is shuffled.

        It is measured on up to 200 training rows, and sorted with the largest effect first. On a wide
        table, the effects of the columns that screening set aside are estimated from the linear member.
        """
        check_is_fitted(self)
        table = self.training_.table[self.training_.kept]
        effects = pd.Series(
            shuffled_effects(self.fitted_.blend, table, sources(self.encoder_)), name="effect"
        )
        return (self.fitted_.target.scale * effects).sort_values(ascending=False, kind="stable")

    def get_state(self) -> tuple[dict[str, Any], State]:
        """The fitted model as JSON-able values and plain arrays."""
        check_is_fitted(self)
        header, arrays = self.fitted_.get_state()
        declared = not (self.limits is None or isinstance(self.limits, str))
        parameters = {
            "random_state": int(self.random_state) if isinstance(self.random_state, Integral) else None,
            "snap": bool(self.snap),
            "limits": limits_as_json(read_limits(self.limits)) if declared else self.limits,
            "replicates": self.replicates,
            "drop_wild": bool(self.drop_wild),
        }
        return parameters | header, arrays

    @classmethod
    @serial_algebra()
    def from_state(cls, header: Mapping[str, Any], arrays: State) -> Self:
        """Rebuild the model that `get_state` described."""
        model = cls(**{name: header[name] for name in cls().get_params().keys() & header.keys()})
        if isinstance(model.limits, list):
            model.limits = tuple(model.limits)
        return model._adopt(Fitted.from_state(header, arrays))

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

    def _adopt(self, fitted: Fitted) -> Self:
        self.fitted_, self.encoder_, self.training_ = fitted, fitted.encoder, fitted.training
        self.member_weights_ = dict(
            zip(fitted.blend.panel.members, fitted.blend.weights.tolist(), strict=True)
        )
        self.levels_, self.limits_ = fitted.target.levels, fitted.target.limits
        self.wild_cells_, diagnosis = fitted.training.wild_cells, fitted.diagnosis
        self.cv_scores_, self.cv_predictions_ = diagnosis.scores, diagnosis.predictions
        self.anchor_scores_ = diagnosis.anchor_scores
        self.noise_floor_, self.notices_ = diagnosis.noise_floor, diagnosis.notices
        self.n_features_in_ = fitted.encoder.n_features_in_
        self.__dict__.pop("feature_names_in_", None)
        if hasattr(fitted.encoder, "feature_names_in_"):
            self.feature_names_in_ = fitted.encoder.feature_names_in_
        return self

    def _read(self, X: Any) -> tuple[FloatArray, FloatArray]:
        """The rows' numbers as parsed, and the rows laid out for the blend."""
        check_is_fitted(self)
        rows = self.encoder_.parse(X)
        return rows.numbers, lay_out(self.encoder_, rows)
