"""Reading tables as people save them: bytes, then cells, then the table among them, then types."""

import warnings
from os import PathLike
from typing import Any

import pandas as pd

from pdl_core.data.reading.formats import in_file, read_cells
from pdl_core.data.reading.values import infer_type, to_labels, with_conventions
from pdl_core.data.spec import ReadOptions, file_spec, find_column
from pdl_core.data.table import Table, explained_by

__all__ = ["explained_by", "in_file", "read_cells", "read_table", "read_typed", "with_types"]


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
    """Read a file and give its columns types."""
    return with_types(read_cells(path, options), options)


def with_types(table: Table, options: ReadOptions) -> Table:
    """Give the columns types, except the nominal and dropped ones, which stay text."""
    frame = table.frame
    with explained_by(table.notices):
        as_text = {find_column(name, frame) for name in (*options.nominal, *options.drop)}
        typed = (frame[name] for name in frame if name not in as_text)
        table.options = with_conventions(typed, table.options)
        columns = {
            name: to_labels(cells).replace("", None) if name in as_text else infer_type(cells, table.options)
            for name, cells in frame.items()
        }
    table.frame = pd.DataFrame(columns)
    return table
