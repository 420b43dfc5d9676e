"""The base class of the kinds of column."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from pdl_core.arrays import FloatArray
from pdl_core.data.column import Column
from pdl_core.data.spec import ReadOptions


@dataclass(frozen=True)
class ReadContext:
    """The options, units and notices of one conversion of a table.

    Attributes
    ----------
    options
        The user's reading options, completed from the table's cells.
    units
        By the table's column names, the units of numbers that came without their cells.
    notices
        What was assumed, a sentence each.
    """

    options: ReadOptions
    units: Mapping[str, str]
    notices: list[str] = field(default_factory=list)


class Kind:
    """Cells become *values*, the form of `Dataset.X`; values become the *numbers* that a model takes.

    The encoder fills and standardises the numbers. The defaults suit values that are one number each.
    """

    one_hot = False
    """The values are levels, which the encoder counts and one-hot encodes in place of `numbers`."""
    may_be_id = False
    """A column of mostly distinct values may be an id, and is then left out."""

    def claims(self, values: pd.Series) -> bool:
        """Whether a typed column, about which nothing was declared, is of this kind."""
        return False

    def read(self, cells: pd.Series, column: Column, context: ReadContext) -> pd.Series:
        """Cells, typed or as text, as values: float64 or category. `InputError` for one that does not fit."""
        raise NotImplementedError

    def show(self, values: pd.Series, column: Column) -> pd.Series:
        """Values as cells that `read` turns back into them."""
        return values

    def learn(self, values: pd.Series, column: Column) -> Column:
        """The column with the levels of its training values."""
        return column

    def names(self, column: Column) -> list[str]:
        """A name for each column of `numbers`."""
        return [column.name]

    def numbers(self, values: pd.Series, column: Column) -> FloatArray:
        """The values as an array of shape (n_rows, len(names)), with NaN for missing ones."""
        return values.to_numpy(np.float64)[:, None]
