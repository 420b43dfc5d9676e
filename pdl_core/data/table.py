"""A table as a reader or a source returns it, with its metadata."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import pandas as pd

from pdl_core.arrays import IntArray
from pdl_core.data.spec import ReadOptions
from pdl_core.errors import InputError


@dataclass
class RawTable:
    """A table before its columns have roles.

    Attributes
    ----------
    frame
        The columns. The index holds the row numbers that messages cite: for a file, its line numbers.
    origin
        Where the rows came from, without credentials.
    target
        The source's own target.
    ignored
        Columns that the source says are no features.
    curated
        The source chose its columns, so none of its number columns is taken for an id.
    kept
        Columns to use as they are, as with `DataSpec.keep`.
    has_header
        False when the column names were made up.
    options
        The options that it was read with, including those worked out from the file.
    noise
        The noise level of generated data.
    notices
        What was skipped or assumed.
    folds
        The source's official splits, as in `Dataset`.
    units
        What a row of units under the header gives, by column.
    summaries
        The lines of totals and other summary rows that were kept (`ReadHints.every_row`).
    stand_in
        The rows are a substitute for those that were asked for.
    """

    frame: pd.DataFrame
    origin: str = ""
    target: str | None = None
    ignored: tuple[str, ...] = ()
    curated: bool = False
    kept: Collection[str] = ()
    has_header: bool = True
    options: ReadOptions = field(default_factory=ReadOptions)
    noise: float | None = None
    notices: list[str] = field(default_factory=list)
    folds: IntArray | None = None
    units: dict[str, str] = field(default_factory=dict)
    summaries: tuple[int, ...] = ()
    stand_in: bool = False


@contextmanager
def explained_by(notices: Sequence[str]) -> Iterator[None]:
    """End the message of any `InputError` with the notices so far: what was assumed may be its cause."""
    try:
        yield
    except InputError as error:
        if new := [notice for notice in notices if notice not in str(error)]:
            error.args = (f"{error} ({' '.join(new)})",)
        raise
