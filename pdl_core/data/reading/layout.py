"""From a grid of cells to a table: named columns, and rows of data without the totals and notes around them."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from pdl_core.data.reading.dates import is_date
from pdl_core.data.reading.grid import Grid
from pdl_core.data.reading.header import RULE, TopRows
from pdl_core.data.reading.numbers import is_number
from pdl_core.data.reading.values import missing_words
from pdl_core.data.spec import ReadOptions
from pdl_core.data.table import Table
from pdl_core.errors import InputError

_MAX_CLOSING_ROWS = 20
_TOTAL = re.compile(r"(?i)((grand |sub)?totals?|sum|summe|gesamt|mean|average):?")


def find_table(grid: Grid, options: ReadOptions, expected: Sequence[str] = ()) -> Table:
    """Name the columns, and keep the rows of data. A row that holds ``expected`` names is the header."""
    if grid.cells.empty:
        raise InputError("the file is empty")
    top = TopRows(grid, options)
    header, start = top.locate(expected)
    names = [] if header is None else top.names(header)
    body = Grid(grid.cells.iloc[start:], grid.widths.iloc[start:])
    body = _without_extras(body, names, top)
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
    return Table(frame, has_header=header is not None, options=options, notices=top.notices)


def _without_extras(body: Grid, names: list[str], top: TopRows) -> Grid:
    """Drop comments, repeats of the header, and the totals and notes below the table."""
    cells, widths = body
    column = int(top.used.argmax())
    first = cells.iloc[:, column]
    comment = first.str.match("#($|[^A-Z]|[A-Z][a-z ])")  # not #N/A or #DIV/0!
    extra = comment & ((widths != top.width) | bool(top.numeric[column]))
    if len(names) > max(1, column) and len(again := cells[first == names[column]]):
        extra[again.index[(again.iloc[:, : len(names)] == names).all(axis=1)]] = True
    if extra.any():
        cells, widths = cells[~extra], widths[~extra]
    for _ in range(min(_MAX_CLOSING_ROWS, len(cells) - 1)):
        if (what := _closing_row(cells, int(widths.iloc[-1]), top)) is None:
            break
        top.notices.append(f"Skipped row {cells.index[-1]}, which looks like {what}.")
        cells, widths = cells.iloc[:-1], widths.iloc[:-1]
    return Grid(cells, widths)


def _closing_row(cells: pd.DataFrame, width: int, top: TopRows) -> str | None:
    """What the last row is, if it is not data."""
    row = cells.iloc[-1].tolist()
    filled = [j for j, cell in enumerate(row) if cell]
    column, text = filled[0], row[filled[0]]
    if all(RULE.fullmatch(row[j]) for j in filled):
        return "a rule"
    if is_number(text) or is_date(text) or text.lower() in missing_words(top.options) or top.used.sum() == 1:
        return None
    if (cells.iloc[:-1, column] == text).any():  # a level
        return None
    if _TOTAL.fullmatch(text) and len(filled) > 1:
        return "a total"
    if any(is_number(row[j]) for j in filled) and not text.endswith(":") and top.options.delimiter != "space":
        return None
    gaps = np.diff(cells.index[-_MAX_CLOSING_ROWS:]) > 1
    set_apart = gaps.any() and not gaps.all() and (gaps[-1] or (len(filled) == 1 and width != top.width))
    prose = " " in text or len(filled) > 1
    if width != top.width:
        values = sum(is_number(row[j]) for j in filled)
        return "a note" if (prose or set_apart) and values < len(filled) / 2 else None
    return "a note" if len(filled) == 1 and (set_apart or (prose and top.numeric[column])) else None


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
