"""Reading tables as people save them: bytes, then cells, then the table among them, then types."""

import warnings
from os import PathLike
from typing import Any

import pandas as pd

from pdl_core.data.reading.columns import with_types
from pdl_core.data.reading.formats import in_file, read_cells
from pdl_core.data.spec import ReadOptions, file_spec, find_column
from pdl_core.data.table import RawTable, explained_by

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
        ``limits``, ``skip``, ``nominal``, ``smiles`` and ``drop``. They are needed only where a message asks for one.

    Returns
    -------
    DataFrame of shape (n_rows, n_columns)
        Columns of numbers, truth values, dates, text or (from ARFF and Parquet) categories.
        Columns without a name are called column_1, column_2, ...
        Its ``attrs`` record the cells' units and date order, which the models here take into account.

    Raises
    ------
    InputError
        If the file is unusable or ambiguous. The message names the place and the option that settles it.

    Warns
    -----
    UserWarning
        If a row of totals, notes or units was skipped, or one sheet was chosen among several.

    Examples
    --------
    >>> from pathlib import Path
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     _ = Path(folder, "doses.csv").write_text("dose;share\\n5 mg;12,5%\\n10 mg;20%\\n")
    ...     read_table(Path(folder, "doses.csv")).to_dict("list")
    {'dose': [5, 10], 'share': [0.125, 0.2]}
    """
    spec = file_spec(path, options)
    with in_file(spec.source):
        table = read_typed(spec.source, spec)
        dropped = [find_column(name, table.frame) for name in spec.drop]
    for notice in table.notices:
        warnings.warn(f"{spec.source}: {notice}", stacklevel=2)
    return table.frame.drop(columns=dropped).reset_index(drop=True)


def read_typed(path: str | PathLike[str], options: ReadOptions) -> RawTable:
    """Read a file and give its columns types."""
    return with_types(read_cells(path, options), options)
