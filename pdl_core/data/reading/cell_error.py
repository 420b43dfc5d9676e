"""The error for a cell that cannot be read."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

import pandas as pd

from pdl_core.errors import InputError


class CellError(InputError):
    """Its message ends in advice for a file. ``cause`` is the message without that, and ``rows`` the cells' index."""

    cause = ""
    rows: pd.Index

    @classmethod
    def at(cls, cells: pd.Series, problem: str, advice: str = "") -> Self:
        """The error for the first of ``cells``, which it cites by the column's name and its index."""
        cause = f"column {cells.name!r}, row {cells.index[0]}: {problem}"
        error = cls(f"{cause}; {advice}" if advice else cause)
        error.cause, error.rows = cause, cells.index
        return error


@contextmanager
def in_memory() -> Iterator[None]:
    """Give advice that suits a table in memory, which takes no reading options."""
    try:
        yield
    except CellError as error:
        if error.cause == str(error):
            raise
        advice = "correct it, or give the column a number, date or category dtype"
        raise InputError(f"{error.cause}; {advice}") from None
