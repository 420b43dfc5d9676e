"""The one result object that every sentence, table and figure of a report is drawn from."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from pdl_core.arrays import FloatArray
from pdl_core.stats import AnalysisSettings
from pdl_tasks.report import audit, views
from pdl_tasks.report.contrasts import Contrast, Weightings, planned_contrasts, rank_weightings
from pdl_tasks.report.grid import Arm, Grid, tidy
from pdl_tasks.report.ranking import Ranking, rank_arms
from pdl_tasks.report.verdict import Verdict, judge

_PER_DATASET_ROWS = 250_000
_DEFAULTS = AnalysisSettings()


@dataclass(frozen=True)
class Analysis:
    """The statistics of a table of scores.

    ``settings``, ``summary``, ``verdict``, ``pairwise`` and ``per_dataset`` are for callers; the other
    attributes serve the report's own pages and may change.

    Attributes
    ----------
    summary : DataFrame
        A row per ranked arm, best first: ``model``, ``method``, ``mean_rank``, ``mean_rank_in_model``,
        ``nmae``, ``score`` (the metric's mean over datasets), ``wins`` (datasets where it is best, alone or
        tied), ``n_datasets``, ``near_best`` (datasets where it is within 5% of the best) and ``from_best``
        (its mean distance from each dataset's best score).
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

    @cached_property
    def judgement(self) -> Verdict:
        """The verdict in its parts."""
        return judge(self)

    @property
    def verdict(self) -> list[str]:
        """The verdict as plain sentences, the most important first."""
        return self.judgement.sentences()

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


def analyse(
    results: pd.DataFrame,
    settings: AnalysisSettings = _DEFAULTS,
    *,
    datasets: pd.DataFrame | None = None,
    weights: Mapping[tuple[str, str], FloatArray] | None = None,
    previous: pd.DataFrame | None = None,
    expected_rows: int | None = None,
) -> Analysis:
    """Rank and test the arms of an experiment.

    Parameters
    ----------
    results : DataFrame
        A row per ``dataset``, ``model``, ``method``, ``repeat`` and ``fold``, with the metric. The other
        columns of ``results.parquet`` are used where present.
    settings : AnalysisSettings
    datasets : DataFrame, optional
        A row per ``dataset``, with any of ``family``, ``problem``, ``source``, ``n_rows``, ``n_features``,
        ``n_nominal``, ``noise``, ``train_size``, ``status``, ``error`` and ``notices``.
    weights : mapping from (model, method) to an array of shape (n,), optional
        A sample of anchor weights, each times the number of anchors.
    previous : DataFrame, optional
        The results of the run before, to say what changed.
    expected_rows : int, optional
        The number of rows in a finished run.

    Raises
    ------
    InputError
        If a needed column is absent, or one fold of one arm has two different scores.
    """
    rows = tidy(results, settings.metric)
    grid = Grid.from_rows(rows, settings)
    described = views.describe_datasets(datasets, results, grid)
    grid = replace(grid, families=views.families(described.loc[grid.datasets]))
    ranking = rank_arms(grid)
    grid = grid.select(ranking.arms + ranking.unranked)
    model_rankings = _rank_within_models(grid, ranking)
    in_model = {arm: rank for part in model_rankings.values() for arm, rank in part.mean_ranks.items()}
    summary = ranking.summary()
    scores = views.dataset_scores(grid, ranking)
    summary.insert(3, "mean_rank_in_model", [in_model.get(arm, 1.0) for arm in ranking.arms])
    return Analysis(
        settings=settings,
        summary=summary,
        grid=grid,
        ranking=ranking,
        model_rankings=model_rankings,
        weightings=rank_weightings(grid),
        contrasts=planned_contrasts(grid),
        datasets=described,
        family_ranks=views.family_ranks(ranking),
        scores=scores,
        median_r2=views.median_r2(ranking.block),
        solved_share=views.solved_share(ranking.block, described),
        learning_curves=views.learning_curves(scores, described),
        costs=views.costs(ranking.block),
        weight_shares=views.weight_shares(weights or {}),
        left_out=audit.left_out(rows, grid),
        unranked_folds=audit.unranked_folds(ranking, grid),
        notes=audit.run_notes(rows),
        changes=None
        if previous is None or previous.empty
        else audit.changes_since(previous, rows, grid, ranking),
        n_rows=len(rows),
        expected_rows=expected_rows,
    )


def _rank_within_models(grid: Grid, ranking: Ranking) -> dict[str, Ranking]:
    """Rank the methods of each model that has several ranked ones, the best model first."""
    by_model: dict[str, list[Arm]] = {}
    for arm in ranking.arms:
        by_model.setdefault(arm.model, []).append(arm)
    return {
        model: rank_arms(grid.select(arms), keep_all=True)
        for model, arms in by_model.items()
        if len(arms) > 1
    }
