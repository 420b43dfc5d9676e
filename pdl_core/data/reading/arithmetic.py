"""Whether a row of numbers is a statistic of a block of rows, and how unlikely that is by chance.

An ordinary row often equals a mean or a sum: in small whole numbers, in a sequence, or as the centre point
of a design. So a match counts only as many digits of evidence as chance would not explain.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from pdl_core.arrays import FloatArray, IntArray
from pdl_core.data.reading.body import Mask

MIXABLE = ("sum", "mean", "count")
"""What one row of totals may mix, a statistic for each column."""
_FAR_OUTSIDE = 2.0
_FINER = 1.5
_WRONG_CELL = 1.5
_ALIKE = 2.5
_NEAR = 0.1


class Match(NamedTuple):
    """``evidence`` is 0 when nothing matches. ``nearly`` is a statistic that only some cells fit."""

    statistic: str = ""
    evidence: float = 0.0
    nearly: str = ""


class Block:
    """Rows of data, with their statistics.

    Parameters
    ----------
    values, steps : ndarray of shape (n_rows, n_columns)
        As in `Body`.
    """

    def __init__(self, values: FloatArray, steps: FloatArray) -> None:
        self.values = values
        filled = ~np.isnan(values)
        self.n = filled.sum(axis=0)
        self.step = np.fmin.reduce(steps)
        self.quartiles = _quartiles(values, self.n)
        self.low, _, self.middle, _, self.high = self.quartiles
        with np.errstate(all="ignore"):
            self.statistics = self._statistics(filled)

    def match(self, row: FloatArray, steps: FloatArray, table: FloatArray) -> Match:
        """The statistic that best explains ``row``. ``table`` holds the ordinary rows near it."""
        cells = ~np.isnan(row) & (self.n > 0)
        if not cells.any():
            return Match()
        with np.errstate(all="ignore"):
            expected = self._expected(row)
            found = {name: self._evidence(name, row, steps, table, expected) for name in self.statistics}
            far = _far_outside(row, self.low, self.high) & ~expected
            near_sum = far & (self.n > 4) & _same(row, self.statistics["sum"][0], _NEAR)
        mixed = np.fmax.reduce([found[name] for name in MIXABLE]) / 2
        best = Match(nearly="sum" if 2 * near_sum.sum() > cells.sum() else "")
        for name, own in found.items():
            fits = cells & ~np.isnan(own)
            if not fits.any():
                continue
            evidence = np.where(fits, own, mixed) if name in MIXABLE else own
            wrong = cells & np.isnan(evidence)
            if name not in MIXABLE and wrong.any():
                continue
            total = _independent(np.where(cells & ~wrong, evidence, 0), table)
            is_total = name == "sum" and len(self.values) > 2 and (own[far] > _FAR_OUTSIDE + 1).any()
            if wrong.any() and not is_total:
                if total >= 4 and fits.sum() >= wrong.sum():
                    best = best._replace(nearly=best.nearly or name)
                continue
            if total and (steps[fits] < self.step[fits] / 2).any():
                total += _FINER
            total -= _WRONG_CELL * min(wrong.sum(), 2)  # a row of totals may hold a ratio, or a year
            if total > best.evidence:
                best = best._replace(statistic=name.rstrip(" %"), evidence=float(total))
        return best

    def _statistics(self, filled: Mask) -> dict[str, tuple[FloatArray, FloatArray]]:
        """Each statistic, and how far off rounded cells can make it. A closing blank or % marks a variant."""
        n, total = self.n, self.values.sum(axis=0, where=filled)
        mean = total / n
        squares = ((self.values - mean) ** 2).sum(axis=0, where=filled)
        deviation, slack = np.sqrt(squares / (n - 1)), self.step / np.sqrt(n)
        geometric = np.where(self.low > 0, np.exp(np.log(self.values).sum(axis=0, where=filled) / n), np.nan)
        return {
            "sum": (total, slack * n),
            "mean": (mean, slack),
            "geometric mean": (geometric, slack),
            "count": (n.astype(float), 0 * slack),
            "standard deviation": (deviation, slack),
            "standard deviation ": (np.sqrt(squares / n), slack),
            "standard error": (deviation / np.sqrt(n), slack / np.sqrt(n)),
            "variance": (deviation**2, 2 * deviation * slack),
            "variance ": (squares / n, 2 * deviation * slack),
            "relative deviation": (deviation / mean, slack / np.abs(mean)),
            "relative deviation %": (100 * deviation / mean, 100 * slack / np.abs(mean)),
            "median": (self.middle, self.step / 2),
            "lower quartile": (self.quartiles[1], self.step / 2),
            "upper quartile": (self.quartiles[3], self.step / 2),
            "minimum": (self.low, 0 * slack),
            "maximum": (self.high, 0 * slack),
            "range": (self.high - self.low, self.step),
        }

    def _evidence(
        self, name: str, row: FloatArray, steps: FloatArray, table: FloatArray, expected: Mask
    ) -> FloatArray:
        """For each cell: NaN if it is not this statistic, else the digits that chance does not explain."""
        value, slack = self.statistics[name]
        miss, tolerance = np.abs(row - value), steps / 2 + 1e-9 * np.abs(value)
        slack = np.where(miss <= tolerance, 0, slack)
        fits = (miss <= tolerance + slack) & np.isfinite(value + slack)
        if not fits.any():
            return np.full(len(row), np.nan)
        finest = np.minimum(steps, self.step)
        width = np.where(miss <= tolerance - (steps - finest) / 2, finest, steps) + 2 * slack
        scale = np.maximum(self.high - self.low, np.abs(value - self.middle))
        repeats = np.maximum(
            (np.abs(table - value) <= width / 2).sum(axis=0) - (name in ("median", "minimum", "maximum")), 0
        )
        chance = np.clip(np.maximum(width / scale, repeats / max(len(table), 1)), 1e-8, 1)
        evidence = -np.log10(chance) + _FAR_OUTSIDE * (
            _far_outside(row, self.low, self.high) & (repeats == 0) & (chance < 0.1)
        )
        if name in ("minimum", "maximum"):  # they repeat a value, as rows do that reach a limit
            evidence = np.minimum(evidence, np.log10(self.n))
        return np.where(fits, np.where(expected, 0, evidence), np.nan)

    def _expected(self, row: FloatArray) -> Mask:
        """Cells that a design or a series would put there: the exact centre, or the next of a sequence."""
        centre = _same(row, (self.low + self.high) / 2) & _same(row, self.statistics["mean"][0])
        centre |= _same(row**2, self.low * self.high) & _same(row, self.statistics["geometric mean"][0])
        if len(self.values) < 3:
            return centre
        *_, third, second, last = self.values[-3:]
        even = _same(row - last, last - second) & _same(last - second, second - third)
        doubling = _same(last, 2 * second, _NEAR) & _same(row, 2 * last, _NEAR)
        return centre | even | doubling


def _quartiles(values: FloatArray, n: IntArray) -> FloatArray:
    """Each column's minimum, three quartiles and maximum. `numpy.nanquantile` is slow, and warns of empty ones."""
    places = np.arange(5)[:, None] / 4 * np.maximum(n - 1, 0)
    below, above = np.sort(values, axis=0)[
        np.array([np.floor(places), np.ceil(places)], int), np.arange(len(n))
    ]
    return np.asarray(below + (above - below) * (places % 1))


def may_match(values: FloatArray, steps: FloatArray, row: FloatArray, row_steps: FloatArray) -> bool:
    """False if `Block.match` cannot find evidence, judged quickly from the row's cell with the most digits.

    A match needs every cell to be a statistic of its column, or else one to lie far outside it.
    """
    if _far_outside(row, np.fmin.reduce(values), np.fmax.reduce(values)).any():
        return True
    j = np.argmax(np.fmax(np.abs(row) / row_steps, -1))
    block = Block(values[:, j, None], steps[:, j, None])
    value, slack = np.array(list(block.statistics.values()))[..., 0].T
    tolerance = row_steps[j] / 2 + 1e-9 * np.abs(value) + np.fmax(slack, 0)
    return bool(not block.n[0] or (np.abs(row[j] - value) <= tolerance).any())


def _far_outside(row: FloatArray, low: FloatArray, high: FloatArray) -> Mask:
    return np.asarray((row > high + (high - low)) | (row < low - (high - low)))


def _independent(evidence: FloatArray, table: FloatArray) -> float:
    """The sum over a row's cells, where columns that rise and fall together add only their finer digits."""
    columns = [j for j in np.argsort(-evidence) if evidence[j] > 0]
    if len(columns) < 2:
        return float(evidence[columns].sum())
    sample = pd.DataFrame(table[:: len(table) // 500 + 1, columns])
    alike = np.triu(sample.corr("spearman").abs().to_numpy() > 0.95, 1).any(axis=0)
    return float(np.maximum(evidence[columns] - _ALIKE * alike, 0).sum())


def _same(a: FloatArray, b: FloatArray, share: float = 1e-6) -> Mask:
    return np.asarray(np.abs(a - b) <= share * np.abs(b) + 1e-12)
