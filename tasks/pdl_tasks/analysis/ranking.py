"""Mean ranks of arms over datasets, with the tests of every pair."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from pdl_core.arrays import FloatArray, IntArray
from pdl_core.stats.paired import ROUNDING
from pdl_core.stats.ranks import Friedman, friedman, indistinct_groups, mean_ranks, rank
from pdl_tasks.analysis.compare import Comparison, compare, log_ratio
from pdl_tasks.analysis.grid import Arm, Grid

NEAR_BEST = 0.05


@dataclass(frozen=True)
class Ranking:
    """Arms in order of mean rank.

    Attributes
    ----------
    block : Grid
        The ranked arms, best first. On each dataset, those that it ranks have the same folds.
    ranks : DataFrame
        A row per ranked dataset, a column per arm of ``block``; NaN where the dataset lacks the arm.
    means : Series
        The mean rank of each of those columns.
    unranked : list of Arm
        Arms with too few datasets to be ranked. They are still in ``comparison``.
    comparison : Comparison
        Every pair of arms, the better ranked one as a.
    """

    block: Grid
    ranks: pd.DataFrame
    means: pd.Series
    unranked: list[Arm]
    comparison: Comparison
    friedman: Friedman | None

    @property
    def arms(self) -> list[Arm]:
        """The ranked arms, best first."""
        return self.block.arms

    @property
    def mean_ranks(self) -> dict[Arm, float]:
        """Each ranked arm's mean rank, best first."""
        return dict(zip(self.arms, self.means, strict=True))

    @property
    def has_gaps(self) -> bool:
        """Whether some ranked dataset lacks some ranked arm."""
        return bool(self.ranks.isna().any(axis=None))

    @property
    def comparable_measure(self) -> str | None:
        """The score to show beside the ranks. Errors in different targets' units have no meaningful mean."""
        metric, complete = self.block.settings.metric, self.ranks.dropna().index
        if complete.empty:
            return None
        if len(self.ranks) == 1 or not self.block.has_units:
            return metric
        return "nmae" if self.block.table("nmae").loc[complete].notna().any(axis=None) else None

    @property
    def comparable_scores(self) -> pd.Series:
        """Each arm's mean of ``comparable_measure``."""
        return self.summary()["score" if self.comparable_measure == self.block.settings.metric else "nmae"]

    def indistinct_groups(self, n: int) -> list[tuple[int, ...]]:
        """Among the best ``n`` arms, the groups that the tests cannot tell apart."""
        return indistinct_groups(self.outcomes()[:n, :n] != 0)

    def outcomes(self) -> IntArray:
        """Shape (n_arms, n_arms): 1 where the row's arm is significantly better, -1 where worse, else 0."""
        better = self.comparison.table["better"]
        upper = self._upper((better == "a").astype(int) - (better == "b"))
        return (upper - upper.T).astype(int)

    def win_shares(self) -> FloatArray:
        """Shape (n_arms, n_arms): the share of datasets that the row's arm wins, a tie counting half."""
        table = self.comparison.table
        upper = self._upper((table["wins_a"] - table["wins_b"]) / table["n_datasets"])
        return np.where(np.eye(len(upper)), np.nan, (1 + upper - upper.T) / 2)

    def against_first(self) -> pd.DataFrame:
        """Each later arm, as a, against the first; the p-values are those of the family of all pairs."""
        table = compare(self.comparison.grid, [(arm, self.arms[0]) for arm in self.arms[1:]]).table
        kept = table[["wins_a", "ties", "wins_b", "effect", "effect_low", "effect_high"]]
        return kept.join(self.comparison.table[["p_holm", "p_verdict"]])

    def _upper(self, values: pd.Series) -> FloatArray:
        """A value per pair as the upper triangle of a matrix of the ranked arms."""
        matrix = np.zeros((len(self.arms) + len(self.unranked),) * 2)
        matrix[np.triu_indices_from(matrix, 1)] = values
        return matrix[: len(self.arms), : len(self.arms)]

    def summary(self) -> pd.DataFrame:
        """A row per ranked arm, best first, with its record on the ranked datasets.

        Scores are averaged only over the datasets that have every arm, since other means cannot be compared.
        """
        block = self.block
        scores = block.table(block.settings.metric).loc[self.ranks.index]
        best = (scores * block.sign).min(axis=1).to_numpy()[:, None] * block.sign
        values = scores.to_numpy()
        gaps = pd.DataFrame(log_ratio(values, best) if block.uses_ratios else values - best)
        excess = gaps[(best[:, 0] != 0) | (not block.uses_ratios)].mean()  # there is no ratio to a best of 0
        complete = self.ranks.dropna().index
        return block.arm_frame().assign(
            mean_rank=self.means,
            nmae=block.table("nmae").loc[complete].mean(),
            score=scores.loc[complete].mean(),
            wins=self.ranks.eq(self.ranks.min(axis=1), axis=0).sum(),
            n_datasets=self.ranks.count(),
            near_best=(np.abs(values - best) <= (NEAR_BEST + ROUNDING) * np.abs(best)).sum(axis=0),
            from_best=np.expm1(excess) if block.uses_ratios else excess,
        )


def rank_arms(grid: Grid) -> Ranking:
    """Rank the grid's arms and test every pair."""
    block, ranks, means = rank_block(grid)
    unranked = [arm for arm in grid.arms if arm not in block.arms]
    comparison = compare(grid, list(combinations(block.arms + unranked, 2)))
    return Ranking(block, ranks, means, unranked, comparison, friedman(ranks.to_numpy()))


def rank_block(grid: Grid) -> tuple[Grid, pd.DataFrame, pd.Series]:
    """The ``block``, ``ranks`` and ``means`` of a ``Ranking``, without its tests."""
    block = _matched(grid.select(_rankable(grid)))
    scores = block.table(grid.settings.metric).dropna(how="all")
    ranks = rank(scores.to_numpy() * grid.sign, grid.settings.tie_tolerance)
    means = mean_ranks(ranks)
    order = np.argsort(means, kind="stable")[: np.count_nonzero(~np.isnan(means))]
    arms = [block.arms[index] for index in order]
    return block.select(arms), pd.DataFrame(ranks[:, order], scores.index), pd.Series(means[order])


def _rankable(grid: Grid) -> list[Arm]:
    """The arms to rank: the largest set that shared folds link, without those that barely ran.

    An arm barely ran if it meets others on fewer than half as many datasets as the median arm does.
    """
    scored = ~np.isnan(grid.scores)
    if not (meets := scored & (scored.sum(axis=1, keepdims=True) > 1)).any():
        return [grid.arms[scored.sum(axis=0).argmax()]] if scored.any() else []
    reach = grid.per_dataset(meets, "max").sum(axis=0)
    kept = np.flatnonzero(2 * reach >= np.median(reach[reach > 0]))
    links = meets[:, kept].astype(np.float32)
    _, parts = connected_components(links.T @ links)
    return [grid.arms[index] for index in kept[parts == np.bincount(parts, reach[kept]).argmax()]]


def _matched(grid: Grid) -> Grid:
    """On each dataset, only the folds that all its arms have.

    Where there is no such fold, the arms with the fewest become gaps until there is.
    """
    cells = ~np.isnan(grid.scores)
    for dataset in np.unique(grid.dataset_of_split[~cells.all(axis=1)]):
        splits = np.flatnonzero(grid.dataset_of_split == dataset)
        scored, cells[splits] = cells[splits], False
        overlap = scored.sum(axis=1) @ scored
        arms = np.argsort(-overlap, kind="stable")[: np.count_nonzero(overlap)]
        while not (shared := scored[:, arms].all(axis=1)).any():
            arms = arms[:-1]
        if len(arms) > 1 or len(grid.arms) == 1:
            cells[np.ix_(splits[shared], arms)] = True
    return grid.only(cells)
