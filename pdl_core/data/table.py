"""What a reader or a source hands over: the cells, and what it knows about them."""

from dataclasses import dataclass, field

import pandas as pd

from pdl_core.data.spec import ReadOptions


@dataclass
class Table:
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
    has_header
        False when the column names were made up.
    options
        The options that it was read with, including those worked out from the file.
    noise
        The noise level of generated data.
    notices
        What was skipped or assumed.
    """

    frame: pd.DataFrame
    origin: str = ""
    target: str | None = None
    ignored: tuple[str, ...] = ()
    curated: bool = False
    has_header: bool = True
    options: ReadOptions = field(default_factory=ReadOptions)
    noise: float | None = None
    notices: list[str] = field(default_factory=list)
