"""Notes that people write below a table and beside it."""

import numpy as np
import pandas as pd

from pdl_core.data.reading.grid import CellGrid
from pdl_core.data.reading.header import TopRows, is_rule, is_value
from pdl_core.data.reading.missing import missing_words
from pdl_core.data.reading.numbers import is_quantity

_MAX_NOTE_ROWS = 40


def side_boxes(grid: CellGrid) -> list[int]:
    """The columns of notes that an empty column sets apart from the table."""
    filled = (grid.cells != "").to_numpy()
    used = np.flatnonzero(filled.any(axis=0))
    blocks = np.split(used, np.flatnonzero(np.diff(used) > 1) + 1)
    if len(blocks) == 1:
        return []
    table = max(blocks, key=lambda block: filled[:, block].sum())
    cells_in_row = filled[:, table].sum(axis=1)
    header = int(np.argmax(cells_in_row >= 0.8 * cells_in_row.max()))
    boxes = [block for block in blocks if block is not table]
    n_rows = int(np.count_nonzero(cells_in_row))
    return [int(j) for box in boxes if _is_box(grid.cells.iloc[:, box], header, n_rows) for j in box]


def _is_box(cells: pd.DataFrame, header: int, n_table_rows: int) -> bool:
    """Words that fill fewer rows than the table, and are no named columns of it."""
    rows = np.flatnonzero((cells != "").any(axis=1))
    if len(rows) > min(0.8 * n_table_rows, _MAX_NOTE_ROWS):
        return False
    words = cells.iloc[rows].map(lambda cell: bool(cell) and not is_value(cell))
    if header not in rows or not words.loc[cells.index[header]].all():
        return bool(words.any(axis=None))
    # Named like columns: a box then has a label for each of its rows, with the values beside them.
    labels = cells.iloc[rows, 0]
    return (
        1 < len(rows) <= n_table_rows / 2
        and words.iloc[:, 0].all()
        and labels.is_unique
        and not words.all(axis=None)
    )


def unnamed_notes(body: CellGrid, names: list[str], top: TopRows) -> list[int]:
    """The columns right of the last name that few rows fill, with words among them."""
    named = max((j + 1 for j, name in enumerate(names) if name), default=len(top.used))
    beside = body.cells.iloc[:, named:]
    filled = beside != ""
    rows = filled.any(axis=1)
    # In a row that is longer than the others, the last cell may have been pushed there.
    if not 0 < rows.sum() <= len(rows) / 2 or (body.widths[rows] != top.width).any():
        return []
    if all(is_value(cell) for cell in beside[rows].to_numpy().ravel() if cell):
        return []
    return [named + int(j) for j in np.flatnonzero(filled.any())]


def closing_notes(body: CellGrid, top: TopRows) -> list[int]:
    """The lines of the rows at the end that are no records."""
    if top.used.sum() == 1:
        return [line for line, row in body.cells.iloc[1:].tail(1).iterrows() if is_rule(row.tolist())]
    ending = _Ending(body, top)
    start = len(ending.rows)
    while start > 1 and ending.is_thin(start - 1):
        start -= 1
    first = next(filter(ending.opens_notes, range(start, len(ending.rows))), None)
    if first is None:
        return []
    while first > start and ending.is_loose_word(first - 1):
        first -= 1
    return ending.lines[first:]


class _Ending:
    """The last rows, with each cell classed as in `TopRows`."""

    def __init__(self, body: CellGrid, top: TopRows) -> None:
        last = body.cells.tail(_MAX_NOTE_ROWS)
        self.cells, self.width = body.cells, top.width
        self.lines: list[int] = last.index.tolist()
        self.rows: list[list[str]] = last.to_numpy().tolist()
        self.widths: list[int] = body.widths.tail(_MAX_NOTE_ROWS).tolist()
        self.by_blanks = top.options.delimiter == "space"
        self.blanks = missing_words(top.options)
        # The first rows say what a record looks like: in a short table, the notes may outnumber the rest.
        first = np.isin(top.lines, body.cells.index[: max(1, len(body.cells) // 2)])
        values, words = top.values[first].sum(axis=0), top.words[first].sum(axis=0)
        self.numeric = values >= np.maximum(1, words)
        self.usual = float(np.median(top.filled[first].sum(axis=1))) if first.any() else top.used.sum()
        gaps = np.diff(body.cells.index) > 1
        self.gaps_are_rare = gaps.mean() < 0.3 or gaps.sum() == 1 if len(gaps) else False

    def is_thin(self, row: int) -> bool:
        """Too few values for a record."""
        filled, values, _ = self._counts(row)
        if self.widths[row] != self.width:
            return values < filled / 2 or self._is_key(row)
        return (not values and self.numeric.any()) or filled <= self.usual / 2 or self._is_key(row)

    def opens_notes(self, row: int) -> bool:
        """Whether a thin row is surely a note, and not a record that has gaps or is cut off."""
        if is_rule(self.rows[row]):
            return True
        column, text = self._first(row)
        if is_value(text) or text.lower() in self.blanks or (self.cells.iloc[:, column] == text).sum() > 1:
            return False
        filled, values, misplaced = self._counts(row)
        set_apart = self.gaps_are_rare and self.lines[row] > self.lines[row - 1] + 1
        prose = " " in text
        if self._is_key(row):
            return True
        if self.widths[row] != self.width:
            return (not values or self.by_blanks) and (prose or set_apart or filled > 1)
        if self._is_id(row):
            return False
        if set_apart:
            return not values or bool(self.numeric[column])
        return (
            not values and filled <= self.usual / 2 and (misplaced > 0 or (prose and self._is_sentence(row)))
        )

    def is_loose_word(self, row: int) -> bool:
        """A lone word directly above a note is its beginning."""
        return self._counts(row)[:2] == (1, 0) and not self._is_id(row)

    def _counts(self, row: int) -> tuple[int, int, int]:
        """The cells that are filled; those that hold values; and the words in columns of values."""
        cells = [(cell, numeric) for cell, numeric in zip(self.rows[row], self.numeric, strict=True) if cell]
        values = [is_value(cell) or is_quantity(cell) for cell, _ in cells]
        words = [numeric and cell.lower() not in self.blanks for cell, numeric in cells]
        return len(cells), sum(values), sum(word > value for word, value in zip(words, values, strict=True))

    def _first(self, row: int) -> tuple[int, str]:
        return next((j, cell) for j, cell in enumerate(self.rows[row]) if cell)

    def _is_key(self, row: int) -> bool:
        """As in ``Checked by:``, where the first row of data has no such colon."""
        column, text = self._first(row)
        if self._counts(row)[0] >= self.usual > 2:
            return False
        return text.endswith(":") and not self.cells.iloc[0, column].endswith(":")

    def _is_id(self, row: int) -> bool:
        """Whether the first cell differs from the column's first only in its digits, as S25 from S01."""
        column, text = self._first(row)
        no_digits = str.maketrans("", "", "0123456789")
        return bool(text.translate(no_digits) == self.cells.iloc[0, column].translate(no_digits))

    def _is_sentence(self, row: int) -> bool:
        """Whether the first cell has far more words than any other of its column."""
        column, text = self._first(row)
        spaces = self.cells.iloc[:, column].loc[: self.lines[row] - 1].tail(200).str.count(" ")
        return bool(text.count(" ") > spaces.max() + 1)
