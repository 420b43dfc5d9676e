"""The record of the run: its datasets, what was left out, and what changed."""

from collections.abc import Iterator

import pandas as pd

from pdl_core.phrases import count, listing
from pdl_tasks.analysis import Analysis, words
from pdl_tasks.report.blocks import Block, Plot
from pdl_tasks.report.figures import charts
from pdl_tasks.report.table import Table, TableColumn, arm_columns

_SIZES = {"n_rows": "Rows", "n_features": "Features", "n_nominal": "Nominal features"}
_LONGEST_REASON = 300


def datasets(analysis: Analysis) -> Iterator[Block]:
    """The paper's figure 2, and each dataset's source and notices."""
    data = analysis.datasets[analysis.datasets["status"] == "ok"]
    sizes = {title: data[name].dropna() for name, title in _SIZES.items() if data[name].notna().any()}
    if drawn := {title: values for title, values in sizes.items() if len(values) > 2 and values.any()}:
        caption = f"Over {count(len(data), 'dataset')}."
        yield Plot(
            "datasets",
            "Sizes of the datasets",
            caption,
            charts.histograms(drawn),
            note="The paper's figure 2.",
        )
    columns = [
        TableColumn(title, [words.whole(n) for n in values.reindex(data.index)])
        for title, values in sizes.items()
    ]
    family = data["family"].where(data["family"] != data.index, "")
    for header, cells, kind in (
        ("Family", family, "name"),
        ("Source", data["source"], "text"),
        ("Notices", data["notices"], "text"),
    ):
        if (cells != "").any():
            columns.append(TableColumn(header, list(cells), kind=kind))
    if columns:
        caption = "A notice says what was assumed or dropped in reading." if any(data["notices"]) else ""
        names = TableColumn("Dataset", list(data.index), kind="name")
        yield Table("datasets", "The datasets", caption, data.reset_index(), [names, *columns])


def left_out(analysis: Analysis) -> Iterator[Block]:
    """Unusable datasets, folds without a score, and their effect on the ranking."""
    unusable = analysis.datasets.loc[analysis.datasets["status"] != "ok", ["source", "error"]].reset_index()
    if len(unusable):
        columns = [
            TableColumn("Dataset", list(unusable["dataset"]), kind="name"),
            _reasons(unusable["error"]),
        ]
        yield Table("unusable_datasets", "Datasets that could not be used", "", unusable, columns)
    if len(analysis.left_out):
        yield _folds(analysis.left_out)
    if len(folds := analysis.unranked_folds) and analysis.ranking.arms:
        yield Table(
            "unranked_folds",
            "Folds used for the ranking",
            "The ranking uses the folds that all of a dataset's arms have; a test uses those that its two arms have. "
            "Datasets that are not listed are ranked on all their folds.",
            folds,
            [
                TableColumn("Dataset", list(folds["dataset"]), kind="name"),
                TableColumn("Folds", list(map(str, folds["n_folds"]))),
                TableColumn("Used", list(map(str, folds["n_ranked"]))),
            ],
        )
    if unranked := analysis.ranking.unranked:
        names = listing(map(words.arm_name, unranked), most=200)
        yield f"Not ranked, for too few results, but tested in pairwise.csv: {names}."


def notes(analysis: Analysis) -> Iterator[Block]:
    """Remarks on folds that did give a score."""
    if len(data := analysis.notes):
        columns = [
            TableColumn("Model", list(data["model"]), kind="name"),
            TableColumn("Datasets", [words.whole(n) for n in data["n_datasets"]]),
            TableColumn("Note", list(data["note"]), kind="text"),
        ]
        yield Table("notes", "Notes on the fits", "These folds have scores and are compared.", data, columns)


def changes(analysis: Analysis) -> Iterator[Block]:
    """What is new or gone since the previous run, and how the mean ranks moved."""
    if not (changed := analysis.changes):
        return
    yield f"{changed.describe()}." + (" A repaired score had failed before." if changed.repaired else "")
    for heading, names in (
        ("New datasets", changed.new_datasets),
        ("Datasets that are gone", changed.lost_datasets),
        ("New arms", list(map(words.arm_name, changed.new_arms))),
        ("Arms that are gone", list(map(words.arm_name, changed.lost_arms))),
    ):
        if names:
            yield f"{heading}: {listing(names, most=12)}."
    if len(data := changed.ranks):
        yield Table(
            "changes",
            "Mean ranks, now and before",
            "Each run is ranked among its own arms, on its own datasets.",
            data,
            [
                *arm_columns(data),
                TableColumn("Now", [words.fixed(rank) for rank in data["mean_rank"]]),
                TableColumn("Before", [words.fixed(rank) for rank in data["previous_mean_rank"]]),
            ],
        )


def _folds(data: pd.DataFrame) -> Table:
    """One line for the methods of a model that lack as many folds of a dataset for the same reason."""
    keys = ["status", "dataset", "model", "reason", "n_folds"]
    lines = data.groupby(keys)["method"].agg(lambda methods: listing(methods, most=3)).reset_index()
    columns = [
        TableColumn(name.capitalize(), list(lines[name]), kind="name") for name in ("dataset", "model")
    ]
    columns += [
        TableColumn("Methods", list(lines["method"]), kind="text"),
        TableColumn("Folds", list(map(str, lines["n_folds"]))),
        TableColumn("Status", list(lines["status"]), kind="name"),
        _reasons(lines["reason"]),
    ]
    return Table(
        "left_out", "Folds without a score", "", data, columns, "The CSV file has a line for each arm."
    )


def _reasons(texts: pd.Series) -> TableColumn:
    cells = [text if len(text) <= _LONGEST_REASON else f"{text[:_LONGEST_REASON]}…" for text in texts]
    return TableColumn("Reason", cells, kind="text")
