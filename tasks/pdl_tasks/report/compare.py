"""Pairs of arms compared on the folds that both have: within each dataset, then across datasets."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pdl_core.arrays import FloatArray
from pdl_core.stats.intervals import mean_interval
from pdl_core.stats.paired import datasets_needed, difference, holm, paired_t, wilcoxon
from pdl_tasks.report.grid import Arm, Grid

PAIR = ["model_a", "method_a", "model_b", "method_b"]
_CELLS_PER_BLOCK = 1_000_000  # bounds the scratch arrays of splits x pairs


@dataclass(frozen=True)
class Comparison:
    """One family of tests, each of an arm a against an arm b.

    Attributes
    ----------
    table : DataFrame
        A row per pair, with the columns of ``pairwise.csv``. Holm's family is this table.
    n_folds, mean_difference, p_paper, p_corrected, effects : arrays of shape (n_datasets, n_pairs)
        ``effects`` is ``log(a / b)`` where the grid uses ratios, else ``a - b``.
    """

    grid: Grid
    pairs: list[tuple[Arm, Arm]]
    table: pd.DataFrame
    n_folds: FloatArray
    mean_difference: FloatArray
    p_paper: FloatArray
    p_corrected: FloatArray
    effects: FloatArray

    @property
    def n_tests(self) -> int:
        """The size of Holm's family."""
        return int(self.table["p_value"].notna().sum())

    @property
    def datasets_needed(self) -> int:
        """The fewest datasets on which a test of this family can be significant."""
        return datasets_needed(max(self.n_tests, 1), self.grid.settings.alpha)

    @property
    def too_few_datasets(self) -> bool:
        """Whether no scores at all could have made a test of this family significant."""
        return not ((self.table["n_datasets"] >= self.datasets_needed) | (self.table["better"] != "")).any()

    def p_over_folds(self) -> FloatArray | None:
        """With a single dataset, whose folds are then the only evidence: ``p_corrected`` after Holm."""
        tested = self.p_corrected[(self.n_folds > 0).any(axis=1)]
        return holm(tested[0]) if len(tested) == 1 and not np.isnan(tested).all() else None

    def per_dataset(self, chosen: Sequence[bool] | None = None) -> pd.DataFrame:
        """The rows of ``per_dataset.csv``, for every pair or for those ``chosen``."""
        dataset, pair = np.nonzero((self.n_folds > 0) & (True if chosen is None else np.array(chosen, bool)))
        rows = self.table[PAIR].iloc[pair].reset_index(drop=True)
        rows.insert(0, "dataset", self.grid.datasets[dataset])
        for name in ("mean_difference", "p_paper", "p_corrected"):
            rows[name] = getattr(self, name)[dataset, pair]
        return rows.assign(n_folds=self.n_folds[dataset, pair].astype(int))

    def means(self, measure: str) -> tuple[FloatArray, FloatArray]:
        """A measure's means for a and for b on their matched folds, each (n_datasets, n_pairs)."""
        a, b = _matched(self.grid, measure, self.pairs)
        return self.grid.per_dataset(a), self.grid.per_dataset(b)


def compare(grid: Grid, pairs: Sequence[tuple[Arm, Arm]]) -> Comparison:
    """Test each pair of the grid's arms."""
    settings = grid.settings
    n, mean_a, mean_b, variance = (np.empty((len(grid.datasets), len(pairs))) for _ in range(4))
    step = max(1, _CELLS_PER_BLOCK // max(1, len(grid.scores)))
    for start in range(0, len(pairs), step):
        block = np.s_[:, start : start + step]
        a, b = _matched(grid, settings.metric, pairs[start : start + step])
        n[block], variance[block] = grid.per_dataset(~np.isnan(a), "sum"), grid.per_dataset(a - b, "var")
        mean_a[block], mean_b[block] = grid.per_dataset(a), grid.per_dataset(b)
    gap = difference(mean_a, mean_b, settings.tie_tolerance)
    p_paper = paired_t(gap, variance, n.astype(int))
    p_corrected = paired_t(gap, variance, n.astype(int), grid.test_to_train[:, None])
    effects = np.where(gap == 0, 0.0, log_ratio(mean_a, mean_b)) if grid.uses_ratios else gap

    table = pd.DataFrame([(*a, *b) for a, b in pairs], columns=PAIR, dtype=str)
    table = table.join(_across(grid, gap, effects))
    table["n_datasets"] = (n > 0).sum(axis=0)
    table["ties"] = (gap == 0).sum(axis=0)
    for arm, wins in (("a", gap * grid.sign < 0), ("b", gap * grid.sign > 0)):
        table[f"wins_{arm}"] = wins.sum(axis=0)
        table[f"paper_wins_{arm}"] = (wins & (p_paper < settings.alpha)).sum(axis=0)
        table[f"corrected_wins_{arm}"] = (wins & (p_corrected < settings.alpha)).sum(axis=0)
    if grid.families is not None:
        by_family = pd.DataFrame(effects, grid.datasets).groupby(grid.families).mean().to_numpy()
        table = table.join(_across(grid, by_family, by_family).add_prefix("family_"))
    return Comparison(grid, list(pairs), table, n, gap, p_paper, p_corrected, effects)


def log_ratio(a: FloatArray, b: FloatArray) -> FloatArray:
    """``log(a / b)``: 0 where they are equal, NaN where just one is zero."""
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = np.log(a) - np.log(b)
    return np.where(a == b, 0.0, np.where(np.isfinite(ratio), ratio, np.nan))


def _across(grid: Grid, gaps: FloatArray, effects: FloatArray) -> pd.DataFrame:
    """Wilcoxon's test of ``gaps`` and the mean of ``effects``, both of shape (n_units, n_pairs)."""
    p_value, rank_biserial = wilcoxon(gaps.T)
    table = pd.DataFrame({"p_value": p_value, "p_holm": holm(p_value)})
    side = np.where(rank_biserial * grid.sign < 0, "a", "b")
    table["better"] = np.where(table["p_holm"] < grid.settings.alpha, side, "")
    interval = np.column_stack(mean_interval(effects, grid.settings.alpha))
    with np.errstate(over="ignore"):
        table[["effect", "effect_low", "effect_high"]] = np.expm1(interval) if grid.uses_ratios else interval
    return table.assign(rank_biserial=rank_biserial)


def _matched(grid: Grid, measure: str, pairs: Sequence[tuple[Arm, Arm]]) -> tuple[FloatArray, FloatArray]:
    column = {arm: index for index, arm in enumerate(grid.arms)}
    a, b = (grid.measures[measure][:, [column[pair[side]] for pair in pairs]] for side in (0, 1))
    unmatched = np.isnan(a) | np.isnan(b)
    a[unmatched] = b[unmatched] = np.nan
    return a, b
