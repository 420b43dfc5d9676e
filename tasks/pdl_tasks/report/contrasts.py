"""The comparisons that the weighted-PDL paper plans in advance, and those that its protocol leaves out."""

from dataclasses import dataclass

import pandas as pd

from pdl_tasks.report.compare import Comparison, compare
from pdl_tasks.report.grid import Arm, Grid
from pdl_tasks.report.ranking import Ranking, average_models, rank_arms


@dataclass(frozen=True)
class Contrast:
    """Challengers (a) against references (b), as one Holm family.

    ``table`` is the comparison's, with the paper's means and standard errors over datasets.
    """

    comparison: Comparison
    table: pd.DataFrame


@dataclass(frozen=True)
class Weightings:
    """The weightings ranked among themselves (the paper's figure 3), on scores averaged over ``models``."""

    ranking: Ranking
    models: list[str]


def is_weighted(method: str) -> bool:
    """Whether a method is PDR with learned anchor weights."""
    return method.startswith("pdr-") and method != "pdr-full"


def rank_weightings(grid: Grid) -> Weightings | None:
    """Rank the weightings that hold out validation rows, if some model ran two or more."""
    by_model: dict[str, list[str]] = {}
    for model, method in grid.arms:
        if is_weighted(method) and not method.endswith("-cv"):
            by_model.setdefault(model, []).append(method)
    methods = max(by_model.values(), key=len, default=[])
    if len(methods) < 2:
        return None
    averaged, models = average_models(grid, methods)
    ranking = rank_arms(averaged)
    return Weightings(ranking, models) if len(ranking.arms) > 1 else None


def planned_contrasts(grid: Grid) -> dict[str, Contrast]:
    """The contrasts that the grid's methods allow, by name; each has a row per model or weighted arm."""
    weighted = [arm for arm in grid.arms if is_weighted(arm.method)]
    papers_choice = [arm for arm in weighted if arm.method == "pdr-L2"]
    plans = {
        "pdr_vs_plain": ([arm for arm in grid.arms if arm.method == "pdr"], "plain"),
        "full_vs_plain_full": ([arm for arm in grid.arms if arm.method == "pdr-full"], "plain-full"),
        "weighted_vs_pdr": (papers_choice or weighted, "pdr"),
        "weighted_vs_full": (weighted, "pdr-full"),
    }
    contrasts = {}
    for name, (challengers, reference) in plans.items():
        pairs = [(arm, Arm(arm.model, reference)) for arm in challengers]
        comparison = compare(grid, [pair for pair in pairs if pair[1] in grid.arms])
        pairs = [pair for pair, n in zip(comparison.pairs, comparison.table["n_datasets"], strict=True) if n]
        if pairs:
            contrasts[name] = _contrast(compare(grid, pairs))
    return contrasts


def _contrast(comparison: Comparison) -> Contrast:
    grid, table = comparison.grid, comparison.table.copy()
    for measure in dict.fromkeys((grid.settings.metric, "mae_std", "nmae")):
        if measure in grid.measures:
            for side, means in zip("ab", map(pd.DataFrame, comparison.means(measure)), strict=True):
                table[f"mean_{measure}_{side}"], table[f"sem_{measure}_{side}"] = means.mean(), means.sem()
    return Contrast(comparison, table)
