"""Checks of ``X`` and ``y`` that every estimator shares."""

from datetime import date
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import validate_data

from pdl_core.errors import InputError

MAX_DENSE_CELLS = 200_000_000


def check_row_order(X: Any, *others: Any) -> None:
    """Refuse a target, groups or weights whose pandas index holds the labels of ``X``'s in another order.

    Rows are paired by position, so each would get another row's value.
    """
    for other in others:
        if isinstance(X, pd.DataFrame) and isinstance(other, pd.Series | pd.DataFrame):
            ours, theirs = X.index, other.index
            if len(ours) == len(theirs) and not ours.equals(theirs) and set(ours) == set(theirs):
                raise InputError(
                    "X and the values given beside it have the same index in another order; to pair them by "
                    "label pass y.loc[X.index], and by position y.to_numpy()"
                )


def dense(X: Any) -> Any:
    """A sparse matrix of at most 200 million cells as an array; anything else as it is."""
    if not sparse.issparse(X):
        return X
    if np.prod(X.shape, dtype=float) > MAX_DENSE_CELLS:
        raise InputError(f"the sparse matrix of shape {X.shape} has more than {MAX_DENSE_CELLS:,} cells")
    return X.toarray()


def validate_numbers(estimator: Any, X: Any, y: Any = "no_validation", **rules: Any) -> Any:
    """scikit-learn's ``validate_data``, for an estimator that takes only numbers.

    It also takes a sparse matrix, calls `check_row_order`, and names a column of text or dates.
    """
    check_row_order(X, y)
    try:
        return validate_data(estimator, dense(X), y, **rules)
    except (TypeError, ValueError):
        if (found := _first_non_number(X)) is None:
            raise
        raise InputError(
            f"{type(estimator).__name__} takes only numbers, and column {found[0]!r} holds {found[1]!r}; for "
            "text and dates, wrap it in ConformalRegressor, or use AutoDifferenceRegressor"
        ) from None


def _first_non_number(X: Any) -> tuple[Any, str] | None:
    """The first column with text or dates, and one such cell."""
    if isinstance(X, pd.DataFrame | list) or (isinstance(X, np.ndarray) and X.ndim == 2):
        for name, column in pd.DataFrame(X).select_dtypes(exclude=["number", "bool"]).items():
            for cell in column.dropna().tolist():
                if isinstance(cell, date) or (
                    isinstance(cell, str) and pd.isna(pd.to_numeric(cell, "coerce"))
                ):
                    return name, str(cell)[:40]
    return None
