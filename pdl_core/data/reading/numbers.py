"""Numbers as people write them: 1,234.5 and 1.234,5, (12), 5%, $3 and 7 kg."""

import re
import unicodedata
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from pdl_core.data.spec import ReadOptions, settle
from pdl_core.errors import InputError

# These patterns run in both Python's re and Arrow's RE2, so they use no look-around or back-reference.
_GAPS = " '’\u00a0\u2009\u202f"
_CURRENCY = "(?:(?:US|R|C|A)?[$]|[€£¥₹₩₽₺]|USD|EUR|GBP|CHF|JPY)"
_UNIT = f"(?: ?(?:%|{_CURRENCY}|°[CF]?)| [A-Za-zµμ][A-Za-z/]{{0,3}}[23²³]?)"


def _pattern(decimal: str, thousands: str) -> str:
    whole = f"[1-9][0-9]{{0,2}}(?:[{thousands}{_GAPS}][0-9]{{3}})+"
    if thousands == ",":
        whole += "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"  # 12,34,567 as in India
    digits = f"(?:[0-9]+|{whole})(?:[{decimal}][0-9]+)?|[0-9]*[{decimal}][0-9]+"
    return f"[+-]?(?:(?:{digits})(?:[eE][+-]?[0-9]+)?|[0-9]+[.](?:[eE][+-]?[0-9]+)?|(?i:inf|infinity))"


_WITH_POINT = _pattern(".", ",")
_WITH_COMMA = _pattern(",", ".")
_BARE = f"(?:{_WITH_POINT}|{_WITH_COMMA})"
_NUMBER = re.compile(f"[(+−–-]?(?:{_CURRENCY} ?)?[(−–]?{_BARE}-?{_UNIT}?[)]?")
_DRESS = (
    (r"^'|^=\"|\"$", ""),  # how spreadsheets mark a number as text
    ("[−–]", "-"),
    ("∞", "inf"),
)


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(unicodedata.normalize("NFKC", text).lstrip("'")) is not None


class Numerals(NamedTuple):
    """A column's non-missing cells without their units, and which decimal marks each one can have."""

    texts: pd.Series
    bare: pd.Series
    units: pd.Series | None
    with_point: pd.Series
    with_comma: pd.Series

    @property
    def valid(self) -> pd.Series:
        return self.with_point | self.with_comma

    def marks(self) -> set[str]:
        """The decimal marks that at least one cell proves."""
        proofs = {".": self.with_point & ~self.with_comma, ",": self.with_comma & ~self.with_point}
        return {mark for mark, proof in proofs.items() if proof.any()}


def scan(texts: pd.Series) -> Numerals:
    """Find the numbers among a column's non-missing cells."""
    with_point, with_comma = texts.str.fullmatch(_WITH_POINT), texts.str.fullmatch(_WITH_COMMA)
    if (with_point | with_comma).all() or not texts.str.contains("[0-9０-９]").any():
        return Numerals(texts, texts, None, with_point, with_comma)
    bare = texts.str.normalize("NFKC")  # full-width digits, and no-break spaces
    for pattern, replacement in _DRESS:
        bare = bare.str.replace(pattern, replacement, regex=True)
    parts = f"^([(+-]?)({_CURRENCY})? ?(.*?)({_UNIT})?([)]?)$"
    units = bare.str.replace(parts, r"\2\4", regex=True).str.strip()
    bare = bare.str.replace(parts, r"\1\3\5", regex=True)
    bare = bare.str.replace(r"^\((.+)\)$", r"-\1", regex=True).str.replace("^(.+)-$", r"-\1", regex=True)
    with_point, with_comma = bare.str.fullmatch(_WITH_POINT), bare.str.fullmatch(_WITH_COMMA)
    # Most cells set the unit. A cell with another one is no number, except that money may lack its sign.
    usual = units[with_point | with_comma].mode()
    unit = usual.iloc[0] if len(usual) else ""
    signs = units[units.str.fullmatch(_CURRENCY)]
    money = len(signs) and unit in ("", signs.iloc[0])
    fits = units.isin(["", signs.iloc[0]] if money else [unit])
    return Numerals(texts, bare, units, with_point & fits, with_comma & fits)


def parse(numerals: Numerals, options: ReadOptions) -> np.ndarray:
    """The values of cells that are all numbers: int64 if they are written as whole numbers, else float64."""
    thousands = "," if _decimal_mark(numerals, options) == "." else "."
    digits = numerals.bare.str.replace(f"[{thousands}{_GAPS}]", "", regex=True).str.replace(",", ".")
    values = plain_numbers(digits)
    assert values is not None
    return values / 100 if numerals.units is not None and (numerals.units == "%").all() else values


def plain_numbers(texts: pd.Series) -> np.ndarray | None:
    """The values of cells that are all numbers as a program writes them; otherwise None."""
    cells = pa.array(texts, pa.large_string())
    try:
        cells[:20].cast(pa.float64())  # Arrow is slow to fail on a long column
        values = np.array(cells.cast(pa.float64()))
    except pa.ArrowInvalid:
        return None
    whole = len(values) and (np.abs(values) < 2**53).all() and (values == np.floor(values)).all()
    return values.astype(np.int64) if whole and not texts.str.contains("[.eE]").any() else values


def could_be_thousands(texts: pd.Series) -> bool:
    """Whether plain numbers have points, and every point could also separate thousands."""
    if not len(texts) or not all(re.fullmatch(_WITH_COMMA, text) for text in texts.iloc[:5]):
        return False
    return bool(texts.str.fullmatch(_WITH_COMMA).all() and texts.str.contains(".", regex=False).any())


def _decimal_mark(numerals: Numerals, options: ReadOptions) -> str:
    """The column's own cells decide. Where they cannot, the option or the rest of the file does."""
    texts, bare, _, with_point, with_comma = numerals
    marks = numerals.marks()
    if len(marks) == 2:
        fewer, more = sorted([texts[~with_comma], texts[~with_point]], key=len)
        raise InputError(
            f"column {texts.name!r}, row {fewer.index[0]}: {fewer.iloc[0]!r} has another decimal mark than "
            f"{more.iloc[0]!r} in row {more.index[0]}; correct the cell"
        )
    if marks:
        return marks.pop()
    commas, points = bare.str.contains(",", regex=False), bare.str.contains(r"[.][0-9]")
    if commas.any() and points.any() and options.decimal is None:
        unclear = texts[commas]
    elif options.decimal is not None:
        return options.decimal
    elif commas.any():
        # Three decimals throughout would leave no cell without a comma.
        thousands = options.delimiter == "," and commas.sum() > 2 and not commas.all()
        unclear = texts[commas & (not thousands)]
    else:
        unclear = texts[points & (options.delimiter == ";")]
    if len(unclear):
        raise InputError(
            f"column {texts.name!r}, row {unclear.index[0]}: in {unclear.iloc[0]!r} the mark could be a decimal "
            f"mark or separate thousands; {settle('decimal=.', 'decimal=,')}"
        )
    return "."
