"""Finding typing errors: cells that lie further out than their column's own tail can explain.

Distances from the median are sorted. In a tail of index ξ, the i-th gap between their logarithms, times i,
is exponential with mean ξ (Rényi), so the gaps below a cell say how large a gap above them may be (Hill).
A heavy tail thus earns a wide allowance, and a light one does not.
"""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pdl_core.arrays import FloatArray
from pdl_core.phrases import count

MIN_ROWS = 10
MAX_SHARE = 0.05  # More rows than this are a part of the data, however far out.
_SURPRISE = 6.0  # A wild gap is this many times the tail's mean gap, and more where there are many columns.
_LIGHTEST_TAIL = 0.2
_GLARING = 30.0  # Short of this factor, only a lone cell in an otherwise ordinary row is wild.
_BEYOND_DOUBT = np.log(1000)  # Such a gap needs less surprise: it would ruin a fit even if it were true.
_STANDS_OUT = 1.5
_MIN_TAIL = 5
_NAMED = 10


class WildCellWarning(UserWarning):
    """Rows were left out of a fit, because a cell in each looks like a typing error."""


class Outlier(NamedTuple):
    """A cell that looks like a typing error, and the range of the rest of its column."""

    row: int  # its position among the training rows
    column: str | None  # None is the target
    value: float
    low: float
    high: float

    @property
    def reason(self) -> str:
        name = "the target" if self.column is None else repr(self.column)
        return f"{name} is {self.value:.7g} where the others lie between {self.low:.4g} and {self.high:.4g}"


def find_wild_cells(X: FloatArray, y: FloatArray, names: Sequence[str]) -> list[Outlier]:
    """The wild cells of ``X`` (n, d), in which NaN is missing, and of ``y`` (n,), in the order of the rows.

    Examples
    --------
    >>> y = np.r_[np.arange(20.0), 99999]
    >>> [cell.reason for cell in find_wild_cells(np.ones((21, 1)), y, ["x"])]
    ['the target is 99999 where the others lie between 0 and 19']
    """
    if len(y) < MIN_ROWS:
        return []
    table, most = np.column_stack([X, y]), max(1, int(MAX_SHARE * len(y)))
    surprise = np.append(np.full(X.shape[1], _SURPRISE + np.log(max(X.shape[1], 1))), _SURPRISE)
    factors, wild = _far_out(table, most, surprise)
    # What stands out in two columns is a large specimen rather than a slip.
    wild &= (factors >= _GLARING) | ((factors >= _STANDS_OUT).sum(axis=1, keepdims=True) == 1)
    wildness = np.where(wild, factors, 0).max(axis=1)
    wild[np.argsort(-wildness, kind="stable")[max(most, 2) :]] = False
    cells = []
    for row, j in np.argwhere(wild).tolist():
        others = table[~wild[:, j], j]
        extent = float(np.nanmin(others)), float(np.nanmax(others))
        cells.append(Outlier(row, [*names, None][j], float(table[row, j]), *extent))
    return cells


def kept_rows(cells: Sequence[Outlier], n_rows: int) -> NDArray[np.bool_]:
    """Whether each row is free of ``cells``."""
    return ~np.isin(np.arange(n_rows), [cell.row for cell in cells])


def warn_of(cells: Sequence[Outlier], name_row: Callable[[int], str] | None = None) -> None:
    """Name the cells in one warning."""
    if cells:
        places = [f"{(name_row or 'position {}'.format)(cell.row)}: {cell.reason}" for cell in cells[:_NAMED]]
        places += [f"and {len(cells) - _NAMED:,} more"] * (len(cells) > _NAMED)
        warnings.warn(
            f"Left out {count(len({cell.row for cell in cells}), 'row')} with what looks like a typing error, at "
            f"{'; '.join(places)}. If nothing is wrong, use --keep-wild or drop_wild=False.",
            WildCellWarning,
            stacklevel=4,  # past fit and its decorator
        )


def _far_out(table: FloatArray, most: int, surprise: FloatArray) -> tuple[FloatArray, NDArray[np.bool_]]:
    """For each cell: how many times further out it is than the rest of its column, and whether too far."""
    present = (~np.isnan(table)).sum(axis=0)
    middle = np.sort(table, axis=0)[(present - 1) // 2, np.arange(table.shape[1])]
    distances = np.abs(table / 2 - middle / 2)  # Halves cannot overflow.
    logs = np.log(np.where(distances > 0, distances, np.nan))
    n_tail = int(np.clip(np.sqrt(len(table)) * 1.3, _MIN_TAIL, 100))
    order = np.argsort(-logs, axis=0, kind="stable")[: most + n_tail + 1]  # NaN sorts last.
    gaps = -np.diff(np.take_along_axis(logs, order, axis=0), axis=0)

    factors, wild = np.ones(table.shape), np.zeros(table.shape, dtype=bool)
    lone = np.flatnonzero(gaps[0] > 0)
    factors[order[0, lone], lone] = np.exp(np.minimum(gaps[0, lone], 700))
    least = np.r_[_SURPRISE * _LIGHTEST_TAIL, np.full(most - 1, np.log(_GLARING))]
    for i, j in np.argwhere(gaps[:most] >= least[:, None]):
        below = gaps[i + 1 : i + 1 + n_tail, j]
        below = below[~np.isnan(below)]
        if len(below) < _MIN_TAIL:
            continue
        # A few gaps give a rough mean, so two of a light tail are counted with them.
        tail = float(below @ np.arange(1, len(below) + 1) + 2 * _LIGHTEST_TAIL) / (len(below) + 2)
        tail = max(tail, _LIGHTEST_TAIL)
        if gaps[i, j] > surprise[j] * tail or gaps[i, j] > max(_BEYOND_DOUBT, 3 * tail):
            rows = order[: i + 1, j]
            wild[rows, j] = True
            factors[rows, j] = np.maximum(factors[rows, j], np.exp(min(gaps[i, j], 700)))
    return factors, wild


def read_cells(saved: Sequence[Sequence[Any]], n_rows: int) -> list[Outlier]:
    """Rebuild the cells of a saved model that was given ``n_rows`` rows."""
    cells = [Outlier(row, column, *map(float, numbers)) for row, column, *numbers in saved]
    if not all(isinstance(cell.row, int) and 0 <= cell.row < n_rows for cell in cells):
        raise ValueError("a wild cell's row is out of range")
    return cells
