"""Mean ranks on a complete block of datasets x arms, with the tests of every pair."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd

from pdl_core.arrays import FloatArray, IntArray
from pdl_core.stats.ranks import Friedman, friedman, rank
from pdl_tasks.report.compare import Comparison, compare, log_ratio
from pdl_tasks.report.grid import Arm, Grid

NEAR_BEST = 0.05


@dataclass(frozen=True)
class Ranking:
    """Arms in order of mean rank.

    Attributes
    ----------
    block : Grid
        The ranked arms, best first, on the splits that all of them have.
    ranks : DataFrame
        A row per ranked dataset, a column per arm of ``block``.
    unranked : list of Arm
        Arms with too few datasets to be ranked. They are still in ``comparison``.
    comparison : Comparison
        Every pair of arms, the better ranked one as a.
    """

    block: Grid
    ranks: pd.DataFrame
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
        return dict(zip(self.arms, self.ranks.mean(), strict=True))

    def outcomes(self, column: str = "better") -> IntArray:
        """Shape (n_arms, n_arms): 1 where the row's arm is significantly better, -1 where worse, else 0."""
        better = self.comparison.table[column]
        upper = self._upper((better == "a").astype(int) - (better == "b"))
        return (upper - upper.T).astype(int)

    def win_shares(self) -> FloatArray:
        """Shape (n_arms, n_arms): the share of datasets that the row's arm wins, a tie counting half."""
        table = self.comparison.table
        upper = self._upper((table["wins_a"] - table["wins_b"]) / table["n_datasets"])
        return np.where(np.eye(len(upper)), np.nan, (1 + upper - upper.T) / 2)

    def against_first(self) -> pd.DataFrame:
        """Each later arm, as a, against the first; ``p_holm`` is that of the family of all pairs."""
        table = compare(self.comparison.grid, [(arm, self.arms[0]) for arm in self.arms[1:]]).table
        kept = table[["wins_a", "ties", "wins_b", "effect", "effect_low", "effect_high"]]
        over_folds = self.comparison.p_over_folds()
        if over_folds is not None:
            kept = kept.assign(p_corrected_holm=over_folds[: len(kept)])
        return kept.assign(p_holm=self.comparison.table["p_holm"])

    def _upper(self, values: pd.Series) -> FloatArray:
        """A value per pair as the upper triangle of a matrix of the ranked arms."""
        matrix = np.zeros((len(self.arms) + len(self.unranked),) * 2)
        matrix[np.triu_indices_from(matrix, 1)] = values
        return matrix[: len(self.arms), : len(self.arms)]

    def summary(self) -> pd.DataFrame:
        """A row per ranked arm, best first, with means over the ranked datasets."""
        block = self.block
        scores = block.table(block.settings.metric).loc[self.ranks.index]
        best = (scores * block.sign).min(axis=1).to_numpy()[:, None] * block.sign
        values = scores.to_numpy()
        gaps = pd.DataFrame(log_ratio(values, best) if block.uses_ratios else values - best)
        excess = gaps.dropna().mean()  # a best score of 0 gives the others no ratio, so skip it for all
        return block.arm_frame().assign(
            mean_rank=self.ranks.mean(),
            nmae=block.table("nmae").mean(),
            score=scores.mean(),
            wins=self.ranks.eq(self.ranks.min(axis=1), axis=0).sum(),
            n_datasets=len(self.ranks),
            near_best=(np.abs(values - best) <= NEAR_BEST * np.abs(best)).sum(axis=0),
            from_best=np.expm1(excess) if block.uses_ratios else excess,
        )


def rank_arms(grid: Grid, keep_all: bool = False) -> Ranking:
    """Rank the grid's arms and test every pair. ``keep_all`` is for arms known to share some folds."""
    block, ranks = rank_block(grid, keep_all)
    unranked = [arm for arm in grid.arms if arm not in block.arms]
    comparison = compare(grid, list(combinations(block.arms + unranked, 2)))
    return Ranking(block, ranks, unranked, comparison, friedman(ranks.to_numpy()))


def rank_block(grid: Grid, keep_all: bool = False) -> tuple[Grid, pd.DataFrame]:
    """The ``block`` and ``ranks`` of a ``Ranking``, without its tests."""
    block = (grid if keep_all else grid.select(_rankable(grid))).matched()
    means = block.table(grid.settings.metric).dropna(how="all")
    ranks = rank(means.to_numpy() * grid.sign, grid.settings.tie_tolerance)
    order = np.argsort(ranks.sum(axis=0), kind="stable")
    return block.select([block.arms[index] for index in order]), pd.DataFrame(ranks[:, order], means.index)


def _rankable(grid: Grid) -> list[Arm]:
    """The arms to rank.

    Ranks are comparable only where every arm has a score, so one arm that barely ran would cost all the
    others their datasets. The arms that overlap least with the others are set aside until the rest share at
    least half as many datasets as their median arm has. Two arms that share a dataset are always kept.
    """
    scored = ~np.isnan(grid.scores)

    def shared_datasets(arms: list[int]) -> int:
        return np.unique(grid.dataset_of_split[scored[:, arms].all(axis=1)]).size

    reach = np.array([shared_datasets([arm]) for arm in range(len(grid.arms))])
    overlap = (scored.sum(axis=1) - 1) @ scored
    kept = [arm for arm in np.argsort(-overlap, kind="stable").tolist() if reach[arm]]
    while len(kept) > 1:
        shared = shared_datasets(kept)
        if 2 * shared >= np.median(reach[kept]) or (shared and len(kept) == 2):
            break
        kept.pop()
    return [grid.arms[index] for index in sorted(kept)]


def average_models(grid: Grid, methods: list[str]) -> tuple[Grid, list[str]]:
    """A grid of ``methods`` whose scores are means over the models that ran them all, and those models.

    Models on one dataset are not independent evidence, so they are averaged rather than counted apart.
    """
    models = [
        model
        for model in dict.fromkeys(arm.model for arm in grid.arms)
        if all((model, method) in grid.arms for method in methods)
    ]
    total = np.zeros((len(grid.scores), len(methods)))
    count = np.zeros((len(grid.scores), 1))
    for model in models:
        scores = grid.select([Arm(model, method) for method in methods]).matched().scores
        total += np.nan_to_num(scores)
        count += ~np.isnan(scores[:, :1])
    measures = {grid.settings.metric: total / np.where(count > 0, count, np.nan)}
    return replace(grid, arms=[Arm("", method) for method in methods], measures=measures), models
