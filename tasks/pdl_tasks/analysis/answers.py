"""Each question's answer: better, worse, equivalent or undecided; and where the main change is larger."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats

from pdl_core.stats.paired import holm
from pdl_core.stats.signed_rank import datasets_needed
from pdl_tasks.analysis.compare import EFFECT, PAIR, Comparison, compare
from pdl_tasks.analysis.grid import Grid, Role
from pdl_tasks.analysis.questions import find_questions
from pdl_tasks.analysis.ranking import Ranking

CHANGE = ["change_pct", "change_pct_low", "change_pct_high"]
ANSWERS = ("better", "equivalent", "undecided", "worse")
_FEWEST_FOR_A_TREND = 6


@dataclass(frozen=True)
class Answers:
    """What the scores say to a report's questions.

    Attributes
    ----------
    table : DataFrame
        The rows of ``answers.csv``, the main question first. ``change_pct`` is the change of a against b in
        percent of an error, or 100 times the difference of a score such as R². ``answer`` is ``equivalent``
        if its interval lies within the margin; else ``better`` or ``worse`` if ``p_holm`` is below alpha; else
        ``undecided``, with ``datasets_needed``. ``wins`` and ``losses`` count a's datasets.
    n_tests : int
        The number of tests that ``p_holm`` corrects for.
    is_picked : bool
        Whether nothing was asked, so that the best arm is set against the next, as one of all pairs.
    by_family : float
        If the main answer is better or worse, its effect when a family of datasets counts once; else NaN.
    changes : DataFrame
        For the main question, a row per dataset: its ``change``, ``n_rows``, ``n_features`` and ``nominal_share``.
    trends : DataFrame
        For each of those three that varies over at least 6 datasets, Kendall's ``tau`` with the change, and
        its ``p_value`` and ``p_holm``.
    """

    table: pd.DataFrame
    n_tests: int
    is_picked: bool
    by_family: float
    changes: pd.DataFrame
    trends: pd.DataFrame


def answer(grid: Grid, ranking: Ranking, described: pd.DataFrame) -> Answers:
    """Test the declared or implied questions as one Holm family. The grid's arms are in rank order."""
    settings, pairs = grid.settings, find_questions(grid)
    is_picked = not (pairs or settings.compare or settings.against)
    comparison = ranking.comparison if is_picked else compare(grid, pairs)
    asked = comparison.table.head(1 if is_picked else len(pairs)).dropna(subset="effect")
    table = _decide(comparison, asked)
    if not settings.compare:  # for each reference, the most successful arm first
        place = {Role.PDR_FULL: 0, Role.PDR: 1}
        order = {
            "reference": [place.get(grid.role(method), 2) for method in table["method_b"]],
            "is_not_better": table["answer"] != "better",
            "change": (grid.effect_sign * table["change_pct"]).round(9),
        }
        table = table.loc[pd.DataFrame(order).sort_values([*order], kind="stable").index]
    changes = _changes(grid, comparison.effects[table.index[:1]], described)
    main = table.head(1).query("answer in ('better', 'worse')").index
    by_family = asked.reindex(main, columns=["family_effect"])["family_effect"].mean()
    table = table.reset_index(drop=True)
    return Answers(table, comparison.n_tests, is_picked, by_family, changes, _trends(changes))


def _decide(comparison: Comparison, asked: pd.DataFrame) -> pd.DataFrame:
    grid, settings = comparison.grid, comparison.grid.settings
    effects, p = comparison.effects[asked.index], comparison.p_unadjusted
    is_within = (asked["effect_low"] >= -settings.margin) & (asked["effect_high"] <= settings.margin)
    answers = (
        asked["better"].map({"a": "better", "b": "worse", "": "undecided"}).mask(is_within, "equivalent")
    )
    needed = pd.Series(np.nan, asked.index)
    for index in asked.index[answers == "undecided"]:
        n_tests = max(1, int((p >= p[index]).sum()))  # the factor that Holm gives this test
        needed[index] = datasets_needed(
            effects[index].dropna().to_numpy(), settings.margin, settings.alpha, n_tests
        )
    table = asked[PAIR].copy()
    table[CHANGE] = 100 * asked[EFFECT].to_numpy()
    return table.assign(
        p_value=p[asked.index],
        p_holm=asked["p_verdict"],
        n_datasets=effects.count().astype(int),
        answer=answers,
        datasets_needed=needed.astype("Int64"),
        wins=(grid.effect_sign * effects < 0).sum(),
        losses=(grid.effect_sign * effects > 0).sum(),
    )


def _changes(grid: Grid, effects: pd.DataFrame, described: pd.DataFrame) -> pd.DataFrame:
    sizes = described.assign(nominal_share=described["n_nominal"] / described["n_features"])
    sizes = sizes.loc[grid.datasets].groupby("problem")[["n_rows", "n_features", "nominal_share"]].mean()
    change = effects.mean(axis=1).dropna()
    change = np.expm1(change) if grid.uses_ratios else change
    return change.to_frame("change").join(sizes).rename_axis("dataset")


def _trends(changes: pd.DataFrame) -> pd.DataFrame:
    tests = {}
    for name in changes.columns[1:]:
        known = changes[["change", name]].dropna().round(12)
        if len(known) >= _FEWEST_FOR_A_TREND and known.nunique().min() > 1:
            tests[name] = tuple(stats.kendalltau(known[name], known["change"]))
    table = pd.DataFrame.from_dict(tests, "index", float, ["tau", "p_value"]).rename_axis("property")
    return table.assign(p_holm=holm(table["p_value"].to_numpy()))
