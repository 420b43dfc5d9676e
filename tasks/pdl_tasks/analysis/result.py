"""The one result object that every sentence, table and figure of a report is drawn from."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike

import pandas as pd

from pdl_core.arrays import FloatArray
from pdl_core.evaluation.methods import Method, method_table
from pdl_core.stats import AnalysisSettings
from pdl_tasks.analysis import audit, verdict, views
from pdl_tasks.analysis.answers import Answers, answer
from pdl_tasks.analysis.compare import compare
from pdl_tasks.analysis.contrasts import Contrast, Weightings, planned_contrasts, rank_weightings
from pdl_tasks.analysis.copies import find_copies
from pdl_tasks.analysis.gains import GAIN_COLUMNS, Gains, gains_over_pdr
from pdl_tasks.analysis.grid import ARM, KEY, Arm, Grid, tidy
from pdl_tasks.analysis.ranking import Ranking, rank_arms
from pdl_tasks.analysis.scores_file import read_scores
from pdl_tasks.analysis.timeline import Timeline, timeline
from pdl_tasks.history import History

_DEFAULTS = AnalysisSettings()
_PER_DATASET_ROWS = 250_000


@dataclass(frozen=True)
class Analysis:
    """What a table of scores says.

    ``answers``, ``pairwise``, ``per_dataset`` and the attributes below are for callers. The others serve the
    report's own pages, and may change.

    Attributes
    ----------
    settings : AnalysisSettings
    verdict : list of str
        The answer in at most five sentences and 90 words, the main one first.
    remarks : list of str
        What does not count towards it, such as copies of a dataset.
    summary : DataFrame
        The rows of ``ranks.csv``: one per ranked arm, in order of mean rank.
        The columns are ``model``, ``method``, ``mean_rank``, ``mean_rank_in_model``, ``nmae``, ``score`` (the
        metric's mean over datasets), ``wins`` (datasets where it is best, alone or tied), ``n_datasets``,
        ``near_best`` (datasets where it is within 5% of the best), ``from_best`` (its mean distance from each
        dataset's best score), ``leader`` (it has the best mean rank, and no arm is significantly better),
        ``weighting``, ``seconds``, ``anchor_share``, and the change in error against unweighted PDR:
        ``reference``, ``change_pct`` with its ``_low`` and ``_high``, ``change_p`` and ``change_p_holm``.
    """

    settings: AnalysisSettings
    verdict: list[str]
    remarks: list[str]
    summary: pd.DataFrame
    questions: Answers
    grid: Grid
    grid_with_copies: Grid
    ranking: Ranking
    model_rankings: dict[str, Ranking]
    weightings: Weightings | None
    contrasts: dict[str, Contrast]
    gains: Gains | None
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
    timeline: Timeline | None
    n_rows: int
    validation: float | None

    @property
    def answers(self) -> pd.DataFrame:
        """The rows of ``answers.csv``: one per question, the main one first."""
        return self.questions.table

    @property
    def warnings(self) -> list[str]:
        """The open regressions, in sentences."""
        return self.timeline.warnings if self.timeline else []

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
    def lists_every_pair(self) -> bool:
        """Whether ``per_dataset`` holds every pair of arms."""
        return (
            self.settings.all_pairs or self.ranking.comparison.table["n_datasets"].sum() <= _PER_DATASET_ROWS
        )

    @property
    def per_dataset(self) -> pd.DataFrame:
        """The tests within datasets, copies too, a row per dataset and pair of arms.

        Past 250,000 rows, only the pairs that share a model, share a method or include the best arm.
        """
        comparison = self.ranking.comparison
        if len(self.grid_with_copies.datasets) > len(self.grid.datasets):
            comparison = compare(self.grid_with_copies, comparison.pairs)
        if self.lists_every_pair:
            return comparison.per_dataset()
        best = self.ranking.arms[0]
        return comparison.per_dataset(
            [a == best or a.model == b.model or a.method == b.method for a, b in comparison.pairs]
        )


def analyse(
    results: pd.DataFrame | str | PathLike[str],
    settings: AnalysisSettings = _DEFAULTS,
    *,
    datasets: pd.DataFrame | None = None,
    weights: Mapping[tuple[str, str], FloatArray] | None = None,
    previous: pd.DataFrame | None = None,
    expected_rows: int | None = None,
    methods: Mapping[str, Method] | None = None,
    history: History | None = None,
    validation: float | None = None,
) -> Analysis:
    """Answer the question in ``settings``, and rank and test all arms.

    Parameters
    ----------
    results : DataFrame or path
        Any table of scores that ``pdlab report --table`` takes: long, with the metric and ``model`` or
        ``method``; or wide, with a column per arm. The other columns of ``results.parquet`` are used where
        present.
    settings : AnalysisSettings
    datasets : DataFrame, optional
        A row per ``dataset``, with any of the columns of ``datasets.parquet``.
    weights : mapping from (model, method) to an array of shape (n,), optional
        A sample of anchor weights, each times the number of anchors.
    previous : DataFrame, optional
        The results of the run before, to say what changed.
    expected_rows : int, optional
        The number of rows in a finished run.
    methods : mapping from a method's name to its Method, optional
        What each method does; by default, the built-in table. Any other method counts as the user's own.
    history : History, optional
        The experiment's earlier runs and open regressions.
    validation : float, optional
        The share of each training fold that was held out to learn weights.

    Raises
    ------
    InputError
        If a needed column is absent, an error is negative, one fold of one arm has two different scores, or
        the question names no arm.

    Examples
    --------
    >>> scores = pd.DataFrame({"dataset": [*"abcdef"], "Ridge": [8, 7, 18, 29, 35, 47], "KNN": [9, 9, 21, 31, 44, 49]})
    >>> analyse(scores.melt("dataset", None, "model", "mae")).answers.loc[0, ["model_a", "answer"]].tolist()
    ['Ridge', 'better']
    """
    if not isinstance(results, pd.DataFrame) or (len(results) and not set(KEY) <= set(results)):
        results = read_scores(results, settings)
    rows, described = tidy(results, settings), views.describe_datasets(datasets, results)
    coverage = verdict.coverage(rows, described, expected_rows)
    if len(rows) and not coverage:
        settings.check_arms(Arm(*arm) for arm in rows[ARM].drop_duplicates().to_numpy())
    methods = method_table() if methods is None else methods
    grid = with_copies = Grid.from_rows(rows, settings, methods, described)
    if copies := find_copies(with_copies, described):
        grid = Grid.from_rows(rows[~rows["dataset"].isin(copies)], settings, methods, described)
    ranking = rank_arms(grid)
    grid = grid.select(ranking.arms + ranking.unranked)
    questions = answer(grid, ranking, described)
    in_models, gains = _rank_within_models(grid, ranking), gains_over_pdr(grid, questions.table)
    scores, costs = views.dataset_scores(with_copies.select(grid.arms), ranking), views.costs(ranking)
    left_out = audit.left_out(rows, with_copies)
    reasons = [*left_out.sort_values("n_folds", ascending=False)["reason"], *described["error"]]
    failure = next(filter(None, reasons), "").partition("\n")[0]
    has_previous = previous is not None and len(previous)
    return Analysis(
        settings=settings,
        verdict=verdict.verdict(questions, ranking, grid, coverage, failure),
        remarks=verdict.remarks(ranking, grid, described, copies),
        summary=_summary(ranking, in_models, costs, gains),
        questions=questions,
        grid=grid,
        grid_with_copies=with_copies,
        ranking=ranking,
        model_rankings=in_models,
        weightings=rank_weightings(grid),
        contrasts=planned_contrasts(grid),
        gains=gains,
        datasets=described,
        family_ranks=views.family_ranks(ranking),
        scores=scores,
        median_r2=views.median_r2(ranking.block),
        solved_share=views.solved_share(ranking.block, described),
        learning_curves=views.learning_curves(scores, described),
        costs=costs,
        weight_shares=views.weight_shares(weights or {}, grid),
        left_out=left_out,
        unranked_folds=audit.unranked_folds(ranking, grid),
        notes=audit.run_notes(rows),
        changes=audit.changes_since(previous, rows, grid, ranking) if has_previous else None,
        timeline=None if history is None else timeline(history),
        n_rows=len(rows),
        validation=validation,
    )


def _rank_within_models(grid: Grid, ranking: Ranking) -> dict[str, Ranking]:
    """Rank the methods of each model that has several ranked ones, the best model first."""
    by_model: dict[str, list[Arm]] = {}
    for arm in ranking.arms:
        by_model.setdefault(arm.model, []).append(arm)
    return {model: rank_arms(grid.select(arms)) for model, arms in by_model.items() if len(arms) > 1}


def _summary(
    ranking: Ranking, in_models: dict[str, Ranking], costs: pd.DataFrame, gains: Gains | None
) -> pd.DataFrame:
    """The ranking's own summary, with what the other statistics say of each arm."""
    arms, table, losers = ranking.arms, ranking.summary(), ranking.comparison.losers()
    in_model = {arm: rank for part in in_models.values() for arm, rank in part.mean_ranks.items()}
    ranks = [in_model.get(arm, math.nan) if arm.model in in_models else 1.0 for arm in arms]
    table.insert(3, "mean_rank_in_model", ranks)
    is_unbeaten = pd.Series([arm not in losers for arm in arms], dtype=bool)
    table["leader"] = is_unbeaten & (ranking.means == ranking.means.min())
    table["weighting"] = pd.Series([ranking.block.weighting(arm.method) for arm in arms], dtype=str)
    table = table.join(costs[["seconds", "anchor_share"]])
    if gains is None:
        return table.assign(reference="", **dict.fromkeys(GAIN_COLUMNS, math.nan))
    return table.merge(gains.by_arm, "left", ARM).fillna({"reference": ""})
