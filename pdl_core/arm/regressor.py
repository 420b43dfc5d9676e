"""Any regressor, with the table's encoder before it and conformal intervals after it."""

from collections.abc import Callable, Mapping, Sequence
from itertools import count
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.utils import Tags, gen_batches
from sklearn.utils.validation import check_is_fitted

from pdl_core.arguments import draw_seed
from pdl_core.arm.held_out import HeldOut
from pdl_core.arm.learner import Learned, Recipe
from pdl_core.arm.unusual import flag_rows
from pdl_core.arrays import FloatArray, IntArray
from pdl_core.auto.cross_validation import MIN_ROWS, Progress, choose_splits
from pdl_core.auto.diagnosis import scores_of
from pdl_core.auto.estimate import Estimate, Target
from pdl_core.auto.fitted import limits_as_json
from pdl_core.auto.intervals import Calibration, check_coverage
from pdl_core.auto.limits import choose_limits, read_limits
from pdl_core.auto.reach import TrainingRange
from pdl_core.auto.replicates import Replicates
from pdl_core.data import Schema, TableEncoder
from pdl_core.data.inputs import as_target, index_of
from pdl_core.outliers import find_wild_cells
from pdl_core.saving.state import State, floats, nest, part

_BLOCK_ROWS = 4096


class ArmRegressor(RegressorMixin, BaseEstimator):
    """What ``pdlab fit --model --method`` fits: one estimator that takes raw tables and gives intervals.

    The half-width is the conformal quantile of cross-validated errors, and grows outside the training range.

    Parameters
    ----------
    estimator : regressor
    random_state : int, RandomState or None, default=None
        Seeds the folds.
    title : str, default=""
        What to call it.
    grid : dict, default=None
        Parameters to search, inside each fold and for the final fit.
    target : {"raw", "scaled", "standard"}, default="raw"
        The estimator gets the target as it is, divided by its standard deviation, or also centred.
    limits, replicates
        As for `AutoDifferenceRegressor`.

    Attributes
    ----------
    estimator_ : regressor
    encoder_ : TableEncoder
    schema_ : Schema
    cv_scores_ : DataFrame
        Cross-validated ``mae``, ``rmse`` and ``r2`` of the "model", and of the training "mean" and "median".
    cv_predictions_ : ndarray of shape (n_rows,)
        NaN for rows that a large table never had to hold out.
    wild_cells_ : list of WildCell
        What looks like typing errors. Their rows are fitted, as in an experiment. They are not saved.
    notices_ : list of str

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> doses = pd.DataFrame({"dose": [f"{mg} mg" for mg in range(20)]})
    >>> model = ArmRegressor(LinearRegression()).fit(doses, range(0, 40, 2))
    >>> model.predict_table({"dose": "4.5 mg"}).round(3)
       prediction  lower  upper
    0         9.0    9.0    9.0
    """

    def __init__(
        self,
        estimator: Any,
        random_state: Any = None,
        *,
        title: str = "",
        grid: Mapping[str, Sequence[Any]] | None = None,
        target: str = "raw",
        limits: str | tuple[float | None, float | None] | None = "auto",
        replicates: str = "auto",
    ) -> None:
        self.estimator = estimator
        self.random_state = random_state
        self.title = title
        self.grid = grid
        self.target = target
        self.limits = limits
        self.replicates = replicates

    def fit(
        self,
        X: Any,
        y: Any,
        groups: Any = None,
        *,
        schema: Schema | None = None,
        progress: Progress | None = None,
        name_row: Callable[[int], str] | None = None,
        to_be_saved: bool = False,
    ) -> Self:
        """As `AutoDifferenceRegressor.fit`. ``to_be_saved`` fails after the first fold if saving would."""
        encoder = TableEncoder()
        rows = encoder.fit_parse(X, schema=schema)
        y = as_target(y, rows.numbers, groups, MIN_ROWS)
        features, n_numbers = encoder.encode(rows), rows.numbers.shape[1]
        limits = choose_limits(self.limits, y, name_row or "position {}".format)
        target = Target(float(y.mean()), float(y.std()) or 1.0, limits)
        recipe = Recipe(self.estimator, self.grid, self.target, draw_seed(self.random_state))
        groups = None if groups is None else np.unique(groups, return_inverse=True)[1]
        apart: IntArray | None = groups
        self.notices_: list[str] = []
        if groups is None:
            repeats = Replicates.find(features, encoder.feature_sources_, n_numbers, self.replicates)
            apart, self.notices_ = repeats.groups, repeats.describe(self.replicates)
        splits, steps = choose_splits(len(y), apart, recipe.seed), count(1)

        def after_each(learned: Learned) -> None:
            if (step := next(steps)) == 1 and to_be_saved:
                learned.get_state()
            if progress is not None:
                progress(step, len(splits) + 1)

        held_out = HeldOut.run(recipe, encoder, (rows, y, groups), splits, after_each)
        after_each(learned := recipe.fit(features, y, groups))
        reach = TrainingRange.fit(
            features[:, :n_numbers], (y - target.centre) / target.scale, np.zeros(1), None
        )
        self._adopt(encoder, learned, held_out.calibrate(y, target.scale), reach, target)
        rivals = {name: np.clip(values, *limits) for name, values in held_out.predictions.items()}
        self.cv_scores_ = scores_of(rivals, y[held_out.rows], target.scale)
        self.cv_predictions_ = np.full(len(y), np.nan)
        self.cv_predictions_[held_out.rows] = rivals["model"]
        self.wild_cells_ = find_wild_cells(rows.numbers, y, encoder.feature_sources_[:n_numbers])
        return self

    def predict(self, X: Any) -> FloatArray:
        """Predictions of shape (n_queries,)."""
        return self._estimate(X, None)[0].prediction

    def predict_interval(self, X: Any, coverage: float = 0.9) -> FloatArray:
        """Lower and upper bounds, of shape (n_queries, 2)."""
        return self.predict_table(X, coverage)[["lower", "upper"]].to_numpy(copy=True)

    def predict_table(
        self, X: Any, coverage: float = 0.9, flags: bool = False, *, progress: Progress | None = None
    ) -> pd.DataFrame:
        """As `AutoDifferenceRegressor.predict_table`."""
        check_coverage(coverage)
        estimate, reasons = self._estimate(X, progress)
        table = estimate.table(coverage, index_of(X))
        return table.assign(flag=reasons) if flags else table

    def held_out_table(self, coverage: float = 0.9) -> pd.DataFrame:
        """The cross-validated ``prediction``, ``lower`` and ``upper`` of each training row, or NaN."""
        usual = self._usual_error(len(self.cv_predictions_))
        return Estimate(self.cv_predictions_, usual, self._calibration, self._target).table(coverage)

    def get_state(self) -> tuple[dict[str, Any], State]:
        """The fitted model as JSON-able values and plain arrays."""
        check_is_fitted(self)
        learned, arrays = self._learned.get_state()
        header = {
            "random_state": int(self.random_state) if isinstance(self.random_state, Integral) else None,
            **{name: getattr(self, name) for name in ("title", "target", "replicates")},
            "limits": limits_as_json(self.limits_),
            "learned": learned,
            "encoder": self.encoder_.get_state(),
            "cv_scores": self.cv_scores_.to_dict("index"),
            "notices": self.notices_,
        }
        return header, {
            "spread": np.array([self._target.scale]),
            "centre": np.array([self._target.centre]),
            "cv_predictions": self.cv_predictions_,
            **nest("learned", arrays),
            **nest("calibration", self._calibration.get_state()),
            **nest("reach", self._reach.get_state()),
        }

    @classmethod
    def from_state(cls, header: Mapping[str, Any], arrays: State) -> Self:
        """Rebuild the model that `get_state` described. Its ``estimator`` has the parameters that the grid chose."""
        encoder = TableEncoder.from_state(header["encoder"])
        learned = Learned.from_state(header["learned"], part("learned", arrays))
        learned.predict(np.zeros((1, len(encoder.feature_sources_))))  # The parts must agree now.
        spread = floats(arrays, "spread", 1, low=np.finfo(float).tiny)[0]
        target = Target(floats(arrays, "centre", 1)[0], spread, read_limits(header["limits"]))
        names: dict[str, Any] = {name: str(header[name]) for name in ("title", "target", "replicates")}
        model = cls(
            clone(learned.estimator, safe=False), header["random_state"], limits=target.limits, **names
        )
        calibration = Calibration.from_state(part("calibration", arrays), 0)
        model._adopt(
            encoder,
            learned,
            calibration,
            TrainingRange.from_state(part("reach", arrays), len(encoder.scale_)),
            target,
        )
        model.cv_scores_ = pd.DataFrame.from_dict(header["cv_scores"], orient="index", dtype=float)
        model.cv_predictions_ = arrays["cv_predictions"].astype(float).reshape(len(arrays["cv_predictions"]))
        model.notices_, model.wild_cells_ = [str(sentence) for sentence in header["notices"]], []
        return model

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _adopt(
        self,
        encoder: TableEncoder,
        learned: Learned,
        calibration: Calibration,
        reach: TrainingRange,
        target: Target,
    ) -> None:
        self._learned, self._calibration, self._reach, self._target = learned, calibration, reach, target
        self.encoder_, self.schema_, self.n_features_in_ = encoder, encoder.schema_, encoder.n_features_in_
        self.estimator_, self.limits_ = learned.estimator, target.limits

    def _estimate(self, X: Any, progress: Progress | None) -> tuple[Estimate, list[str]]:
        check_is_fitted(self, "estimator_")
        rows = self.encoder_.parse(X)
        features = self.encoder_.encode(rows)
        free, blocks = np.empty(len(features)), list(gen_batches(len(features), _BLOCK_ROWS))
        for done, block in enumerate(blocks, 1):
            free[block] = self._learned.predict(features[block])
            if progress is not None:
                progress(done, len(blocks))
        error = self._reach.widen(self._usual_error(len(free)), features)
        estimate = Estimate(np.clip(free, *self.limits_), error, self._calibration, self._target)
        return estimate, flag_rows(self.encoder_, rows, self._reach, free, estimate)

    def _usual_error(self, n_rows: int) -> FloatArray:
        return self._calibration.expected_error(np.empty((n_rows, 0)))
