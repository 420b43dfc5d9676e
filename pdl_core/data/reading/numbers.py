"""Numbers as people write them: 1,234.5 and 1.234,5, (12), 5%, $3, 7 kg, 1.8 ± 0.1 and <0.05."""

import re
import unicodedata
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from pdl_core.data.reading import durations, units
from pdl_core.data.reading.cell_error import CellError
from pdl_core.data.spec import ReadOptions, settle
from pdl_core.errors import InputError

# These patterns run in both Python's re and Arrow's RE2, so they use no look-around or back-reference.
_GAPS = " '’\u00a0\u2009\u202f"
_CURRENCY = "(?:(?:US|R|C|A)?[$]|[€£¥₹₩₽₺]|USD|EUR|GBP|CHF|JPY)"
_SHORT_UNIT = f"(?: ?(?:%|{_CURRENCY}|°[CF]?)| [A-Za-zµμ][A-Za-z/]{{0,3}}[23²³]?)"
_WORD = r"[A-Za-zμΩÅ°А-я]+(?:\^?-?[1-4])?"
_UNIT = f"(?:%|{_CURRENCY}|/?{_WORD}(?:[/·*][0-9]*{_WORD}| [A-Za-zμ]+-[1-4])*(?:[.]?%)?)"
_DIGITS = "[0-9.,'’ ]*[0-9.](?:[eE][+-]?[0-9]+)?"
_PARTS = f"^([(+-]?)({_CURRENCY})? ?([(+-]?(?:{_DIGITS}|(?i:infinity|inf))-?)( ?{_UNIT})?([)]?)$"
_LIMIT = "^[<>≤≥]=? ?"
PLUS_MINUS = " ?(?:±|[+]/?-) ?"


def _pattern(decimal: str, thousands: str) -> str:
    whole = f"[1-9][0-9]{{0,2}}(?:[{thousands}{_GAPS}][0-9]{{3}})+"
    if thousands == ",":
        whole += "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"  # 12,34,567 as in India
    digits = f"(?:[0-9]+|{whole})(?:[{decimal}][0-9]+)?|[0-9]*[{decimal}][0-9]+"
    return f"[+-]?(?:(?:{digits})(?:[eE][+-]?[0-9]+)?|[0-9]+[.](?:[eE][+-]?[0-9]+)?|(?i:inf|infinity))"


_WITH_POINT = _pattern(".", ",")
WITH_COMMA = _pattern(",", ".")
_BARE = f"(?:{_WITH_POINT}|{WITH_COMMA})"
_NUMBER = re.compile(f"[(+−–-]?(?:{_CURRENCY} ?)?[(−–]?{_BARE}-?{_SHORT_UNIT}?[)]?")
_TEXT_MARKS = r"^'|^=\"|\"$"  # how spreadsheets mark a number as text
_RAISED = "([0-9])([⁺⁻⁰¹²³⁴-⁹])"
_NOTATIONS = (
    (_TEXT_MARKS, ""),
    ("[−–]", "-"),
    ("∞", "inf"),
    ("  +", " "),
    (r"([0-9]) ?[×x*·⋅] ?10\^([+-]?[0-9])", r"\1e\2"),
    (r"^10\^([+-]?[0-9])", r"1e\1"),
    (f"^({_CURRENCY}) ?-$", r"\1 0"),  # the accountant's zero
    (f"^- ?({_CURRENCY})$", r"\1 0"),
)
_QUALIFIERS = (
    (_LIMIT, ""),
    (rf"^\((.+?){PLUS_MINUS}{_DIGITS}\)", r"\1"),  # (1.8 ± 0.1) mg
    (f"([0-9]){PLUS_MINUS}{_DIGITS}", r"\1"),  # 1.8 ± 0.1 mg
    (f"{PLUS_MINUS}{_DIGITS} ?{_UNIT}?$", ""),  # 1.8 mg ± 0.1 mg
)


def _normal(text: str) -> str:
    """Without full-width digits and no-break spaces. A raised digit gets a ^, or 10² would become 102."""
    return text if text.isascii() else unicodedata.normalize("NFKC", re.sub(_RAISED, r"\1^\2", text))


def _all_normal(texts: pd.Series) -> pd.Series:
    return texts.str.replace(_RAISED, r"\1^\2", regex=True).str.normalize("NFKC")


def is_number(text: str) -> bool:
    """Whether a cell is plainly a number. 400nm is not: it could as well be a column's name."""
    return _NUMBER.fullmatch(_normal(text).lstrip("'")) is not None


def are_plain(texts: pd.Series) -> pd.Series:
    """`is_number` of every cell."""
    return _all_normal(texts).str.replace(_TEXT_MARKS, "", regex=True).str.fullmatch(_NUMBER.pattern)


def are_words(texts: pd.Series) -> np.ndarray:
    """The cells that `scan` cannot take for numbers, found quickly: they start with a letter of no currency."""
    return np.asarray(texts.str.match("[A-Za-z]") & ~texts.str.match(f"{_CURRENCY}|(?i:inf)"), bool)


def is_quantity(text: str) -> bool:
    """Whether a cell can be read as a number in a column of its like, as 5mg, <0.05 and 1:30:00 can."""
    if is_number(text) or re.fullmatch(durations.COMPOUND, text):
        return True
    bare = _normal(text)
    for pattern, replacement in (*_NOTATIONS, *_QUALIFIERS):
        bare = re.sub(pattern, replacement, bare)
    parts = re.fullmatch(_PARTS, bare)
    return is_number(bare) or bool(parts and is_number(parts[3]) and _is_unit(parts[4] or ""))


class NumberCells(NamedTuple):
    """A column's non-missing cells without their units, and which decimal marks each one can have.

    ``unit`` is the unit of most cells. ``units`` holds each cell's, or is None if all are plain numbers.
    """

    texts: pd.Series
    bare: pd.Series
    units: pd.Series | None
    with_point: pd.Series
    with_comma: pd.Series
    unit: str = ""

    @property
    def valid(self) -> pd.Series:
        return self.with_point | self.with_comma

    @property
    def limits(self) -> pd.Series:
        """The cells that hold a limit, such as <0.05, in place of a measurement."""
        return self.valid & self.texts.str.contains(_LIMIT)

    def marks(self) -> set[str]:
        """The decimal marks that at least one cell proves."""
        proofs = {".": self.with_point & ~self.with_comma, ",": self.with_comma & ~self.with_point}
        measured = True if self.units is None else ~self.limits
        return {mark for mark, proof in proofs.items() if (proof & measured).any()}


def scan(texts: pd.Series) -> NumberCells:
    """Find the numbers among a column's non-missing cells."""
    with_point, with_comma = texts.str.fullmatch(_WITH_POINT), texts.str.fullmatch(WITH_COMMA)
    if (with_point | with_comma).all() or not texts.str.contains(f"[0-9０-９]|{_CURRENCY}").any():
        return NumberCells(texts, texts, None, with_point, with_comma)
    bare = _all_normal(texts)
    for pattern, replacement in (*_NOTATIONS, *(_QUALIFIERS if bare.str.contains("[<>≤≥±+]").any() else ())):
        bare = bare.str.replace(pattern, replacement, regex=True)
    written = bare.str.replace(_PARTS, r"\2\4", regex=True).where(bare.str.fullmatch(_PARTS), "")
    bare = bare.str.replace(_PARTS, r"\1\3\5", regex=True)
    bare = bare.str.replace(r"^\((.+)\)$", r"-\1", regex=True).str.replace("^(.+)-$", r"-\1", regex=True)
    with_point, with_comma = bare.str.fullmatch(_WITH_POINT), bare.str.fullmatch(WITH_COMMA)
    fits = (with_point | with_comma) & written.isin([unit for unit in written.unique() if _is_unit(unit)])
    written = written.str.strip()
    zeros = (written == "") & bare.str.fullmatch("0(?:[.,]0+)?")  # Nothing needs no unit.
    unit, alike = _shared_unit(written[fits & ~zeros])
    fits &= written.isin(alike) | zeros
    return NumberCells(texts, bare, written, with_point & fits, with_comma & fits, unit)


def _is_unit(suffix: str) -> bool:
    """After a space any word is a unit. Without one it must be known, or 2nd and 12B would be numbers."""
    return re.fullmatch(f" .*|{_SHORT_UNIT}?", suffix) is not None or units.is_known(suffix)


def _shared_unit(written: pd.Series) -> tuple[str, list[str]]:
    """The unit of most cells, and the units that may stand beside it. Money may lack its sign."""
    if written.empty:
        return "", []
    usual, found = written.mode().iloc[0], written.unique().tolist()
    sign = next((unit for unit in found if re.fullmatch(_CURRENCY, unit)), None)
    if sign is not None and usual in ("", sign):
        return sign, ["", sign]
    return usual, [unit for unit in found if units.ratio(unit, usual)]


def parse(numerals: NumberCells, options: ReadOptions) -> np.ndarray:
    """The values of cells that are all numbers: int64 if they are written as whole numbers, else float64.

    They are in the column's ``unit``, except that 5% is 0.05.
    """
    if numerals.units is not None and (limits := numerals.limits).any():
        return _with_limits(numerals, limits.to_numpy(), options)
    return _in_one_unit(_values(numerals, options), numerals)


def _values(numerals: NumberCells, options: ReadOptions) -> np.ndarray:
    thousands = "," if _decimal_mark(numerals, options) == "." else "."
    digits = numerals.bare.str.replace(f"[{thousands}{_GAPS}]", "", regex=True).str.replace(",", ".")
    values = plain_numbers(digits)
    assert values is not None
    return values


def _with_limits(numerals: NumberCells, limits: np.ndarray, options: ReadOptions) -> np.ndarray:
    """Limits are typed by hand beside an instrument's numbers, so they may have a decimal mark of their own."""
    values = np.empty(len(limits))
    for rows in (limits, ~limits):
        values[rows] = _values(scan(numerals.bare[rows]), options)
    if options.limits == "half":
        values[numerals.texts.str.contains("^[<≤]").to_numpy()] /= 2
    return _in_one_unit(values, numerals)


def _in_one_unit(values: np.ndarray, numerals: NumberCells) -> np.ndarray:
    if numerals.units is None:
        return values
    for unit in numerals.units.unique():
        if (factor := units.ratio(unit, numerals.unit)) and factor != 1:
            values = np.where(numerals.units == unit, units.scaled(values, factor), values)
    return values / 100 if numerals.unit == units.PERCENT else values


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
    if not len(texts) or not all(re.fullmatch(WITH_COMMA, text) for text in texts.iloc[:5]):
        return False
    return bool(texts.str.fullmatch(WITH_COMMA).all() and texts.str.contains(".", regex=False).any())


def _decimal_mark(numerals: NumberCells, options: ReadOptions) -> str:
    """The column's own cells decide. Where they cannot, the option or the rest of the file does."""
    texts, bare, _, with_point, with_comma, _ = numerals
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
        doubtful = texts[commas]
    elif options.decimal is not None:
        return options.decimal
    elif commas.any():
        # Three decimals throughout would leave no cell without a comma.
        thousands = options.delimiter == "," and commas.sum() > 2 and not commas.all()
        doubtful = texts[commas & (not thousands)]
    else:
        doubtful = texts[points & (options.delimiter == ";")]
    if len(doubtful):
        cause = f"in {doubtful.iloc[0]!r} the mark could be a decimal mark or separate thousands"
        raise CellError.at(doubtful, cause, settle("decimal=.", "decimal=,"))
    return "."
