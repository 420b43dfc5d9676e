"""What each arm costs beside its accuracy, and how its prediction intervals did."""

from collections.abc import Iterator

import pandas as pd

from pdl_tasks.analysis import Analysis, words
from pdl_tasks.analysis.grid import ARM, Arm
from pdl_tasks.analysis.views import efficient
from pdl_tasks.report.blocks import Block, Group, Plot
from pdl_tasks.report.figures import charts
from pdl_tasks.report.sections.ranking import MOST_DRAWN
from pdl_tasks.report.table import Table, TableColumn, arm_columns

_MEANINGS = {
    "anchors": "its share of training rows with a weight above 0",
    "time": "its time to fit and predict",
}


def cost(analysis: Analysis) -> Iterator[Block]:
    """Accuracy against anchors and time."""
    data = analysis.costs
    shown = {
        "Seconds": data["seconds"].map(lambda x: words.number(x, 3)),
        "of which predicting": data["predict_seconds"].map(lambda x: words.number(x, 2)),
        "Anchors": data["n_anchors"].map(words.whole),
        "Share of training rows": data["anchor_share"].map(words.percent),
        "Effective anchors": data["effective_anchors"].map(words.whole),
    }
    columns = [
        TableColumn(header, list(cells)) for header, cells in shown.items() if (cells != words.BLANK).any()
    ]
    if not columns:
        return
    if plots := [*_trade_offs(analysis, data)]:
        yield Group(plots)
    gaps = TableColumn("From the best", [words.effect(analysis.grid, gap) for gap in data["from_best"]])
    table = Table(
        "cost",
        "Time and anchors of each arm",
        "Means per fold, then over datasets. Seconds are for fitting and predicting, which PDR on all pairs does in "
        "one pass. Anchors are those of non-zero weight.",
        data,
        [*arm_columns(data), gaps, *columns],
    )
    yield Group([table], table.title) if plots else table


def prediction_intervals(analysis: Analysis) -> Iterator[Block]:
    """Coverage and width, for the arms that give intervals."""
    data = analysis.costs.dropna(subset="coverage")
    data = data[[*ARM, "coverage", "coverage_min", "interval_width", "width_to_mae"]]
    if len(data):
        yield Table(
            "prediction_intervals",
            "Coverage and width of prediction intervals",
            "Coverage is the share of test rows inside their interval. Width is in each target's units, so "
            "the last column divides it by that dataset's MAE.",
            data,
            [
                *arm_columns(data),
                TableColumn("mean", [words.percent(x) for x in data["coverage"]], "Coverage"),
                TableColumn("worst dataset", [words.percent(x) for x in data["coverage_min"]], "Coverage"),
                TableColumn("mean", [words.number(x) for x in data["interval_width"]], "Width"),
                TableColumn("median, in MAEs", [words.fixed(x) for x in data["width_to_mae"]], "Width"),
            ],
        )


def _trade_offs(analysis: Analysis, data: pd.DataFrame) -> Iterator[Block]:
    metric = words.metric_name(analysis.settings.metric)
    for name, measure, title, heading, form in (
        ("time", "seconds", "Accuracy against time", "Seconds per fold", lambda x: words.number(x, 2)),
        (
            "anchors",
            "anchor_share",
            "Accuracy against anchors kept",
            "Anchors kept",
            lambda x: words.percent(x, 0),
        ),
    ):
        rows = data.dropna(subset=[measure, "from_best"])
        caption = (
            f"Left: an arm's mean distance from each dataset's best {metric}. Right: {_MEANINGS[name]}. "
            "Dark: no other arm shown is both nearer and cheaper."
        )
        if len(rows) > MOST_DRAWN:
            is_first = rows["model"] == rows["model"].iloc[0]
            rows = rows[is_first | (~rows["model"].duplicated() & (name == "time"))].head(MOST_DRAWN)
            caption += f" The methods of {rows['model'].iloc[0]}"
            caption += ", and the other models' best." if rows["model"].nunique() > 1 else "."
        if len(rows) > 1 and rows[measure].nunique() > 1:
            rows = rows.sort_values("from_best", key=abs, kind="stable")
            gaps = rows["from_best"]
            columns = {
                f"{words.capitalised(metric)} from the best": (
                    gaps.abs(),
                    [words.effect(analysis.grid, x) for x in gaps],
                ),
                heading: (rows[measure], [form(x) for x in rows[measure]]),
            }
            names = words.short_names([Arm(*arm) for arm in rows[ARM].to_numpy()])
            figure = charts.side_by_side(names, columns, efficient(rows, measure))
            yield Plot(f"accuracy_vs_{name}", title, caption, figure, is_main=True)
