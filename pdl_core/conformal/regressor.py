"""Any regressor, with the table's encoder before it and conformal intervals after it."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Self, cast

import numpy as np
from sklearn.base import clone

from pdl_core.arrays import FloatArray, IntArray
from pdl_core.conformal.base import TableRegressor
from pdl_core.conformal.calibrated import CalibratedModel
from pdl_core.conformal.effects import MOST_MEASURED
from pdl_core.conformal.point_model import FitData, ModelOutput, Validation
from pdl_core.conformal.wrapped import WrappedModel
from pdl_core.errors import InputError, error_line, unknown_name
from pdl_core.evaluation.search import ParameterSearch
from pdl_core.inner_splits import split_arguments
from pdl_core.saving.state import State
from pdl_core.threads import serial_algebra

_SCALINGS = ("raw", "scaled", "standard")


class ConformalRegressor(TableRegressor):
    """Intervals, differences, flags and suggestions for any regressor, on a raw table.

    The estimator gets an array of standardised numbers and one-hot levels, without gaps. An interval's
    half-width is the conformal quantile of its cross-validated errors. It grows outside the training
    range, for an unseen level, and for a gap in a column that had none.

    Parameters
    ----------
    estimator : regressor
        It is cloned, and never changed.
    random_state : int, RandomState or None, default=None
        Seeds the folds, and the estimator if its own ``random_state`` is None.
    search : ParameterSearch, default=None
        Tunes the estimator, inside each fold and for the final fit.
    target_scaling : {"raw", "scaled", "standard"}, default="raw"
        The estimator gets the target as it is, divided by its standard deviation, or also centred.
    snap, limits, replicates, drop_wild
        As for `AutoDifferenceRegressor`, but ``snap`` is off by default.

    Attributes
    ----------
    best_params_ : dict
        What the search chose for the final fit. It is not saved.
    estimator_ : regressor
        The clone that was fitted on all rows. `TableRegressor` lists the other attributes.

    Examples
    --------
    >>> import pandas as pd
    >>> from sklearn.linear_model import LinearRegression
    >>> doses = pd.DataFrame({"dose": [f"{mg} mg" for mg in range(20)]})
    >>> model = ConformalRegressor(LinearRegression()).fit(doses, range(0, 40, 2))
    >>> model.predict_table({"dose": "4.5 mg"}).round(3)
       prediction  lower  upper
    0         9.0    9.0    9.0
    """

    def __init__(
        self,
        estimator: Any,
        random_state: Any = None,
        *,
        search: ParameterSearch | None = None,
        target_scaling: str = "raw",
        snap: bool = False,
        limits: str | tuple[float | None, float | None] | None = "auto",
        replicates: str = "auto",
        drop_wild: bool | str = "auto",
    ) -> None:
        self.estimator = estimator
        self.random_state = random_state
        self.search = search
        self.target_scaling = target_scaling
        self.snap = snap
        self.limits = limits
        self.replicates = replicates
        self.drop_wild = drop_wild

    @property
    def estimator_(self) -> Any:
        return cast(WrappedModel, self.fitted_.model).estimator

    def get_state(self) -> tuple[dict[str, Any], State]:
        """The fitted model as JSON-able values and plain arrays."""
        header, arrays = super().get_state()
        return header | {"target_scaling": self.target_scaling}, arrays

    @classmethod
    @serial_algebra()
    def from_state(cls, header: Mapping[str, Any], arrays: State) -> Self:
        """Rebuild the model that `get_state` described. Its ``estimator`` has the parameters that the search chose."""
        fitted = CalibratedModel.from_state(header, arrays, partial(WrappedModel.from_state, header, arrays))
        return cls(clone(cast(WrappedModel, fitted.model).estimator, safe=False))._restore(header, fitted)

    def _validate(self, data: FitData) -> Validation:
        if isinstance(self.estimator, type) or not all(
            hasattr(self.estimator, name) for name in ("fit", "predict")
        ):
            raise InputError(f"estimator must be a regressor, such as Ridge(), not {self.estimator!r}")
        if self.target_scaling not in _SCALINGS:
            raise unknown_name("target_scaling", self.target_scaling, _SCALINGS)
        outputs: list[ModelOutput] = []
        for train, rows in data.splits:
            model = self._fit_estimator(data, train)[0]
            if data.to_be_saved and not outputs:
                model.get_state()
            outputs.append(model.predict(data.X[rows], data.target))
        held = ModelOutput.join(outputs)
        levels = data.levels(held.prediction) if self.snap else None
        return Validation(held, levels, self._finish)

    def _finish(self, data: FitData) -> WrappedModel:
        model, self.best_params_ = self._fit_estimator(data, np.arange(len(data.y)))
        return model

    def _fit_estimator(self, data: FitData, rows: IntArray) -> tuple[WrappedModel, dict[str, Any]]:
        """The fitted model, and what the search chose for it."""
        X, y = data.layout.features(data.X[rows]), data.raw_y[rows]
        by = data.splitting.within(rows)
        centre = float(y.mean()) if self.target_scaling == "standard" else 0.0
        scale = 1.0 if self.target_scaling == "raw" else float(y.std()) or 1.0
        estimator, y = clone(self.estimator, safe=False), (y - centre) / scale
        for name, value in getattr(estimator, "get_params", dict)().items():
            if name.rpartition("__")[2] == "random_state" and value is None:
                estimator.set_params(**{name: by.seed})
            if name == "drop_wild" and value == "auto":  # The rows have been screened already.
                estimator.set_params(drop_wild=False)
        try:
            search = self.search
            chosen = search.tune(estimator, X, y, by.seed, by.groups, by.times) if search else {}
            estimator.fit(X, y, **split_arguments(estimator, by.groups, by.times))
        except InputError:
            raise
        except (TypeError, ValueError) as error:
            raise InputError(f"{type(estimator).__name__} cannot be fitted: {error_line(error)}") from error
        data.step()
        return WrappedModel(estimator, centre, scale, data.layout), chosen

    def _screen_effects(self) -> tuple[FloatArray, IntArray]:
        slopes = self.fitted_.training_range.slopes
        n_measured = MOST_MEASURED if len(slopes) > 2 * MOST_MEASURED else None
        return np.full(len(slopes), np.nan), np.argsort(-slopes)[:n_measured]
