"""Dates as people write them: 2024-02-01, 01/02/2024, 1.2.2024 and 1 Feb 2024, with or without a time."""

import re

import pandas as pd

from pdl_core.data.reading.cell_error import CellError
from pdl_core.data.spec import ReadOptions, settle

_MONTH = (
    "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?[.]?"
)
_DAY = "[0-9]{1,2}(?:st|nd|rd|th|[.])?"
_YEAR = "(?:[0-9]{4}|[0-9]{2})"
_ZONE = "(?:Z|UTC|GMT|[+-][0-9:]{2,5})"
_TIME = f"(?:(?:T|,? +)[0-9]{{1,2}}:[0-9]{{2}}(?::[0-9]{{2}}(?:[.,][0-9]+)?)?(?: ?[ap]m)?(?: ?{_ZONE})?)?"
_YEAR_FIRST = "[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}|(?:19|20)[0-9]{2}[-/](?:0[1-9]|1[0-2])"
_YEAR_LAST = "(?:[0-9]{1,2}[-/.]){2}[0-9]{4}|(?:[0-9]{1,2}/){2}[0-9]{2}|(?:[0-9]{2}[-.]){2}[0-9]{2}"
_WORDED = f"(?:[a-z]{{3,9}},? )?(?:{_DAY}[ -]?{_MONTH},?[ -]?{_YEAR}|{_MONTH} {_DAY},? {_YEAR})|{_MONTH}[ -][0-9]{{4}}"
DATE = f"(?i:(?:{_YEAR_FIRST}|{_YEAR_LAST}|{_WORDED}){_TIME})"
_PARTS = re.compile("([0-9]{1,2})([-/.])([0-9]{1,2})[-/.]([0-9]{4}|[0-9]{2})(.*)")


def is_date(text: str) -> bool:
    return re.fullmatch(DATE, text) is not None


def orders(texts: pd.Series) -> set[str]:
    """The orders of day and month that at least one cell proves."""
    parts = [match for text in texts.unique() if (match := _PARTS.fullmatch(text))]
    proofs = {"dmy": (int(match[1]) for match in parts), "mdy": (int(match[3]) for match in parts)}
    return {order for order, days in proofs.items() if any(day > 12 for day in days)}


def parse(texts: pd.Series, options: ReadOptions) -> pd.Series:
    """Cells that all look like dates, as times without a zone; those that had one are in UTC."""
    order = _order(texts, options)
    iso = texts.map({text: _year_first(text, order) for text in texts.unique()})
    dates = pd.to_datetime(iso, format="ISO8601", errors="coerce", utc=True).dt.as_unit("us")
    if (rest := dates.isna()).any():
        # The general parser would rescue a 13th month by swapping it with the day.
        others = iso.where(rest & ~iso.str.match("[0-9]{4}[-/.](?:1[3-9]|[2-9][0-9])"))
        dates = dates.where(
            ~rest, pd.to_datetime(others, format="mixed", errors="coerce", utc=True).dt.as_unit("us")
        )
    if len(wrong := texts[dates.isna()]):
        raise CellError.at(wrong, f"there is no date {wrong.iloc[0]!r}")
    return dates.dt.tz_localize(None)


def _order(texts: pd.Series, options: ReadOptions) -> str:
    if options.date_order == "ymd":
        return "ymd"
    proven = orders(texts)
    if len(proven) == 1:
        return proven.pop()
    if options.date_order is not None:
        return options.date_order
    for text in texts.unique():
        match = _PARTS.fullmatch(text)
        if match and match[2] != "." and int(match[1]) != int(match[3]):  # with points, the day is first
            cause = "the column has dates of both orders" if proven else "either number could be the month"
            advice = settle("date_order=dmy", "date_order=mdy")
            raise CellError.at(texts[texts == text], f"in {text!r} {cause}", advice)
    return "dmy"


def _year_first(text: str, order: str) -> str:
    match = _PARTS.fullmatch(text)
    if match is None:
        return text
    parts = dict(zip(order, match.group(1, 3, 4), strict=True))
    year = int(parts["y"])
    if len(parts["y"]) <= 2:
        year += 1900 if year >= 69 else 2000  # as POSIX reads two digits
    return f"{year:04}-{int(parts['m']):02}-{int(parts['d']):02}{match[5]}"
