"""The analysis in plain sentences: who leads, how sure that is, and what the reader must allow for."""

from dataclasses import dataclass

from pdl_core.phrases import count, listing
from pdl_tasks.analysis import words
from pdl_tasks.analysis.findings import findings
from pdl_tasks.analysis.statistics import Statistics
from pdl_tasks.analysis.words import arm_name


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


def judge(found: Statistics) -> Verdict:
    """Word the verdict."""
    return Verdict(
        _headline(found), *(_without_a_lead(found) or _lead(found)), findings(found), _caveats(found)
    )


def _headline(found: Statistics) -> str:
    ranking, leaders = found.ranking, found.leaders
    if not (arms := ranking.arms):
        return "There are no scores to compare."
    metric, datasets = words.metric_name(found.settings.metric), count(len(ranking.ranks), "dataset")
    if not leaders:
        return f"No arm leads by {metric} over {datasets}."
    best = found.summary.iloc[arms.index(leaders[0])]
    if len(arms) == 1:
        return f"{arm_name(arms[0])} has a mean {metric} of {words.number(best['score'])} over {datasets}."
    if len(leaders) == len(arms):
        return f"All {len(arms)} arms tie in mean rank by {metric} over {datasets}."
    if len(leaders) > 1:
        return (
            f"{listing(map(arm_name, leaders))} tie for first of {len(arms)} arms by {metric} over "
            f"{datasets}, with mean rank {best['mean_rank']:.2f}."
        )
    lead = f"{arm_name(leaders[0])} ranks first of {len(arms)} arms by {metric}"
    if len(ranking.ranks) == 1:
        return f"{lead} on {ranking.ranks.index[0]}, with {words.number(best['score'])}."
    own = (
        datasets
        if best["n_datasets"] == len(ranking.ranks)
        else f"its {count(best['n_datasets'], 'dataset')}"
    )
    return f"{lead}, with mean rank {best['mean_rank']:.2f}, and is best on {best['wins']} of {own}."


def _without_a_lead(found: Statistics) -> tuple[str, bool, str] | None:
    """The certainty, where there is no lead to test."""
    ranking, comparison = found.ranking, found.ranking.comparison
    if not ranking.arms:
        reasons = [*found.left_out.sort_values("n_folds", ascending=False)["reason"]]
        reason = next(filter(None, [*reasons, *found.datasets["error"]]), "")
        cause = f" The main reason: {reason.splitlines()[0].rstrip('.')}." if reason else ""
        return "No result", False, f"No fold has finished with a score.{cause}"
    if not found.leaders:
        first = ranking.arms[0]
        rivals = [
            arm_name(arm) + (" (unranked, for too few results)" if arm in ranking.unranked else "")
            for arm in found.beaten_by[first]
        ]
        sentence = (
            f"{listing(rivals)} {'is' if len(rivals) == 1 else 'are'} significantly better than "
            f"{arm_name(first)}, which has the best mean rank ({ranking.means[0]:.2f})."
        )
        if all(loser != first for _, loser in comparison.defeats()):
            sentence += " That is by a test of fewer pairs, or of dataset families, not by the ranking's own."
        return "Ranks and tests disagree", False, sentence
    if len(ranking.arms) == 1:
        return "Nothing to compare", False, "No other arm has scores on the same folds, so nothing is tested."
    if (comparison.table["ties"] == comparison.table["n_datasets"]).all():
        return "All tied", False, "Every score ties on every dataset, so there is no significant difference."
    if comparison.untestable:
        family = f"after Holm's correction for {comparison.n_tests:,} pairs, " * (comparison.n_tests > 1)
        why = (
            "one dataset needs several folds, or repeated splits with their sizes, for a test"
            if comparison.over_folds
            else f"{family}no Wilcoxon test can reach α = {found.settings.alpha:g} with fewer than "
            f"{comparison.datasets_needed} datasets"
        )
        return "Too few datasets", False, f"There are too few datasets to confirm this order: {why}."
    return None


def _lead(found: Statistics) -> tuple[str, bool, str]:
    ranking, leader = found.ranking, found.leaders[0]
    place, name, test = ranking.arms.index(leader), arm_name(leader), words.test_name(ranking.comparison)
    rivals = [arm for arm in ranking.arms if arm != leader]
    outcomes = dict(zip(ranking.arms, ranking.outcomes()[place], strict=True))
    level = [arm_name(arm) for arm in rivals if not outcomes[arm]]
    scope = (
        " There are too few datasets to say the same of other data." if ranking.comparison.over_folds else ""
    )
    if len(level) == len(rivals):
        return "No clear lead", False, f"{name} is not significantly better than any other arm ({test})."
    if level:
        sentence = (
            f"{name} is significantly better than {len(rivals) - len(level)} of "
            f"{count(len(rivals), 'other arm')} ({test}). It cannot be told apart from {listing(level)}."
        )
        return "Lead not settled", False, sentence + scope
    others = arm_name(rivals[0]) if len(rivals) == 1 else f"all {len(rivals)} other ranked arms"
    sentence = f"{name} is significantly better than {others} ({test}).{scope}"
    if found.n_problems < len(ranking.ranks) and not (
        ranking.block.families is not None and ranking.outcomes("family_better")[place].sum() == len(rivals)
    ):
        return "Leads on these problems", False, sentence
    if ranking.unranked or found.is_unfinished:
        return "Clear lead so far", False, sentence
    return "Clear lead on this dataset" if scope else "Clear lead", True, sentence


def _caveats(found: Statistics) -> list[str]:
    caveats = []
    if found.is_unfinished:
        caveats.append(
            f"The run is unfinished: {found.n_rows:,} of {found.expected_rows:,} results are in, "
            "so this verdict may change."
        )
    datasets, ranking = found.datasets, found.ranking
    if found.n_problems < len(ranking.ranks) and len(ranking.arms) > 1:
        caveats.append(
            f"The {len(ranking.ranks)} datasets are {count(found.n_problems, 'problem')} at several sizes or "
            "noise levels. Tests across datasets count them as independent, and so overstate the evidence."
        )
    single = [contrast.comparison for contrast in found.contrasts.values() if len(contrast.table) == 1]
    if found.grid.has_units and any(part.unconfirmed[0] and not part.untestable for part in single):
        advice = " Report with --metric mae_std to test without units." * ("mae_std" in found.grid.measures)
        caveats.append(
            "Intervals and tests can disagree: percentages have no units, while Wilcoxon's test on "
            f"{words.metric_name(found.settings.metric)} gives more weight to datasets with large targets.{advice}"
        )
    if len(found.left_out):
        by_status = found.left_out.groupby("status")["n_folds"].sum()
        kinds = listing(f"{n:,} {status}" for status, n in by_status.items())
        total = count(by_status.sum(), "result")
        caveats.append(f"Left out: {total} ({kinds}). Only matched folds are compared.")
    unusable = datasets.index[datasets["status"] != "ok"]
    dropped = found.unranked_folds.query("n_ranked == 0")["dataset"] if ranking.arms else []
    gappy = ranking.ranks.index[ranking.ranks.isna().any(axis=1)]
    for sentence, noun, names in (
        ("{} could not be used", "dataset", unusable),
        ("A stand-in replaced the requested source of {}", "dataset", datasets.index[datasets["stand_in"]]),
        ("Mean ranks allow for the arms that are missing from {}", "dataset", gappy),
        (
            "The ranking omits {} with no arms to compare",
            "dataset",
            [n for n in dropped if n not in unusable],
        ),
        ("The ranking omits {} with too few results", "arm", [arm_name(arm) for arm in ranking.unranked]),
    ):
        if len(names):
            caveats.append(f"{sentence.format(count(len(names), noun))}: {listing(names)}.")
    return caveats
