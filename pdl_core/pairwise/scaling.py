"""Putting columns on a common scale, whatever their units."""

from typing import NamedTuple, Self

import numpy as np

from pdl_core.arrays import FloatArray
from pdl_core.saving.state import State, floats

FAR = 1e30
"""Standardised values stop here, so that their squares can be summed."""
_TIE = 1e-11  # standard deviations; a change of units may round closer values to one


def centres_and_spreads(X: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Each column's mean and standard deviation, without its missing values. A spread is never 0."""
    known = ~np.isnan(X)
    counts = np.maximum(known.sum(axis=0), 1)
    largest = np.abs(X).max(axis=0, where=known, initial=0)
    units = np.ldexp(1.0, np.frexp(largest)[1] - 1)  # keep squares in range
    centres = (X / units).sum(axis=0, where=known) / counts
    spreads = np.sqrt(np.square(X / units - centres).sum(axis=0, where=known) / counts)
    return centres * units, np.where(spreads > 1e-15, spreads, 1.0) * units


def standardise(X: FloatArray, centres: FloatArray, spreads: FloatArray) -> FloatArray:
    """``(X - centres) / spreads`` within ``FAR``. A missing value becomes 0."""
    with np.errstate(over="ignore"):
        return np.nan_to_num(np.clip((X - centres) / spreads, -FAR, FAR), copy=False)


class RankScaler(NamedTuple):
    """Replaces a value by the sum of its standardised value and its standardised rank, standardised again.

    That shortens long tails, and still extrapolates. The two values of a binary column end 2 apart, however
    rare one is, and a constant column becomes 0.

    Examples
    --------
    >>> X = np.array([[1.0], [2], [3], [100]])
    >>> RankScaler.fit(X).transform(X).round(2).ravel().tolist()
    [-1.03, -0.54, -0.06, 1.63]
    """

    centres: FloatArray  # (n_columns,)
    spreads: FloatArray  # (n_columns,)
    knots: FloatArray  # (n_columns, n_rows): each standardised column, sorted
    ranks: FloatArray  # (n_columns, n_rows): the knots' standardised ranks; ties share theirs
    factors: FloatArray  # (n_columns,)

    @classmethod
    def fit(cls, X: FloatArray) -> Self:
        centres, spreads = centres_and_spreads(X)
        knots = np.sort(standardise(X, centres, spreads).T)
        ranks = np.array([z.searchsorted(z - _TIE) + z.searchsorted(z + _TIE) for z in knots], float)
        ranks = standardise(ranks.T, *centres_and_spreads(ranks.T)).T
        is_binary = ((ranks == ranks[:, :1]) | (ranks == ranks[:, -1:])).all(axis=1)
        sizes = np.where(is_binary, np.ptp(knots + ranks, axis=1) / 2, (knots + ranks).std(axis=1))
        factors = np.divide(1, sizes, out=np.zeros(len(sizes)), where=ranks.any(axis=1))
        return cls(centres, spreads, knots, ranks, factors)

    def standardise(self, X: FloatArray) -> FloatArray:
        return standardise(X, self.centres, self.spreads)

    def transform(self, X: FloatArray) -> FloatArray:
        Z = self.standardise(X)
        ranks = [np.interp(*column) for column in zip(Z.T, self.knots, self.ranks, strict=True)]
        return (Z + np.transpose(ranks)) * self.factors

    def to_standardised(self, values: FloatArray, column: int = 0) -> FloatArray:
        """From what `transform` gives for one column to what `standardise` gives."""
        sums, ranks = values / (self.factors[column] or 1.0), self.ranks[column]
        return sums - np.interp(sums, self.knots[column] + ranks, ranks)

    @classmethod
    def from_state(cls, state: State, n_columns: int) -> Self:
        knots = floats(state, "knots", n_columns, None, low=-FAR, high=FAR)
        return cls(
            floats(state, "centres", n_columns),
            floats(state, "spreads", n_columns, low=np.finfo(np.float64).tiny),
            knots,
            floats(state, "ranks", *knots.shape, low=-FAR, high=FAR),
            floats(state, "factors", n_columns, low=0, high=FAR),
        )
