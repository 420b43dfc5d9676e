"""The comparisons that the weighted-PDL paper plans in advance, and those that its protocol leaves out."""

from dataclasses import dataclass

import pandas as pd

from pdl_tasks.analysis.compare import Comparison, compare
from pdl_tasks.analysis.grid import WEIGHTED_ROLES, Grid, Role
from pdl_tasks.analysis.ranking import Ranking, average_models, most_methods, rank_arms

_PAPERS_WEIGHTING = "L2"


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


def rank_weightings(grid: Grid) -> Weightings | None:
    """Rank the weightings that hold out validation rows, if some model ran two or more."""
    methods = most_methods(grid.arms_in(Role.WEIGHTED))
    if len(methods) < 2:
        return None
    averaged, models = average_models(grid, methods)
    ranking = rank_arms(averaged)
    return Weightings(ranking, models) if len(ranking.arms) > 1 else None


def planned_contrasts(grid: Grid) -> dict[str, Contrast]:
    """The contrasts that the grid's methods allow, by name; each has a row per model or weighted arm."""
    weighted = grid.arms_in(*WEIGHTED_ROLES)
    papers_choice = [
        arm for arm in grid.arms_in(Role.WEIGHTED) if grid.weighting(arm.method) == _PAPERS_WEIGHTING
    ]
    own = [arm for arm in grid.arms_in(Role.WEIGHTED) if grid.methods[arm.method].own]
    plans = {
        "pdr_vs_plain": (grid.arms_in(Role.PDR), Role.PLAIN),
        "full_vs_plain_full": (grid.arms_in(Role.PDR_FULL), Role.PLAIN_FULL),
        "local_vs_full": (grid.arms_in(Role.LOCAL), Role.PDR_FULL),
        "weighted_vs_pdr": (papers_choice or weighted, Role.PDR),
        "own_vs_pdr": (own if papers_choice else [], Role.PDR),
        "weighted_vs_full": (weighted, Role.PDR_FULL),
    }
    contrasts = {}
    for name, (challengers, role) in plans.items():
        references = {arm.model: arm for arm in grid.arms_in(role)}
        comparison = compare(
            grid, [(arm, references[arm.model]) for arm in challengers if arm.model in references]
        )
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
