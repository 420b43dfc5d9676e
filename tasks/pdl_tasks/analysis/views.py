"""Descriptive tables: the datasets, their families, the DNNR paper's summaries, and what each arm costs."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from pdl_core.arrays import FloatArray
from pdl_core.stats.intervals import bootstrap_interval
from pdl_core.stats.ranks import mean_ranks
from pdl_tasks.analysis.grid import ARM, WEIGHTED_ROLES, Grid, Role
from pdl_tasks.analysis.ranking import Ranking

SOLVED_R2 = 0.999
WEIGHT_BINS = ("0", "under ½", "½ to 2", "2 to 10", "over 10")
_WEIGHT_EDGES = (1e-9, 0.5, 2.0, 10.0)
_TEXT = ("family", "problem", "source", "status", "error", "notices", "fingerprint", "content_hash")
_NUMBERS = ("n_rows", "n_features", "n_nominal", "noise", "train_size")
_FLAGS = ("stand_in", "own_splits")


def describe_datasets(datasets: pd.DataFrame | None, results: pd.DataFrame) -> pd.DataFrame:
    """Every known dataset, indexed by name, with every descriptive column present.

    Without ``datasets``, whatever the results say of their datasets.
    """
    results = results.reindex(columns=["dataset", "family", "problem", "own_splits", *_NUMBERS])
    names = pd.Index(results["dataset"].unique()).astype(str).unique()
    if datasets is None or "dataset" not in datasets:
        datasets = results
    given = datasets.drop_duplicates("dataset", keep="last").astype({"dataset": str}).set_index("dataset")
    given = given.reindex(index=given.index.union(names).sort_values(), columns=[*_TEXT, *_NUMBERS, *_FLAGS])
    text = given[list(_TEXT)].astype("string").fillna("")
    text["problem"] = text["problem"].mask(text["problem"] == "", text.index.to_series())
    text["family"] = text["family"].mask(text["family"] == "", text["problem"])
    text["status"] = text["status"].replace("", "ok")
    numbers = given[list(_NUMBERS)].apply(pd.to_numeric, errors="coerce").astype(float)
    return text.join(numbers).join(given[list(_FLAGS)].isin([True])).rename_axis("dataset")


def family_ranks(ranking: Ranking) -> pd.DataFrame:
    """Mean rank of each arm (rows) when a family counts once, and within each family of several datasets."""
    if ranking.block.families is None or ranking.block.families[ranking.ranks.index].nunique() < 2:
        return pd.DataFrame()
    family, ranks = ranking.block.families[ranking.ranks.index], ranking.ranks.to_numpy()
    sizes = family.groupby(family).size().sort_values(ascending=False, kind="stable")
    size = sizes[family].to_numpy()
    table = ranking.block.arm_frame().assign(mean_rank=ranking.means, family_once=mean_ranks(ranks, 1 / size))
    columns = {f"{name} ({n})": mean_ranks(ranks[family == name]) for name, n in sizes[sizes > 1].items()}
    if (single := size == 1).any():
        columns[f"all other datasets ({single.sum()})"] = mean_ranks(ranks[single])
    return pd.concat([table, pd.DataFrame(columns)], axis=1)


def dataset_scores(grid: Grid, ranking: Ranking) -> pd.DataFrame:
    """A row per dataset and arm: the metric over its own folds and, if ranked, over the matched folds."""
    metric, block = grid.settings.metric, ranking.block
    own = {"score": "mean", "score_sd": "std", "n_folds": "count"}
    table = _long(grid, {name: grid.table(metric, statistic) for name, statistic in own.items()})
    matched = {
        "matched_score": block.table(metric),
        "matched_sd": block.table(metric, "std"),
        "rank": ranking.ranks.reindex(block.datasets),
    }
    table = table[table["n_folds"] > 0].astype({"n_folds": int})
    return table.merge(_long(block, matched), "left", ["dataset", *ARM])


def median_r2(block: Grid) -> pd.DataFrame:
    """Each arm's median over datasets of R², with a bootstrap interval (the DNNR paper's PMLB figure)."""
    return _bootstrap(block, block.table("r2").dropna(), np.median)


def solved_share(block: Grid, datasets: pd.DataFrame) -> pd.DataFrame:
    """By noise level, each arm's share of problems with R² > 0.999 (the DNNR paper's Feynman figure).

    It covers the Feynman problems, and any other problem that was run at several noise levels. A level
    with a single problem has no share.
    """
    levels = datasets.groupby("problem")["noise"].transform("nunique")
    noise = datasets["noise"].fillna(0.0)[(datasets["family"] == "feynman") | (levels > 1)]
    solved = (block.table("r2").dropna() > SOLVED_R2).astype(float)
    parts = [
        _bootstrap(block, group, np.mean).assign(noise=level)
        for level, group in solved.groupby(noise.reindex(solved.index))
        if len(group) > 1
    ]
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame()


def learning_curves(scores: pd.DataFrame, datasets: pd.DataFrame) -> pd.DataFrame:
    """The metric by problem, training size and arm, for the problems that were run at several sizes."""
    swept = datasets.dropna(subset="train_size")
    swept = swept[swept.groupby(["problem", "noise"], dropna=False)["train_size"].transform("nunique") > 1]
    curves = swept[["problem", "noise", "train_size"]].reset_index().merge(scores, on="dataset")
    return curves.sort_values(["problem", "noise", "train_size"], kind="stable", ignore_index=True)


def costs(ranking: Ranking) -> pd.DataFrame:
    """Each arm's means over datasets of its time, anchors, antisymmetry error and prediction intervals.

    On all pairs, a benchmark fits and predicts in one pass, so those arms have only the total ``seconds``.
    """
    block = ranking.block
    table = block.arm_frame()
    for name in ("fit_seconds", "predict_seconds", "n_anchors", "effective_anchors", "antisymmetry_error"):
        table[name] = block.table(name).mean()
    table["seconds"] = table[["fit_seconds", "predict_seconds"]].sum(axis=1, min_count=1)
    in_one_pass = [block.role(arm.method) in (Role.PDR, Role.PDR_FULL, *WEIGHTED_ROLES) for arm in block.arms]
    table.loc[in_one_pass, ["fit_seconds", "predict_seconds"]] = np.nan
    table["anchor_share"] = (block.table("n_anchors") / block.table("n_train")).mean()
    table["antisymmetry_error_max"] = block.table("antisymmetry_error").max()
    coverage = block.table("coverage")
    table["coverage"], table["coverage_min"] = coverage.mean(), coverage.min()
    width, error = block.table("interval_width"), block.table("mae")
    table["interval_width"], table["width_to_mae"] = width.mean(), (width / error.where(error > 0)).median()
    table["from_best"] = ranking.summary()["from_best"]
    return table


def efficient(rows: pd.DataFrame, cost: str) -> list[bool]:
    """For each of these rows of ``costs``, whether no other is as near to the best, as cheap, and better in one."""
    points = rows[["from_best", cost]].abs().round(12).to_numpy()
    no_worse, better = (points <= points[:, None]).all(axis=2), (points < points[:, None]).any(axis=2)
    return (~(no_worse & better).any(axis=1)).tolist()


def weight_shares(weights: Mapping[tuple[str, str], FloatArray], grid: Grid) -> pd.DataFrame:
    """For each weighted arm, the share of anchors in each of ``WEIGHT_BINS`` (1 is the uniform weight)."""
    rows = []
    for arm, sample in weights.items():
        sample = np.asarray(sample, float)
        if grid.weighting(arm[1]) and (sample := sample[np.isfinite(sample)]).size:
            counts = np.bincount(np.digitize(sample, _WEIGHT_EDGES), minlength=len(WEIGHT_BINS))
            rows.append((*arm, *counts / sample.size))
    return pd.DataFrame(rows, columns=[*ARM, *WEIGHT_BINS])


def weight_shares_by_method(shares: pd.DataFrame) -> pd.DataFrame:
    """``weight_shares`` averaged over models, the method that keeps most anchors first."""
    return (
        shares.groupby("method")[list(WEIGHT_BINS)].mean().sort_values(list(WEIGHT_BINS[:2]), kind="stable")
    )


def _long(grid: Grid, tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    dataset, arm = np.indices((len(grid.datasets), len(grid.arms))).reshape(2, -1)
    rows = grid.arm_frame().iloc[arm].reset_index(drop=True)
    rows.insert(0, "dataset", grid.datasets[dataset])
    return rows.assign(**{name: table.to_numpy().ravel() for name, table in tables.items()})


def _bootstrap(block: Grid, values: pd.DataFrame, statistic: Callable[..., FloatArray]) -> pd.DataFrame:
    if values.empty:
        return pd.DataFrame()
    intervals = [
        bootstrap_interval(column, statistic, block.settings.alpha) for column in values.to_numpy().T
    ]
    estimates = pd.DataFrame(intervals, columns=["estimate", "low", "high"])
    return block.arm_frame().join(estimates).assign(n_datasets=len(values))
