"""Finding the table in a grid of cells: its header, and the titles, totals and notes around it."""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from pdl_core.data.reading.dates import is_date
from pdl_core.data.reading.grid import Grid
from pdl_core.data.reading.numbers import is_number
from pdl_core.data.reading.values import missing_words
from pdl_core.data.spec import ReadOptions, fold_name, settle
from pdl_core.data.table import Table
from pdl_core.errors import InputError

_SAMPLE_ROWS = 100
_UNIT = re.compile(
    r"[(\[].*[)\]]|[%°$€£].?|.{1,4}/.{1,4}|[kmcµn]?[gmslLAVWNJK][23²³]?|Pa|[kM]Pa|Hz|min|h|USD|EUR|years|days"
)
_TOTAL = re.compile(r"(?i)((grand |sub)?totals?|sum|summe|gesamt|mean|average)( .*|:)?")
_RULE = re.compile(r"[-=_+:| ]{3,}|```\w*")


def find_table(grid: Grid, options: ReadOptions, expected: Sequence[str] = ()) -> Table:
    """Name the columns, and keep the rows of data. A row that holds ``expected`` names is the header."""
    if grid.cells.empty:
        raise InputError("the file is empty")
    top = _Top(grid, options)
    header, start = top.locate(expected)
    names = [] if header is None else top.names(header)
    body = Grid(grid.cells.iloc[start:], grid.widths.iloc[start:])
    notices = []
    if header is not None and any(not top.is_rule(row) for row in range(header + 1, start)):
        notices.append(f"Skipped row {top.lines[start - 1]}, which looks like units.")
    body = _without_extras(body, names, top, notices)
    if body.cells.empty:
        raise InputError("the table has a header and no rows")
    filled = (body.cells != "").any().to_numpy()
    if header is not None and _has_row_names(names, body, options):
        names = ["row name", *names]
    _check_widths(body, names, top.width)
    names += [""] * (len(filled) - len(names))
    kept = [j for j, name in enumerate(names) if name or filled[j]]
    named = [names[j] or f"column_{place}" for place, j in enumerate(kept, 1)]
    if len(set(named)) < len(named):
        twice = next(name for name in named if named.count(name) > 1)
        raise InputError(f"row {top.lines[header or 0]}: two columns are called {twice!r}; rename one")
    frame = body.cells.iloc[:, kept].set_axis(named, axis=1)
    return Table(frame, has_header=header is not None, options=options, notices=notices)


class _Top:
    """The first rows of a grid, each cell classed as a value (a number or date), a word, or blank."""

    def __init__(self, grid: Grid, options: ReadOptions) -> None:
        sample = grid.cells.iloc[: _SAMPLE_ROWS + (options.header or 0)]
        self.options = options
        self.lines: list[int] = sample.index.tolist()
        self.rows: list[list[str]] = sample.to_numpy().tolist()
        self.widths: list[int] = grid.widths.iloc[: len(sample)].tolist()
        blanks = missing_words(options)
        self.filled = np.array([[bool(cell) for cell in row] for row in self.rows])
        self.values = np.array([[is_number(cell) or is_date(cell) for cell in row] for row in self.rows])
        self.words = (
            np.array([[cell.lower() not in blanks for cell in row] for row in self.rows]) & ~self.values
        )
        lower = slice(len(sample) // 2, None)  # below any titles
        self.width = int(pd.Series(self.widths[lower]).mode().max())
        self.used = self.filled[lower].any(axis=0)
        self.numeric = self.values[lower].sum(axis=0) >= np.maximum(1, self.words[lower].sum(axis=0))

    def locate(self, expected: Sequence[str]) -> tuple[int | None, int]:
        """The positions of the header, if there is one, and of the first row of data."""
        header = self._given_header(expected)
        if header is None:
            start = next((row for row in range(len(self.rows)) if self._is_data(row)), None)
            if self.options.header == 0:
                return None, next((row for row in range(len(self.rows)) if not self._is_title(row)), 0)
            header = self._header_above(start)
            if header is None:
                return None, start or 0
        start = header + 1
        while start < len(self.rows) - 1 and (self.is_rule(start) or self._is_units(start)):
            start += 1
        return header, start

    def names(self, row: int) -> list[str]:
        names = [" ".join(cell.split()) for cell in self.rows[row][: self.widths[row]]]
        if names[0] == "#" and len(names) == self.width + 1:  # a header written as a comment
            return names[1:]
        return [re.sub("^# +(?!of )", "", names[0]), *names[1:]]

    def is_rule(self, row: int) -> bool:
        return all(_RULE.fullmatch(cell) for cell in self.rows[row] if cell)

    def _given_header(self, expected: Sequence[str]) -> int | None:
        if self.options.header:
            if self.options.header not in self.lines:
                raise InputError(f"row {self.options.header} is empty, so it cannot be the header")
            return self.lines.index(self.options.header)
        wanted = set(map(fold_name, expected))
        found = [len(wanted.intersection(map(fold_name, row))) for row in self.rows]
        return int(np.argmax(found)) if self.options.header is None and max(found) > len(wanted) / 2 else None

    def _is_title(self, row: int) -> bool:
        """A row that is narrower than the table, or a comment."""
        cells = self.filled[row].sum()
        alone = cells == 1 and self.used.sum() > 1 and self.words[row].any()
        first = self.rows[row][int(self.filled[row].argmax())]
        labelled = self.words[row].any() and (first.startswith("#") or first.endswith(":"))
        few = cells <= self.used.sum() / 2 and (self.words[row] & self.numeric).any()
        short = (
            self.widths[row] < np.flatnonzero(self.used).max()
            and not self.values[row, : self.widths[row]].all()
        )
        return bool(alone or few or short or (labelled and cells < self.used.sum()) or self.is_rule(row))

    def _is_data(self, row: int) -> bool:
        """A row with values, and no words, in the columns of values; but not a line above a fuller header."""
        if self._is_title(row) or (self.words[row] & self.numeric).any() or self._counts_up(row):
            return False
        narrow = self.filled[row].sum() < self.used.sum()
        later = range(row + 1, min(row + 10, len(self.rows) - 1))
        if narrow and not any(map(self._is_names, range(row))) and any(map(self._is_names, later)):
            return False
        return bool((self.filled[row] & self.numeric).any())

    def _is_names(self, row: int) -> bool:
        return not self._is_title(row) and bool(self.words[row, self.numeric].all())

    def _counts_up(self, row: int) -> bool:
        """Column names that are numbers, unlike the row below: 0, 1, 2, ... or a run of years."""
        cells = [cell for cell, value in zip(self.rows[row], self.values[row], strict=True) if value]
        if row + 1 == len(self.rows) or len(cells) < 2 or not all(map(str.isdecimal, cells)):
            return False
        steps = {int(after) - int(before) for before, after in pairwise(cells)}
        below = [cell for rest in self.rows[row + 1 :] for cell in rest if is_number(cell)]
        if cells[0] == "0" and steps == {1} and len(cells) == self.used.sum() > 2:
            return not all(map(str.isdecimal, below))
        years = [bool(re.fullmatch("(19|20)[0-9]{2}", cell)) for cell in cells + below]
        return (
            steps in ({1}, {-1}, {5}, {10})
            and all(years[: len(cells)])
            and np.mean(years[len(cells) :] or 1) < 0.2
        )

    def _is_units(self, row: int) -> bool:
        cells = [cell for cell, numeric in zip(self.rows[row], self.numeric, strict=True) if numeric and cell]
        units = [bool(_UNIT.fullmatch(cell)) for cell in cells if cell.lower() != "n/a"]
        return not self.values[row].any() and any(units) and all(len(cell) <= 20 for cell in cells)

    def _header_above(self, start: int | None) -> int | None:
        above = [row for row in range(len(self.rows) if start is None else start) if not self._is_title(row)]
        if start is None:
            return above[0] if above else 0
        # Rows of data with a stray word, or with nothing in the columns of values, come after the header.
        full = [row for row in above if self._is_names(row)]
        if full:
            units = (
                len(full) > 1
                and self._is_units(full[-1])
                and self.lines[full[-2]] + 1 == self.lines[full[-1]]
            )
            header = full[-2] if units else full[-1]
            return header if self.used.sum() > 1 else full[0]
        worded = [row for row in above if (self.words[row] & self.numeric).any() or self._counts_up(row)]
        if worded:
            header = max(worded, key=lambda row: (self.words[row] & self.numeric).sum())
            return self._check_header_with_numbers(header)
        if start and self.filled[start - 1].sum() > 1 and self.lines[start - 1] + 1 == self.lines[start]:
            if self.rows[start - 1][0].startswith("#"):
                return None
            raise InputError(
                f"row {self.lines[start - 1]} has {self.filled[start - 1].sum()} names and the rows below have "
                f"{self.width} cells; correct it, or {settle('delimiter=CHARACTER', 'header=0')}"
            )
        return None if not above else above[0] if self.words[above[0]].sum() == self.used.sum() else None

    def _check_header_with_numbers(self, row: int) -> int:
        """Names such as 400, 410, 420, moisture rise in order; a row of data with a stray word seldom does."""
        cells = [cell for cell, value in zip(self.rows[row], self.values[row], strict=True) if value]
        keys = [[int(digits) for digits in re.findall("[0-9]+", cell)] for cell in cells]
        ordered = len(keys) > 2 and (
            all(a < b for a, b in pairwise(keys)) or all(a > b for a, b in pairwise(keys))
        )
        if (
            ordered
            or self._counts_up(row)
            or (self.words[row] & self.numeric).sum() > len(cells)
            or self._whole(cells, row)
        ):
            return row
        line = self.lines[row]
        word = self.rows[row][int((self.words[row] & self.numeric).argmax())]
        raise InputError(
            f"row {line} could be a header, or data with the stray word {word!r}; {settle(f'header={line}', 'header=0')}"
        )

    def _whole(self, cells: list[str], row: int) -> bool:
        """Whole numbers above columns of fractions are names."""
        columns = np.flatnonzero(self.values[row])
        fractional = all(any(not rest[j].isdecimal() for rest in self.rows[row + 1 :]) for j in columns)
        return fractional and all(map(str.isdecimal, cells))


def _without_extras(body: Grid, names: list[str], top: _Top, notices: list[str]) -> Grid:
    """Drop comments, repeats of the header, and the totals and notes below the table."""
    cells, widths = body
    if cells.empty:
        return body
    first = cells.iloc[:, int(top.used.argmax())]
    comment = first.str.startswith("#") & ~first.str.upper().str.match(
        "#(N/A|NA|DIV|VALUE|REF|NUM|NAME|NULL|#)"
    )
    extra = comment & ((widths != top.width) | bool(top.numeric[top.used.argmax()]))
    if len(names) > 1:
        again = cells[first == (names + [""] * cells.shape[1])[int(top.used.argmax())]]
        repeats = again.index[(again.iloc[:, : len(names)] == names).all(axis=1)]
        extra[repeats] = True
    lines = cells.index[~extra]
    while len(lines) > 1 and (what := _closing_row(cells.loc[lines[-20:]], int(widths[lines[-1]]), top)):
        notices.append(f"Skipped row {lines[-1]}, which looks like {what}.")
        lines = lines[:-1]
    return body if len(lines) == len(cells) else Grid(cells.loc[lines], widths.loc[lines])


def _closing_row(last: pd.DataFrame, width: int, top: _Top) -> str | None:
    """What the last of these rows is, if it is not data."""
    row = last.iloc[-1].tolist()
    filled = [j for j, cell in enumerate(row) if cell]
    column, text = filled[0], row[filled[0]]
    others = last.iloc[:-1, column]
    if all(_RULE.fullmatch(row[j]) for j in filled):
        return "a rule"
    if _TOTAL.fullmatch(text) and len(filled) > 1 and (" " not in text or text.lower().startswith("grand ")):
        return None if (others == text).any() else "a total"
    if any(is_number(row[j]) or is_date(row[j]) for j in filled if width == top.width or j == column):
        return None
    if top.used.sum() == 1 or text.lower() in missing_words(top.options):
        return None
    set_apart = last.index[-1] - last.index[-2] > 1 and (np.diff(last.index) == 1).any()
    prose = " " in text or len(filled) > 1 or set_apart
    return (
        "a note"
        if (width != top.width and prose)
        or (len(filled) == 1 and (set_apart or (prose and top.numeric[column])))
        else None
    )


def _has_row_names(names: list[str], body: Grid, options: ReadOptions) -> bool:
    """R writes no name above its row names. With commas, the extra cell may be half a number instead."""
    first = body.cells.iloc[:, 0]
    one_more = (body.widths == len(names) + 1).all() and (body.cells.iloc[:, len(names)] != "").any()
    if not one_more or options.delimiter == "," or not first.is_unique:
        return False
    return first.tolist() == [str(n + 1) for n in range(len(first))] or not is_number(first.iloc[0])


def _check_widths(body: Grid, names: list[str], usual: int) -> None:
    """A row with too many or too few cells has its values in the wrong columns."""
    width = len(names) or usual
    needed = max((j + 1 for j, name in enumerate(names) if name), default=usual)
    long = (body.cells.iloc[:, width:] != "").any(axis=1)
    wrong = body.widths[long | (body.widths < needed)]
    if len(wrong):
        others = "the header has" if names else "most rows have"
        cause = (
            "a cell with the delimiter in it needs quotation marks"
            if long[wrong.index[0]]
            else "is it cut off?"
        )
        raise InputError(f"row {wrong.index[0]} has {wrong.iloc[0]} cells and {others} {width}; {cause}")
