"""Each arm's error against that of unweighted PDR with the same learner."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import pandas as pd

from pdl_tasks.analysis.compare import Comparison, compare
from pdl_tasks.analysis.grid import ARM, Arm, Grid, Role
from pdl_tasks.analysis.ranking import average_models, most_methods


@dataclass(frozen=True)
class Gains:
    """Changes in error, in percent; below zero is better. Each learner's arms are one Holm family.

    Attributes
    ----------
    grid : Grid
        Its metric is the error that was compared.
    by_arm : DataFrame
        ``model``, ``method``, ``reference`` (the method compared with) and ``NUMBERS``.
    by_method : DataFrame or None
        With several learners, the same for scores averaged over them; ``model`` is empty.
    """

    NUMBERS: ClassVar = ("change_pct", "change_pct_low", "change_pct_high", "change_p", "change_p_holm")

    grid: Grid
    comparisons: list[Comparison]
    by_arm: pd.DataFrame
    by_method: pd.DataFrame | None

    @property
    def overall(self) -> pd.DataFrame:
        """A row per method: over all learners if there are several, else for the first."""
        first = self.by_arm[self.by_arm["model"] == self.by_arm["model"].iloc[0]]
        return first if self.by_method is None else self.by_method


def gains_over_pdr(grid: Grid) -> Gains | None:
    """None if no learner ran unweighted PDR and something else. A score such as R² gives way to MAE."""
    if not grid.uses_ratios and "mae" in grid.measures:
        grid = replace(grid, settings=replace(grid.settings, metric="mae", higher_is_better=None))
    if not grid.uses_ratios or not (comparisons := _against_pdr(grid)):
        return None
    compared = [arm for comparison in comparisons for pair in comparison.pairs for arm in pair]
    averaged, models = average_models(grid, most_methods(list(dict.fromkeys(compared))))
    by_method = _table(*_against_pdr(averaged)) if len(models) > 1 else None
    return Gains(grid, comparisons, pd.concat(map(_table, comparisons), ignore_index=True), by_method)


def _against_pdr(grid: Grid) -> list[Comparison]:
    references: dict[str, Arm] = {}
    for arm in (*grid.arms_in(Role.PDR), *grid.arms_in(Role.PDR_FULL)):
        references.setdefault(arm.model, arm)
    families = (
        [(arm, reference) for arm in grid.arms if arm.model == model and arm != reference]
        for model, reference in references.items()
    )
    return [compare(grid, pairs) for pairs in families if pairs]


def _table(comparison: Comparison) -> pd.DataFrame:
    """The comparison's rows and one for its reference, the lowest error first."""
    table, reference = comparison.table, comparison.pairs[0][1]
    percents = 100 * table[["effect", "effect_low", "effect_high"]].to_numpy()
    numbers = np.column_stack([percents, comparison.p_unadjusted, table["p_verdict"]])
    rows = pd.DataFrame([*(arm for arm, _ in comparison.pairs), reference], columns=ARM, dtype=str)
    rows["reference"] = reference.method
    rows[list(Gains.NUMBERS)] = np.vstack([numbers, [0, 0, 0, np.nan, np.nan]])
    return rows.sort_values("change_pct", kind="stable", ignore_index=True)
