"""Reading tables as people save them: bytes, then cells, then the table among them, then types."""

import warnings
from os import PathLike
from typing import Any

import pandas as pd

from pdl_core.data.reading.columns import with_types
from pdl_core.data.reading.content import read_bytes
from pdl_core.data.reading.formats import in_file, parse_cells, read_cells
from pdl_core.data.reading.layout import ReadHints
from pdl_core.data.reading.plain import read_plain
from pdl_core.data.reading.values import to_text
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
        Columns of numbers, truth values, dates, text or (from ARFF, Parquet and ``nominal``) categories.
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

    Notes
    -----
    The limits are 512 MiB (also after decompression), 10,000 columns and 50 million cells. Text that is not
    Unicode is guessed to be Windows-1252, Windows-1251, Shift JIS or GB18030; any other needs ``encoding``.

    The sheet that is read is the first with the target and ten rows of numbers, or else the first with a table
    of numbers. A workbook's text such as ``01`` makes its column categories. A date's serial number stays a
    number. An ARFF file's two-digit years are 1969 to 2068.

    A row is a summary if its numbers are, to the digits shown, a statistic of the rows above it: of all, of
    those since the last subtotal or empty line (at most 2,000), or of a level that it names. The statistics
    are the sum, mean, geometric mean, count, standard deviation and error, variance, relative deviation,
    median, quartiles, minimum, maximum and range. The match, with the row's label and gaps, must have a chance
    of about one in a million, so a summary with few digits can be missed. Of more than 40 columns, the first
    and last 20 are searched.

    A column is numbers or dates if half its cells, or most of its distinct values, are; its other cells are then
    errors. Where nothing else decides, a point is a decimal mark unless the delimiter is a semicolon. A unit
    that touches its number must be known, so ``2nd`` and ``12B`` are text. ``1:20`` is text too, as it may be
    hours, minutes or a dilution. Among categories ``None`` and ``Na`` are levels, as is ``NA`` beside other
    codes of two capitals, and ``-`` beside ``+``.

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
        dropped = {find_column(name, table.frame) for name in spec.drop}
        for name in (find_column(name, table.frame) for name in spec.nominal):  # A model goes by the dtype.
            table.frame[name] = to_text(table.frame[name], table.options).astype("category")
    for notice in table.notices:
        warnings.warn(f"{spec.source}: {notice}", stacklevel=2)
    for name in dropped:
        del table.frame[name]
    return table.frame.reset_index(drop=True)


def read_typed(path: str | PathLike[str], options: ReadOptions) -> RawTable:
    """Read a file and give its columns types."""
    content = read_bytes(path)
    if (table := read_plain(content, options)) is None:
        table = with_types(parse_cells(content, options, ReadHints()), options)
    table.origin = str(path)
    return table
