"""Pairs of arms compared on the folds that both have: within each dataset, then across datasets."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pdl_core.arrays import FloatArray
from pdl_core.stats.paired import ROUNDING, difference, holm, paired_t, t_margin
from pdl_core.stats.signed_rank import SignedRank, fewest_datasets, signed_rank
from pdl_tasks.analysis.grid import Arm, Grid

PAIR = ["model_a", "method_a", "model_b", "method_b"]
EFFECT = ["effect", "effect_low", "effect_high"]
ALL_MODELS, ALL_METHODS = "all models", "all methods"
"""In both arms of a pair, these stand for the mean over the models, or the methods, that have both."""
_CELLS_PER_BLOCK = 1_000_000  # bounds the scratch arrays of splits x pairs
_LARGEST_LOG_RATIO = 36.0  # an error of 0 against any other: the ratio at which floats lose the smaller

Pair = tuple[Arm, Arm]


@dataclass(frozen=True)
class Comparison:
    """One family of tests, each of an arm a against an arm b.

    Attributes
    ----------
    table : DataFrame
        A row per pair, with the columns of ``pairwise.csv``. Holm's family is this table.
        ``p_verdict`` decides ``better``: it is ``p_holm``, or ``p_corrected`` after Holm if ``over_folds``.
    n_folds, mean_difference, p_paper, p_corrected : arrays of shape (n_datasets, n_pairs)
    effects : DataFrame
        A row per problem and a column per pair: ``log(a / b)`` where the grid uses ratios, else ``a - b``.
    p_unadjusted : array of shape (n_pairs,)
        ``p_verdict`` before Holm's correction. It is below alpha exactly when the interval excludes 0.
    """

    grid: Grid
    pairs: list[Pair]
    table: pd.DataFrame
    n_folds: FloatArray
    mean_difference: FloatArray
    p_paper: FloatArray
    p_corrected: FloatArray
    effects: pd.DataFrame
    p_unadjusted: FloatArray

    @property
    def over_folds(self) -> bool:
        """Whether the tests are over the folds of a single dataset."""
        return self.grid.only_dataset is not None

    @property
    def n_tests(self) -> int:
        """The size of Holm's family."""
        return int(self.table["p_verdict"].notna().sum())

    @property
    def fewest_datasets(self) -> int:
        """The fewest datasets on which a test of this family can be significant."""
        return fewest_datasets(max(self.n_tests, 1), self.grid.settings.alpha)

    @property
    def untestable(self) -> bool:
        """Whether no scores at all could have made a test of this family significant."""
        if self.over_folds:
            return not self.n_tests
        return not ((self.effects.count() >= self.fewest_datasets) | (self.table["better"] != "")).any()

    def losers(self) -> set[Arm]:
        """The arms that another is significantly better than."""
        outcomes = zip(self.pairs, self.table["better"], strict=True)
        return {b if better == "a" else a for (a, b), better in outcomes if better}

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


def compare(grid: Grid, pairs: Sequence[Pair]) -> Comparison:
    """Test each pair of the grid's arms. A problem counts once, whatever its sizes and noise levels."""
    settings = grid.settings
    n, mean_a, mean_b, variance, test_to_train = _moments(grid, pairs)
    slack = ROUNDING * np.maximum(np.abs(mean_a), np.abs(mean_b))
    gap = difference(mean_a, mean_b, settings.tie_tolerance)
    variance[np.sqrt(variance) <= slack] = 0.0
    has_folds = np.array([grid.published.isdisjoint(pair) for pair in pairs], bool)
    n_tested = np.where(has_folds, n, 1).astype(int)
    p_paper = paired_t(gap, variance, n_tested)
    p_corrected = paired_t(gap, variance, n_tested, test_to_train)
    effects = gap
    if grid.uses_ratios:
        effects, slack = np.where(gap == 0, 0.0, log_ratio(mean_a, mean_b)), np.full(gap.shape, ROUNDING)

    by_problem, tests = _across(grid, effects, slack, grid.problems)
    table = pd.DataFrame([(*a, *b) for a, b in pairs], columns=PAIR, dtype=str).join(tests)
    table["n_datasets"] = (n > 0).sum(axis=0)
    table["ties"] = (gap == 0).sum(axis=0)
    for arm, wins in (("a", gap * grid.sign < 0), ("b", gap * grid.sign > 0)):
        table[f"wins_{arm}"] = wins.sum(axis=0)
        table[f"paper_wins_{arm}"] = (wins & (p_paper < settings.alpha)).sum(axis=0)
        table[f"corrected_wins_{arm}"] = (wins & (p_corrected < settings.alpha)).sum(axis=0)
    p = table["p_value"].to_numpy()
    if grid.only_dataset is not None:
        row = grid.datasets.get_loc(grid.only_dataset)
        margin = t_margin(variance[row], n_tested[row], test_to_train[row], settings.alpha)
        p, table[EFFECT] = p_corrected[row], _t_interval(grid, gap[row], margin, mean_b[row])
        table["better"] = _better(grid, holm(p), table["effect"].to_numpy())
    table["p_verdict"] = holm(p)
    if grid.families is not None:
        table = table.join(_across(grid, effects, slack, grid.families)[1].add_prefix("family_"))
    return Comparison(grid, list(pairs), table, n, gap, p_paper, p_corrected, by_problem, p)


def _across(
    grid: Grid, effects: FloatArray, slack: FloatArray, groups: pd.Series
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The means of ``effects``, shape (n_datasets, n_pairs), in each group; and each pair's test of them."""
    means, errors = (
        pd.DataFrame(values, grid.datasets).groupby(groups).mean() for values in (effects, slack)
    )
    means = means.mask(means.abs() <= errors, 0.0)
    columns = zip(means.to_numpy().T, errors.to_numpy().T, strict=True)
    tests = [signed_rank(values, grid.settings.alpha, error) for values, error in columns]
    p_value, *interval, rank_biserial = np.reshape(tests, (-1, len(SignedRank._fields))).T
    table = pd.DataFrame({"p_value": p_value, "p_holm": holm(p_value)})
    table["better"] = _better(grid, holm(p_value), rank_biserial)
    table[EFFECT] = np.transpose(np.expm1(interval) if grid.uses_ratios else interval)
    return means, table.assign(rank_biserial=rank_biserial)


def _moments(grid: Grid, pairs: Sequence[Pair]) -> tuple[FloatArray, ...]:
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


def _t_interval(grid: Grid, gap: FloatArray, margin: FloatArray, mean_b: FloatArray) -> FloatArray:
    """Each pair's effect on one dataset and its interval, shape (n_pairs, 3); infinite without a ``margin``."""
    margin = np.where(np.isnan(margin), np.inf, margin)
    centre = grid.sign * gap if grid.uses_ratios else gap
    ends = np.column_stack([centre, centre - margin, centre + margin])
    return _relative(ends, np.abs(mean_b)[:, None]) if grid.uses_ratios else ends


def _relative(amount: FloatArray, base: FloatArray) -> FloatArray:
    """``amount / base``, for a quantity that cannot fall below zero."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(amount == 0, 0.0, np.maximum(amount / base, -1.0))


def _better(grid: Grid, p: FloatArray, effect: FloatArray) -> NDArray[np.str_]:
    return np.where(p < grid.settings.alpha, np.where(effect * grid.effect_sign < 0, "a", "b"), "")


def log_ratio(a: FloatArray, b: FloatArray) -> FloatArray:
    """``log(a / b)``: 0 where both are zero, and ±36, beyond any other ratio, where just one is."""
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = np.log(np.abs(a / b))
    return np.where(a == b, 0.0, np.clip(ratio, -_LARGEST_LOG_RATIO, _LARGEST_LOG_RATIO))


def mean_of(arrays: Sequence[FloatArray]) -> FloatArray:
    """The mean of arrays of one shape, skipping NaN."""
    count = np.count_nonzero(~np.isnan(arrays), axis=0)
    return np.nansum(arrays, axis=0) / np.where(count > 0, count, np.nan)


def pooled(pairs: Sequence[Pair]) -> list[Pair]:
    """The pairs, with those that differ only in the model, or the method, that both arms share as one."""
    groups: dict[Pair, list[Pair]] = {}
    for pair in pairs:
        groups.setdefault(_pool_of(pair), []).append(pair)
    return [pool if len(members) > 1 else members[0] for pool, members in groups.items()]


def _pool_of(pair: Pair) -> Pair:
    a, b = pair
    if a.model == b.model:
        return Arm(ALL_MODELS, a.method), Arm(ALL_MODELS, b.method)
    if a.method == b.method:
        return Arm(a.model, ALL_METHODS), Arm(b.model, ALL_METHODS)
    return pair


def _matched(grid: Grid, measure: str, pairs: Sequence[Pair]) -> tuple[FloatArray, FloatArray]:
    """A measure for a and for b, each of shape (n_splits, n_pairs), on the splits that both have."""
    column = {arm: index for index, arm in enumerate(grid.arms)}
    a, b = (grid.measures[measure][:, [column.get(pair[side], 0) for pair in pairs]] for side in (0, 1))
    for index, pair in enumerate(pairs):
        if pair[0] not in column:
            a[:, index], b[:, index] = _pool(grid, measure, pair)
    unmatched = np.isnan(a) | np.isnan(b)
    a[unmatched] = b[unmatched] = np.nan
    return a, b


def _pool(grid: Grid, measure: str, pool: Pair) -> tuple[FloatArray, FloatArray]:
    """Means over the pairs in a pool. Errors are relative to their pair's, so that no pair outweighs another."""
    own = [arm for arm in grid.arms if arm not in grid.published]
    a, b = _matched(grid, measure, [pair for pair in permutations(own, 2) if _pool_of(pair) == pool])
    if grid.uses_ratios and measure == grid.settings.metric:
        size = np.abs(grid.per_dataset(a + b))[grid.dataset_of_split]
        a, b = (values / np.where(size > 0, size, 1) for values in (a, b))
    return mean_of(list(a.T)), mean_of(list(b.T))
