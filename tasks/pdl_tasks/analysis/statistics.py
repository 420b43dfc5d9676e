"""Every number of a report, in one object."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from pdl_core.arrays import FloatArray
from pdl_core.evaluation.methods import Method
from pdl_core.stats import AnalysisSettings
from pdl_tasks.analysis import audit, views
from pdl_tasks.analysis.contrasts import Contrast, Weightings, planned_contrasts, rank_weightings
from pdl_tasks.analysis.gains import Gains, gains_over_pdr
from pdl_tasks.analysis.grid import ARM, Arm, Grid, tidy
from pdl_tasks.analysis.ranking import Ranking, rank_arms
from pdl_tasks.analysis.timeline import Timeline, timeline
from pdl_tasks.history import History

_PER_DATASET_ROWS = 250_000


@dataclass(frozen=True)
class Statistics:
    """What ``compute`` finds in a table of scores.

    Attributes
    ----------
    summary : DataFrame
        A row per ranked arm, in order of mean rank.
        The columns are ``model``, ``method``, ``mean_rank``, ``mean_rank_in_model``, ``nmae``, ``score`` (the
        metric's mean over datasets), ``wins`` (datasets where it is best, alone or tied), ``n_datasets``,
        ``near_best`` (datasets where it is within 5% of the best), ``from_best`` (its mean distance from each
        dataset's best score), ``leader``, ``weighting``, ``seconds``, ``anchor_share``, and the change in error
        against unweighted PDR: ``reference``, ``change_pct`` with its ``_low`` and ``_high``, ``change_p`` and
        ``change_p_holm``.
    """

    settings: AnalysisSettings
    summary: pd.DataFrame
    grid: Grid
    ranking: Ranking
    model_rankings: dict[str, Ranking]
    weightings: Weightings | None
    contrasts: dict[str, Contrast]
    datasets: pd.DataFrame
    family_ranks: pd.DataFrame
    scores: pd.DataFrame
    median_r2: pd.DataFrame
    solved_share: pd.DataFrame
    learning_curves: pd.DataFrame
    costs: pd.DataFrame
    weight_shares: pd.DataFrame
    left_out: pd.DataFrame
    unranked_folds: pd.DataFrame
    notes: pd.DataFrame
    changes: audit.Changes | None
    n_rows: int
    expected_rows: int | None
    gains: Gains | None = None
    timeline: Timeline | None = None

    @cached_property
    def beaten_by(self) -> dict[Arm, list[Arm]]:
        """For each arm, those that are significantly better by any of the report's Holm-corrected tests."""
        parts: list[Ranking | Contrast] = [
            self.ranking,
            *self.model_rankings.values(),
            *self.contrasts.values(),
        ]
        comparisons = [part.comparison for part in parts]
        if self.gains and self.gains.grid.settings == self.settings:
            comparisons += self.gains.comparisons
        defeats = {defeat for comparison in comparisons for defeat in comparison.defeats()}
        if self.grid.families is not None:
            defeats.update(self.ranking.comparison.defeats("family_better"))
        if self.weightings and len(models := self.weightings.models) == 1:
            among = self.weightings.ranking.comparison.defeats()
            defeats |= {(Arm(models[0], a.method), Arm(models[0], b.method)) for a, b in among}
        return {arm: [rival for rival in self.grid.arms if (rival, arm) in defeats] for arm in self.grid.arms}

    @property
    def leaders(self) -> list[Arm]:
        """The arms with the best mean rank, unless another arm is significantly better."""
        return [arm for arm in self.ranking.firsts if not self.beaten_by[arm]]

    @property
    def warnings(self) -> list[str]:
        """The open regressions, in sentences."""
        return self.timeline.warnings if self.timeline else []

    @property
    def n_problems(self) -> int:
        """The ranked datasets, counting a problem at several sizes or noise levels once."""
        return self.datasets.loc[self.ranking.ranks.index, "problem"].nunique()

    @property
    def pairwise(self) -> pd.DataFrame:
        """The tests across datasets, a row per pair of arms."""
        in_model = {
            frozenset(pair): p_holm
            for ranking in self.model_rankings.values()
            for pair, p_holm in zip(ranking.comparison.pairs, ranking.comparison.table["p_holm"], strict=True)
        }
        table, pairs = self.ranking.comparison.table.copy(), self.ranking.comparison.pairs
        table.insert(6, "p_holm_in_model", [in_model.get(frozenset(pair), math.nan) for pair in pairs])
        return table

    @property
    def is_unfinished(self) -> bool:
        """Whether rows of the plan are still to come."""
        return self.n_rows < (self.expected_rows or 0)

    @property
    def lists_every_pair(self) -> bool:
        """Whether ``per_dataset`` holds every pair of arms."""
        return (
            self.settings.all_pairs or self.ranking.comparison.table["n_datasets"].sum() <= _PER_DATASET_ROWS
        )

    @property
    def per_dataset(self) -> pd.DataFrame:
        """The tests within datasets, a row per dataset and pair of arms.

        Past 250,000 rows, only the pairs that share a model, share a method or include the best arm.
        """
        comparison = self.ranking.comparison
        if self.lists_every_pair:
            return comparison.per_dataset()
        best = self.ranking.arms[0]
        return comparison.per_dataset(
            [a == best or a.model == b.model or a.method == b.method for a, b in comparison.pairs]
        )


def compute(
    results: pd.DataFrame,
    settings: AnalysisSettings,
    methods: Mapping[str, Method],
    datasets: pd.DataFrame | None,
    weights: Mapping[tuple[str, str], FloatArray],
    previous: pd.DataFrame | None,
    history: History | None,
    expected_rows: int | None,
) -> Statistics:
    """The numbers behind ``analyse``, which describes the arguments."""
    rows = tidy(results, settings.metric)
    described = views.describe_datasets(datasets, results)
    grid = Grid.from_rows(rows, settings, methods, described.index[described["own_splits"]])
    grid = replace(grid, families=views.families(described.loc[grid.datasets]))
    ranking = rank_arms(grid)
    grid = grid.select(ranking.arms + ranking.unranked)
    scores = views.dataset_scores(grid, ranking)
    found = Statistics(
        settings=settings,
        summary=ranking.summary(),
        grid=grid,
        ranking=ranking,
        model_rankings=_rank_within_models(grid, ranking),
        weightings=rank_weightings(grid),
        contrasts=planned_contrasts(grid),
        gains=gains_over_pdr(grid),
        datasets=described,
        family_ranks=views.family_ranks(ranking),
        scores=scores,
        median_r2=views.median_r2(ranking.block),
        solved_share=views.solved_share(ranking.block, described),
        learning_curves=views.learning_curves(scores, described),
        costs=views.costs(ranking),
        weight_shares=views.weight_shares(weights, grid),
        left_out=audit.left_out(rows, grid),
        unranked_folds=audit.unranked_folds(ranking, grid),
        notes=audit.run_notes(rows),
        changes=None
        if previous is None or previous.empty
        else audit.changes_since(previous, rows, grid, ranking),
        timeline=None if history is None else timeline(history),
        n_rows=len(rows),
        expected_rows=expected_rows,
    )
    return replace(found, summary=_full_summary(found))


def _rank_within_models(grid: Grid, ranking: Ranking) -> dict[str, Ranking]:
    """Rank the methods of each model that has several ranked ones, the best model first."""
    by_model: dict[str, list[Arm]] = {}
    for arm in ranking.arms:
        by_model.setdefault(arm.model, []).append(arm)
    return {model: rank_arms(grid.select(arms)) for model, arms in by_model.items() if len(arms) > 1}


def _full_summary(found: Statistics) -> pd.DataFrame:
    """The ranking's own summary, with what the other statistics say of each arm."""
    arms, parts = found.ranking.arms, found.model_rankings
    table = found.summary.copy()
    in_model = [parts[arm.model].mean_ranks.get(arm, math.nan) if arm.model in parts else 1.0 for arm in arms]
    table.insert(3, "mean_rank_in_model", in_model)
    table["leader"] = pd.Series([arm in found.leaders for arm in arms], dtype=bool)
    table["weighting"] = pd.Series([found.grid.weighting(arm.method) for arm in arms], dtype=str)
    table = table.join(found.costs[["seconds", "anchor_share"]])
    if found.gains is None:
        return table.assign(reference="", **dict.fromkeys(Gains.NUMBERS, math.nan))
    return table.merge(found.gains.by_arm, "left", ARM).fillna({"reference": ""})
