"""Where the training rows jointly lie, as limits on sums of their columns."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, combinations, islice, product
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pdl_core.arrays import FloatArray, IntArray

_CHANCE, _CHANCE_OF_AMOUNTS = 0.001, 0.3
_ALL_SETS_UP_TO = 10  # columns
_MOST_SETS = 1500


@dataclass(frozen=True)
class Region:
    """The rows in which each of some sums stays within the range that it had in training.

    The sums are totals of columns, counts of the columns that are not zero, and sums and differences of two
    columns. An end of a sum's range is a limit if as many rows, drawn evenly from the columns' own ranges,
    would all stay within it with a chance below 0.1%. So a corner that is empty by luck stays open.

    Less proof is asked of recipes. The chance is 30% for a total of three or more amounts: columns that are
    never negative, with a median under 40% of their largest value. And the count of a row's ingredients is
    always limited: the columns with three or more values that are zero in a quarter of the rows or more.
    """

    weights: sparse.csr_array  # (n_limits, 2 * n_columns): of the values, then of whether each is not zero
    limits: FloatArray  # (n_limits,): the most that each weighted sum may be
    ranges: FloatArray  # (2, n_columns): a value beyond its training range counts as that range's end

    @classmethod
    def find(cls, done: FloatArray, even: FloatArray, columns: IntArray) -> Self:
        """The limits on these ``columns`` that the rows ``done`` obey, and the rows ``even`` often break."""
        ranges = np.array([done.min(axis=0), done.max(axis=0)])
        sums, chances = zip(*_sums(done, columns), strict=True)
        rows = np.repeat(np.arange(len(sums)), [len(one) for one in sums])
        places = np.fromiter(chain.from_iterable(sums), int)
        factors = np.fromiter(chain.from_iterable(one.values() for one in sums), float)
        weights = sparse.csr_array((factors, (rows, places)), (len(sums), 2 * done.shape[1]))
        rounding = 1e-9 * (abs(weights) @ np.abs(_terms(ranges)).max(axis=0))
        limits = (_terms(done) @ weights.T).max(axis=0) + rounding
        within = (_terms(even) @ weights.T <= limits).mean(axis=0)
        real = np.flatnonzero(within ** len(done) <= np.array(chances))
        return cls(weights[real], limits[real], ranges)

    def holds(self, numbers: FloatArray) -> NDArray[np.bool_]:
        """Whether each row of shape (n_columns,) obeys every limit."""
        return (_terms(numbers.clip(*self.ranges)) @ self.weights.T <= self.limits).all(axis=1)

    def without(self, columns: NDArray[np.bool_]) -> Self:
        """The region with no limit that involves a marked column."""
        kept = np.flatnonzero(abs(self.weights) @ np.tile(columns, 2) == 0)
        return replace(self, weights=self.weights[kept], limits=self.limits[kept])


def _terms(numbers: FloatArray) -> FloatArray:
    return np.hstack([numbers, numbers != 0])


def _sums(done: FloatArray, columns: IntArray) -> Iterator[tuple[dict[int, float], float]]:
    """Each sum's weights, by their places among the `_terms`, and the chance below which its maximum is a limit."""
    low, high, d = done.min(axis=0), done.max(axis=0), done.shape[1]
    columns = columns[low[columns] < high[columns]]
    is_amount = (low >= 0) & (np.median(done, axis=0) < 0.4 * high)
    often_zero = (low == 0) & ((done == 0).mean(axis=0) >= 0.25)

    def count(at: Iterable[int], sign: float = 1.0) -> dict[int, float]:
        return {d + j: sign for j in at}

    ingredients = [j for j in columns if often_zero[j] and len(np.unique(done[:, j])) > 2]
    yield from ((count(ingredients, sign), 1.0) for sign in (1, -1))
    yield from ((count(at), _CHANCE) for at in islice(_sets(columns[low[columns] == 0], high), _MOST_SETS))
    for at in islice(_sets(columns[low[columns] >= 0], high), _MOST_SETS):
        yield dict.fromkeys(at, 1.0), _CHANCE_OF_AMOUNTS if len(at) > 2 and is_amount[at].all() else _CHANCE
        if not often_zero[
            at
        ].any():  # A least total of ingredients would forbid new combinations of the others.
            yield dict.fromkeys(at, -1.0), _CHANCE
    pairs = (pair for gap in range(1, len(columns)) for pair in zip(columns, columns[gap:], strict=False))
    for i, j in islice(pairs, _MOST_SETS // 3):
        ratio = (high[i] - low[i]) / (high[j] - low[j])
        for sign, weight in product((1, -1), (-1, ratio, -ratio)):
            yield {i: sign, j: sign * weight}, _CHANCE


def _sets(columns: IntArray, sizes: FloatArray) -> Iterator[list[int]]:
    """Every set of a few columns. Of many, the runs of neighbours in the table, and in the order of size."""
    n = len(columns)
    if n <= _ALL_SETS_UP_TO:
        yield from (list(at) for length in range(2, n + 1) for at in combinations(columns, length))
        return
    orders = columns.tolist(), sorted(columns, key=sizes.__getitem__)
    for length in range(n, 1, -1):
        yield from (order[start : start + length] for order in orders for start in range(n - length + 1))
