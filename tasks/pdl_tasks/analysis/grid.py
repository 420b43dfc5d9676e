"""Result rows laid out as splits x arms, so that matching folds is matching rows."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pdl_core.arrays import FloatArray, IntArray
from pdl_core.errors import InputError, unknown_name
from pdl_core.evaluation.methods import Method
from pdl_core.evaluation.results import SCORES
from pdl_core.stats import AnalysisSettings
from pdl_core.stats.paired import ROUNDING

ARM = ["model", "method"]
SPLIT = ["dataset", "repeat", "fold"]
KEY = ["dataset", "model", "method", "repeat", "fold"]
_IN_THE_TARGETS_UNITS = ("mae", "mse", "rmse", "interval_width")


class Arm(NamedTuple):
    """One model run with one method: the unit that is ranked."""

    model: str
    method: str


class Role(Enum):
    """The part that a method plays in the planned comparisons."""

    PLAIN = auto()
    PLAIN_FULL = auto()
    PDR = auto()
    PDR_FULL = auto()
    LOCAL = auto()
    WEIGHTED = auto()  # on held-out rows
    CROSS_FITTED = auto()
    UNKNOWN = auto()

    @classmethod
    def of(cls, method: Method | None) -> "Role":
        if method is None:
            return cls.UNKNOWN
        if method.weighting is not None:
            return cls.CROSS_FITTED if method.full else cls.WEIGHTED
        if method.local:
            return cls.LOCAL
        if method.pairs:
            return cls.PDR_FULL if method.full else cls.PDR
        return cls.PLAIN_FULL if method.full else cls.PLAIN


WEIGHTED_ROLES = (Role.WEIGHTED, Role.CROSS_FITTED)


def tidy(results: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Check result rows, and return one per key with ``status``, ``error``, ``note`` and float measures.

    An ``ok`` row without a finite score gets the status ``unscored``. Experiments that overlap may repeat a
    row: a scored copy replaces an unscored one, and two different scores are an error.
    """
    if results.empty:
        results = pd.DataFrame(columns=[*KEY, metric])
    for name in (*KEY, metric):
        if name not in results:
            raise unknown_name("column", name, map(str, results.columns))
    if metric in (*KEY, "status", "error", "note"):
        raise InputError(f"the column {metric!r} holds no scores, so it cannot be the metric")
    results = results.reset_index(drop=True)
    rows = results[KEY].astype(dict.fromkeys(["dataset", *ARM], str))
    for name in dict.fromkeys((metric, *SCORES)):
        if name in results:
            values = pd.to_numeric(results[name], errors="coerce").astype(float)
            rows[name] = values.where(np.isfinite(values))
    for name, default in (("status", "ok"), ("error", ""), ("note", "")):
        rows[name] = results[name].astype("string").fillna(default) if name in results else default
    rows.loc[(rows["status"] == "ok") & rows[metric].isna(), "status"] = "unscored"
    rows[metric] = rows[metric].where(rows["status"] == "ok")
    if rows.duplicated(KEY).any():
        rows = rows.drop_duplicates([*KEY, metric]).sort_values(metric, kind="stable")
        clashes = rows[rows.duplicated(KEY) & rows[metric].notna()]
        if len(clashes):
            raise InputError(f"two different scores for {describe_key(clashes.iloc[0])}")
        rows = rows.drop_duplicates(KEY)
    return rows


def describe_key(row: pd.Series) -> str:
    """Name a result row in an error message."""
    return ", ".join(f"{name} {str(row[name])!r}" for name in KEY if name in row)


@dataclass(frozen=True)
class Grid:
    """Every measure as an array of shape (n_splits, n_arms), NaN where an arm has no score on a split.

    A split is one fold of one repeat of one dataset. Only arms with some score are held.
    """

    settings: AnalysisSettings
    arms: list[Arm]
    datasets: pd.Index
    dataset_of_split: IntArray
    test_to_train: (
        FloatArray  # (n_datasets,): the corrected t-test's extra variance factor; NaN: by the sizes
    )
    measures: Mapping[str, FloatArray]
    methods: Mapping[str, Method]  # what is known of the methods, by name
    families: pd.Series | None = None  # each dataset's family, where some family has several datasets

    @classmethod
    def from_rows(
        cls,
        rows: pd.DataFrame,
        settings: AnalysisSettings,
        methods: Mapping[str, Method],
        own_splits: Collection[str] = (),
    ) -> Self:
        """Lay out the rows that ``tidy`` returned. The datasets in ``own_splits`` are no K-fold."""
        by_split = rows.groupby(SPLIT, dropna=False)
        splits = by_split.size().index.to_frame(index=False)
        dataset_of_split, datasets = pd.factorize(splits["dataset"])
        is_scored = rows[settings.metric].notna().to_numpy()
        scored = rows[is_scored]
        by_arm = scored.groupby(ARM)
        arms = [Arm(*key) for key in by_arm.size().index]
        cells = by_split.ngroup().to_numpy(int)[is_scored], by_arm.ngroup().to_numpy(int)
        measures = {}
        for name in dict.fromkeys((settings.metric, *SCORES)):
            if name == settings.metric or (name in scored and scored[name].notna().any()):
                measures[name] = np.full((len(splits), len(arms)), np.nan)
                measures[name][cells] = scored[name]
        ratio = _k_fold_ratio(splits, settings.folds).reindex(datasets).mask(datasets.isin(own_splits))
        return cls(settings, arms, datasets, dataset_of_split, ratio.to_numpy(float), measures, methods)

    @property
    def scores(self) -> FloatArray:
        """The metric, shape (n_splits, n_arms)."""
        return self.measures[self.settings.metric]

    @property
    def sign(self) -> int:
        """The factor that turns a score into a loss."""
        return -1 if self.settings.maximise else 1

    @property
    def uses_ratios(self) -> bool:
        """Whether effects are ratios, which suit errors, rather than differences."""
        return not self.settings.maximise and not (self.scores < 0).any()

    @property
    def has_units(self) -> bool:
        """Whether the metric is in each target's own units."""
        return self.settings.metric.lower() in _IN_THE_TARGETS_UNITS

    def role(self, method: str) -> Role:
        """The role of a method."""
        return Role.of(self.methods.get(method))

    def arms_in(self, *roles: Role) -> list[Arm]:
        """The arms that have one of these roles."""
        return [arm for arm in self.arms if self.role(arm.method) in roles]

    def weighting(self, method: str) -> str:
        """The name of a method's weighting; empty if it has none."""
        return (self.methods[method].weighting or "") if method in self.methods else ""

    def per_dataset(self, values: FloatArray | NDArray[np.bool_], statistic: str = "mean") -> FloatArray:
        """Reduce ``values``, shape (n_splits, n), to (n_datasets, n) by a pandas statistic that skips NaN."""
        if not values.size:
            return np.empty((len(self.datasets), values.shape[1]))
        found = pd.DataFrame(values, copy=False).groupby(self.dataset_of_split).agg(statistic).to_numpy(float)
        if statistic == "mean" and (values < 0).any():  # folds that cancel leave only rounding error
            return np.where(np.abs(found) <= ROUNDING * self.per_dataset(np.abs(values)), 0.0, found)
        return found

    def table(self, measure: str, statistic: str = "mean") -> pd.DataFrame:
        """A measure's statistic per dataset (rows) and arm (columns); all NaN if it was not recorded."""
        values = self.measures[measure] if measure in self.measures else np.full(self.scores.shape, np.nan)
        return pd.DataFrame(self.per_dataset(values, statistic), index=self.datasets)

    def select(self, arms: Sequence[Arm]) -> Self:
        """The grid of these arms, in this order."""
        columns = [self.arms.index(arm) for arm in arms]
        return replace(self, arms=list(arms), measures={k: v[:, columns] for k, v in self.measures.items()})

    def only(self, cells: NDArray[np.bool_]) -> Self:
        """The grid without the scores outside ``cells``, shape (n_splits, n_arms)."""
        return replace(self, measures={k: np.where(cells, v, np.nan) for k, v in self.measures.items()})

    def arm_frame(self) -> pd.DataFrame:
        """The columns ``model`` and ``method``, a row per arm."""
        return pd.DataFrame(self.arms, columns=ARM, dtype=str)


def _k_fold_ratio(splits: pd.DataFrame, folds: int | None) -> pd.Series:
    """``1 / (folds - 1)`` per dataset; NaN for hold-outs, which have one fold per repeat."""
    counted = splits.groupby(["dataset", "repeat"], dropna=False).size().groupby("dataset").max()
    if folds is not None:
        counted[:] = folds
    return 1 / (counted - 1).where(counted > 1)
