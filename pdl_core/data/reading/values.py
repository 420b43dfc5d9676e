"""From cells to numbers, dates and text."""

from collections.abc import Iterable

import pandas as pd

from pdl_core.data.spec import ReadOptions
from pdl_core.errors import InputError


def label(value: object) -> str:
    if value is None or value is pd.NA or value != value:
        return ""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def to_labels(column: pd.Series) -> pd.Series:
    return column.astype(object).map(label).astype(str)


def is_missing(labels: pd.Series, options: ReadOptions) -> pd.Series:
    return labels.str.lower().isin(["", "na", "nan", "?"])


def to_text(column: pd.Series, options: ReadOptions) -> pd.Series:
    labels = to_labels(column)
    return labels.mask(is_missing(labels, options))


def to_numbers(column: pd.Series, options: ReadOptions) -> pd.Series:
    try:
        return (column if column.dtype.kind in "biuf" else to_text(column, options)).astype(float)
    except ValueError as error:
        raise InputError(f"column {column.name!r}: {error}") from None


def to_days(column: pd.Series, options: ReadOptions) -> pd.Series:
    return (pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)


def infer_type(column: pd.Series, options: ReadOptions) -> pd.Series:
    if column.dtype.kind in "biufM" or isinstance(column.dtype, pd.CategoricalDtype):
        return column
    try:
        return to_numbers(column, options)
    except InputError:
        return to_text(column, options)


def with_conventions(columns: Iterable[pd.Series], options: ReadOptions) -> ReadOptions:
    return options
