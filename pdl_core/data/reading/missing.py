"""Which cells stand for a missing value."""

import re

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pdl_core.data.reading.labels import label
from pdl_core.data.spec import ReadOptions

_MISSING = {"", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "-nan", "nat", "null", "(null)", "\\n"}
_MISSING |= {"?", ".", "-", "--", "---", "–", "—", "missing"}
# A workbook gives its errors as empty cells, so the same sheet saved as CSV does too.
_MISSING |= {"#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
_NO_NUMBER = {"none", "nil"}  # missing among numbers, but a level among categories
_NAMES = {"Na", "Nan", "Nat"}  # likewise: no program writes a gap in this case
# A spreadsheet's errors in any language: #SPILL! and #WERT!, the translations of #N/A, and LibreOffice's.
_ERROR = "#[^ a-z]{2,}[!?]|#[^ a-z0-9][/.][^ a-z0-9][.]?|#(?:NV|ND|YOK|SAKNAS|GETTING_DATA)|Err:[0-9]{3}"


def missing_words(options: ReadOptions, *, among_text: bool = False) -> set[str]:
    """The spellings of a missing value, in lower case."""
    return _MISSING | _declared(options) | (set() if among_text else _NO_NUMBER)


def gaps_among_numbers(labels: pd.Series, options: ReadOptions) -> pd.Series:
    """Which cells of a column of numbers or dates are missing."""
    return _gaps(labels, missing_words(options))


def gaps_among_text(labels: pd.Series, options: ReadOptions) -> pd.Series:
    """Which cells of a column of categories are missing. Beside "EU", "NA" is a level and no gap."""
    gaps = _gaps(labels, missing_words(options, among_text=True))
    if not gaps.any():
        return gaps
    others, levels = labels[~gaps].unique(), set(_NAMES)
    if "+" in others:
        levels |= {"-", "--"}
    if len(others) and all(re.fullmatch("[A-Z]{2}", other) for other in others):
        levels.add("NA")  # North America, or Namibia
    return gaps & (~labels.isin(levels) | labels.str.lower().isin(_declared(options)))


def _gaps(labels: pd.Series, words: set[str]) -> pd.Series:
    """In Arrow, since pandas' ``isin`` converts the words one by one at each call."""
    cells = pa.array(labels, pa.large_string())
    listed = pc.is_in(pc.utf8_lower(cells), pa.array(words, pa.large_string()))
    found = pc.or_(listed, pc.match_substring_regex(cells, f"^(?:{_ERROR})$")).fill_null(False)
    return pd.Series(found.to_numpy(zero_copy_only=False), labels.index, name=labels.name)


def _declared(options: ReadOptions) -> set[str]:
    return {label(word).lower() for word in options.missing}
