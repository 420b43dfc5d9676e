"""Workbooks: choosing the sheet, and what their cells and tables declare."""

import io
import re
import zipfile
from collections.abc import Sequence
from datetime import timedelta
from typing import Any
from xml.etree import ElementTree

import pandas as pd
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from pdl_core.data.reading.content import check_shape
from pdl_core.data.reading.grid import collect
from pdl_core.data.reading.header import is_value
from pdl_core.data.reading.labels import label
from pdl_core.data.reading.layout import ReadHints, find_table
from pdl_core.data.reading.numbers import is_number
from pdl_core.data.reading.values import to_text
from pdl_core.data.spec import ReadOptions, find_column, name_key, settle
from pdl_core.data.table import RawTable, explained_by
from pdl_core.errors import InputError

WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_SAMPLE_ROWS = 60
_ENOUGH_ROWS = 10


def read_workbook(content: bytes, options: ReadOptions, hints: ReadHints) -> RawTable:
    """Read the named sheet of an xlsx, xls or ods file, or else the first that holds the table."""
    try:
        ends = {}
        if content.startswith(b"PK"):
            archive = zipfile.ZipFile(io.BytesIO(content))
            _check_extent(archive)
            ends = _totals_rows(archive)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content), load_tables=bool(ends))
        sheet, others = _choose_sheet(book, options, hints.expected)
        totals = [line for name, line in ends.items() if book.get_table_by_name(name).sheet == sheet.name]
    except (CalamineError, zipfile.BadZipFile, ElementTree.ParseError) as error:
        raise InputError(
            f"not a workbook that can be read: is it damaged, or locked by a password? ({error})"
        ) from None
    advice = settle(*(f"sheet={other}" for other in others[:3]))
    notices = [f"Read the sheet {sheet.name!r}; for another, {advice}."] if others else []
    rows = _cells(sheet)
    has_commas = any(isinstance(v, str) and "," in v and is_number(v) for row in rows for v in row)
    show = _zero_padded if has_commas else _shown
    with explained_by(notices):
        grid = collect((line, list(map(show, row))) for line, row in enumerate(rows, 1))
        table = find_table(grid, options, hints, totals)
    table.notices += notices
    if not hints.expected:  # else the types are known
        _keep_codes(table)
    return table


def _choose_sheet(
    book: CalamineWorkbook, options: ReadOptions, expected: Sequence[str]
) -> tuple[CalamineSheet, list[str]]:
    """The sheet to read, and the names of the others that hold more than a row or a column."""
    visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    names = visible if options.sheet is None else [find_column(options.sheet, book.sheet_names, "sheet")]
    sheets = [sheet for sheet in map(book.get_sheet_by_name, names) if sheet.height]
    if not sheets:
        raise InputError(
            "the workbook is empty" if options.sheet is None else f"the sheet {options.sheet!r} is empty"
        )
    chosen = max(sheets, key=lambda sheet: _sheet_rank(sheet, expected, options.named_target))
    wide = [sheet for sheet in sheets if sheet.height > 1 and sheet.width > 1] or sheets
    return chosen, [sheet.name for sheet in wide if sheet is not chosen]


def _sheet_rank(sheet: CalamineSheet, expected: Sequence[str], target: str | None) -> tuple[int, ...]:
    """Ranks the sheets. A cover sheet lacks the names, or a column of values, or has only keys and values."""
    rows = [list(map(_shown, row[:_SAMPLE_ROWS])) for row in sheet.to_python(nrows=_SAMPLE_ROWS)]
    keys = [set(map(name_key, row)) for row in rows]
    n_values = max((sum(map(is_value, column)) for column in zip(*rows, strict=True)), default=0)
    has_values = n_values > 0 and n_values >= (sum(map(any, rows)) - 1) / 2
    long = n_values >= _ENOUGH_ROWS
    return (
        max((len(row & set(map(name_key, expected))) for row in keys), default=0),
        long and target is not None and any(name_key(target) in row for row in keys),
        long or (has_values and sheet.width > 2),
        has_values and sheet.width > 1,
        sheet.height > 1 and sheet.width > 1,
    )


def _cells(sheet: CalamineSheet) -> list[list[Any]]:
    """The rows from the sheet's corner on. A cell that is merged downwards fills each of its rows."""
    last_row, last_column = sheet.end or (0, 0)
    check_shape(last_row + 1, last_column + 1)
    rows = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or []:
        if left == right <= last_column:
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    return rows


def _shown(value: Any) -> str:
    """A cell as text. A duration is hours, minutes and seconds, however many days it has."""
    if not isinstance(value, timedelta):
        return label(value)
    minutes, seconds = divmod(round(abs(value.total_seconds()), 3), 60)
    clock = f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}".removesuffix(".000")
    return "-" * (value < timedelta()) + clock


def _zero_padded(value: Any) -> str:
    """A stored 1.234 as 1.2340, which text with decimal commas beside it cannot turn into a thousand."""
    text = _shown(value)
    return text + "0" if isinstance(value, float) and re.fullmatch(r"-?\d+\.\d{3}", text) else text


def _check_extent(archive: zipfile.ZipFile) -> None:
    """One stray cell far away would make the reader allocate the whole rectangle up to it."""
    for name in archive.namelist():
        if name.startswith("xl/worksheets/") and name.endswith(".xml"):
            rows, columns = 0, set()
            for cell in re.finditer(rb'<c r="([A-Z]+)(\d+)"[^>/]*><[^/]', archive.read(name)):
                rows = max(rows, int(cell[2]))
                columns.add(cell[1])
            widths = (
                sum((letter - 64) * 26**i for i, letter in enumerate(column[::-1])) for column in columns
            )
            check_shape(rows, max(widths, default=0))


def _totals_rows(archive: zipfile.ZipFile) -> dict[str, int]:
    """By name, the last line of each Excel table that declares a row of totals."""
    paths = (name for name in archive.namelist() if re.fullmatch(r"xl/tables/[^/]+\.xml", name))
    tables = (ElementTree.fromstring(archive.read(path)).attrib for path in paths)
    return {
        table.get("displayName", ""): int(end[0])
        for table in tables
        if table.get("totalsRowCount") == "1" and (end := re.search("[0-9]+$", table.get("ref", "")))
    }


def _keep_codes(table: RawTable) -> None:
    """A stored number has no leading zero. So 01 was typed as text, and its column holds categories."""
    for name, cells in table.frame.items():
        codes = cells[cells.str.fullmatch("0[0-9]+")]
        if len(codes) and (texts := to_text(cells, table.options)).dropna().str.fullmatch("[0-9]+").all():
            table.frame[name] = pd.Categorical(texts)
            table.notices.append(f"{name!r} holds text such as {codes.iloc[0]!r}, so it is read as codes.")
