"""Naming a table's rows by their line and id, and a file of new rows for a fitted model."""

from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from pdl_core.arrays import FloatArray, IntArray
from pdl_core.data.column import Column
from pdl_core.data.reading.labels import label, to_labels

_MAX_ID_LENGTH = 40


@dataclass(frozen=True, eq=False)
class NewRows:
    """A file that `Schema.read_rows` has read. Its frames and series are indexed by the row's position.

    Attributes
    ----------
    cells : DataFrame of shape (n_rows, n_columns_in_file)
        Every column, as the text that the file holds ("" where it holds nothing).
    X : DataFrame of shape (n_readable_rows, n_features)
        The rows as `Schema.apply` gives them, without summary rows that cannot be read, such as one with
        "Mean" under numbers.
    y : ndarray of shape (n_readable_rows,), or None
        The target in its training unit, with NaN for any other cell. None if the file has no such numbers.
    lines : ndarray of shape (n_rows,)
        Each row's line in the file.
    ids : Series of shape (n_rows,), or None
        The column that names the rows.
    """

    cells: pd.DataFrame
    X: pd.DataFrame
    y: FloatArray | None
    lines: IntArray
    ids: pd.Series | None

    def row_name(self, position: int) -> str:
        """A row of ``cells`` by its line and id, such as ``row 17 (sample S16)``."""
        return row_name(position, self.lines, self.ids)


def row_name(position: int, lines: IntArray | None, ids: pd.Series | None) -> str:
    """A row by its line and id, such as ``row 17 (sample S16)``. Without ``lines``, rows count from 1."""
    line = position + 1 if lines is None else lines[position]
    if ids is None or not (own := label(ids.iloc[position])):
        return f"row {line}"
    return f"row {line} ({ids.name} {' '.join(own.split())})"


def row_ids(frame: pd.DataFrame, columns: Iterable[Column]) -> pd.Series | None:
    """The first left-out column that has short labels or whole numbers, over 80% of them distinct."""
    for name in (column.name for column in columns if column.role == "left out" and column.name in frame):
        kind = frame[name].dtype.kind
        if kind == "M" or (kind == "f" and (frame[name].dropna() % 1).any()):
            continue
        labels = to_labels(frame[name]).reset_index(drop=True)
        if labels[labels != ""].nunique() > 0.8 * len(labels) and labels.str.len().max() <= _MAX_ID_LENGTH:
            return labels
    return None
