"""Pairs of arms compared on the folds that both have: within each dataset, then across datasets."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pdl_core.arrays import FloatArray
from pdl_core.stats.intervals import mean_interval
from pdl_core.stats.paired import ROUNDING, datasets_needed, difference, holm, paired_t, t_margin, wilcoxon
from pdl_tasks.analysis.grid import Arm, Grid

PAIR = ["model_a", "method_a", "model_b", "method_b"]
_CELLS_PER_BLOCK = 1_000_000  # bounds the scratch arrays of splits x pairs


@dataclass(frozen=True)
class Comparison:
    """One family of tests, each of an arm a against an arm b.

    Attributes
    ----------
    table : DataFrame
        A row per pair, with the columns of ``pairwise.csv``. Holm's family is this table.
        ``p_verdict`` decides ``better``: it is ``p_holm``, or ``p_corrected`` after Holm if ``over_folds``.
    n_folds, mean_difference, p_paper, p_corrected, effects : arrays of shape (n_datasets, n_pairs)
        ``effects`` is ``log(a / b)`` where the grid uses ratios, else ``a - b``.
    over_folds : bool
        Whether there is a single dataset, whose folds are then the only evidence.
    """

    grid: Grid
    pairs: list[tuple[Arm, Arm]]
    table: pd.DataFrame
    n_folds: FloatArray
    mean_difference: FloatArray
    p_paper: FloatArray
    p_corrected: FloatArray
    effects: FloatArray
    over_folds: bool

    @property
    def n_tests(self) -> int:
        """The size of Holm's family."""
        return int(self.table["p_verdict"].notna().sum())

    @property
    def datasets_needed(self) -> int:
        """The fewest datasets on which a test of this family can be significant."""
        return datasets_needed(max(self.n_tests, 1), self.grid.settings.alpha)

    @property
    def untestable(self) -> bool:
        """Whether no scores at all could have made a test of this family significant."""
        if self.over_folds:
            return not self.n_tests
        return not ((self.table["n_datasets"] >= self.datasets_needed) | (self.table["better"] != "")).any()

    @property
    def p_unadjusted(self) -> FloatArray:
        """``p_verdict`` before Holm's correction."""
        return np.fmax.reduce(self.p_corrected) if self.over_folds else self.table["p_value"].to_numpy()

    @property
    def unconfirmed(self) -> NDArray[np.bool_]:
        """For each pair, whether its interval excludes 0 although its test, even unadjusted, finds nothing."""
        excludes = (self.table["effect_low"] * self.table["effect_high"]).to_numpy() > 0
        return excludes & (self.p_unadjusted >= self.grid.settings.alpha)

    def defeats(self, column: str = "better") -> list[tuple[Arm, Arm]]:
        """The (winner, loser) of each significant test."""
        outcomes = zip(self.pairs, self.table[column], strict=True)
        return [(a, b) if better == "a" else (b, a) for (a, b), better in outcomes if better]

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

    def points(self, measure: str) -> list[pd.DataFrame]:
        """For each pair, by dataset: the means ``a`` and ``b``, the ``winner``, and which t-tests agree."""
        (a, b), alpha = self.means(measure), self.grid.settings.alpha
        columns = {
            "a": a,
            "b": b,
            "winner": np.where(self.mean_difference * self.grid.sign < 0, "a", "b"),
            "paper": self.p_paper < alpha,
            "corrected": self.p_corrected < alpha,
        }
        return [
            pd.DataFrame(
                {name: values[:, pair] for name, values in columns.items()}, self.grid.datasets
            ).dropna()
            for pair in range(len(self.pairs))
        ]


def compare(grid: Grid, pairs: Sequence[tuple[Arm, Arm]]) -> Comparison:
    """Test each pair of the grid's arms."""
    settings = grid.settings
    n, mean_a, mean_b, variance, test_to_train = _moments(grid, pairs)
    slack = ROUNDING * np.maximum(np.abs(mean_a), np.abs(mean_b))
    gap = difference(mean_a, mean_b, settings.tie_tolerance)
    variance[np.sqrt(variance) <= slack] = 0.0
    p_paper = paired_t(gap, variance, n.astype(int))
    p_corrected = paired_t(gap, variance, n.astype(int), test_to_train)
    effects = np.where(gap == 0, 0.0, log_ratio(mean_a, mean_b)) if grid.uses_ratios else gap

    table = pd.DataFrame([(*a, *b) for a, b in pairs], columns=PAIR, dtype=str)
    table = table.join(_across(grid, gap, slack, effects))
    table["n_datasets"] = (n > 0).sum(axis=0)
    table["ties"] = (gap == 0).sum(axis=0)
    for arm, wins in (("a", gap * grid.sign < 0), ("b", gap * grid.sign > 0)):
        table[f"wins_{arm}"] = wins.sum(axis=0)
        table[f"paper_wins_{arm}"] = (wins & (p_paper < settings.alpha)).sum(axis=0)
        table[f"corrected_wins_{arm}"] = (wins & (p_corrected < settings.alpha)).sum(axis=0)
    table["p_verdict"] = table["p_holm"]
    if over_folds := len(tested := np.flatnonzero((n > 0).any(axis=1))) == 1:
        row = tested[0]
        margin = t_margin(variance[row], n[row].astype(int), test_to_train[row], settings.alpha)
        table["p_verdict"] = holm(p_corrected[row])
        table["better"] = _better(grid, table["p_verdict"], gap[row])
        for name, end in (("effect_low", gap[row] - margin), ("effect_high", gap[row] + margin)):
            table[name] = _relative(end, mean_b[row]) if grid.uses_ratios else end
    if grid.families is not None:
        by_family, errors = (
            pd.DataFrame(values, grid.datasets).groupby(grid.families).mean().to_numpy()
            for values in (effects, np.full(slack.shape, ROUNDING) if grid.uses_ratios else slack)
        )
        by_family = np.where(np.abs(by_family) <= errors, 0.0, by_family)
        table = table.join(_across(grid, by_family, errors, by_family).add_prefix("family_"))
    return Comparison(grid, list(pairs), table, n, gap, p_paper, p_corrected, effects, over_folds)


def _moments(grid: Grid, pairs: Sequence[tuple[Arm, Arm]]) -> tuple[FloatArray, ...]:
    """Per dataset and pair: the matched folds' number, both means, the variance of a − b, test rows / training rows."""
    n, mean_a, mean_b, variance, test_to_train = (
        np.empty((len(grid.datasets), len(pairs))) for _ in range(5)
    )
    test_to_train[:] = grid.test_to_train[:, None]
    by_sizes = np.isnan(grid.test_to_train) & ({"n_train", "n_test"} <= grid.measures.keys())
    step = max(1, _CELLS_PER_BLOCK // max(1, len(grid.scores)))
    for start in range(0, len(pairs), step):
        block, chosen = np.s_[:, start : start + step], pairs[start : start + step]
        a, b = _matched(grid, grid.settings.metric, chosen)
        n[block], variance[block] = grid.per_dataset(~np.isnan(a), "sum"), grid.per_dataset(a - b, "var")
        mean_a[block], mean_b[block] = grid.per_dataset(a), grid.per_dataset(b)
        if by_sizes.any():
            test, train = (
                grid.per_dataset(np.add(*_matched(grid, size, chosen))) for size in ("n_test", "n_train")
            )
            test_to_train[block][by_sizes] = _relative(test, train)[by_sizes]
    return n, mean_a, mean_b, variance, test_to_train


def _relative(amount: FloatArray, base: FloatArray) -> FloatArray:
    """``amount / base``, for a quantity that cannot fall below zero."""
    return np.maximum(amount / np.where(base > 0, base, np.nan), -1.0)


def _better(grid: Grid, p: pd.Series, a_minus_b: FloatArray) -> NDArray[np.str_]:
    return np.where(p < grid.settings.alpha, np.where(a_minus_b * grid.sign < 0, "a", "b"), "")


def log_ratio(a: FloatArray, b: FloatArray) -> FloatArray:
    """``log(a / b)``: 0 where they are equal, NaN where just one is zero."""
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = np.log(a) - np.log(b)
    return np.where(a == b, 0.0, np.where(np.isfinite(ratio), ratio, np.nan))


def _across(grid: Grid, gaps: FloatArray, slack: FloatArray, effects: FloatArray) -> pd.DataFrame:
    """Wilcoxon's test of ``gaps`` and the mean of ``effects``, both of shape (n_units, n_pairs)."""
    p_value, rank_biserial = wilcoxon(gaps.T, slack.T)
    table = pd.DataFrame({"p_value": p_value, "p_holm": holm(p_value)})
    table["better"] = _better(grid, table["p_holm"], rank_biserial)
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
