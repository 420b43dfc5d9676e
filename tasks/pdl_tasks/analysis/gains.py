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
    main : Comparison
        Of the learner that ran most methods; on scores averaged over learners, if several ran them all.
    """

    NUMBERS: ClassVar = ("change_pct", "change_pct_low", "change_pct_high", "change_p", "change_p_holm")

    grid: Grid
    comparisons: list[Comparison]
    by_arm: pd.DataFrame
    main: Comparison

    @property
    def overall(self) -> pd.DataFrame:
        """Like ``by_arm``, with a row per method of ``main``."""
        return _table(self.main)

    @property
    def by_method(self) -> pd.DataFrame | None:
        """``overall``, if it is over several learners; ``model`` is then empty."""
        return None if self.main.pairs[0][0].model else self.overall

    @property
    def significant(self) -> list[str]:
        """The methods of ``overall`` whose change is significant. A test that points the other way is no support."""
        table = self.main.table
        agrees = table["better"] == np.where(table["effect"] < 0, "a", "b")
        return list(table.loc[agrees, "method_a"])


def gains_over_pdr(grid: Grid) -> Gains | None:
    """None if no learner ran unweighted PDR and something else. A score such as R² gives way to MAE."""
    if not grid.uses_ratios and "mae" in grid.measures:
        grid = replace(grid, settings=replace(grid.settings, metric="mae", higher_is_better=None))
    if not grid.uses_ratios or not (comparisons := _against_pdr(grid)):
        return None
    compared = [arm for comparison in comparisons for pair in comparison.pairs for arm in pair]
    averaged, models = average_models(grid, most_methods(list(dict.fromkeys(compared))))
    if len(models) > 1:
        (main,) = _against_pdr(averaged)
    else:
        main = next(comparison for comparison in comparisons if comparison.pairs[0][0].model in models)
    return Gains(grid, comparisons, pd.concat(map(_table, comparisons), ignore_index=True), main)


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
