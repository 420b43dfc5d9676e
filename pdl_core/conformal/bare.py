"""A PDR or DNNR that was fitted and saved in Python, for the command and for MLflow."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pdl_core.conformal.wrapped import checked_predictions
from pdl_core.data.inputs import as_table
from pdl_core.data.reading.cell_error import in_memory
from pdl_core.data.schema import Column, Schema, notify
from pdl_core.errors import InputError


def for_tables(model: Any) -> Any:
    """A loaded model as something that has ``schema_`` and ``predict_table``."""
    return model if hasattr(model, "predict_table") else _WithoutIntervals(model)


@dataclass(frozen=True)
class _WithoutIntervals:
    estimator: Any

    @cached_property
    def schema_(self) -> Schema:
        names = getattr(self.estimator, "feature_names_in_", None)
        shown = [f"x{j}" for j in range(self.estimator.n_features_in_)] if names is None else names
        return Schema(
            tuple(Column(name, "number", unit="") for name in shown),
            labels="none" if names is None else "text",
        )

    def predict_table(self, X: Any, coverage: float = 0.9, flags: bool = False, **_: Any) -> pd.DataFrame:
        name = type(self.estimator).__name__
        if flags:
            raise InputError(f"a {name} that was saved from Python cannot flag rows; use pdlab fit")
        with in_memory():
            values = self.schema_.apply(pd.DataFrame(as_table(X)))
        if (gaps := values.isna().any()).any() and not self.estimator.__sklearn_tags__().input_tags.allow_nan:
            raise InputError(f"{gaps.idxmax()!r} has a missing value, which this {name} does not take")
        rows = values if self.schema_.labels == "text" else values.to_numpy()
        prediction = checked_predictions(self.estimator, rows)
        notify([f"A {name} that was saved from Python has no intervals; ConformalRegressor gives them."])
        return pd.DataFrame({"prediction": prediction, "lower": np.nan, "upper": np.nan}, index=values.index)
