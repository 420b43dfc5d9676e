"""From a grid of cells to a table: named columns, and rows of data without the totals and notes around them."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

import pandas as pd

from pdl_core.data.reading.body import Body
from pdl_core.data.reading.grid import CellGrid
from pdl_core.data.reading.header import TopRows, is_value
from pdl_core.data.reading.missing import gaps_among_numbers
from pdl_core.data.reading.names import Header, read_header
from pdl_core.data.reading.notes import closing_notes, side_boxes, unnamed_notes
from pdl_core.data.reading.numbers import is_number
from pdl_core.data.reading.summaries import find_summaries
from pdl_core.data.spec import ReadOptions, settle
from pdl_core.data.table import RawTable, explained_by
from pdl_core.errors import InputError
from pdl_core.phrases import count, listing


@dataclass(frozen=True)
class ReadHints:
    """Hints for finding a table in a file.

    Attributes
    ----------
    expected
        Column names, which help to find the header and the sheet.
    every_row
        Summary rows stay in the table, and are only reported.
    """

    expected: Sequence[str] = ()
    every_row: bool = False


def find_table(
    grid: CellGrid, options: ReadOptions, hints: ReadHints, totals: Collection[int] = ()
) -> RawTable:
    """Name the columns, and keep the rows of data. ``totals`` are lines that the file declares as such."""
    grid = _without(grid, options.skipped(grid.cells.index))
    if grid.cells.empty:
        raise InputError("the file is empty" if not options.skip else "no row is left by the option skip")
    table = RawTable(pd.DataFrame(), options=options)
    if options.finds_extras:
        grid = _without_columns(grid, side_boxes(grid), table.notices)
    top = TopRows.of(grid, options, table.notices)
    with explained_by(table.notices):
        header = read_header(top, hints.expected)
        body = _without_comments(CellGrid(*(part.iloc[header.start :] for part in grid)), header.names, top)
        if options.finds_extras and not body.cells.empty:
            body = _without_columns(body, unnamed_notes(body, header.names, top), table.notices)
            body = _without_closing_rows(body, top, table, hints, totals)
        if body.cells.empty:
            raise InputError("the table has a header and no rows")
        _name_columns(table, body, header, top)
    return table


def _name_columns(table: RawTable, body: CellGrid, header: Header, top: TopRows) -> None:
    names, units = header.names, header.units
    filled = (body.cells != "").any().to_numpy()
    if names and _has_row_names(names, body, top.options):
        names, units = ["row name", *names], ["", *units]
    _check_widths(body, names, top.width)
    names = names + [""] * (len(filled) - len(names))
    kept = {j: name for j, name in enumerate(names) if name or filled[j]}
    named = [name or f"column_{place}" for place, name in enumerate(kept.values(), 1)]
    if len(set(named)) < len(named):
        twice = next(name for name in named if named.count(name) > 1)
        raise InputError(f"row {header.line}: two columns are called {twice!r}; rename one")
    table.frame = body.cells.iloc[:, list(kept)].set_axis(named, axis=1)
    table.has_header = bool(header.names)
    table.units = {name: unit for name, unit in zip(names, units, strict=False) if name and unit}


def _without(grid: CellGrid, lines: Iterable[int]) -> CellGrid:
    gone = grid.cells.index.isin(list(lines))
    return CellGrid(grid.cells[~gone], grid.widths[~gone]) if gone.any() else grid


def _without_columns(grid: CellGrid, columns: list[int], notices: list[str]) -> CellGrid:
    """Empty the columns of notes beside the table, and drop the rows that held nothing else."""
    if not columns:
        return grid
    example = next(cell for cell in grid.cells.iloc[:, columns].to_numpy().ravel() if cell)
    notices.append(
        f"Left out {_numbered('column', [j + 1 for j in columns])} ({example[:30]!r}, ...), as notes beside the "
        f"table; if that is data, {settle('skip=none')}."
    )
    cells = grid.cells.copy()
    cells.iloc[:, columns] = ""
    return _without(CellGrid(cells, grid.widths), cells.index[(cells == "").all(axis=1)])


def _without_comments(body: CellGrid, names: list[str], top: TopRows) -> CellGrid:
    """Drop comments, and repeats of the header. A comment that could be a record gets a notice."""
    cells, widths = body
    column = int(top.used.argmax())
    first = cells.iloc[:, column]
    marked = first.str.match("#($|[^A-Z]|[A-Z][a-z ])") & ((widths != top.width) | bool(top.numeric[column]))
    comments = first[marked]
    extra = set(comments.index[~gaps_among_numbers(comments, top.options)])  # #¡DIV/0! is a missing value
    records = [line for line in sorted(extra) if _could_be_record(cells.loc[line].tolist(), top)]
    if not top.options.finds_extras:
        extra -= set(records)
    elif records:
        top.notices.append(_skipped(records, "a comment" if len(records) == 1 else "comments"))
    if len(names) > max(1, column) and len(again := cells[first == names[column]]):
        extra.update(again.index[(again.iloc[:, : len(names)] == names).all(axis=1)])
    return _without(body, extra)


def _could_be_record(comment: list[str], top: TopRows) -> bool:
    """Whether a comment has values for half of the table's columns of values."""
    n_values = sum(is_value(cell.lstrip("# ")) for cell in comment)
    return bool(n_values >= max(1, top.numeric.sum() / 2))


def _without_closing_rows(
    body: CellGrid, top: TopRows, table: RawTable, hints: ReadHints, totals: Collection[int]
) -> CellGrid:
    """Drop the summaries, and then the notes that are left at the end."""
    summaries = {line: "declared by the workbook" for line in totals if line in body.cells.index[1:]}
    found, doubts = find_summaries(Body.of(_without(body, summaries).cells, top.options))
    summaries = dict(sorted((summaries | found).items()))
    notes = closing_notes(_without(body, summaries), top)
    if summaries and hints.every_row:
        table.summaries = tuple(summaries)
        table.notices.append(
            f"Kept {_numbered('row', summaries)}, which may be a total or summary of other rows."
        )
    elif summaries:
        what = listing(filter(None, dict.fromkeys(summaries.values())), most=6)
        table.notices.append(_skipped(summaries, f"a total or summary of other rows ({what})"))
    if notes:
        table.notices.append(_skipped(notes, "a note" if len(notes) == 1 else "notes"))
    for line, what in doubts.items():
        if line not in notes and not hints.every_row:
            table.notices.append(
                f"Row {line} is used, although it resembles the {what} of the rows above; if it is no data, "
                f"{settle(f'skip={line}')}."
            )
    return _without(body, notes if hints.every_row else [*summaries, *notes])


def _skipped(lines: Collection[int], what: str) -> str:
    looks = "looks" if len(lines) == 1 else "look"
    return f"Skipped {_numbered('row', lines)}, which {looks} like {what}; if that is data, {settle('skip=none')}."


def _numbered(noun: str, places: Collection[int]) -> str:
    """``row 8``, or ``rows 8, 20 and 28 to 31``."""
    stretches = [[place for _, place in run] for _, run in groupby(enumerate(places), lambda p: p[1] - p[0])]
    parts = [[f"{run[0]} to {run[-1]}"] if len(run) > 2 else map(str, run) for run in stretches]
    return f"{noun}{'s' * (len(places) > 1)} {listing((text for part in parts for text in part), most=8)}"


def _has_row_names(names: list[str], body: CellGrid, options: ReadOptions) -> bool:
    """R writes no name above its row names. With commas, the extra cell may be half a number instead."""
    first = body.cells.iloc[:, 0]
    one_more = (body.widths == len(names) + 1).all() and (body.cells.iloc[:, len(names)] != "").any()
    if not one_more or options.delimiter == "," or not first.is_unique:
        return False
    return first.tolist() == [str(n + 1) for n in range(len(first))] or not is_number(first.iloc[0])


def _check_widths(body: CellGrid, names: list[str], usual: int) -> None:
    """A row with too many or too few cells has its values in the wrong columns."""
    width = len(names) or usual
    needed = max((j + 1 for j, name in enumerate(names) if name), default=usual)
    long = (body.cells.iloc[:, width:] != "").any(axis=1)
    wrong = body.widths[long | (body.widths < needed)]
    if wrong.empty:
        return
    row, others = wrong.index[0], "the header has" if names else "most rows have"
    if long[row]:
        cause = "a cell with the delimiter in it needs quotation marks"
    elif len(wrong) == len(body.widths):
        cause = "is a column's name one too many?"
    else:
        is_end = len(wrong) == len(body.widths.loc[row:]) > 1
        cause = f"is it cut off? If it is no data, {settle(f'skip={row}-' if is_end else f'skip={row}')}"
    raise InputError(f"row {row} has {count(wrong.iloc[0], 'cell')} and {others} {width}; {cause}")
