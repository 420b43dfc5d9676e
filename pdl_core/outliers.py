"""Finding codes for a missing value, and wild cells, which may be typing errors.

A cell is wild if it lies further out than its column's own tail can explain.
Distances from the median are sorted. In a tail of index ξ, the i-th gap between their logarithms, times i,
is exponential with mean ξ (Rényi), so the gaps below a cell say how large a gap above them may be (Hill).
A heavy tail thus earns a wide allowance, and a light one does not.
"""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pdl_core.arrays import FloatArray
from pdl_core.data.schema import notify
from pdl_core.errors import InputError
from pdl_core.phrases import count

MIN_ROWS = 10
MAX_SHARE = 0.05  # More rows than this are a part of the data, however far out.
_SURPRISE = 6.0  # A wild gap is this many times the tail's mean gap, and more where there are many columns.
_LIGHTEST_TAIL = 0.2
_GLARING = 30.0  # Short of this factor, only a lone cell in an otherwise ordinary row is wild.
_BEYOND_DOUBT = np.log(1000)  # Such a gap needs less surprise: it would ruin a fit even if it were true.
_STANDS_OUT = 1.5
_MIN_TAIL = 5
_NAMED = 5
_PULL = 4.0  # A wild row's target counts as at most this many mean errors from its expected value.


class WildCellWarning(UserWarning):
    """A training cell looks like a typing error, or like a code for a missing value."""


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
        digits = 4 if self.high - self.low > 0.01 * abs(self.high) else 7
        others = f"the others lie between {self.low:.{digits}g} and {self.high:.{digits}g}"
        return f"{name} is {self.value:.7g} where {others}"


class DateOutlier(Outlier):
    """The same in a column of dates, whose numbers are days since 1970."""

    @property
    def reason(self) -> str:
        value, low, high = np.floor([self.value, self.low, self.high]).astype(int).astype("datetime64[D]")
        return f"{self.column!r} is {value} where the others lie between {low} and {high}"


def with_dates(cells: list[Outlier], dates: Collection[str]) -> list[Outlier]:
    """The cells, of which those in the columns ``dates`` show as dates."""
    return [DateOutlier(*cell) if cell.column in dates else cell for cell in cells]


class Screening(NamedTuple):
    """Training rows, with their codes and wild cells dealt with."""

    X: FloatArray  # (n, d): with NaN for a code, and each wild cell at the end of the others' range
    cells: list[Outlier]  # the wild cells, and the targets that are codes
    codes: dict[int, float]  # by column of X
    kept: NDArray[np.bool_]  # (n,): whether the row is to be fitted on


def screen_cells(
    X: FloatArray,
    y: FloatArray,
    names: Mapping[int, str],
    drop_wild: bool | str,
    name_row: Callable[[int], str] = "position {}".format,
    dates: Collection[str] = (),
) -> Screening:
    """Examine ``y`` (n,) and the columns of ``X`` (n, d) that have ``names``, and warn of what is found."""
    if not (isinstance(drop_wild, bool | np.bool_) or drop_wild == "auto"):
        raise InputError(f"drop_wild must be 'auto', True or False, not {drop_wild!r}")
    if not drop_wild:
        return Screening(X, [], {}, np.ones(len(y), bool))
    codes = {j: code for j in names if (code := find_code(X[:, j])) is not None}
    X, coded = without_codes(X, codes), y == (code := find_code(y))
    cells = find_wild_cells(X[:, list(names)], np.where(coded, np.nan, y), list(names.values()))
    cells = with_dates(cells, dates)
    places = {name: j for j, name in names.items()}
    for row, column, value, low, high in cells:
        if column is not None:
            X[row, places[column]] = np.clip(value, low, high)

    found = [f"{value:g} in {names[j]!r}" for j, value in list(codes.items())[:_NAMED]]
    found += [f"{code:g} in the target ({count(int(coded.sum()), 'row')}, left out)"] if code else []
    if found:
        _warn(f"Read as a code for a missing value: {', '.join(found)}.")
    if cells:
        named = [f"{name_row(cell.row)}: {cell.reason}" for cell in cells[:_NAMED]]
        named += [f"and {len(cells) - _NAMED:,} more"] * (len(cells) > _NAMED)
        rows = f"{count(len({cell.row for cell in cells}), 'row')} with what may be a typing error"
        if drop_wild == "auto":
            _warn(f"Kept {rows}, at {'; '.join(named)}. The pull of such a row on the fit is bounded.")
        else:
            _warn(f"Left out {rows}, at {'; '.join(named)}.")
    kept = ~coded if drop_wild == "auto" else ~coded & kept_rows(cells, len(y))
    extent = float(y[~coded].min()), float(y[~coded].max())
    cells += [Outlier(row, None, float(y[row]), *extent) for row in np.flatnonzero(coded).tolist()]
    return Screening(X, cells, codes, kept)


def bound_targets(y: FloatArray, expected: FloatArray, mean_error: float) -> FloatArray:
    """Wild rows' targets, within four mean errors of what the other rows lead one to expect."""
    return np.clip(y, expected - _PULL * mean_error, expected + _PULL * mean_error)


def find_code(values: FloatArray) -> float | None:
    """A repeated lowest or highest value that stands for a missing one, among at least 10 others that vary.

    It lies beyond the others by more than their range is wide if it is -99, -999.9 or the like (by anything,
    if they are never negative), by three times that if it is 999, 9999 or the like, and by ten times that if
    it is like -200 or -888, or below -10,000. Any other number, such as -78 degrees, is a measurement.

    Examples
    --------
    >>> find_code(np.r_[np.arange(0.0, 2000, 100), -999, -999])
    -999.0
    """
    values = values[~np.isnan(values)]
    for end in (float(values.min(initial=0)), float(values.max(initial=0))):
        others = values[values != end]
        if len(values) - len(others) < 2 or len(others) < MIN_ROWS:
            continue
        low, high, nines = float(others.min()), float(others.max()), re.fullmatch(r"-?99+\.(0|9+)", repr(end))
        if nines and end < 0:
            least = 0.0 if low >= 0 else 1.0
        elif nines and end >= 999:
            least = 3.0
        elif end < -10_000 or re.fullmatch(r"-(\d)(00+|\1\1+)\.0", repr(end)):
            least = 10.0
        else:
            continue
        if high > low and max(low - end, end - high) > least * (high - low):
            return end
    return None


def without_codes(X: FloatArray, codes: Mapping[int, float], fill: Any = np.nan) -> FloatArray:
    """A copy of ``X`` (n, d) with ``fill``, one number or one for each column, in place of the codes."""
    X, fill = X.copy(), np.broadcast_to(fill, X.shape[1])
    for j, code in codes.items():
        X[X[:, j] == code, j] = fill[j]
    return X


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


def _warn(finding: str) -> None:
    notify([f"{finding} If the values are right, use --keep-wild or drop_wild=False."], WildCellWarning)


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


def read_codes(saved: Sequence[Sequence[Any]], n_columns: int) -> dict[int, float]:
    """Rebuild the codes of a saved model from pairs of a column and its code."""
    return {range(n_columns)[j]: float(code) for j, code in saved}


def read_cells(saved: Sequence[Sequence[Any]], n_rows: int) -> list[Outlier]:
    """Rebuild the cells of a saved model that was given ``n_rows`` rows."""
    cells = [Outlier(row, column, *map(float, numbers)) for row, column, *numbers in saved]
    if not all(isinstance(cell.row, int) and 0 <= cell.row < n_rows for cell in cells):
        raise ValueError("a wild cell's row is out of range")
    return cells
