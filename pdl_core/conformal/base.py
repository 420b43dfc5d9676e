"""The methods that `ConformalRegressor` and `AutoDifferenceRegressor` share."""

from collections.abc import Callable, Mapping
from numbers import Integral
from os import PathLike
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from pdl_core.arguments import draw_seed
from pdl_core.arrays import FloatArray, IntArray
from pdl_core.conformal.calibrated import CalibratedModel
from pdl_core.conformal.calibration import check_coverage
from pdl_core.conformal.effects import permutation_effects
from pdl_core.conformal.estimate import Estimate, Target
from pdl_core.conformal.fitting import Fitting
from pdl_core.conformal.folds import MIN_ROWS, Splitting
from pdl_core.conformal.limits import choose_limits, limits_as_json, read_limits
from pdl_core.conformal.point_model import FitData, Progress, Validation
from pdl_core.conformal.replicates import Replicates
from pdl_core.conformal.training import Layout, TrainingRows, layout_of, sources, typed_columns
from pdl_core.data import Schema, TableEncoder
from pdl_core.data.checks import check_row_order
from pdl_core.data.inputs import as_target, index_of
from pdl_core.data.rows import row_ids
from pdl_core.decisions import suggestion
from pdl_core.errors import InputError
from pdl_core.inner_splits import number_groups, rank_times
from pdl_core.outliers import find_wild_cells, with_dates
from pdl_core.saving.models import save_model
from pdl_core.saving.state import State
from pdl_core.threads import serial_algebra


class TableRegressor(RegressorMixin, BaseEstimator):
    """A regressor that takes raw tables, and gives conformal intervals, differences, flags and suggestions.

    A subclass supplies the point predictions, in ``_validate``.

    Attributes
    ----------
    cv_scores_ : DataFrame
        Cross-validated ``mae``, ``rmse`` and ``r2``: of the model in the first row, of a blend's members,
        and of always predicting the training "mean" or "median".
    cv_interval_ : (float, float) or None
        A 95% interval for the model's ``mae``. None in a file from an earlier release.
    cv_splits_ : list of (ndarray, ndarray)
        The positions of the training and the held-out rows in each fold behind the scores. It is not saved.
    cv_predictions_ : ndarray of shape (n_rows,)
        Each training row's out-of-fold prediction. NaN for rows that a large table never had to hold out,
        for the earliest rows in time, and for those with a wild cell.
    levels_ : ndarray or None
        The values that predictions snap to.
    limits_ : (float, float)
        The limits in force; an open end is infinite.
    wild_cells_ : list of Outlier
        The cells whose rows were bounded or left out.
    outliers_ : list of Outlier
        The same; with ``drop_wild=False``, the wild cells that were taken as they are, which are not saved.
    noise_floor_ : float or None
        The noise among replicates, as an MAE that no model can be expected to beat.
    notices_ : list of str
        What `fit` decided about columns, replicates and limits.
    encoder_ : TableEncoder
    schema_ : Schema
        What the encoder learned about each column: its type, unit, date order and levels.
    """

    n_jobs: int | None = None
    random_state: Any
    snap: bool
    limits: Any
    replicates: str
    drop_wild: bool | str

    @serial_algebra()
    def fit(
        self,
        X: Any,
        y: Any,
        groups: Any = None,
        *,
        times: Any = None,
        pending: Any = None,
        repeat_folds: bool = False,
        schema: Schema | None = None,
        progress: Progress | None = None,
        name_row: Callable[[int], str] | None = None,
        to_be_saved: bool = False,
    ) -> Self:
        """Fit the model on all rows and in five inner folds, and calibrate its intervals on those folds.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_rows, n_features)
        y : array-like of shape (n_rows,)
        groups : array-like of shape (n_rows,), default=None
            Rows of one group are held out together, so that errors and intervals hold for new groups.
        times : array-like of shape (n_rows,), default=None
            Numbers or dates. Every inner fold is then predicted from earlier rows alone, so that errors and
            intervals hold for the rows that follow.
        pending : table, default=None
            Experiments that have no result yet. `suggest` does not repeat them.
        repeat_folds : bool, default=False
            Without ``times``, repeat the folds up to four times, until 400 rows or 20,000 cells have been
            held out. This steadies ``cv_scores_``, and changes no prediction.
        schema : Schema, default=None
            With a `Dataset`'s ``X``, that dataset's schema. New rows are then read as its source was.
        progress : callable, default=None
            Is called with the number of steps done, and their total.
        name_row : callable, default=None
            From a row's position to what messages call it.
        to_be_saved : bool, default=False
            Fail after the first fold, if `save_model` would fail.
        """
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        check_row_order(X, y, groups, times)
        encoder = TableEncoder()
        rows = encoder.fit_parse(X, schema=schema)
        y = as_target(y, rows.numbers, groups, MIN_ROWS)
        check_consistent_length(y, times)
        names = list(map(name_row, range(len(y)))) if name_row else _row_names(X, len(y), encoder.schema_)
        training = TrainingRows.encode(encoder, rows, y, names, self.drop_wild, pending)

        layout, trusted = layout_of(encoder), np.flatnonzero(training.trusted)
        target = Target.of(
            y[trusted], choose_limits(self.limits, y[trusted], lambda row: names[trusted[row]])
        )
        replicates = Replicates.find(training.table, sources(encoder), layout.n_numbers, self.replicates)
        notices = list(encoder.notices_)
        if groups is None and times is None:
            groups, notices = replicates.groups, notices + replicates.describe(self.replicates)
        if target.limits[0] == 0 and isinstance(self.limits, str):
            notices.append("The target was never negative, so no prediction or bound is.")

        by = Splitting(draw_seed(self.random_state), number_groups(groups), rank_times(times))
        fitting = Fitting(self._validate, self._steps_per_fit(layout), progress, repeat_folds, to_be_saved)
        fitted, self.cv_splits_ = fitting.run(encoder, training, target, by)
        self._adopt(fitted)
        self.noise_floor_, self.notices_ = replicates.noise(y, trusted), notices
        if not self.drop_wild:
            typed = typed_columns(encoder)
            self.outliers_ = find_wild_cells(rows.numbers[:, list(typed)], y, list(typed.values()))
        return self

    @serial_algebra()
    def predict(self, X: Any) -> FloatArray:
        """Predictions of shape (n_queries,). A DataFrame's columns are matched by name. NaN for a bad SMILES."""
        check_is_fitted(self)
        return self.fitted_.estimate(self.fitted_.parse(X), None, self.n_jobs)[0].prediction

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
        check_is_fitted(self)
        estimate, reasons = self.fitted_.estimate(self.fitted_.parse(X), progress, self.n_jobs)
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
        parsed = [self.fitted_.parse(X) for X in (X_from, X_to)]
        difference = self.fitted_.difference(*parsed)
        lower, upper = difference.bounds(coverage).T
        columns = {"difference": difference.middle, "lower": lower, "upper": upper}
        index = index_of(X_to if len(parsed[1].numbers) == len(lower) else X_from)
        return pd.DataFrame(columns | {"p_higher": difference.chance_above(0.0)}, index=index)

    @serial_algebra()
    def suggest(
        self,
        candidates: Any = None,
        n: int = 5,
        maximize: bool = True,
        *,
        coverage: float = 0.9,
        vary: Mapping[str, Any] | None = None,
        fix: Mapping[str, Any] | None = None,
        seed: int = 0,
    ) -> pd.DataFrame:
        """The n experiments most worth trying next. None repeats a finished one, and near copies are avoided.

        Parameters
        ----------
        candidates : table, default=None
            The rows to choose from, which keep their index. By default the training ranges are searched.
        n : int, default=5
            At most 1,000.
        maximize : bool, default=True
            Whether a higher target is better.
        coverage : float, default=0.9
        vary : dict, default=None
            By column, its ``(low, high)``, or a list of its levels. A value may have a unit, as in "5 mg".
        fix : dict, default=None
            By column, its only value.
        seed : int, default=0
            Seeds the search.

        Returns
        -------
        DataFrame
            The best prediction first. The rows gain the columns ``prediction``, ``lower``, ``upper`` and
            ``p_better``, the chance that one measurement beats the best result so far.
        """
        check_is_fitted(self)
        request = suggestion.BatchRequest(n, maximize, coverage)
        return suggestion.suggest(self.fitted_, candidates, request, vary or {}, fix or {}, seed)

    @serial_algebra()
    def explain(self, X: Any) -> pd.DataFrame:
        """The anchors behind each prediction: a row for each query and anchor.

        ``query`` and ``anchor`` are positions in ``X`` and in the rows given to `fit`, and ``row`` is what
        messages call the anchor. Its ``target`` plus the predicted ``difference`` is its ``prediction``.
        Auto shows the eight anchors nearest in its PDR member, with their ``distance``; a wrapped PDR or
        DNNR shows those of its own ``explain``; other models raise `InputError`.
        """
        check_is_fitted(self)
        return self.fitted_.explain(self.fitted_.parse(X))

    @serial_algebra()
    def feature_effects(self) -> pd.Series:
        """How far predictions move, on average and in the target's units, when each column is shuffled.

        It is measured on up to 200 training rows, and sorted with the largest effect first. Of more than
        128 columns, about 64 likely ones are measured. Auto estimates the others from its linear member,
        and any other model gives NaN for them.
        """
        check_is_fitted(self)
        effects = pd.Series(permutation_effects(self.fitted_, *self._screen_effects()), name="effect")
        return (self.fitted_.target.scale * effects).sort_values(ascending=False, kind="stable")

    def held_out_table(self, coverage: float = 0.9) -> pd.DataFrame:
        """The cross-validated ``prediction``, ``lower`` and ``upper``, by the training row's position."""
        check_is_fitted(self)
        if (estimates := self.fitted_.held_out.estimates) is None:
            raise InputError("this model was saved without its held-out intervals; fit it again")
        rows = np.flatnonzero(~np.isnan(self.cv_predictions_))
        middle, error = estimates[:, rows]
        return Estimate(middle, error, self.fitted_.calibration, self.fitted_.target).table(coverage, rows)

    def save_model(self, path: str | PathLike[str], **options: Any) -> None:
        """Short for ``pdl_core.save_model(self, path, **options)``."""
        save_model(self, path, **options)

    def get_state(self) -> tuple[dict[str, Any], State]:
        """The fitted model as JSON-able values and plain arrays."""
        check_is_fitted(self)
        header, arrays = self.fitted_.get_state()
        declared = not (self.limits is None or isinstance(self.limits, str))
        return header | {
            "random_state": int(self.random_state) if isinstance(self.random_state, Integral) else None,
            "snap": bool(self.snap),
            "limits": limits_as_json(read_limits(self.limits)) if declared else self.limits,
            "replicates": self.replicates,
            "drop_wild": "auto" if self.drop_wild == "auto" else bool(self.drop_wild),
            "noise_floor": self.noise_floor_,
            "notices": self.notices_,
        }, arrays

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags

    def _validate(self, data: FitData) -> Validation:
        raise NotImplementedError

    def _steps_per_fit(self, layout: Layout) -> int:
        """How often a fit on one set of rows calls `FitData.step`."""
        return 1

    def _screen_effects(self) -> tuple[FloatArray, IntArray]:
        """The arguments of `permutation_effects` that spare it most columns of a wide table."""
        raise NotImplementedError

    def _restore(self, header: Mapping[str, Any], fitted: CalibratedModel) -> Self:
        """Take the parameters and the fit that `get_state` described."""
        self.set_params(**{name: header[name] for name in self.get_params(deep=False).keys() & header.keys()})
        self.limits = tuple(self.limits) if isinstance(self.limits, list) else self.limits
        self.noise_floor_ = None if header["noise_floor"] is None else float(header["noise_floor"])
        self.notices_ = [str(sentence) for sentence in header["notices"]]
        self._adopt(fitted)
        return self

    def _adopt(self, fitted: CalibratedModel) -> None:
        encoder = self.encoder_ = fitted.encoder
        self.fitted_, self.schema_, self.n_features_in_ = fitted, encoder.schema_, encoder.n_features_in_
        self.levels_, self.limits_ = fitted.target.levels, fitted.target.limits
        self.cv_scores_, self.cv_predictions_ = fitted.held_out.scores, fitted.held_out.predictions
        self.cv_interval_ = fitted.held_out.interval
        cells = fitted.rows.wild_cells if fitted.rows else []
        self.wild_cells_ = self.outliers_ = with_dates(cells, self.schema_.dates)
        self.__dict__.pop("feature_names_in_", None)
        if hasattr(encoder, "feature_names_in_"):
            self.feature_names_in_ = encoder.feature_names_in_


def _row_names(X: Any, n_rows: int, schema: Schema) -> list[str]:
    """Each row by its position and any id, such as ``position 16 (sample S16)``."""
    ids = row_ids(X, schema.columns) if isinstance(X, pd.DataFrame) else None
    own = [""] * n_rows if ids is None else [f" ({ids.name} {label})" if label else "" for label in ids]
    return [f"position {row}{label}" for row, label in enumerate(own)]
