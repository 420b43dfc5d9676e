"""From a file of any format to its cells, and errors that say where they come from."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike

from pdl_core.data.reading.arff import is_arff, read_arff
from pdl_core.data.reading.content import as_utf8, read_bytes
from pdl_core.data.reading.delimited import read_delimited
from pdl_core.data.reading.layout import ReadHints
from pdl_core.data.reading.parquet import PARQUET_SIGNATURE, read_parquet
from pdl_core.data.reading.workbook import WORKBOOK_SIGNATURES, read_workbook
from pdl_core.data.spec import ReadOptions
from pdl_core.data.table import RawTable, explained_by
from pdl_core.errors import InputError


def read_cells(
    path: str | PathLike[str], options: ReadOptions, expected: Sequence[str] = (), *, every_row: bool = False
) -> RawTable:
    """Read a file's cells as they are. ``expected`` and ``every_row`` are as in `ReadHints`."""
    table = parse_cells(read_bytes(path), options, ReadHints(expected, every_row))
    table.origin = str(path)
    return table


def parse_cells(content: bytes, options: ReadOptions, hints: ReadHints) -> RawTable:
    """The cells of a file's content, which decides the format."""
    if content.startswith(WORKBOOK_SIGNATURES):
        return read_workbook(content, options, hints)
    if content.startswith(PARQUET_SIGNATURE) and b"\0" in content:
        return _skipping(read_parquet(content, options))
    text, notices = as_utf8(content, options.encoding)
    with explained_by(notices):
        table = _skipping(read_arff(text, options)) if is_arff(text) else read_delimited(text, options, hints)
    table.notices[:0] = notices
    return table


def _skipping(table: RawTable) -> RawTable:
    table.frame = table.frame.drop(index=table.options.skipped(table.frame.index))
    if table.frame.empty:
        raise InputError("no row is left by the option skip")
    return table


@contextmanager
def in_file(path: str | PathLike[str]) -> Iterator[None]:
    """Put the file's name before the message of any `InputError`."""
    try:
        yield
    except InputError as error:
        error.args = (f"{path}: {' '.join(str(error).splitlines())}",)
        raise
