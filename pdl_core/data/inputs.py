"""The forms in which a table comes from Python: a frame, a dict, records or an array."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.validation import check_consistent_length

from pdl_core.arrays import FloatArray
from pdl_core.data.checks import dense
from pdl_core.data.column import Column
from pdl_core.data.schema import Schema, notify
from pdl_core.errors import InputError


def as_table(X: Any) -> Any:
    """A frame, or an array with two dimensions. A dict holds columns, or the cells of one row."""
    if not isinstance(X, pd.DataFrame) and hasattr(X, "to_pandas"):
        X = X.to_pandas()
    X = dense(X)
    if isinstance(X, dict):
        X = _frame([X] if not any(map(np.ndim, X.values())) else X)
    elif isinstance(X, list | tuple) and X and all(isinstance(row, Mapping) for row in X):
        X = _frame(list(X))
    if not isinstance(X, pd.DataFrame):
        return check_array(X, dtype=None, ensure_all_finite=False)
    if 0 in X.shape:
        raise InputError(f"the table has {X.shape[0]} rows and {X.shape[1]} columns")
    return X


def index_of(X: Any) -> pd.Index | None:
    return X.index if isinstance(X, pd.DataFrame) else None


def as_target(y: Any, rows: Any, groups: Any, least: int) -> FloatArray:
    """``y`` as finite numbers, one for each of ``rows`` and of ``groups``, and at least ``least`` of them."""
    y = column_or_1d(check_array(y, ensure_2d=False, dtype=np.float64, input_name="y"), warn=True)
    check_consistent_length(rows, y, groups)
    if len(y) < least:
        raise InputError(f"at least {least} rows are needed, got n_samples={len(y)}")
    return y


def check_array_input(array: np.ndarray, names: Sequence[str], taker: str = "") -> None:
    """Refuse an array of another width than ``names``, or with an infinite number."""
    if array.shape[1] != len(names):
        raise InputError(
            f"X has {array.shape[1]} features, but {taker} is expecting {len(names)} features as input."
        )
    if array.dtype.kind == "f" and np.isinf(array).any():
        row, j = np.argwhere(np.isinf(array))[0]
        raise InputError(f"column {names[j]!r} holds infinity at position {row}")


def array_as_frame(array: np.ndarray, schema: Schema) -> tuple[pd.DataFrame, Schema]:
    """The array under the features' names, and the schema for it.

    Its numbers are already days and ranks, unless an ordinal column's levels are numbers themselves.
    """
    frame = pd.DataFrame(array, columns=[column.name for column in schema.inputs])
    frame = frame.infer_objects() if array.dtype == object else frame
    if not any(column.role in ("date", "ordinal") for column in schema.features):
        return frame, schema
    numeric = set(frame.select_dtypes("number"))
    columns = (
        replace(column, role="number")
        if column.name in numeric and (column.role == "date" or _has_worded_ranks(column))
        else column
        for column in schema.features
    )
    return frame, replace(schema, columns=tuple(columns))


def _has_worded_ranks(column: Column) -> bool:
    return column.role == "ordinal" and pd.to_numeric(pd.Series(column.levels), errors="coerce").isna().any()


def beside(cells: pd.DataFrame, added: pd.DataFrame) -> pd.DataFrame:
    """The cells, then the added columns. A column of the cells that has one of their names is renamed."""
    for name in added.columns.intersection(cells.columns):
        free = f"{name}_input"
        while free in cells:
            free += "_"
        cells = cells.rename(columns={name: free})
        notify([f"The table's own column {name!r} is written as {free!r}."])
    return pd.concat([cells, added.set_axis(cells.index)], axis=1)


def _frame(content: Any) -> pd.DataFrame:
    try:
        return pd.DataFrame(content)
    except ValueError as error:
        raise InputError(f"the input is no table: {error}") from None
