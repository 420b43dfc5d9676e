"""From a column of cells to numbers, dates or text. Messages cite the column's name and its index."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pdl_core.data.reading import dates, numbers
from pdl_core.data.spec import ReadOptions, settle
from pdl_core.errors import InputError

_MISSING = {"", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "-nan", "nat", "null", "(null)", "\\n"}
_MISSING |= {"?", ".", "-", "--", "---", "–", "—", "missing"}
# A workbook gives its errors as empty cells, so the same sheet saved as CSV does too.
_MISSING |= {"#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
_NO_NUMBER = {"none", "nil"}  # missing among numbers, but a level among categories
_TRUTH = {"true": 1, "false": 0}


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


def missing_words(options: ReadOptions, *, among_text: bool = False) -> set[str]:
    """The spellings of a missing value, in lower case."""
    return (
        _MISSING | {label(word).lower() for word in options.missing} | (set() if among_text else _NO_NUMBER)
    )


def to_text(column: pd.Series, options: ReadOptions) -> pd.Series:
    """Labels, with NaN for missing values."""
    labels = to_labels(column)
    words = missing_words(options, among_text=True) - ({"-", "--"} if (labels == "+").any() else set())
    return labels.mask(labels.str.lower().isin(words))


def to_numbers(column: pd.Series, options: ReadOptions) -> pd.Series:
    """A column that must hold numbers, as float64 with NaN for missing values."""
    if column.dtype.kind in "biufm":
        values = _typed_numbers(column, options).astype(float)
    else:
        texts, present = _present(column, options)
        found = _as_numbers(texts, options, required=True)
        assert found is not None
        values = _scatter(found, present, column, options).astype(float)
    if len(infinite := values.index[np.isinf(values)]):
        raise InputError(
            f"column {column.name!r}, row {infinite[0]}: the value is infinite; correct it, or to treat it as "
            f"missing {settle('missing=inf,-inf')}"
        )
    return values


def to_days(column: pd.Series, options: ReadOptions) -> pd.Series:
    """A column that must hold dates, as days since 1970 with NaN for missing values."""
    times = column if column.dtype.kind == "M" else _as_dates(column, options, required=True)
    assert times is not None
    instants = pd.to_datetime(times, utc=True).dt.tz_localize(None).to_numpy("datetime64[us]")
    return pd.Series(
        (instants - np.datetime64(0, "us")) / np.timedelta64(1, "D"), column.index, name=column.name
    )


def infer_type(column: pd.Series, options: ReadOptions) -> pd.Series:
    """Numbers, dates or text, whichever the cells hold. Numbers or dates with a stray word are an error."""
    if column.dtype.kind in "biufm":
        return _typed_numbers(column, options)
    if column.dtype.kind == "M" or isinstance(column.dtype, pd.CategoricalDtype):
        return column
    plain = _plain(column, options) if isinstance(column.dtype, pd.StringDtype) else None
    if plain is not None and np.isfinite(plain).all():
        return _typed_numbers(pd.Series(plain, column.index, name=column.name), options)
    texts, present = _present(column, options)
    if texts.empty and (to_labels(column).str.lower().isin(_NO_NUMBER)).any():
        return to_text(column, options)
    if (found := _as_numbers(texts, options, required=False)) is not None:
        return _scatter(found, present, column, options)
    times = _as_dates(column, options, required=False)
    return to_text(column, options) if times is None else times


def with_conventions(columns: Iterable[pd.Series], options: ReadOptions) -> ReadOptions:
    """Fill in the decimal mark and the date order, where the columns that prove one agree."""
    marks: set[str] = set()
    orders: set[str] = set()
    for column in columns:
        if column.dtype.kind != "O" or isinstance(column.dtype, pd.CategoricalDtype):
            continue
        texts = column.iloc[:: len(column) // 2000 + 1]
        plain = numbers.plain_numbers(texts) if isinstance(texts.dtype, pd.StringDtype) else None
        if plain is None or not np.isfinite(plain).all():
            texts, _ = _present(texts, options)
            plain = numbers.plain_numbers(texts)
        if plain is not None:
            if "." not in marks and plain.dtype.kind == "f" and not numbers.could_be_thousands(texts):
                marks |= {"."} if texts.str.contains(".", regex=False).any() else set()
        elif (numerals := numbers.scan(texts)).valid.mean() > 0.5:
            marks |= numerals.marks()
        else:
            orders |= dates.orders(texts[texts.str.fullmatch(dates.DATE)])
    agreed: dict[str, Any] = {
        option: found.pop()
        for option, found in {"decimal": marks, "date_order": orders}.items()
        if len(found) == 1 and getattr(options, option) is None
    }
    return replace(options, **agreed)


def _present(column: pd.Series, options: ReadOptions) -> tuple[pd.Series, np.ndarray]:
    labels = to_labels(column)
    present = ~labels.str.lower().isin(missing_words(options)).to_numpy()
    return labels if present.all() else labels[present], present


def _scatter(values: np.ndarray, present: np.ndarray, column: pd.Series, options: ReadOptions) -> pd.Series:
    if not present.all():
        values, found = np.full(len(column), np.nan), values
        values[present] = found
    return _typed_numbers(pd.Series(values, column.index, name=column.name), options)


def _typed_numbers(column: pd.Series, options: ReadOptions) -> pd.Series:
    """A NumPy column, in which the numbers that were declared missing are NaN."""
    if column.dtype.kind == "m":
        return column.dt.total_seconds().astype(float)
    if not isinstance(column.dtype, np.dtype):
        column = pd.Series(column.to_numpy(float, na_value=np.nan), column.index, name=column.name)
    codes = [float(word) for word in map(label, options.missing) if _is_float(word)]
    return column.mask(column.isin(codes)) if codes and column.dtype.kind != "b" else column


def _is_float(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _plain(texts: pd.Series, options: ReadOptions) -> np.ndarray | None:
    """The quick way, for numbers as a program writes them."""
    plain = numbers.plain_numbers(texts)
    point_is_safe = options.decimal == "." or (options.decimal is None and options.delimiter != ";")
    return plain if plain is not None and (point_is_safe or not numbers.could_be_thousands(texts)) else None


def _as_numbers(texts: pd.Series, options: ReadOptions, required: bool) -> np.ndarray | None:
    if (plain := _plain(texts, options)) is not None:
        return plain
    if (lower := texts.str.lower()).isin(_TRUTH).all():
        return lower.map(_TRUTH).to_numpy(bool)
    numerals = numbers.scan(texts)
    return numbers.parse(numerals, options) if _all_fit(texts, numerals.valid, "number", required) else None


def _as_dates(column: pd.Series, options: ReadOptions, required: bool) -> pd.Series | None:
    texts, present = _present(column, options)
    if not _all_fit(texts, texts.str.fullmatch(dates.DATE), "date", required):
        return None
    times = np.full(len(column), "NaT", "datetime64[us]")
    if len(texts):
        times[present] = dates.parse(texts, options).to_numpy()
    return pd.Series(times, column.index, name=column.name)


def _all_fit(texts: pd.Series, fits: pd.Series, kind: str, required: bool) -> bool:
    """Whether every cell is of the kind. It is an error if half the cells, or most distinct values, are."""
    strays = texts[~fits]
    if strays.empty:
        return True
    mostly = fits.mean() >= 0.5 or texts[fits].nunique() > strays.nunique()
    if not (required or mostly):
        return False
    word = strays.iloc[0] if len(strays.iloc[0]) <= 40 else strays.iloc[0][:37] + "..."
    message = f"column {texts.name!r}, row {strays.index[0]}: {word!r} is not a {kind}"
    if not mostly:
        raise InputError(message)
    options = [f"missing={word}", *([] if required else [f"nominal={texts.name}", f"drop={texts.name}"])]
    raise InputError(
        f"{message} like {fits.sum():,} of the {len(texts):,} values there; correct it, or {settle(*options)}"
    )
