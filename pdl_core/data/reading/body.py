"""The rows below a header, as numbers, and how much each row's form differs from the others'.

Evidence is counted in digits: 2 means that about one ordinary row in a hundred looks like this.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pdl_core.arrays import FloatArray, IntArray
from pdl_core.data.reading import numbers
from pdl_core.data.reading.missing import gaps_among_numbers
from pdl_core.data.spec import ReadOptions

Mask = NDArray[np.bool_]

MAX_CLOSING_ROWS = 16
_EDGE_COLUMNS = 20
_LARGEST = 1e100
_STEP_ROWS = 2_000  # at a time, which stay in the processor's cache
_MOST = 0.6
_UNDER_NUMBERS = 3.0


@dataclass(frozen=True)
class Body:
    """The cells that are searched for summary rows. Of a wide table, only the columns at both edges.

    Attributes
    ----------
    lines : ndarray of shape (n_rows,)
    values, steps : ndarray of shape (n_rows, n_number_columns)
        The numbers, with NaN for any other cell, and one unit of the last digit that each shows.
    texts : ndarray of shape (n_rows, n_other_columns)
    labelled : ndarray of bool, of shape (n_rows,)
        The row has a word in a place, or of a kind, that most rows do not.
    oddness : ndarray of shape (n_rows,)
        The evidence of that label, of empty cells, and of an empty line above the row.
    """

    lines: IntArray
    values: FloatArray
    steps: FloatArray
    texts: NDArray[np.object_]
    labelled: Mask
    oddness: FloatArray

    @classmethod
    def of(cls, cells: pd.DataFrame, options: ReadOptions) -> "Body":
        cells = cells.iloc[:, _edges(cells.shape[1])]
        n_rows = len(cells)
        found, text_columns = [], []
        label, empty, seen = np.zeros(n_rows), np.zeros(n_rows), np.zeros(n_rows, bool)
        for name, column in cells.items():
            filled = ~gaps_among_numbers(column, options).to_numpy()
            is_text = 2 * (numbers.are_words(column) & filled).sum() >= filled.sum()
            value = np.full(n_rows, np.nan) if is_text else _numbers(column, filled, options)
            words = filled & np.isnan(value)
            if words.sum() < filled.sum() / 2:
                found.append(value)
                label = np.maximum(label, _UNDER_NUMBERS * (words & ~seen))
                seen |= filled & ~words
            else:
                text_columns.append(name)
                label = np.maximum(label, _rarity(_unusual_cells(column, filled), most=2))
            empty += _rarity(~filled, most=1.3)
        values = np.reshape(found, (-1, n_rows)).T
        lines = cells.index.to_numpy()
        set_apart = _rarity(np.diff(lines, prepend=lines[0]) > 1, most=1.5)
        return cls(
            lines,
            values,
            _steps(values),
            cells[text_columns].to_numpy(object),
            label > 0,
            label + np.minimum(empty, 2.6) + set_apart,
        )

    @classmethod
    def of_numbers(cls, lines: IntArray, values: FloatArray) -> "Body":
        """`of`, for adjoining lines that hold a number in every cell."""
        values, n_rows = np.asfortranarray(values[:, _edges(values.shape[1])]), len(lines)
        values = np.where(np.abs(values) < _LARGEST, values, np.nan)
        return cls(
            lines,
            values,
            _steps(values),
            np.empty((n_rows, 0), object),
            np.zeros(n_rows, bool),
            np.zeros(n_rows),
        )

    def take(self, rows: Mask | slice) -> "Body":
        return Body(*(part[rows] for part in vars(self).values()))


def _edges(width: int) -> IntArray:
    return np.r_[:_EDGE_COLUMNS, -_EDGE_COLUMNS:0] if width > 2 * _EDGE_COLUMNS else np.arange(width)


def _numbers(column: pd.Series, filled: Mask, options: ReadOptions) -> FloatArray:
    """Each cell's number as it is shown, whatever its unit; NaN for any other cell."""
    values, cells = np.full(len(column), np.nan), column if filled.all() else column[filled]
    commas = options.decimal == "," or (options.decimal is None and options.delimiter == ";")
    found = None if commas else numbers.plain_numbers(cells)
    if found is None:
        numerals = numbers.scan(cells)
        marks = numerals.marks()
        thousands = "." if marks == {","} or (commas and not marks) else ","
        digits = numerals.bare.str.replace(f"[{thousands}'’ \u00a0\u2009\u202f]", "", regex=True)
        found = pd.to_numeric(digits.str.replace(",", "."), errors="coerce").to_numpy(float)
    values[filled] = found
    return np.where(np.abs(values) < _LARGEST, values, np.nan)


def _steps(values: FloatArray) -> FloatArray:
    """One unit of each number's last digit: 1 for a whole number, and no finer than its tenth digit."""
    with np.errstate(all="ignore"):
        step = 10.0 ** np.floor(np.log10(np.where(values == 0, 1, np.abs(values))))
        for start in range(0, len(values), _STEP_ROWS):
            some, own = values[start : start + _STEP_ROWS], step[start : start + _STEP_ROWS]
            for _ in range(9):
                multiple = some / own
                finer = (own > 1) | (np.abs(multiple - np.rint(multiple)) > 1e-11 * np.abs(multiple))
                if not finer.any():
                    break
                own /= 1 + 9.0 * finer
    return np.asarray(step)


def _unusual_cells(column: pd.Series, filled: Mask) -> Mask:
    """Cells unlike the others: a new word among levels, or another pattern among ids such as S01."""
    if not filled.any():
        return filled
    once = ~column.duplicated(keep=False).to_numpy() & filled
    if once.sum() <= (1 - _MOST) * filled.sum():
        return once
    patterns = column.str.replace("[^0-9]+", "a", regex=True).str.replace("[0-9]+", "9", regex=True)
    usual = patterns[filled].mode().iloc[0]
    others = (patterns != usual).to_numpy() & filled
    return others if "9" in usual and others.sum() <= (1 - _MOST) * filled.sum() else np.zeros_like(filled)


def _rarity(marked: Mask, most: float) -> FloatArray:
    """The evidence of a mark, from how rare it is. A few marked rows at the end do not make it common."""
    closing = int(np.argmin(marked[::-1]))
    others = marked[: len(marked) - closing] if closing <= MAX_CLOSING_ROWS else marked
    return np.asarray(marked * -np.log10(max(others.mean(), 10**-most)))
