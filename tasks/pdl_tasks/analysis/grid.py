"""Result rows laid out as splits x arms, so that matching folds is matching rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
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
from pdl_core.stats.settings import HIGHER_IS_BETTER, NEVER_NEGATIVE

ARM = ["model", "method"]
SPLIT = ["dataset", "repeat", "fold"]
KEY = ["dataset", "model", "method", "repeat", "fold"]
_IN_THE_TARGETS_UNITS = ("mae", "mse", "rmse", "interval_width")
MOST_FOLDS = 10
"""More splits than this in a single repeat may as well be several repeats, numbered straight through."""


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
    WEIGHTED_FULL = auto()  # on all rows
    WEIGHTED_LOCAL = auto()
    UNKNOWN = auto()

    @classmethod
    def of(cls, method: Method | None) -> "Role":
        if method is None:
            return cls.UNKNOWN
        if method.local:
            return cls.LOCAL if method.weighting is None else cls.WEIGHTED_LOCAL
        if method.weighting is not None:
            return cls.WEIGHTED_FULL if method.full else cls.WEIGHTED
        if method.pairs:
            return cls.PDR_FULL if method.full else cls.PDR
        return cls.PLAIN_FULL if method.full else cls.PLAIN


WEIGHTED_ROLES = (Role.WEIGHTED, Role.WEIGHTED_FULL)
"""The weightings of all pairs."""


def tidy(results: pd.DataFrame, settings: AnalysisSettings) -> pd.DataFrame:
    """Check result rows, and return one per key with ``status``, ``error``, ``note`` and float measures.

    An ``ok`` row without a finite score gets the status ``unscored``. Experiments that overlap may repeat a
    row: a scored copy replaces an unscored one, and two different scores are an error. ``is_mean`` marks a
    published mean that stands in for every fold.
    """
    metric = settings.metric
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
    rows["is_mean"] = results["is_mean"].isin([True]) if "is_mean" in results else False
    if metric.lower() in NEVER_NEGATIVE and not settings.maximise and (rows[metric] < 0).any():
        row = rows.loc[rows[metric] < 0].iloc[0]
        raise InputError(
            f"{metric} cannot be negative, but is {row[metric]:g} for {describe_key(row[['dataset', *ARM]])}; "
            "if errors were negated, as scikit-learn's scorers do, remove the minus signs"
        )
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

    Attributes
    ----------
    test_to_train : array of shape (n_datasets,)
        The corrected t-test's ratio of test rows to training rows. Where it is NaN, the arms' sizes give it.
    methods : mapping from a method's name to what is known of it
    problems : Series
        Each dataset's problem, which it shares with its other training sizes and noise levels.
    families : Series or None
        Each dataset's family, where some family has several datasets.
    only_dataset : str or None
        If arms meet on a single problem, its largest version, whose folds are then the only evidence.
    published : frozenset of Arm
        The arms that have a mean for each dataset, and no scores of single folds.
    """

    settings: AnalysisSettings
    arms: list[Arm]
    datasets: pd.Index
    dataset_of_split: IntArray
    test_to_train: FloatArray
    measures: Mapping[str, FloatArray]
    methods: Mapping[str, Method]
    problems: pd.Series
    families: pd.Series | None
    only_dataset: str | None
    published: frozenset[Arm]

    @classmethod
    def from_rows(
        cls,
        rows: pd.DataFrame,
        settings: AnalysisSettings,
        methods: Mapping[str, Method],
        described: pd.DataFrame,
    ) -> Self:
        """Lay out the rows that ``tidy`` returned, given what ``describe_datasets`` says of their datasets."""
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
        described = described.loc[datasets]
        ratio = _test_to_train(rows, settings.folds).reindex(datasets).mask(described["own_splits"])
        met = np.count_nonzero(~np.isnan(measures[settings.metric]), axis=1) > 1
        return cls(
            settings=settings,
            arms=arms,
            datasets=datasets,
            dataset_of_split=dataset_of_split,
            test_to_train=ratio.to_numpy(float),
            measures=measures,
            methods=methods,
            problems=described["problem"],
            families=described["family"] if 1 < described["family"].nunique() < len(datasets) else None,
            only_dataset=_only_dataset(described.iloc[np.unique(dataset_of_split[met])]),
            published=frozenset(Arm(*arm) for arm in rows.loc[rows["is_mean"], ARM].to_numpy()),
        )

    @property
    def scores(self) -> FloatArray:
        """The metric, shape (n_splits, n_arms)."""
        return self.measures[self.settings.metric]

    @property
    def sign(self) -> int:
        """The factor that turns a score into a loss."""
        return -1 if self.settings.maximise else 1

    @cached_property
    def uses_ratios(self) -> bool:
        """Whether the scores are errors, or negated errors, and so are compared by their ratios."""
        is_score = self.settings.maximise and self.settings.metric.lower() in HIGHER_IS_BETTER
        return not is_score and not (self.sign * self.scores < 0).any()

    @property
    def effect_sign(self) -> int:
        """The factor that makes a better arm's effect negative."""
        return 1 if self.uses_ratios else self.sign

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

    def meet(self, a: Arm, b: Arm) -> bool:
        """Whether two arms have scores on a common split."""
        if a not in self.arms or b not in self.arms:
            return False
        return not np.isnan(self.scores[:, self.arms.index(a)] + self.scores[:, self.arms.index(b)]).all()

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


def _only_dataset(described: pd.DataFrame) -> str | None:
    if described["problem"].nunique() != 1:
        return None
    by_size = described.fillna({"train_size": np.inf, "noise": 0})
    return by_size.sort_values(["train_size", "noise"], ascending=[False, True]).index[0]


def _test_to_train(rows: pd.DataFrame, folds: int | None) -> pd.Series:
    """``1 / (folds - 1)`` for each dataset; NaN where its splits are not known to be K-fold.

    Splits that are not told apart by repeat are no K-fold if their test sets cover the rows over 1.45 times,
    which a validation share of 0.3 cannot feign; or, without sizes, if there are more than ``MOST_FOLDS``.
    """
    by_repeat = rows.drop_duplicates(SPLIT).groupby(["dataset", "repeat"], dropna=False).size()
    counted = by_repeat.groupby("dataset").max()
    if folds is None:
        sizes = rows.reindex(columns=["dataset", "n_train", "n_test"]).groupby("dataset").mean()
        covered = counted * sizes["n_test"] / (sizes["n_train"] + sizes["n_test"])
        is_doubtful = (covered > 1.45) | (covered.isna() & (counted > MOST_FOLDS))
        counted = counted.mask(is_doubtful & (by_repeat.groupby("dataset").size() == 1))
    else:
        counted[:] = folds
    return 1 / (counted - 1).where(counted > 1)
