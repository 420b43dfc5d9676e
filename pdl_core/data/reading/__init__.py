"""Reading tables as people save them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from pdl_core.data.reading.values import infer_type
from pdl_core.data.spec import ReadOptions
from pdl_core.data.table import Table
from pdl_core.errors import InputError


def read_table(path: str | PathLike[str], **options: Any) -> pd.DataFrame:
    """Read a file as the commands do."""
    with in_file(path):
        return read_typed(path, ReadOptions(**options)).frame.reset_index(drop=True)


def read_typed(path: str | PathLike[str], options: ReadOptions) -> Table:
    table = read_cells(path, options)
    table.frame = pd.DataFrame({name: infer_type(column, options) for name, column in table.frame.items()})
    return table


def read_cells(path: str | PathLike[str], options: ReadOptions, expected: Sequence[str] = ()) -> Table:
    try:
        frame = pd.read_csv(path, sep="\t" if ".tsv" in Path(path).name else ",", dtype=str, na_filter=False)
    except (OSError, ValueError) as error:
        raise InputError(str(error)) from None
    return Table(frame.set_axis(frame.index + 2), origin=str(path), options=options)


@contextmanager
def in_file(path: str | PathLike[str]) -> Iterator[None]:
    """Put the file's name before the message of any `InputError`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
