"""The sections of one fitted model's page."""

from collections.abc import Iterator

import pandas as pd

from pdl_tasks.analysis import words
from pdl_tasks.analysis.fit import FitAnalysis
from pdl_tasks.report.blocks import Block, Group, Plot
from pdl_tasks.report.figures import charts
from pdl_tasks.report.figures import fit as figures
from pdl_tasks.report.figures.style import label
from pdl_tasks.report.table import Table, TableColumn

_MOST_POINTS = 3000


def accuracy(fit: FitAnalysis) -> Iterator[Block]:
    """Predicted against true, and the residuals."""
    rows, caption = fit.rows, "Each row is predicted by a model that did not train on it."
    if len(rows) > _MOST_POINTS:
        rows, caption = (
            rows.sample(_MOST_POINTS, random_state=0),
            f"{caption} A sample of {_MOST_POINTS:,} rows.",
        )
    caption += " Orange diamonds lie outside their interval." if rows["missed"].any() else ""
    scatter = figures.predicted_against_true(rows, fit.target)
    advice = "They should lie evenly about 0. A slope or a bend shows a systematic error."
    yield Group(
        [
            Plot(
                "predicted",
                "Predicted against true",
                caption,
                scatter,
                note="Rest the pointer on a point for its row.",
            ),
            Plot("residuals", "Residuals", advice, figures.residuals(rows, fit.target)),
        ]
    )


def coverage(fit: FitAnalysis) -> Iterator[Block]:
    """How often the intervals held, overall and along the range."""
    if (bands := fit.bands).empty:
        return
    title = f"Coverage of the {100 * fit.coverage:g}% intervals"
    caption = "The share of true values inside their interval, with its 95% range. The line is the promise."
    figure = charts.intervals({"": bands}, "True values inside the interval", True, reference=fit.coverage)
    columns = [
        TableColumn("", list(bands["name"]), kind="name"),
        TableColumn("Rows", [words.whole(n) for n in bands["n_rows"]]),
        TableColumn("Inside", [words.percent(share, 0) for share in bands["estimate"]]),
        TableColumn("Median width", [words.number(width, 3) for width in bands["width"]]),
    ]
    remark = "The intervals were calibrated on these rows, so the parts say more than the whole."
    yield Group(
        [Plot("coverage", title, caption, figure), Table("coverage", "In numbers", remark, bands, columns)]
    )


def effects(fit: FitAnalysis) -> Iterator[Block]:
    """The main features' curves, and their ends in numbers."""
    if not fit.effects:
        yield "No feature moves the predictions."
        return
    curves = {
        f"{n}. {label(effect.name, 20)}: {effect.direction}": effect.curve
        for n, effect in enumerate(fit.effects, 1)
        if len(effect.curve)
    }
    caption = (
        "The mean prediction when one feature is set to a value and the others stay as they are in the table, "
        "the strongest feature first. This is what the model learned, not proof of cause."
    )
    if curves:
        yield Plot(
            "effects", "What each main feature does", caption, figures.effect_curves(curves, fit.target)
        )
    columns = [
        TableColumn("Feature", [effect.name for effect in fit.effects], kind="name"),
        TableColumn("Effect", [words.number(effect.size, 3) for effect in fit.effects]),
        TableColumn("Direction", [effect.direction for effect in fit.effects], kind="name"),
    ]
    for group, end in (("Lowest prediction", "min"), ("Highest prediction", "max")):
        columns += [
            TableColumn(
                "at",
                [
                    _value(effect.curve.agg(f"idx{end}")) if len(effect.curve) else words.BLANK
                    for effect in fit.effects
                ],
                group,
            ),
            TableColumn(fit.target, [words.number(effect.curve.agg(end)) for effect in fit.effects], group),
        ]
    caption = "The effect is how far predictions move, on average, when the feature's column is shuffled."
    yield Table("effects", "The main features", caption, pd.DataFrame(), columns)


def rows_to_check(fit: FitAnalysis) -> Iterator[Block]:
    """The suspect rows, then the largest errors."""
    if (rows := fit.to_check).empty:
        return
    predictions = rows[["prediction", "lower", "upper"]].to_numpy()
    yield Table(
        "to_check",
        "Rows worth a second look",
        "A large error can be a slip in the table, a failed experiment, or something that the features do not record.",
        rows,
        [
            TableColumn("Row", list(rows.index), kind="name"),
            TableColumn(fit.target, [words.number(value) for value in rows["target"]]),
            TableColumn("Predicted", [words.interval(words.number, *row) for row in predictions]),
            TableColumn("Why", list(rows["reason"]), kind="text"),
        ],
    )


def _value(value: object) -> str:
    if isinstance(value, pd.Timestamp):
        return f"{value:%Y-%m-%d}"
    return f"{value:.6g}" if isinstance(value, float) else str(value)
