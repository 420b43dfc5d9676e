"""The analysis in plain sentences: who leads, how sure that is, and what the reader must allow for."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from pdl_core.phrases import count, listing
from pdl_tasks.report import words
from pdl_tasks.report.compare import Comparison
from pdl_tasks.report.ranking import Ranking
from pdl_tasks.report.views import SOLVED_R2
from pdl_tasks.report.words import arm_name

if TYPE_CHECKING:
    from pdl_tasks.report.analysis import Analysis

_CONTRASTS = {  # the question, the challenger and the reference
    "pdr_vs_plain": ("Do differences help?", "PDR", "its base learner"),
    "full_vs_plain_full": ("And on all training rows?", "With no rows held out, PDR", "its base learner"),
    "weighted_vs_pdr": ("Do anchor weights help?", "Weighted PDR", "unweighted PDR"),
    "weighted_vs_full": (
        "Do weights beat more rows?",
        "Weighted PDR",
        "pdr-full (no weights, no rows held out)",
    ),
}
_TOO_FEW = "There are too few datasets to test that."


@dataclass(frozen=True)
class Verdict:
    """``label`` is ``certainty`` in a few words; ``settled`` says that the leader beats every other arm."""

    headline: str
    label: str
    settled: bool
    certainty: str
    findings: dict[str, str]  # by the question that each answers
    caveats: list[str]

    def sentences(self) -> list[str]:
        """Everything, the most important first."""
        return [self.headline, self.certainty, *self.findings.values(), *self.caveats]


def judge(analysis: "Analysis") -> Verdict:
    """Word the verdict."""
    label, settled, certainty = _certainty(analysis)
    findings = {
        _CONTRASTS[name][0]: _contrast(name, contrast.comparison)
        for name, contrast in analysis.contrasts.items()
    }
    findings |= {
        "Which weighting is best?": _weightings(analysis),
        "Who solves most problems?": _solved(analysis),
        "Do the margins agree?": _margins(analysis),
        "Does one family decide it?": _families(analysis),
        "What has changed?": _changes(analysis),
    }
    answered = {question: answer for question, answer in findings.items() if answer}
    return Verdict(_headline(analysis), label, settled, certainty, answered, _caveats(analysis))


def _headline(analysis: "Analysis") -> str:
    summary, arms = analysis.summary, analysis.ranking.arms
    if not arms:
        return "There are no scores to compare."
    best, metric = summary.iloc[0], words.metric_name(analysis.settings.metric)
    datasets = count(best["n_datasets"], "dataset")
    if len(arms) == 1:
        return f"{arm_name(arms[0])} has a mean {metric} of {words.number(best['score'])} over {datasets}."
    leaders = arms[: (summary["mean_rank"] == best["mean_rank"]).sum()]
    if len(leaders) == len(arms):
        return f"All {len(arms)} arms tie in mean rank by {metric} over {datasets}."
    if len(leaders) > 1:
        return (
            f"{listing(map(arm_name, leaders))} tie for first of {len(arms)} arms by {metric} over "
            f"{datasets}, with mean rank {best['mean_rank']:.2f}."
        )
    lead = f"{arm_name(arms[0])} ranks first of {len(arms)} arms by {metric}"
    if best["n_datasets"] == 1:
        return f"{lead} on {analysis.ranking.ranks.index[0]}, with {words.number(best['score'])}."
    return f"{lead}, with mean rank {best['mean_rank']:.2f}, and is best on {best['wins']} of {datasets}."


def _certainty(analysis: "Analysis") -> tuple[str, bool, str]:
    ranking, alpha = analysis.ranking, analysis.settings.alpha
    comparison, rivals = ranking.comparison, ranking.arms[1:]
    if not ranking.arms:
        reasons = [*analysis.left_out.sort_values("n_folds", ascending=False)["reason"]]
        reason = next(filter(None, [*reasons, *analysis.datasets["error"]]), "")
        cause = f" The main reason: {reason.splitlines()[0].rstrip('.')}." if reason else ""
        return "No result", False, f"No fold has finished with a score.{cause}"
    if not rivals:
        return "Nothing to compare", False, "No other arm has scores on the same folds, so nothing is tested."
    if (comparison.table["ties"] == comparison.table["n_datasets"]).all():
        return "All tied", False, "Every score ties on every dataset, so there is no significant difference."
    if comparison.too_few_datasets:
        family = (
            f"after Holm's correction for {comparison.n_tests:,} pairs, " if comparison.n_tests > 1 else ""
        )
        sentence = (
            f"There are too few datasets to confirm this order: {family}no Wilcoxon test can reach "
            f"α = {alpha:g} with fewer than {comparison.datasets_needed} datasets."
        )
        return "Too few datasets", False, sentence + _within_one_dataset(analysis)
    test = f"Wilcoxon with Holm's correction for {count(comparison.n_tests, 'pair')}, α = {alpha:g}"
    outcomes = ranking.outcomes()[0, 1:]
    level, ahead = ([arm_name(rivals[i]) for i in np.flatnonzero(outcomes == sign)] for sign in (0, -1))
    if not level and not ahead:
        others = arm_name(rivals[0]) if len(rivals) == 1 else f"all {len(rivals)} other ranked arms"
        sentence = f"{arm_name(ranking.arms[0])} is significantly better than {others} ({test})."
        if _n_problems(analysis) < len(ranking.ranks) and not _leads_by_family(ranking):
            return "Leads on these problems", False, sentence
        if ranking.unranked or analysis.is_unfinished:
            return "Clear lead so far", False, sentence
        return "Clear lead", True, sentence
    if not outcomes.any():
        sentence = f"{arm_name(ranking.arms[0])} is not significantly better than any other arm ({test})."
        return "No clear lead", False, sentence
    doubts = [f"cannot be told apart from {listing(level)}"] if level else []
    doubts += [f"is significantly worse than {listing(ahead)}"] if ahead else []
    sentence = (
        f"{arm_name(ranking.arms[0])} is significantly better than {(outcomes > 0).sum()} of "
        f"{count(len(rivals), 'other arm')} ({test}). It {', and '.join(doubts)}."
    )
    return "Lead not settled", False, sentence


def _n_problems(analysis: "Analysis") -> int:
    return analysis.datasets.loc[analysis.ranking.ranks.index, "problem"].nunique()


def _leads_by_family(ranking: Ranking) -> bool:
    return ranking.block.families is not None and bool((ranking.outcomes("family_better")[0, 1:] > 0).all())


def _within_one_dataset(analysis: "Analysis") -> str:
    comparison, rivals = analysis.ranking.comparison, len(analysis.ranking.arms) - 1
    if (p := comparison.p_over_folds()) is None:
        return ""
    beaten = ((p < analysis.settings.alpha) & (comparison.table["wins_a"] > 0))[:rivals].sum()
    return (
        f" On this one dataset, the first arm is {_better_than(beaten, rivals)} "
        "(corrected t-test over the folds, with Holm's correction)."
    )


def _contrast(name: str, comparison: Comparison) -> str:
    table, grid = comparison.table, comparison.grid
    metric = words.metric_name(grid.settings.metric)
    _, challenger, reference = _CONTRASTS[name]
    unit = "model" if table["method_a"].nunique() == 1 else "weighted arm"
    if unit == "model":
        challenger = challenger.replace("Weighted PDR", table["method_a"].iloc[0])
    if len(table) == 1:
        row = table.iloc[0]
        tally = _tally(row["wins_a"], row["wins_b"], row["n_datasets"], reference, "on", "dataset")
        change = words.effect(grid, row["effect"], row["effect_low"], row["effect_high"])
        change = change.replace("(", f"({words.level(grid.settings)} interval ")
        outcome = {"a": "a significant gain", "b": "a significant loss", "": "not significant"}[row["better"]]
        test = f"Tested alone, that is {outcome} ({words.p_phrase(row['p_holm'])})."
        finding = f"{challenger} {tally} with {row['model_a']}: {metric} {change}."
        if (p := comparison.p_over_folds()) is not None:
            outcome = "significant" if p[0] < grid.settings.alpha else "not significant"
            return f"{finding} Over its folds, that is {outcome} (corrected t-test, {words.p_phrase(p[0])})."
    else:
        lead = -grid.sign * table["effect"]
        tally = _tally((lead > 0).sum(), (lead < 0).sum(), len(table), reference, "on average for", unit)
        low, high = (words.effect(grid, value) for value in table["effect"].agg(["min", "max"]))
        gains, losses = ((table["better"] == side).sum() for side in "ab")
        kinds = listing(count(n, *noun) for n, *noun in ((gains, "gain"), (losses, "loss", "losses")) if n)
        outcome = f"{kinds or 'none'} {'are' if gains + losses > 1 else 'is'} significant"
        test = f"{words.capitalised(outcome)} after Holm's correction for {len(table)} tests."
        finding = f"{challenger} {tally}: {metric} {low} to {high}."
    return f"{finding} {_TOO_FEW if comparison.too_few_datasets else test}"


def _tally(wins: int, losses: int, total: int, reference: str, preposition: str, unit: str) -> str:
    verb, n = ("loses to", losses) if losses > wins else ("beats", wins) if wins else ("ties with", total)
    return f"{verb} {reference} {preposition} {n} of {count(total, unit)}"


def _weightings(analysis: "Analysis") -> str:
    if analysis.weightings is None:
        return ""
    ranking = analysis.weightings.ranking
    lowest = min(ranking.mean_ranks.values())
    leaders = [arm.method for arm, rank in ranking.mean_ranks.items() if rank == lowest]
    lead = f"{listing(leaders)} {'ranks' if len(leaders) == 1 else 'tie for'} first"
    test = f"{leaders[0]} is {_better_than((ranking.outcomes()[0] > 0).sum(), len(ranking.arms) - 1)}."
    return (
        f"Among {len(ranking.arms)} weightings, {lead}, with mean rank {lowest:.2f}. "
        f"{_TOO_FEW if ranking.comparison.too_few_datasets else test}"
    )


def _solved(analysis: "Analysis") -> str:
    if (table := analysis.solved_share).empty:
        return ""
    best = table.loc[table.groupby("noise")["estimate"].idxmax()]
    shares = (
        f"{words.percent(row.estimate, 0)} at noise {row.noise:g}"
        + (f" ({arm_name((row.model, row.method))})" if row.estimate else "")
        for row in best.itertuples()
    )
    return f"The highest share of problems with R² > {SOLVED_R2} is {listing(shares)}."


def _margins(analysis: "Analysis") -> str:
    """Ranks ignore the size of a win, so say when the sizes favour another arm."""
    grid, arms = analysis.grid, analysis.ranking.arms
    gaps = (grid.sign * analysis.summary["from_best"]).round(9)
    if len(arms) < 2 or not gaps.min() < gaps[0]:
        return ""
    nearest = int(gaps.argmin())
    theirs, firsts = (words.effect(grid, gap) for gap in analysis.summary["from_best"][[nearest, 0]])
    return (
        f"By the size of the differences, {arm_name(arms[nearest])} is ahead: its mean distance from each "
        f"dataset's best score is {theirs}, against {firsts} for {arm_name(arms[0])}."
    )


def _families(analysis: "Analysis") -> str:
    table, ranking = analysis.family_ranks, analysis.ranking
    if len(table) < 2 or analysis.grid.families is None:
        return ""
    families = analysis.grid.families[ranking.ranks.index].nunique()
    best = int(table["family_once"].round(9).argmin())
    lead = f"{arm_name(ranking.arms[best])} {'ranks first instead' if best else 'still ranks first'}"
    beaten = (ranking.outcomes("family_better")[best] > 0).sum()
    test = f", and is {_better_than(beaten, len(table) - 1)}"
    if families < ranking.comparison.datasets_needed:
        test = "" if ranking.comparison.too_few_datasets else ", but there are too few families to test that"
    return f"When each of the {families} dataset families counts once, {lead}{test}."


def _better_than(beaten: int, rivals: int) -> str:
    if not beaten:
        return "not significantly better than any other"
    return f"significantly better than {beaten} of {count(rivals, 'other')}"


def _changes(analysis: "Analysis") -> str:
    if (changes := analysis.changes) is None:
        return ""
    if not changes:
        return "No score has changed since the previous run."
    sentence = f"Since the previous run: {changes.describe()}"
    if changes.previous_best is None or len(analysis.ranking.arms) < 2:
        return f"{sentence}."
    if changes.previous_best == analysis.ranking.arms[0]:
        return f"{sentence}; the same arm ranks first."
    return f"{sentence}; {arm_name(changes.previous_best)} ranked first before."


def _caveats(analysis: "Analysis") -> list[str]:
    caveats = []
    if analysis.is_unfinished:
        caveats.append(
            f"The run is unfinished: {analysis.n_rows:,} of {analysis.expected_rows:,} results are in, "
            "so this verdict may change."
        )
    datasets, ranking = analysis.datasets, analysis.ranking
    problems = _n_problems(analysis)
    if problems < len(ranking.ranks) and len(ranking.arms) > 1:
        caveats.append(
            f"The {len(ranking.ranks)} datasets are {count(problems, 'problem')} at several sizes or noise "
            "levels. Tests across datasets count them as independent, and so overstate the evidence."
        )
    if len(analysis.left_out):
        by_status = analysis.left_out.groupby("status")["n_folds"].sum()
        kinds = listing(f"{n:,} {status}" for status, n in by_status.items())
        total = count(by_status.sum(), "result")
        caveats.append(f"Left out: {total} ({kinds}). Only matched folds are compared.")
    unusable = datasets.index[datasets["status"] != "ok"]
    stand_ins = datasets.index[datasets["source"].str.contains("stand-in")]
    dropped = analysis.unranked_folds.query("n_ranked == 0")["dataset"] if ranking.arms else []
    dropped = [name for name in dropped if name not in unusable]
    for sentence, noun, names in (
        ("{} could not be used", "dataset", unusable),
        ("A stand-in replaced the requested source of {}", "dataset", stand_ins),
        ("The ranking omits {} with no fold that every arm has", "dataset", dropped),
        ("The ranking omits {} with too few results", "arm", [arm_name(arm) for arm in ranking.unranked]),
    ):
        if len(names):
            caveats.append(f"{sentence.format(count(len(names), noun))}: {listing(names)}.")
    return caveats
