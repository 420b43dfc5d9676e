"""ARFF's date attributes, whose format is a pattern of Java's ``SimpleDateFormat``."""

import re

import pandas as pd

from pdl_core.data.reading.missing import missing_words
from pdl_core.data.spec import ReadOptions
from pdl_core.errors import InputError

_FIELDS = {"yy": "%y", "MMM": "%b", "MMMM": "%B", "EEEE": "%A"}
_LETTERS = dict(zip("yMdDHhmsSaEzZX", "YmdjHIMSfpaZzz", strict=True))


def iso_dates(cells: pd.Series, pattern: str, options: ReadOptions) -> pd.Series:
    """The cells as ISO dates, which nothing can misread. A time of day without a date stays as it is."""
    form = re.sub(r"'[^']*'|([A-Za-z])\1*|%", lambda part: _directive(part[0], cells, pattern), pattern)
    if not re.search("%[yY]", form):
        return cells
    times = pd.to_datetime(cells, format=form, errors="coerce", utc=True).dt.tz_localize(None)
    unread = cells[times.isna() & ~cells.str.lower().isin(missing_words(options))]
    # Weka overlooks a time after a date that was declared without one.
    if len(wrong := unread[~unread.str.match("[0-9]{4}-[0-9]{2}-[0-9]{2}") | (not form.startswith("%Y-%m"))]):
        raise InputError(
            f"column {cells.name!r}, row {wrong.index[0]}: {wrong.iloc[0]!r} is no date in the declared "
            f"format {pattern!r}"
        )
    return cells.where(times.isna(), times.astype(str))


def _directive(part: str, cells: pd.Series, pattern: str) -> str:
    """A run of one letter, or quoted text, as ``strptime`` writes it."""
    if not part.isalpha():
        return (part.strip("'") or "'").replace("%", "%%")
    if part[0] not in _LETTERS:
        raise InputError(f"column {cells.name!r}: {part!r} in the date format {pattern!r} is not supported")
    return _FIELDS.get(part) or f"%{_LETTERS[part[0]]}"
