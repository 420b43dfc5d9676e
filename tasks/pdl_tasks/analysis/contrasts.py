"""The comparisons in the weighted-PDL paper's tables, and their counterparts with no rows held out."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pdl_tasks.analysis.compare import Comparison, compare, mean_of
from pdl_tasks.analysis.grid import WEIGHTED_ROLES, Arm, Grid, Role
from pdl_tasks.analysis.ranking import Ranking, rank_arms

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
    """Rank the weightings of the model that has the most, on scores averaged over all models that have them."""
    by_model: dict[str, list[str]] = {}
    for arm in grid.arms_in(*WEIGHTED_ROLES):
        if arm not in grid.published:
            by_model.setdefault(arm.model, []).append(arm.method)
    if len(methods := max(by_model.values(), key=len, default=[])) < 2:
        return None
    models = [model for model, its_methods in by_model.items() if set(methods) <= set(its_methods)]
    parts = [grid.select([Arm(model, method) for method in methods]) for model in models]
    if len(parts) > 1:
        parts = [part.only(~np.isnan(part.scores.sum(axis=1, keepdims=True))) for part in parts]
    measures = {
        name: mean_of([part.measures[name] for part in parts])
        for name in grid.measures.keys() & {grid.settings.metric, "n_train", "n_test"}
    }
    ranking = rank_arms(replace(grid, arms=[Arm("", method) for method in methods], measures=measures))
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
        pairs = [(arm, references[arm.model]) for arm in challengers if arm.model in references]
        pairs = [pair for pair in pairs if grid.meet(*pair)]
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
