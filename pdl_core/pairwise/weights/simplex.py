"""A simplex method for ``mean |R w| - reward * w[anchor]`` over weights that sum to 1.

The L1 weightings solve this for many anchors and rewards. Only the cost changes, so each solve starts
from the optimum without a reward and needs few pivots. A step passes through as many sign changes of
the residuals as pay off, after Barrodale and Roberts.

Variables 0 to k - 1 are the weights and k to k + m - 1 the residuals R w. The m + 1 basic variables are
``values + slopes @ nonbasic``, and the nonbasic ones are zero.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pdl_core.arrays import FloatArray, IntArray
from pdl_core.trees.kernels.jit import kernel

_SMALLEST_PIVOT = 1e-9
_SMALLEST_GAIN = 1e-10
_JITTER = 1e-10  # Added to the residuals, so that ties cannot make the method cycle.


@dataclass(frozen=True)
class Tableau:
    """A vertex of the problem."""

    slopes: FloatArray  # (m + 1, k - 1)
    values: FloatArray  # (m + 1,)
    basic: IntArray  # (m + 1,)
    nonbasic: IntArray  # (k - 1,)

    @classmethod
    def minimise_loss(cls, residuals: FloatArray) -> Self:
        """The optimum with no reward, reached from the best single anchor."""
        m, k = residuals.shape
        first = int(np.abs(residuals).mean(axis=0).argmin())
        others = np.delete(np.arange(k), first)
        slopes = np.vstack([residuals[:, others] - residuals[:, [first]], -np.ones(k - 1)])
        values = np.append(residuals[:, first] + _JITTER * np.random.default_rng(0).normal(size=m), 1.0)
        start = cls(slopes, values, np.append(k + np.arange(m), first), others)
        return start.favouring(first, 0.0)

    def favouring(self, anchor: int, reward: float) -> Self:
        """The optimum when each unit of weight on ``anchor`` earns ``reward``."""
        arrays = self.slopes.copy(), self.values.copy(), self.basic.copy(), self.nonbasic.copy()
        _descend(*arrays, int(anchor), float(reward))
        return type(self)(*arrays)

    def weights(self) -> FloatArray:
        """The vertex's weights, of shape (k,)."""
        weights = np.zeros(len(self.nonbasic) + 1)
        is_weight = self.basic < len(weights)
        weights[self.basic[is_weight]] = np.maximum(self.values[is_weight], 0.0)
        return weights / weights.sum()


@kernel
def _descend(
    slopes: FloatArray, values: FloatArray, basic: IntArray, nonbasic: IntArray, anchor: int, reward: float
) -> None:
    """Pivot in place until no edge leads downhill."""
    n_rows, n_columns = slopes.shape
    k, unit = n_columns + 1, 1 / (n_rows - 1)
    rates, lengths, crossings = np.empty(n_columns), np.empty(n_columns), np.empty(n_rows)
    for _ in range(20 * (n_rows + n_columns)):
        # How fast the cost changes along each edge, and the edge's squared length.
        for column in range(n_columns):
            rates[column] = -reward if nonbasic[column] == anchor else 0.0
            lengths[column] = 1.0
        for row in range(n_rows):
            if basic[row] >= k:
                cost = unit if values[row] >= 0 else -unit
            else:
                cost = -reward if basic[row] == anchor else 0.0
            for column in range(n_columns):
                rates[column] += cost * slopes[row, column]
                lengths[column] += slopes[row, column] * slopes[row, column]

        # Take the steepest edge. A weight can only grow from zero; a residual can leave it either way.
        entering, direction, rate, steepest = -1, 1.0, 0.0, 0.0
        for column in range(n_columns):
            is_residual = nonbasic[column] >= k
            slope = unit - abs(rates[column]) if is_residual else rates[column]
            if slope < -_SMALLEST_GAIN and slope * slope > steepest * lengths[column]:
                entering, rate, steepest = column, slope, slope * slope / lengths[column]
                direction = -1.0 if is_residual and rates[column] > 0 else 1.0
        if entering < 0:
            return

        # Walk along it until a weight reaches zero, or residuals that changed sign make it go uphill.
        for row in range(n_rows):
            speed = direction * slopes[row, entering]
            towards_zero = speed if basic[row] >= k and values[row] < 0 else -speed
            crossings[row] = abs(values[row]) / towards_zero if towards_zero > _SMALLEST_PIVOT else np.inf
        leaving = 0
        while rate < 0:
            for row in range(n_rows):
                if crossings[row] < crossings[leaving]:
                    leaving = row
            if crossings[leaving] == np.inf:
                return
            crossings[leaving] = np.inf
            rate += 2 * unit * abs(slopes[leaving, entering]) if basic[leaving] >= k else np.inf

        # Swap the two variables.
        pivot = slopes[leaving, entering]
        slopes[leaving, entering] = -1.0
        for column in range(n_columns):
            rates[column] = slopes[leaving, column] = -slopes[leaving, column] / pivot
        values[leaving] /= -pivot
        for row in range(n_rows):
            if row != leaving:
                factor = slopes[row, entering]
                slopes[row, entering] = 0.0
                for column in range(n_columns):
                    slopes[row, column] += factor * rates[column]
                values[row] += factor * values[leaving]
        basic[leaving], nonbasic[entering] = nonbasic[entering], basic[leaving]
