"""Cells as text, and when two texts name the same thing."""

import re
import unicodedata
from decimal import Decimal

import numpy as np
import pandas as pd

from pdl_core.data.spec import name_key

_LEADING_NUMBER = re.compile(r"([+-]?[0-9]{1,25}(?:[.][0-9]{1,25}|,[0-9]{1,2})?) ?([^0-9.,]*)")


def label(value: object) -> str:
    """A value as text, the same for 3 and 3.0; "" for a missing one."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else str(value).removesuffix(".0")
    return "" if value is None or value is pd.NA or value is pd.NaT else str(value)


def to_labels(column: pd.Series) -> pd.Series:
    """`label` of every cell."""
    if isinstance(column.dtype, pd.StringDtype):
        return column.astype(str).fillna("").str.strip()
    return pd.Series([label(value) for value in column.tolist()], column.index, dtype=str, name=column.name)


def factorize(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Codes into a list of labels, whose last is "" for a missing value."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, values = column.array.codes, column.array.categories
    else:
        codes, values = pd.factorize(column.map(label) if column.dtype == object else column)
    return np.where(codes < 0, len(values), codes.astype(np.intp)), [*map(label, values.tolist()), ""]


def label_key(text: str) -> str:
    """A label without what programs change on the way: letter case, spacing, zeros and a time of midnight.

    Examples
    --------
    >>> label_key("01") == label_key("1.0"), label_key("5mg") == label_key("5 MG")
    (True, True)
    """
    key = name_key(unicodedata.normalize("NFKC", text)).removesuffix(" 00:00:00")
    number = _LEADING_NUMBER.fullmatch(key)
    return key if number is None else f"{Decimal(number[1].replace(',', '.')).normalize():f} {number[2]}"
