"""From a column of cells to numbers, dates or text. Messages cite the column's name and its index."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdl_core.csv_text import GUARDED
from pdl_core.data.reading import dates, durations, numbers, units
from pdl_core.data.reading.cell_error import CellError
from pdl_core.data.reading.labels import label, to_labels
from pdl_core.data.reading.missing import gaps_among_numbers, gaps_among_text
from pdl_core.data.spec import ReadOptions, listed, settle

SAMPLE_CELLS = 2000  # of a column, that show its decimal mark and date order
_TRUTH = {"true": 1, "false": 0}
_FEW_LEVELS = 8  # So few of 5mg, 10mg and placebo are categories, not numbers with a mistake among them.
_MOST_LABELS = 20
_MOST_WORDS, _LONGEST_WORD = 8, 100  # in one piece of advice


class Typed(NamedTuple):
    """A column's values, and the unit that its cells had."""

    values: pd.Series
    unit: str = ""


def to_text(column: pd.Series, options: ReadOptions) -> pd.Series:
    """Labels, with NaN for missing values."""
    labels = _unguarded_labels(column)
    return labels.mask(gaps_among_text(labels, options))


def to_numbers(column: pd.Series, options: ReadOptions) -> pd.Series:
    """A column that must hold numbers, as float64 with NaN for missing values."""
    return read_numbers(column, options).values


def read_numbers(column: pd.Series, options: ReadOptions) -> Typed:
    """`to_numbers`, with the unit."""
    found = _as_numbers(column, options, required=True)
    assert found is not None
    values = found.values.astype(float)
    if (infinite := np.isinf(values.to_numpy())).any():
        advice = f"correct it, or to treat it as missing {settle('missing=inf,-inf')}"
        raise CellError.at(values[infinite], "the value is infinite", advice)
    return Typed(values, found.unit)


def to_days(column: pd.Series, options: ReadOptions) -> pd.Series:
    """A column that must hold dates, as days since 1970 with NaN for missing values."""
    times = column if column.dtype.kind == "M" else _as_dates(column, options, required=True)
    assert times is not None
    instants = pd.to_datetime(times, utc=True).dt.tz_localize(None).to_numpy("datetime64[us]")
    return pd.Series(
        (instants - np.datetime64(0, "us")) / np.timedelta64(1, "D"), column.index, name=column.name
    )


def infer(column: pd.Series, options: ReadOptions) -> Typed:
    """Numbers, dates or text, whichever the cells hold. Numbers or dates with a stray word are an error."""
    if column.dtype.kind == "M" or isinstance(column.dtype, pd.CategoricalDtype):
        return Typed(column)
    found = _as_numbers(column, options, required=False)
    if found is not None and (column.dtype.kind != "O" or found.values.notna().any()):
        return found
    texts = to_text(column, options)
    if found is not None:
        return found if texts.isna().all() else Typed(texts)
    times = _as_dates(column, options, required=False)
    return Typed(texts if times is None else times)


def with_conventions(columns: Iterable[pd.Series], options: ReadOptions) -> ReadOptions:
    """Fill in the decimal mark and the date order, where the columns that prove one agree."""
    marks: set[str] = set()
    orders: set[str] = set()
    for column in columns:
        if column.dtype.kind != "O" or isinstance(column.dtype, pd.CategoricalDtype):
            continue
        texts = column.iloc[:: len(column) // SAMPLE_CELLS + 1]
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


def _unguarded_labels(column: pd.Series) -> pd.Series:
    labels = to_labels(column)
    return labels.str.replace(GUARDED, r"\1", regex=True) if labels.str.startswith("'").any() else labels


def _present(column: pd.Series, options: ReadOptions) -> tuple[pd.Series, np.ndarray]:
    labels = _unguarded_labels(column)
    present = ~gaps_among_numbers(labels, options).to_numpy()
    return labels if present.all() else labels[present], present


def _typed_numbers(column: pd.Series, options: ReadOptions) -> pd.Series:
    """A NumPy column, in which the numbers that were declared missing are NaN."""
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


def _as_numbers(column: pd.Series, options: ReadOptions, required: bool) -> Typed | None:
    if column.dtype.kind == "m":
        return Typed(column.dt.total_seconds().astype(float), units.SECONDS)
    if column.dtype.kind in "biuf":
        return Typed(_typed_numbers(column, options))
    values, unit = _plain(column, options) if isinstance(column.dtype, pd.StringDtype) else None, ""
    if values is None or not np.isfinite(values).all():
        texts, present = _present(column, options)
        if (found := _parse(texts, options, required)) is None:
            return None
        values, unit = found
        if not present.all():
            values = np.full(len(column), np.nan)
            values[present] = found[0]
    return Typed(_typed_numbers(pd.Series(values, column.index, name=column.name), options), unit)


def _parse(texts: pd.Series, options: ReadOptions, required: bool) -> tuple[np.ndarray, str] | None:
    """The values and the unit of a column's non-missing cells; None if they are no numbers."""
    if (plain := _plain(texts, options)) is not None:
        return plain, ""
    if (lower := texts.str.lower()).isin(_TRUTH).all():
        return lower.map(_TRUTH).to_numpy(bool), ""
    if texts.str.fullmatch(durations.COMPOUND).any():
        fits = texts.str.fullmatch(durations.DURATION)
        if fits.all():
            return durations.parse(texts), units.SECONDS
        if fits.mean() >= 0.5 and (required or _are_many(texts, fits)):
            raise _stray_error(texts, fits, "duration", required)
    numerals = numbers.scan(texts)
    fits = numerals.valid
    if not (required or _could_be_numbers(numerals, options)):
        return None
    if options.limits is None and (limits := numerals.limits).any():
        raise _limit_error(texts, limits, texts[~fits], required)
    if not fits.all():
        raise _stray_error(texts, fits, "number", required)
    return numbers.parse(numerals, options), numerals.unit


def _could_be_numbers(numerals: numbers.NumberCells, options: ReadOptions) -> bool:
    """Whether a column is meant as numbers: all of it, or so much that the other cells are mistakes."""
    texts, fits = numerals.texts, numerals.valid
    if not fits.any() or _are_labels(numerals, options):
        return False
    measured = fits & ~numerals.limits
    if options.limits is not None and measured.any() and not measured.equals(fits):
        return _are_most(texts, fits)
    if measured.all() and (numerals.unit == "" or units.is_known(numerals.unit)):
        return True
    return _are_many(texts, measured) or _are_most(texts, fits & numbers.are_plain(texts))


def _are_labels(numerals: numbers.NumberCells, options: ReadOptions) -> bool:
    """Whether cells with digits name categories: numbered answers (1. Yes), or classes (0, 1, 2+ and 1, 2a, 2b).

    Classes are at most 20, with two rows each on average. A typing error is no class: it does not repeat.
    """
    texts, fits = numerals.texts, numerals.valid
    if numerals.units is None:
        return False
    if texts.str.match("[0-9]+[.] [A-Za-z]").all():
        return True
    if options.limits is None and not texts.str.contains("[.,]").any():
        fits = fits & ~numerals.limits
    if fits.all() or texts.nunique() > min(_MOST_LABELS, max(3, len(texts) / 2)):
        return False
    if numerals.unit.isalpha() and not units.is_known(numerals.unit) and texts[fits].nunique() == 1:
        return True  # The word belongs to its one number, as in 1 yes and 2 no.
    return all(
        re.fullmatch("[0-9]+ ?[+]", text)
        or (n > 1 and re.search("[0-9]", text) and not units.is_known(text.lstrip("0123456789., ")))
        for text, n in texts[~fits].value_counts().items()
    )


def _as_dates(column: pd.Series, options: ReadOptions, required: bool) -> pd.Series | None:
    texts, present = _present(column, options)
    if not (fits := texts.str.fullmatch(dates.DATE)).all():
        if required or _are_most(texts, fits):
            raise _stray_error(texts, fits, "date", required)
        return None
    times = np.full(len(column), "NaT", "datetime64[us]")
    if len(texts):
        times[present] = dates.parse(texts, options).to_numpy()
    return pd.Series(times, column.index, name=column.name)


def _are_most(texts: pd.Series, fits: pd.Series) -> bool:
    """Whether half the cells fit, or most distinct values."""
    return bool(fits.mean() >= 0.5 or texts[fits].nunique() > texts[~fits].nunique())


def _are_many(texts: pd.Series, fits: pd.Series) -> bool:
    return bool(texts[fits].nunique() > max(_FEW_LEVELS, 3 * texts[~fits].nunique()))


def _stray_error(texts: pd.Series, fits: pd.Series, kind: str, required: bool) -> CellError:
    strays = texts[~fits]
    word = strays.iloc[0] if len(strays.iloc[0]) <= 40 else strays.iloc[0][:37] + "..."
    problem = f"{word!r} is not a {kind}"
    if not _are_most(texts, fits):
        return CellError.at(strays, problem)
    if kind == "number" and numbers.is_quantity(word):
        problem += f" like {texts[fits].iloc[0]!r}: their units do not convert"
    else:
        problem += f" like {fits.sum():,} of the {len(texts):,} values there"
    choices = [_as_missing(strays), *([] if required else _other_roles(texts))]
    if len(strays) <= _MOST_WORDS and not numbers.is_quantity(word):  # a heading or a note, perhaps
        choices.append(listed("skip", *strays.index))
    return CellError.at(strays, problem, f"correct it, or {settle(*choices)}")


def _limit_error(texts: pd.Series, limits: pd.Series, words: pd.Series, required: bool) -> CellError:
    also = [_as_missing(words)] if len(words) else []
    uses = [[f"limits={use}", *also] for use in ("value", "half")]
    choices = [
        *uses,
        _as_missing(pd.concat([texts[limits], words])),
        *([] if required else _other_roles(texts)),
    ]
    problem = f"{texts[limits].iloc[0]!r} is not a number but a limit"
    return CellError.at(
        texts[limits], problem, f"to use the limit, half of it or neither, {settle(*choices)}"
    )


def _as_missing(cells: pd.Series) -> str:
    return listed("missing", *(word[:_LONGEST_WORD] for word in cells.unique()[:_MOST_WORDS]))


def _other_roles(texts: pd.Series) -> list[str]:
    return [listed(role, str(texts.name)) for role in ("nominal", "drop")]
