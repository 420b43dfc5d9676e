"""Ranks within datasets, their means and their test, and the groups of a critical difference diagram."""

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

    Neighbours within the relative ``tolerance`` tie, and ties share the mean of their ranks. NaN, for an arm
    that a dataset lacks, stays NaN.
    """
    order = np.argsort(losses, axis=1)
    ordered = np.take_along_axis(losses, order, axis=1)
    steps = np.zeros(losses.shape)
    steps[:, 1:] = difference(ordered[:, 1:], ordered[:, :-1], tolerance) != 0
    levels = np.empty(losses.shape)
    np.put_along_axis(levels, order, steps.cumsum(axis=1), axis=1)
    levels[np.isnan(losses)] = np.nan
    return stats.rankdata(levels, axis=1, nan_policy="omit") if losses.size else levels


def mean_ranks(ranks: FloatArray, weights: FloatArray | None = None) -> FloatArray:
    """Each arm's mean rank, from ``ranks`` of shape (n_datasets, n_arms) that may have gaps.

    A mean rank is 1 plus, for every rival, the share of datasets lost to it, a tie counting half. With gaps,
    each share is taken over the datasets that the two have, so it does not help to meet only weak rivals.
    Two arms that never meet are compared by their records against the others. An arm without a rank gets NaN.

    Examples
    --------
    >>> mean_ranks(np.array([[1, 2, 3], [np.nan, 1, 2], [1, np.nan, 2]])).tolist()
    [1.0, 2.0, 3.0]
    """
    means = np.full(ranks.shape[1], np.nan)
    present = ~np.isnan(ranks).all(axis=0)
    ranks = ranks[:, present]
    weights = np.ones(len(ranks)) if weights is None else weights
    if not ranks.size:
        return means
    margins = np.empty((ranks.shape[1],) * 2)  # the share of datasets lost less the share won
    for arm, own in enumerate(ranks.T):
        lost = np.sign(own[:, None] - ranks)
        with np.errstate(invalid="ignore"):
            margins[arm] = weights @ np.nan_to_num(lost) / (weights @ ~np.isnan(lost))
    record = np.nanmean(margins, axis=1)
    margins = np.where(np.isnan(margins), np.clip(record[:, None] - record, -1, 1), margins)
    means[present] = (len(margins) + 1 + margins.sum(axis=1)) / 2
    return means.round(12)  # equal means must tie, whatever the order of summing


def friedman(ranks: FloatArray) -> Friedman | None:
    """Friedman's chi-squared test with the tie correction, from ranks of shape (n_datasets, n_arms).

    Where NaN marks gaps this is Skillings and Mack's test, which equals Friedman's when there are none.
    None with fewer than two datasets or two arms.
    """
    ranks = ranks[np.count_nonzero(~np.isnan(ranks), axis=1) > 1]
    n_datasets, n_arms = ranks.shape
    if n_datasets < 2 or n_arms < 2:
        return None
    present = ~np.isnan(ranks)
    k = present.sum(axis=1, keepdims=True)
    scores = np.nan_to_num(ranks - (k + 1) / 2) * np.sqrt(12 / (k + 1))
    spread = np.square(scores).sum(axis=1, keepdims=True) / (k * (k - 1))  # 1 without ties
    together = (present * spread).T @ present
    covariance = np.diag(together.sum(axis=1)) - together
    totals = scores.sum(axis=0)
    solution, _, freedom, _ = np.linalg.lstsq(covariance, totals, rcond=1e-10)
    statistic, freedom = float(totals @ solution), int(freedom) or n_arms - 1
    return Friedman(statistic, freedom, float(stats.chi2.sf(statistic, freedom)))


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
