"""Telling the header from the titles above it and the data below it."""

import re
from collections.abc import Sequence
from itertools import pairwise
from statistics import multimode
from typing import Self

import numpy as np
import pyarrow as pa

from pdl_core.csv_text import unguarded
from pdl_core.data.reading.dates import is_date
from pdl_core.data.reading.grid import CellGrid
from pdl_core.data.reading.missing import missing_words
from pdl_core.data.reading.numbers import is_number, is_quantity
from pdl_core.data.spec import ReadOptions, name_key, settle
from pdl_core.errors import InputError

_RULE = re.compile(r"[-=_+:| ]{3,}|```\w*")
NO_UNIT = re.compile("[-–—]*")
_SAMPLE_ROWS = 100
_UNIT = re.compile(
    r"[(\[].*[)\]]|.{0,5}[%‰°$€£].?|.{1,5}/.{1,6}|deg.*|[kmcµμunp]?(?:[gmslLAVWNJKM]|mol|bar)[23²³]?"
    r"|[kMGh]?(?:Pa|Hz|Wh|eV|J|W)|pp[mbt]|rpm|psi|atm|percent|min|sec|h|hrs?|USD|EUR|years|days"
)


def is_value(cell: str) -> bool:
    return is_number(cell) or is_date(cell)


def is_unit(cell: str) -> bool:
    """Whether a cell is surely a unit. Other units are known by their place."""
    return _UNIT.fullmatch(cell) is not None and cell.lower() not in ("n/a", "#n/a", "(null)")


def is_rule(cells: list[str]) -> bool:
    """Whether a row is a line drawn with characters."""
    return all(_RULE.fullmatch(cell) for cell in cells if cell)


def _has_duplicates(cells: list[str]) -> bool:
    filled = list(filter(None, cells))
    return len(set(filled)) < len(filled)


class TopRows:
    """The first rows of a grid, with each cell classed as a value (a number or a date), a word, or neither.

    Rows go by their position in the sample; ``lines`` holds their line numbers.

    Attributes
    ----------
    width
        The usual number of cells in a row.
    used, numeric : ndarray of bool, of shape (n_columns,)
        The columns that hold anything, and those that hold mostly values.
    notices
        The choices that could have gone another way.
    """

    def __init__(
        self, rows: list[list[str]], lines: list[int], widths: list[int], options: ReadOptions, n_mixed: int
    ) -> None:
        """The rows after the first ``n_mixed`` are known to hold only values."""
        self.rows, self.lines, self.widths, self.options = rows, lines, widths, options
        self.notices: list[str] = []
        blanks, mixed = missing_words(options), rows[:n_mixed]
        self.filled, self.values, self.words = np.ones((3, len(rows), len(rows[0])), bool)
        self.filled[:n_mixed] = [[bool(cell) for cell in row] for row in mixed]
        self.values[:n_mixed] = [list(map(is_value, row)) for row in mixed]
        self.words[:n_mixed] = [[cell.lower() not in blanks for cell in row] for row in mixed]
        self.words &= ~self.values
        lower = slice(len(rows) // 2, None)  # below any titles
        self.width = max(multimode(self.widths[lower]))
        self.used = np.asarray(self.filled[lower].any(axis=0))
        self.numeric = self.values[lower].sum(axis=0) >= np.maximum(1, self.words[lower].sum(axis=0))
        self.misplaced = self.words & self.numeric

    @classmethod
    def of(cls, grid: CellGrid, options: ReadOptions, notices: list[str]) -> Self:
        """The first rows of ``grid``. It adds to ``notices``."""
        sample = grid.cells.iloc[: _SAMPLE_ROWS + (options.header or 0)]
        n = len(sample)
        top = cls(
            sample.to_numpy().tolist(), sample.index.tolist(), grid.widths.iloc[:n].tolist(), options, n
        )
        top.notices = notices
        return top

    @classmethod
    def above_numbers(cls, first: list[str], cells: pa.Array, options: ReadOptions) -> Self:
        """A first row, and the ``cells`` of the rows below it, which are all plain numbers."""
        width = len(first)
        below = cells[: width * (_SAMPLE_ROWS - 1)].to_numpy(zero_copy_only=False).reshape(-1, width)
        return cls(
            [first, *below.tolist()], list(range(1, len(below) + 2)), [width] * (len(below) + 1), options, 1
        )

    def locate(self, expected: Sequence[str]) -> tuple[int | None, int]:
        """The header's row, if there is one, and the first row that may be data."""
        rows = range(len(self.rows))
        if self.options.header == 0:
            return None, next((row for row in rows if not self._is_title(row)), 0)
        header = self._given_header(expected)
        if header is None:
            first_data = next(filter(self._is_data, rows), None)
            if first_data is None:
                header = next((row for row in rows if not self._is_title(row)), 0)
            elif (header := self._header_above(first_data)) is None:
                return None, next(row for row in rows if not self._is_title(row))
        return header, header + 1

    def names(self, row: int) -> list[str]:
        names = [" ".join(unguarded(cell).split()) for cell in self.rows[row][: self.widths[row]]]
        if names[0] == "#" and len(names) == self.width + 1:  # a header written as a comment
            return names[1:]
        return [re.sub("^# (?!of )", "", names[0]), *names[1:]]

    def _given_header(self, expected: Sequence[str]) -> int | None:
        if self.options.header:
            if self.options.header not in self.lines:
                raise InputError(f"row {self.options.header} is empty, so it cannot be the header")
            return self.lines.index(self.options.header)
        if not expected:
            return None
        wanted = set(map(name_key, expected))
        found = [len(wanted.intersection(map(name_key, row))) for row in self.rows]
        return int(np.argmax(found)) if max(found) > len(wanted) / 2 else None

    def _header_above(self, first_data: int) -> int | None:
        above = [row for row in range(first_data) if not self._is_title(row)]
        if full := [row for row in above if self._is_names(row)]:
            return self._choose_names(full)
        if mixed := [row for row in above if self.misplaced[row].any() or self._counts_up(row)]:
            return self._check_numbers_as_names(max(mixed, key=lambda row: self.misplaced[row].sum()))
        if above:  # words above text columns only
            return above[0] if self.words[above[0]].sum() == self.used.sum() else None
        last = first_data - 1
        if last >= 0 and self.filled[last].sum() > 1 and self.adjoins(last) and self.rows[last][0][:1] != "#":
            raise InputError(
                f"row {self.lines[last]} has {self.filled[last].sum()} names and the rows below have "
                f"{self.width} cells; correct it, give the option delimiter, or {settle('header=0')}"
            )
        return None

    def _choose_names(self, full: list[int]) -> int:
        """Of the rows of words above the data: the last, unless it holds units or is data with stray words."""
        *earlier, last = full
        if not earlier:
            return last
        upper = earlier[-1]
        is_key = ":" in self.rows[upper][0]
        if not self.adjoins(upper) and (is_key or self.used.sum() <= 2):  # a key and its value
            return last
        with_target = [row for row in full[-3:] if self._names_target(row)]
        if with_target and with_target[-1] != last and ":" not in self.rows[with_target[-1]][0]:
            return with_target[-1]
        if _has_duplicates(self.rows[last]) and not _has_duplicates(self.rows[upper]) and not is_key:
            return upper
        if not self.adjoins(upper):
            if self._is_surely_units(last, upper):
                return upper
        elif (
            self.used.sum() == 1 or self._repeats_below(last) or (self._is_units(last, upper) and not is_key)
        ):
            return upper
        if self.filled[upper].sum() >= self.filled[last].sum():
            advice = settle(f"header={self.lines[upper]}")
            self.notices.append(f"Took row {self.lines[last]} as the header; for the row above, {advice}.")
        return last

    def _names_target(self, row: int) -> bool:
        target = self.options.named_target
        return target is not None and name_key(target) in map(name_key, self.rows[row])

    def _check_numbers_as_names(self, row: int) -> int:
        """Names such as 400, 410, 420, moisture run in order; a row of data with a stray word seldom does."""
        cells = self._values_in(row)
        keys = [[int(digits) for digits in re.findall("[0-9]+", cell)] or [0] for cell in cells]
        steps = {after[0] - before[0] for before, after in pairwise(keys)}
        ordered = all(a < b for a, b in pairwise(keys)) or all(a > b for a, b in pairwise(keys))
        regular = len(keys) > 5 or (len(keys) > 2 and len(steps) == 1) or cells == ["0", "1"]
        if (ordered and regular) or self._counts_up(row) or self.misplaced[row].sum() > len(cells):
            return row
        line, word = self.lines[row], self.rows[row][int(self.misplaced[row].argmax())]
        advice = settle(f"header={line}", "header=0")
        raise InputError(f"row {line} could be a header, or data with the stray word {word!r}; {advice}")

    def _is_title(self, row: int) -> bool:
        """A rule, a comment, or words that fill less of the row than the table does."""
        if (rule := is_rule(self.rows[row])) or not self.words[row].any():
            return rule
        cells, needed = self.filled[row].sum(), self.used.sum()
        first = self.rows[row][int(self.filled[row].argmax())]
        if first == "#" and self.options.delimiter == "space":
            return self.widths[row] != self.width + 1
        return bool(
            self.widths[row] < np.flatnonzero(self.used).max()
            or (cells == 1 < needed and (self.widths[row] < self.width or not self._recurs(row)))
            or (cells <= needed / 2 and self.misplaced[row].any() and not self.values[row].any())
            or (cells < needed and (first.startswith("#") or first.endswith(":")))
        )

    def _is_data(self, row: int) -> bool:
        """Something, but no word, in the columns of values; and not a narrow line above the header."""
        if self._is_title(row) or self.misplaced[row].any() or self._counts_up(row):
            return False
        if self.filled[row].sum() < self.used.sum() and not any(map(self._is_names, range(row))):
            later = range(row + 1, min(row + 10, len(self.rows) - 1))
            if any(map(self._is_names, later)):
                return False
        return bool((self.filled[row] & self.numeric).any())

    def _is_names(self, row: int) -> bool:
        return not self._is_title(row) and bool(self.words[row, self.numeric].all())

    def is_more_header(self, row: int) -> bool:
        """Whether a row below the header has words above the values, and none that its column has again."""
        cells = self.rows[row]
        if self.used.sum() > 1 and all(NO_UNIT.fullmatch(cell) for cell in cells):
            return True
        words = [cells[j] for j in np.flatnonzero(self.misplaced[row])]
        if not words or any(map(is_quantity, words)) or self._repeats_below(row):
            return False
        values = set(self._values_in(row))
        if values or any(map(is_unit, words)):
            return values <= {"1"} and any(map(is_unit, words))  # 1 is the unit of a ratio
        has_id = any(re.search("[0-9]", cells[j]) for j in np.flatnonzero(self.words[row] & ~self.numeric))
        return self.used.sum() > 1 and not has_id and not cells[0].startswith("#")

    def _is_units(self, row: int, names: int) -> bool:
        """Whether a row of words says less than the row of ``names`` above it, or holds a known unit."""
        incomplete = (self.words[names] & self.used & ~self.words[row]).any()
        known = any(is_unit(self.rows[row][j]) for j in np.flatnonzero(self.misplaced[row]))
        return self.is_more_header(row) and bool(known or incomplete)

    def _is_surely_units(self, row: int, names: int) -> bool:
        """As `_is_units`, beyond an empty line: names such as m and V, or an index without one, are not enough."""
        incomplete = (self.words[names] & self.used & ~self.words[row])[1:].any()
        known = all(is_unit(self.rows[row][j]) for j in np.flatnonzero(self.misplaced[row]))
        return self.is_more_header(row) and bool(known or incomplete) and not self._names_target(row)

    def _repeats_below(self, row: int) -> bool:
        """Whether a row's words come again in their columns, as levels do, and few stand above values."""
        cells, below = self.rows[row], self.rows[row + 1 :]
        again = {j for j in np.flatnonzero(self.words[row]) if any(later[j] == cells[j] for later in below)}
        return len(again) >= max(
            1, len({cells[j] for j in np.flatnonzero(self.misplaced[row]) if j not in again})
        )

    def _counts_up(self, row: int) -> bool:
        """Column names that are numbers, unlike those below them: 0, 1, 2, ... or a run of years."""
        cells = self._values_in(row)
        if len(cells) < 2 or not all(map(str.isdecimal, cells)):
            return False
        steps = {int(after) - int(before) for before, after in pairwise(cells)}
        if steps not in ({1}, {-1}, {5}, {10}):
            return False
        below = [cell for later in range(row + 1, len(self.rows)) for cell in self._values_in(later)]
        if cells[0] == "0" and steps == {1} and len(cells) == self.used.sum() > 2:
            return not all(map(str.isdecimal, below))
        is_year = re.compile("(19|20)[0-9]{2}").fullmatch
        return all(map(is_year, cells)) and sum(map(bool, map(is_year, below))) < len(below) / 5

    def _recurs(self, row: int) -> bool:
        """Whether the first cell that is filled comes again further down its column, as a level does."""
        column = int(self.filled[row].argmax())
        return any(later[column] == self.rows[row][column] for later in self.rows[row + 1 :])

    def adjoins(self, row: int) -> bool:
        """Whether no empty line follows the row, or one follows every row."""
        return bool(self.lines[row + 1] - self.lines[row] == np.diff(self.lines).min())

    def _values_in(self, row: int) -> list[str]:
        return [cell for cell, value in zip(self.rows[row], self.values[row], strict=True) if value]
