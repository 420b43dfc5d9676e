"""Text tables: finding the delimiter, and splitting lines into cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from pdl_core.data.reading.content import check_shape
from pdl_core.data.reading.dates import is_date
from pdl_core.data.reading.grid import Row, collect
from pdl_core.data.reading.layout import find_table
from pdl_core.data.reading.numbers import is_number
from pdl_core.data.spec import ReadOptions
from pdl_core.data.table import Table
from pdl_core.errors import InputError

_DELIMITERS = ("\t", ";", "|", ",")  # the first wins a tie: 1,5;2,5 splits as evenly at its commas
_NO_DELIMITER = "\x1f"
_SAMPLE_ROWS = 60
_WORD = re.compile(r'"((?:[^"]|"")*)"(?=[ \t]|$)|([^ \t]+)')


def read_delimited(text: bytes, options: ReadOptions, expected: Sequence[str]) -> Table:
    """Read UTF-8 text whose cells are separated by a character or by blanks."""
    if re.match(rb'\s*(<[?!a-zA-Z][^\n,;]*>\s*[<\n]|\[\s*[\[{]|\{\s*")', text[:1000]):
        raise InputError("this is HTML, XML or JSON, not a table; save it as CSV")
    delimiter = "\t" if options.delimiter == "tab" else options.delimiter
    if hint := re.match(rb'"?sep=([ -~\t])"?[,;]*(?=\n)', text):  # Excel's own first line
        delimiter, text = delimiter or hint[1].decode(), text[hint.end() :]
    delimiter = delimiter or _find_delimiter(text, expected)
    if delimiter != "space":
        check_shape(text.count(delimiter.encode()), 1)
    return find_table(collect(_split(text, delimiter)), replace(options, delimiter=delimiter), expected)


def _lines(text: bytes) -> Iterable[str]:
    return io.TextIOWrapper(io.BytesIO(text), encoding="utf-8", newline="\n")


def _split(text: bytes, delimiter: str) -> Iterator[Row]:
    if delimiter == "space":
        for number, line in enumerate(_lines(text), 1):
            words = _WORD.findall(line.strip())
            yield number, [quoted.replace('""', '"') or bare for quoted, bare in words]
        return
    ended = False

    def lines() -> Iterator[str]:
        nonlocal ended
        yield from _lines(text)
        ended = True

    reader = csv.reader(lines(), delimiter=delimiter, skipinitialspace=delimiter != " ")
    start = 1
    try:
        for cells in reader:
            # An unclosed quotation mark takes in the following rows, up to the next mark or the end.
            if ended or (reader.line_num > start and _holds_rows(cells, delimiter)):
                raise InputError(f"row {start}: a quotation mark is opened and not closed")
            yield start, cells
            start = reader.line_num + 1
    except csv.Error:
        raise InputError(f"row {start}: a quotation mark is not closed, or a cell is far too long") from None


def _holds_rows(cells: list[str], delimiter: str) -> bool:
    """Whether a cell of several lines holds the delimiters of as many whole rows, with numbers between them."""
    return any(
        cell.count(delimiter) == cell.count("\n") * (len(cells) - 1) > 0
        and any(map(is_number, re.split(f"[\n{re.escape(delimiter)}]", cell)))
        for cell in cells
        if "\n" in cell
    )


class _Fit(NamedTuple):
    """The share of rows that have the usual number of cells, and the share of their cells that are values."""

    even: float
    values: float


def _fit(text: bytes, delimiter: str) -> _Fit:
    rows: list[Sequence[str]] = []
    try:
        filled = (cells for _, cells in _split(text, delimiter) if any(map(str.strip, cells)))
        rows.extend(islice(filled, _SAMPLE_ROWS))
    except InputError:
        pass  # reading with the chosen delimiter reports it
    widths = Counter(len(cells) for cells in reversed(rows) if len(cells) > 1)
    if not widths:
        return _Fit(0, 0)
    width, count = widths.most_common(1)[0]
    if count < len(rows) / 2 and len(rows[-1]) != width:
        return _Fit(0, 0)
    cells = [cell.strip() for row in rows if len(row) == width for cell in row[:50] if cell.strip()]
    return _Fit(
        count / len(rows), sum(is_number(cell) or is_date(cell) for cell in cells) / max(1, len(cells))
    )


def _find_delimiter(text: bytes, expected: Sequence[str]) -> str:
    """The delimiter that splits the first rows most evenly and into the most numbers."""
    first, *rest = [
        line.strip().strip('"') for line in islice(_lines(text), _SAMPLE_ROWS) if line.strip()
    ] or [""]
    if first in expected or (
        rest and not re.search("[,;\t|]", first) and all(map(is_number, rest)) and not is_number(first)
    ):
        return _NO_DELIMITER
    fits = {delimiter: _fit(text, delimiter) for delimiter in _DELIMITERS}
    best = max(fits, key=lambda delimiter: sum(fits[delimiter]))
    blanks = _fit(text, "space")
    # Blanks also occur inside cells, so they must do clearly better, or have decimal commas between them.
    if sum(blanks) > sum(fits[best]) and (
        fits[best].even < min(0.8, blanks.even) or (best == "," and blanks.even >= fits[best].even)
    ):
        return "space"
    return best if fits[best].even else _NO_DELIMITER
