"""Reading tables as people save them: bytes, then cells, then the table among them, then types."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from typing import Any

import pandas as pd

from pdl_core.data.reading.arff import is_arff, read_arff
from pdl_core.data.reading.binary import PARQUET_SIGNATURE, WORKBOOK_SIGNATURES, read_parquet, read_workbook
from pdl_core.data.reading.content import as_utf8, read_bytes
from pdl_core.data.reading.delimited import read_delimited
from pdl_core.data.reading.values import infer_type, to_labels, with_conventions
from pdl_core.data.spec import ReadOptions, file_spec, find_column
from pdl_core.data.table import Table
from pdl_core.errors import InputError


def read_table(path: str | PathLike[str], **options: Any) -> pd.DataFrame:
    """Read a table as the commands do.

    Parameters
    ----------
    path
        A CSV, TSV or whitespace table, or an ARFF, Parquet, xlsx, xls or ods file, compressed or not.
        The content decides the format, not the name.
    **options
        ``delimiter``, ``decimal``, ``encoding``, ``header``, ``sheet``, ``date_order``, ``missing``,
        ``nominal`` and ``drop``. They are needed only where a message asks for one.

    Returns
    -------
    DataFrame of shape (n_rows, n_columns)
        Columns of numbers, truth values, dates, text or (from ARFF and Parquet) categories.
        Columns without a name are called column_1, column_2, ...

    Raises
    ------
    InputError
        If the file is unusable or ambiguous. The message names the place and the option that settles it.

    Warns
    -----
    UserWarning
        If a row of totals, notes or units was skipped, or one sheet was chosen among several.
    """
    spec = file_spec(path, options)
    with in_file(spec.source):
        table = read_typed(spec.source, spec)
        dropped = [find_column(name, table.frame) for name in spec.drop]
    for notice in table.notices:
        warnings.warn(f"{spec.source}: {notice}", stacklevel=2)
    return table.frame.drop(columns=dropped).reset_index(drop=True)


def read_typed(path: str | PathLike[str], options: ReadOptions) -> Table:
    """Read a file and give its columns types, except the nominal and dropped ones, which stay text."""
    table = read_cells(path, options)
    frame = table.frame
    as_text = {find_column(name, frame) for name in (*options.nominal, *options.drop)}
    table.options = with_conventions((frame[name] for name in frame if name not in as_text), table.options)
    columns = {
        name: to_labels(column).replace("", None) if name in as_text else infer_type(column, table.options)
        for name, column in frame.items()
    }
    table.frame = pd.DataFrame(columns)
    return table


def read_cells(path: str | PathLike[str], options: ReadOptions, expected: Sequence[str] = ()) -> Table:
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
