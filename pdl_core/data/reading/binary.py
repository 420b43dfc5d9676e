"""Workbooks and Parquet files."""

import io
import re
import zipfile
from collections.abc import Sequence
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from pdl_core.data.reading.content import check_bytes, check_shape
from pdl_core.data.reading.grid import collect
from pdl_core.data.reading.layout import find_table
from pdl_core.data.reading.numbers import is_number
from pdl_core.data.reading.values import label
from pdl_core.data.spec import ReadOptions, find_column, settle
from pdl_core.data.table import Table
from pdl_core.errors import InputError

WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
PARQUET_SIGNATURE = b"PAR1"


def read_workbook(content: bytes, options: ReadOptions, expected: Sequence[str]) -> Table:
    """Read the named sheet of an xlsx, xls or ods file, or else the first that holds a table."""
    try:
        if content.startswith(b"PK"):
            _check_extent(zipfile.ZipFile(io.BytesIO(content)))
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        names = visible if options.sheet is None else [find_column(options.sheet, book.sheet_names, "sheet")]
        sheets = [sheet for sheet in map(book.get_sheet_by_name, names) if sheet.height]
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"not a workbook that can be read: is it damaged, or locked by a password? ({error})"
        ) from None
    if not sheets:
        raise InputError(
            "the workbook is empty" if options.sheet is None else f"the sheet {options.sheet!r} is empty"
        )
    sheet, *others = [sheet for sheet in sheets if sheet.height > 1 and sheet.width > 1] or sheets
    rows = _cells(sheet)
    show = (
        _unmistakable
        if any(isinstance(v, str) and "," in v and is_number(v) for row in rows for v in row)
        else label
    )
    table = find_table(
        collect((line, list(map(show, row))) for line, row in enumerate(rows, 1)), options, expected
    )
    if others:
        table.notices.append(
            f"Read the sheet {sheet.name!r}; for another, {settle(*(f'sheet={other.name}' for other in others[:3]))}."
        )
    return table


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


def _unmistakable(value: Any) -> str:
    """A stored 1.234 as 1.2340, which text with decimal commas beside it cannot turn into a thousand."""
    text = label(value)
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


def read_parquet(content: bytes, options: ReadOptions) -> Table:
    """Read a Parquet file. An index with a name becomes a column."""
    try:
        file = pq.ParquetFile(pa.BufferReader(content))
        layout = file.metadata
        check_shape(layout.num_rows, layout.num_columns)
        sizes = (layout.row_group(i).total_byte_size for i in range(layout.num_row_groups))
        check_bytes(sum(sizes), " after decompression")
        frame = file.read(use_threads=False).to_pandas(use_threads=False)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"the Parquet file is damaged ({' '.join(str(error).split())})") from None
    frame = frame.reset_index([name for name in frame.index.names if name is not None and name not in frame])
    if frame.empty:
        raise InputError("the table has no rows")
    frame = frame.set_axis([" ".join(str(name).split()) for name in frame], axis=1)
    if frame.columns.has_duplicates:
        raise InputError(
            f"two columns are called {frame.columns[frame.columns.duplicated()][0]!r}; rename one"
        )
    return Table(frame.set_axis(pd.RangeIndex(1, len(frame) + 1)), options=options)
