"""The verdict's answers to single questions. Each leads with mean ranks, and says where the margins disagree."""

import numpy as np
import pandas as pd

from pdl_core.phrases import count, listing
from pdl_tasks.analysis import words
from pdl_tasks.analysis.compare import Comparison
from pdl_tasks.analysis.grid import Role
from pdl_tasks.analysis.statistics import Statistics
from pdl_tasks.analysis.views import SOLVED_R2
from pdl_tasks.analysis.words import arm_name

WHAT_CHANGED = "What has changed?"
_CONTRASTS = {  # the question, the challenger (None: its method) and the reference
    "pdr_vs_plain": ("Do differences help?", "PDR", "its base learner"),
    "full_vs_plain_full": ("And on all training rows?", "With no rows held out, PDR", "its base learner"),
    "local_vs_full": ("Do local pairs help?", None, "pdr-full (all pairs)"),
    "weighted_vs_pdr": ("Do anchor weights help?", None, "unweighted PDR"),
    "own_vs_pdr": ("Do your own weights help?", None, "unweighted PDR"),
    "weighted_vs_full": ("Do weights beat more rows?", None, "pdr-full (no weights, no rows held out)"),
}
_SEVERAL = {"own_vs_pdr": "PDR with your own weights"}
_TOO_FEW = "There are too few datasets to test that."


def findings(found: Statistics) -> dict[str, str]:
    """The answers that these results allow, by question."""
    answers = {"Do the margins agree?": _margins(found)}
    answers |= {
        _CONTRASTS[name][0]: _contrast(found, name, contrast.comparison)
        for name, contrast in found.contrasts.items()
    }
    answers |= {
        "Which weighting is best?": _weightings(found),
        "Who solves most problems?": _solved(found),
        "Does one family decide it?": _families(found),
        WHAT_CHANGED: _changes(found),
    }
    return {question: answer for question, answer in answers.items() if answer}


def _contrast(found: Statistics, name: str, comparison: Comparison) -> str:
    table, (_, challenger, reference) = comparison.table, _CONTRASTS[name]
    ranks = found.ranking.mean_ranks
    by_rank = np.sign([ranks.get(b, np.nan) - ranks.get(a, np.nan) for a, b in comparison.pairs])
    by_rank = np.where(np.isnan(by_rank), np.sign(table["wins_a"] - table["wins_b"]), by_rank)
    by_size = np.sign(-comparison.grid.sign * table["effect"].to_numpy())
    is_one_method = table["method_a"].nunique() == 1
    challenger = challenger or (
        table["method_a"].iloc[0] if is_one_method else _SEVERAL.get(name, "Weighted PDR")
    )
    if len(table) == 1:
        return f"{challenger} {_place(by_rank[0])} {reference} {_one_pair(comparison, by_rank[0] * by_size[0] < 0)}"
    side = np.sign(by_rank.sum()) or np.abs(by_rank).max()
    n, total = (by_rank == side).sum(), count(len(table), "model" if is_one_method else "weighted arm")
    low, high = (words.effect(comparison.grid, value) for value in table["effect"].agg(["min", "max"]))
    finding = f"{challenger} {_place(side)} {reference} for {n} of {total}"
    sizes = f"{words.metric_name(found.settings.metric)} {low} to {high}"
    if (by_rank * by_size < 0).any():
        finding += (
            f". The sizes of the differences disagree for {(by_rank * by_size < 0).sum()}: on average "
            f"{(by_size > 0).sum()} of {len(table)} are better"
        )
    return f"{finding} ({sizes}). {_significant_ones(comparison)}"


def _place(side: float) -> str:
    return "ranks above" if side > 0 else "ranks below" if side < 0 else "ties in rank with"


def _one_pair(comparison: Comparison, disagree: bool) -> str:
    row, grid = comparison.table.iloc[0], comparison.grid
    change = words.effect(grid, row["effect"], row["effect_low"], row["effect_high"], named=True)
    change = f"{words.metric_name(grid.settings.metric)} {change}"
    finding = f"with {row['model_a']}"
    if not comparison.over_folds:
        finding += f", and wins on {row['wins_a']} of {count(row['n_datasets'], 'dataset')}"
    finding += f". The sizes of the differences disagree: {change}." if disagree else f": {change}."
    if comparison.untestable:
        return f"{finding} {_TOO_FEW}"
    outcome = {"a": "a significant gain", "b": "a significant loss", "": "not significant"}[row["better"]]
    test = "Over its folds" if comparison.over_folds else "Tested alone"
    although = ", although the interval excludes 0" if comparison.unconfirmed[0] else ""
    return f"{finding} {test}, that is {outcome} ({words.p_phrase(row['p_verdict'])}){although}."


def _significant_ones(comparison: Comparison) -> str:
    if comparison.untestable:
        return _TOO_FEW
    gains, losses = ((comparison.table["better"] == side).sum() for side in "ab")
    kinds = listing(count(n, *noun) for n, *noun in ((gains, "gain"), (losses, "loss", "losses")) if n)
    outcome = f"{kinds or 'None'} {'are' if gains + losses > 1 else 'is'} significant"
    return f"{outcome} after Holm's correction for {count(comparison.n_tests, 'test')}."


def _weightings(found: Statistics) -> str:
    if found.weightings is None:
        return ""
    ranking = found.weightings.ranking
    among, defeats = f"Among {len(ranking.arms)} weightings", ranking.comparison.defeats()
    leaders = [arm for arm in ranking.firsts if all(loser != arm for _, loser in defeats)]
    if not leaders:
        rivals = listing(winner.method for winner, loser in defeats if loser == ranking.arms[0])
        first = ranking.arms[0].method
        return f"{among}, none leads: {first} has the best mean rank, but loses significantly to {rivals}."
    lead = f"{listing(arm.method for arm in leaders)} {'ranks' if len(leaders) == 1 else 'tie for'} first"
    beaten = (ranking.outcomes()[ranking.arms.index(leaders[0])] > 0).sum()
    test = f"{leaders[0].method} is {_better_than(beaten, len(ranking.arms) - 1)}."
    return (
        f"{among}, {lead}, with mean rank {ranking.means[0]:.2f} among them. "
        f"{_TOO_FEW if ranking.comparison.untestable else test}{_gain(found, leaders[0].method)}"
    )


def _gain(found: Statistics, method: str) -> str:
    """How much the first weighting gains over none, which gains more, and whose gain is significant."""
    if found.gains is None:
        return ""
    grid, table = found.gains.grid, found.gains.overall.dropna(subset="change_pct").set_index("method")
    changes = table.loc[[grid.role(name) is Role.WEIGHTED for name in table.index], "change_pct"] / 100
    if method not in changes:
        return ""
    sentence = (
        f" Against {table.loc[method, 'reference']}, its {words.metric_name(grid.settings.metric)} is "
        f"{words.effect(grid, changes[method])}"
    )
    if changes.round(9).min() < changes.round(9)[method]:
        sentence += f"; by that measure {changes.idxmin()} is ahead, with {words.effect(grid, changes.min())}"
    if helpful := [name for name in changes.index[changes < 0] if name in found.gains.significant]:
        sentence += f". The gain is significant for {listing(helpful)}, after Holm's correction"
    return f"{sentence}."


def _solved(found: Statistics) -> str:
    if (table := found.solved_share).empty:
        return ""
    best = table.loc[table.groupby("noise")["estimate"].idxmax()]
    shares = (
        f"{words.percent(row.estimate, 0)} at noise {row.noise:g}"
        + (f" ({arm_name((row.model, row.method))})" if row.estimate else "")
        for row in best.itertuples()
    )
    return f"The highest share of problems with R² > {SOLVED_R2} is {listing(shares)}."


def _margins(found: Statistics) -> str:
    """Ranks ignore the size of a win, so say when the sizes favour another arm."""
    grid, arms = found.grid, found.ranking.arms
    if len(arms) < 2:
        return ""
    effects: pd.Series = found.ranking.against_first()["effect"]
    if not (grid.sign * effects).min() < -found.settings.tie_tolerance:
        return ""
    nearest = int((grid.sign * effects).idxmin())
    return (
        f"By the size of the differences, {arm_name(arms[nearest + 1])} is ahead: its "
        f"{words.metric_name(grid.settings.metric)} is on average {words.effect(grid, effects[nearest])} against "
        f"{arm_name(arms[0])}. Ranks count wins, however small or large."
    )


def _families(found: Statistics) -> str:
    table, ranking = found.family_ranks, found.ranking
    if len(table) < 2 or found.grid.families is None:
        return ""
    families = found.grid.families[ranking.ranks.index].nunique()
    best = int(table["family_once"].argmin())
    outcomes, once = (
        ranking.outcomes("family_better")[best],
        f"When each of the {families} dataset families counts once",
    )
    if (outcomes < 0).any() or not (best or found.leaders):
        return f"{once}, no arm leads."
    lead = f"{arm_name(ranking.arms[best])} {'ranks first instead' if best else 'still ranks first'}"
    test = f", and is {_better_than((outcomes > 0).sum(), len(table) - 1)}"
    if families < ranking.comparison.datasets_needed:
        test = "" if ranking.comparison.untestable else ", but there are too few families to test that"
    return f"{once}, {lead}{test}."


def _better_than(beaten: int, rivals: int) -> str:
    if not beaten:
        return "not significantly better than any other"
    return f"significantly better than {beaten} of {count(rivals, 'other')}"


def _changes(found: Statistics) -> str:
    changes, n_open = found.changes, len(found.timeline.regressions) if found.timeline else 0
    if not changes and n_open:
        return f"{count(n_open, 'regression')} {'is' if n_open == 1 else 'are'} still open."
    if not changes:
        return "" if changes is None else "No score has changed since the previous run."
    sentence = f"Since the previous run: {changes.describe()}"
    if changes.previous_best is None or len(found.ranking.arms) < 2:
        return f"{sentence}."
    if changes.previous_best == found.ranking.arms[0]:
        return f"{sentence}; the same arm has the best mean rank."
    return f"{sentence}; {arm_name(changes.previous_best)} had the best mean rank before."
