"""Each arm's error against that of unweighted PDR with the same model."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pdl_tasks.analysis.answers import CHANGE
from pdl_tasks.analysis.compare import ALL_MODELS, EFFECT, PAIR, Pair, compare, pooled
from pdl_tasks.analysis.grid import ARM, Grid, Role

GAIN_COLUMNS = [*CHANGE, "change_p", "change_p_holm"]


@dataclass(frozen=True)
class Gains:
    """Changes in error, in percent; below zero is better.

    Attributes
    ----------
    grid : Grid
        Its metric is the error that was compared.
    by_arm : DataFrame
        ``model``, ``method``, ``reference`` (``pdr``, or else ``pdr-full``) and ``GAIN_COLUMNS``. Holm's
        family is a model's arms, except that a pair which is a question keeps its answer's p-value.
    by_method : DataFrame or None
        The same over all models, for the methods that several ran.
    """

    grid: Grid
    by_arm: pd.DataFrame
    by_method: pd.DataFrame | None


def gains_over_pdr(grid: Grid, answers: pd.DataFrame) -> Gains | None:
    """None if no model ran unweighted PDR and something else. A score such as R² gives way to MAE."""
    if not grid.uses_ratios and "mae" in grid.measures:
        grid = replace(grid, settings=replace(grid.settings, metric="mae", higher_is_better=None))
        answers = answers.iloc[:0]
    references = {arm.model: arm for arm in (*grid.arms_in(Role.PDR_FULL), *grid.arms_in(Role.PDR))}
    by_model = [
        pairs
        for model, reference in references.items()
        if (pairs := [(arm, reference) for arm in grid.arms if arm.model == model and arm != reference])
    ]
    if not grid.uses_ratios or not by_model:
        return None
    own = [pair for pairs in by_model for pair in pairs if grid.published.isdisjoint(pair)]
    pools = [pair for pair in pooled(own) if pair[0].model == ALL_MODELS]
    pools = [pair for pair in pools if pair[1] == pools[0][1]]
    by_arm = pd.concat([_table(grid, pairs, answers) for pairs in by_model], ignore_index=True)
    return Gains(grid, by_arm, _table(grid, pools, answers) if pools else None)


def _table(grid: Grid, pairs: list[Pair], answers: pd.DataFrame) -> pd.DataFrame:
    """A row for each pair's first arm and one for the reference that they share, the lowest error first."""
    comparison, reference = compare(grid, pairs), pairs[0][1]
    table = comparison.table
    p_holm = table[PAIR].merge(answers, "left", PAIR)["p_holm"].fillna(table["p_verdict"])
    numbers = np.column_stack([100 * table[EFFECT], comparison.p_unadjusted, p_holm])
    rows = pd.DataFrame([*(arm for arm, _ in pairs), reference], columns=ARM, dtype=str)
    rows["reference"] = reference.method
    rows[GAIN_COLUMNS] = np.vstack([numbers, [0, 0, 0, np.nan, np.nan]])
    return rows.sort_values("change_pct", kind="stable", ignore_index=True)
