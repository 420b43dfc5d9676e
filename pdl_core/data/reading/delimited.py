"""Text tables: finding the delimiter, and splitting lines into cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from pdl_core.data.reading.content import check_shape
from pdl_core.data.reading.dates import is_date
from pdl_core.data.reading.grid import Row, collect, collect_regular, split_regular
from pdl_core.data.reading.layout import ReadHints, find_table
from pdl_core.data.reading.missing import missing_words
from pdl_core.data.reading.numbers import is_number
from pdl_core.data.spec import ReadOptions
from pdl_core.data.table import RawTable
from pdl_core.errors import InputError

_DELIMITERS = ("\t", ";", "|", ",")  # the first wins a tie: 1,5;2,5 splits as evenly at its commas
_NO_DELIMITER = "\x1f"
_SAMPLE_ROWS = 60
_MAX_TITLE_ROWS = 10
_WORD = re.compile(r'"((?:[^"]|"")*)"(?=[ \t]|$)|([^ \t]+)')


def read_delimited(text: bytes, options: ReadOptions, hints: ReadHints) -> RawTable:
    """Read UTF-8 text whose cells are separated by a character or by blanks."""
    if re.match(rb'\s*(<[?!a-zA-Z][^\n,;]*>\s*[<\n]|\[\s*[\[{]|\{\s*")', text[:1000]):
        raise InputError("this is HTML, XML or JSON, not a table; save it as CSV")
    delimiter = "\t" if options.delimiter == "tab" else options.delimiter
    if hint := re.match(rb'"?sep=([ -~\t])"?[,;]*(?=\n)', text):  # Excel's own first line
        delimiter, text = delimiter or hint[1].decode(), text[hint.end() :]
    delimiter = delimiter or _find_delimiter(text, hints.expected)
    if delimiter != "space":
        check_shape(text.count(delimiter.encode()), 1)
    regular = None if delimiter == "space" else split_regular(text, delimiter)
    grid = collect(_split(text, delimiter)) if regular is None else collect_regular(*regular)
    return find_table(grid, replace(options, delimiter=delimiter), hints)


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


class _DelimiterScore(NamedTuple):
    """How well a delimiter splits the first rows. The sum is its score.

    Attributes
    ----------
    even
        The share of rows, below any titles, that have the usual number of cells.
    header
        Whether a row of as many words lies directly above one with values.
    values
        The share of the rows' text that falls into numbers and dates.
    """

    even: float = 0
    header: bool = False
    values: float = 0


def _score(text: bytes, delimiter: str) -> _DelimiterScore:
    rows: dict[int, Sequence[str]] = {}
    with suppress(InputError):  # reading with the chosen delimiter reports it
        rows.update(
            islice((row for row in _split(text, delimiter) if any(map(str.strip, row[1]))), _SAMPLE_ROWS)
        )
    widths = list(map(len, rows.values()))
    if max(widths, default=0) < 2:
        return _DelimiterScore()
    width, count = Counter(n for n in reversed(widths) if n > 1).most_common(1)[0]
    titles = min(_MAX_TITLE_ROWS, widths.index(width)) if count > 1 else 0
    even = count / (len(rows) - titles)
    if even < 0.5 and widths[-1] != width:
        return _DelimiterScore()
    blanks = missing_words(ReadOptions())
    usual = {
        line: [cell for cell in map(str.strip, cells[:50]) if cell.lower() not in blanks]
        for line, cells in rows.items()
        if len(cells) == width
    }
    in_values = {
        line: sum(len(c) for c in cells if is_number(c) or is_date(c)) for line, cells in usual.items()
    }
    header = next((line for line in usual if in_values[line]), 0) - 1 in usual
    length = sum(len(cell) for line, cells in usual.items() if in_values[line] for cell in cells)
    return _DelimiterScore(even, header, sum(in_values.values()) / max(1, length))


def _find_delimiter(text: bytes, expected: Sequence[str]) -> str:
    lines = [line.strip().strip('"') for line in islice(_lines(text), _SAMPLE_ROWS) if line.strip()]
    if lines and (lines[0] in expected or _is_one_column(lines)):
        return _NO_DELIMITER
    fits = {delimiter: _score(text, delimiter) for delimiter in _DELIMITERS}
    best = max(fits, key=lambda delimiter: sum(fits[delimiter]))
    fit, blanks = fits[best], _score(text, "space")
    # Blanks also occur inside cells, so a better score alone is not enough for them.
    uneven = fit.even < min(0.8, blanks.even)
    decimal_commas = best == "," and blanks.values > 0.95
    if sum(blanks) > sum(fit) and (uneven or decimal_commas or blanks.header > fit.header):
        return "space"
    if not fit.even and re.fullmatch("[,;|\t\n]+", "\n".join(lines)):
        raise InputError("the file is empty")
    return best if fit.even else _NO_DELIMITER


def _is_one_column(lines: list[str]) -> bool:
    """One name above numbers, which may have decimal commas."""
    name, *rest = lines
    return bool(rest) and not re.search("[,;|\t]", name) and not is_number(name) and all(map(is_number, rest))
