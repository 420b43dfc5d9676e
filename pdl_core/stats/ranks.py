"""Ranks within datasets, Friedman's test, and the groups of a critical difference diagram."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from pdl_core.arrays import FloatArray
from pdl_core.stats.paired import difference


class Friedman(NamedTuple):
    """The outcome of Friedman's test."""

    statistic: float
    degrees_of_freedom: int
    p_value: float


def rank(losses: FloatArray, tolerance: float = 0.0) -> FloatArray:
    """Rank each row of ``losses``, shape (n_datasets, n_arms), from 1 for the lowest.

    Neighbours within the relative ``tolerance`` tie, and ties share the mean of their ranks.
    """
    order = np.argsort(losses, axis=1)
    ordered = np.take_along_axis(losses, order, axis=1)
    steps = np.zeros(losses.shape)
    steps[:, 1:] = difference(ordered[:, 1:], ordered[:, :-1], tolerance) != 0
    levels = np.empty(losses.shape)
    np.put_along_axis(levels, order, steps.cumsum(axis=1), axis=1)
    return stats.rankdata(levels, axis=1) if losses.size else levels


def friedman(ranks: FloatArray) -> Friedman | None:
    """Friedman's chi-squared test with the tie correction, from ranks of shape (n_datasets, n_arms).

    None with fewer than two datasets or two arms.
    """
    n_datasets, n_arms = ranks.shape
    if n_datasets < 2 or n_arms < 2:
        return None
    centred = ranks - (n_arms + 1) / 2
    spread = np.square(centred).sum()
    statistic = (n_arms - 1) * np.square(centred.sum(axis=0)).sum() / spread if spread else 0.0
    return Friedman(float(statistic), n_arms - 1, float(stats.chi2.sf(statistic, n_arms - 1)))


def indistinct_groups(differs: NDArray[np.bool_]) -> list[tuple[int, ...]]:
    """Groups of arms in which no two differ, such that every pair that does not differ shares a group.

    Pairwise tests do not follow the order of mean ranks, so groups may overlap and may skip an arm. Each is
    a maximal clique. Listing all such cliques can take exponential time; covering the pairs does not.

    Parameters
    ----------
    differs : symmetric array of shape (n_arms, n_arms)
        Whether each pair differs significantly, with the arms in rank order.
    """
    n_arms = len(differs)
    covered = differs.copy()
    groups = []
    for first, last in sorted(combinations(range(n_arms), 2), key=lambda pair: (pair[0], -pair[1])):
        if covered[first, last]:
            continue
        members = [first, last]
        for arm in (*range(first + 1, n_arms), *range(first - 1, -1, -1)):
            if arm != last and not differs[arm, members].any():
                members.append(arm)
        covered[np.ix_(members, members)] = True
        groups.append(tuple(sorted(members)))
    return sorted(groups)
