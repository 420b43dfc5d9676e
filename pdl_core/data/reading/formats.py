"""From a file of any format to its cells, and errors that say where they come from."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike

from pdl_core.data.reading.arff import is_arff, read_arff
from pdl_core.data.reading.binary import PARQUET_SIGNATURE, WORKBOOK_SIGNATURES, read_parquet, read_workbook
from pdl_core.data.reading.content import as_utf8, read_bytes
from pdl_core.data.reading.delimited import read_delimited
from pdl_core.data.spec import ReadOptions
from pdl_core.data.table import Table
from pdl_core.errors import InputError


def read_cells(
    path: str | PathLike[str], options: ReadOptions, expected: Sequence[str] = (), *, every_row: bool = False
) -> Table:
    """Read a file's cells as they are. ``expected`` column names help to find the header."""
    content = read_bytes(path)
    if content.startswith(PARQUET_SIGNATURE) and b"\0" in content:
        table = read_parquet(content, options)
    elif content.startswith(WORKBOOK_SIGNATURES):
        table = read_workbook(content, options, expected)
    else:
        content = as_utf8(content, options.encoding)
        table = (
            read_arff(content, options) if is_arff(content) else read_delimited(content, options, expected)
        )
    table.origin = str(path)
    return table


@contextmanager
def in_file(path: str | PathLike[str]) -> Iterator[None]:
    """Put the file's name before the message of any `InputError`."""
    try:
        yield
    except InputError as error:
        error.args = (f"{path}: {' '.join(str(error).splitlines())}",)
        raise
