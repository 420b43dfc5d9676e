"""Rows of text, stored column by column."""

from collections.abc import Iterable, Sequence
from itertools import islice, zip_longest
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pdl_core.data.reading.content import check_shape

Row = tuple[int, Sequence[str]]
"""A line number, counted from 1, and the cells of that line."""

_CHUNK = 2_000


class CellGrid(NamedTuple):
    """Stripped cells, with "" where a row is short, and each row's own number of cells; both by line number."""

    cells: pd.DataFrame
    widths: pd.Series


def collect(rows: Iterable[Row]) -> CellGrid:
    """Gather the rows that hold anything. Arrow keeps the text, in a tenth of the memory of Python's strings."""
    lines: list[int] = []
    widths: list[int] = []
    columns: list[list[pa.Array]] = []
    rows = (row for row in rows if any(map(str.strip, row[1])))
    while chunk := list(islice(rows, _CHUNK)):
        width = max(len(columns), *(len(cells) for _, cells in chunk))
        check_shape(len(lines) + len(chunk), width)
        columns += [[_blanks(len(lines))] for _ in range(width - len(columns))]
        pieces = zip_longest(*(cells for _, cells in chunk), fillvalue="")
        for column, piece in zip_longest(columns, pieces):
            column.append(pa.array(piece, pa.large_string()) if piece else _blanks(len(chunk)))
        lines += [line for line, _ in chunk]
        widths += [len(cells) for _, cells in chunk]
    index = pd.Index(lines, dtype=np.int64)
    stripped = {
        j: pd.Series(pa.concat_arrays(column), index, dtype=str).str.strip()
        for j, column in enumerate(columns)
    }
    return CellGrid(pd.DataFrame(stripped, index), pd.Series(widths, index, dtype=np.int64))


def split_regular(text: bytes, delimiter: str) -> tuple[pa.Array, int] | None:
    """The cells row by row, and the width; None if there are quotation marks or lines of different widths."""
    if b'"' in text or not delimiter.isascii():
        return None
    text = text.rstrip(b"\n") + b"\n"
    codes = np.frombuffer(text, np.uint8)
    ends = np.flatnonzero((codes == ord(delimiter)) | (codes == ord("\n")))
    widths = np.diff(np.flatnonzero(codes[ends] == ord("\n")), prepend=-1)
    if widths.min() < widths.max():
        return None
    check_shape(len(widths), int(widths[0]))
    offsets, content = (
        np.append(0, ends - np.arange(len(ends))),
        text.translate(None, f"{delimiter}\n".encode()),
    )
    return pa.LargeStringArray.from_buffers(len(ends), pa.py_buffer(offsets), pa.py_buffer(content)), int(
        widths[0]
    )


def collect_regular(cells: pa.Array, width: int) -> CellGrid:
    """`collect`, for the cells of `split_regular`."""
    cells = pc.utf8_trim_whitespace(cells)
    rows = np.flatnonzero(pc.binary_length(cells).to_numpy().reshape(-1, width).any(axis=1))
    columns = {
        j: pd.array(cells.take(rows * width + j), dtype="str") for j in range(width if len(rows) else 0)
    }
    return CellGrid(pd.DataFrame(columns, rows + 1), pd.Series(width, rows + 1, dtype=np.int64))


def _blanks(n: int) -> pa.Array:
    return pa.repeat(pa.scalar("", pa.large_string()), n)
