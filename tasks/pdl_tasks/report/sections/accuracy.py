"""Scores by dataset, and the DNNR paper's summaries."""

from collections.abc import Iterator

import pandas as pd

from pdl_tasks.analysis import Analysis, words
from pdl_tasks.analysis.grid import ARM, Arm
from pdl_tasks.analysis.views import SOLVED_R2
from pdl_tasks.report.blocks import Block, Group, Plot
from pdl_tasks.report.figures import charts
from pdl_tasks.report.figures.style import SERIES
from pdl_tasks.report.sections.ranking import MOST_DRAWN
from pdl_tasks.report.table import Table, TableColumn, arm_columns

_MOST_DATASET_COLUMNS = 10
_MOST_ARM_COLUMNS = 8
_MOST_PANELS = 12


def by_dataset(analysis: Analysis) -> Iterator[Block]:
    """Each dataset's scores, then the Feynman, R² and training-size figures."""
    if len(analysis.scores):
        yield _scores(analysis)
    yield from _solved_share(analysis)
    yield from _learning_curves(analysis)
    yield from _median_r2(analysis)


def _names(analysis: Analysis, rows: pd.DataFrame) -> list[str]:
    """The short name of each row's arm."""
    names = dict(zip(analysis.grid.arms, words.short_names(analysis.grid.arms), strict=True))
    return [names[Arm(*arm)] for arm in zip(rows["model"], rows["method"], strict=True)]


def _scores(analysis: Analysis) -> Table:
    """The DNNR paper's base-dataset table: datasets across while they are few, else down."""
    scores, arms = analysis.scores, analysis.grid.arms
    datasets = list(scores["dataset"].unique())
    is_wide = len(datasets) <= _MOST_DATASET_COLUMNS
    shown = arms if is_wide else arms[:_MOST_ARM_COLUMNS]
    best = scores["rank"] == scores.groupby("dataset")["rank"].transform("min")
    rows = scores.assign(best=best & (len(arms) > 1))[pd.MultiIndex.from_frame(scores[ARM]).isin(shown)]
    digits = 5 if analysis.settings.maximise else 3  # the best values of R² differ only after several nines
    cells = {
        (row.dataset, (row.model, row.method)): (
            words.plus_minus(row.matched_score, row.matched_sd, digits)
            if row.rank > 0
            else f"({words.number(row.score, digits)})",
            row.best,
        )
        for row in rows.itertuples()
    }

    def column(header: str, keys: list[tuple[str, Arm]], group: str = "") -> TableColumn:
        texts, strong = zip(*(cells.get(key, (words.BLANK, False)) for key in keys), strict=True)
        return TableColumn(header, texts, group, strong=strong)

    if is_wide:
        columns = [TableColumn("Arm", words.short_names(arms), kind="name")]
        columns += [column(dataset, [(dataset, arm) for arm in arms]) for dataset in datasets]
    else:
        columns = [TableColumn("Dataset", datasets, kind="name")]
        columns += [column(arm.method, [(dataset, arm) for dataset in datasets], arm.model) for arm in shown]
    caption = "Mean ± standard deviation over the matched folds; the best of all arms is bold."
    caption += " A score in brackets is no part of the ranking." if rows["rank"].isna().any() else ""
    caption += f" The best {len(shown)} of {len(arms)} arms." if len(shown) < len(arms) else ""
    title = f"{words.capitalised(words.metric_name(analysis.settings.metric))} on each dataset"
    return Table("scores_by_dataset", title, caption, scores, columns)


def _solved_share(analysis: Analysis) -> Iterator[Block]:
    if analysis.solved_share.empty:
        return
    data = analysis.solved_share
    frames = {
        f"Noise {noise:g} (n = {rows['n_datasets'].iloc[0]})": rows.assign(name=_names(analysis, rows))
        for noise, rows in data.groupby("noise")
    }
    title = f"Problems with R² > {SOLVED_R2}, by noise level"
    caption = f"With {words.level(analysis.settings)} bootstrap intervals over the problems."
    drawn = {key: rows.head(MOST_DRAWN) for key, rows in list(frames.items())[:_MOST_PANELS]}
    figure = charts.intervals(drawn, f"Share of problems with R² > {SOLVED_R2}", True, limits=(-0.08, 1.08))
    yield Plot("solved_share", title, caption, figure, note="The DNNR paper's Feynman figure.")
    columns = [
        TableColumn(
            key, [words.interval(words.percent, *row) for row in rows[["estimate", "low", "high"]].to_numpy()]
        )
        for key, rows in frames.items()
    ]
    table = Table("solved_share", title, caption, data, [*arm_columns(analysis.summary), *columns])
    yield Group([table], "The shares in numbers")


def _median_r2(analysis: Analysis) -> Iterator[Block]:
    data = analysis.median_r2
    if data.empty or data["n_datasets"].iloc[0] < 2:
        return
    data = data.sort_values("estimate", ascending=False, kind="stable")
    title = "Median R²"
    caption = f"Over {data['n_datasets'].iloc[0]} datasets, with {words.level(analysis.settings)} bootstrap intervals."
    if data["n_datasets"].iloc[0] > 2:
        rows = data.assign(name=_names(analysis, data)).head(MOST_DRAWN)
        remark = f" The highest {MOST_DRAWN}." if len(data) > MOST_DRAWN else ""
        figure = charts.intervals({"": rows}, "Median R²", False)
        yield Plot("median_r2", title, caption + remark, figure, note="The DNNR paper's PMLB figure.")
    cells = [
        words.interval(lambda x: words.fixed(x, 4), *row)
        for row in data[["estimate", "low", "high"]].to_numpy()
    ]
    table = Table("median_r2", title, caption, data, [*arm_columns(data), TableColumn("Median R²", cells)])
    yield Group([table], "Median R² in numbers")


def _learning_curves(analysis: Analysis) -> Iterator[Plot]:
    if analysis.learning_curves.empty:
        return
    names = words.short_names(analysis.grid.arms)[: len(SERIES)]
    data = analysis.learning_curves.assign(name=_names(analysis, analysis.learning_curves))
    frames = {
        problem + (f", noise {noise:g}" if noise > 0 else ""): rows
        for (problem, noise), rows in data[data["name"].isin(names)].groupby(
            ["problem", "noise"], dropna=False
        )
    }
    if not frames:
        return
    metric = words.metric_name(analysis.settings.metric)
    caption = f"Mean over folds; {words.direction(analysis.settings)}."
    caption += f" The best {len(names)} arms." if len(names) < len(analysis.grid.arms) else ""
    caption += f" The first {_MOST_PANELS} of {len(frames)} problems." if len(frames) > _MOST_PANELS else ""
    figure = charts.curves(dict(list(frames.items())[:_MOST_PANELS]), names, metric)
    yield Plot(
        "training_size",
        f"{words.capitalised(metric)} against training size",
        caption,
        figure,
        analysis.learning_curves,
    )
