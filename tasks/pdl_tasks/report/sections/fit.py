"""The sections of one fitted model's page."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from pdl_tasks.analysis import words
from pdl_tasks.analysis.fit import COVERAGE, FitAnalysis
from pdl_tasks.report.blocks import Block, Group, Plot
from pdl_tasks.report.figures import charts
from pdl_tasks.report.figures import fit as figures
from pdl_tasks.report.table import Table, TableColumn

_MOST_POINTS, _MOST_ANCHORS = 3000, 5


def accuracy(fit: FitAnalysis) -> Iterator[Block]:
    """The errors beside those of simpler models, predicted against true, and the residuals."""
    rows, caption = fit.rows, "Each row is predicted by a model that did not train on it."
    if len(rows) > _MOST_POINTS:
        rows, caption = (
            rows.sample(_MOST_POINTS, random_state=0),
            f"{caption} A sample of {_MOST_POINTS:,} rows.",
        )
    rows = rows.rename(fit.dataset.row_name)
    caption += " Orange diamonds lie outside their interval." if rows["missed"].any() else ""
    scatter = figures.predicted_against_true(rows, fit.dataset.target)
    advice = "They should lie evenly about 0. A slope or a bend shows a systematic error."
    yield Table(
        "errors", "Errors on held-out rows", "All on the same folds.", fit.scores, _errors(fit, fit.scores)
    )
    yield Group(
        [
            Plot(
                "predicted",
                "Predicted against true",
                caption,
                scatter,
                note="Rest the pointer on a point for its row.",
            ),
            Plot("residuals", "Residuals", advice, figures.residuals(rows, fit.dataset.target)),
        ]
    )


def coverage(fit: FitAnalysis) -> Iterator[Block]:
    """How often the intervals held, overall and along the range."""
    bands, title = fit.bands, f"Coverage of the {COVERAGE:.0%} intervals"
    caption = (
        "The share of true values inside their interval, with its 95% range, for all rows and by the size "
    )
    caption += "of the prediction. The line is the promise."
    short = bands.assign(name=bands["name"].str.removeprefix("Predicted "))
    figure = charts.intervals({"": short}, "True values inside the interval", True, reference=COVERAGE)
    columns = [
        TableColumn("", list(bands["name"]), kind="name"),
        TableColumn("Rows", [words.whole(n) for n in bands["n_rows"]]),
        TableColumn("Inside", [words.percent(share, 0) for share in bands["estimate"]]),
        TableColumn("Median width", [fit.show(width) for width in bands["width"]]),
    ]
    remark = "The intervals were calibrated on these rows, so the parts say more than the whole."
    yield Group(
        [Plot("coverage", title, caption, figure), Table("coverage", "In numbers", remark, bands, columns)]
    )


def effects(fit: FitAnalysis) -> Iterator[Block]:
    """The main features' curves, and their ends in numbers."""
    if not fit.effects:
        return
    if drawn := [effect for effect in fit.effects if len(effect.curve)]:
        yield (
            "The mean prediction when one feature is set to a value and the others stay as they are in the table, "
            "the strongest feature first. This is what the model learned, not proof of cause."
        )
        span = pd.concat([effect.curve for effect in drawn], ignore_index=True).agg(["min", "max"])
        draw = partial(figures.effect_curve, target=fit.dataset.target, span=tuple(span))
        yield Group(
            [
                Plot(f"effect{n}", f"{one.name}: {one.direction}", "", draw(one.curve, one.unit))
                for n, one in enumerate(drawn)
            ]
        )
    columns = [
        TableColumn("Feature", [effect.name for effect in fit.effects], kind="name"),
        TableColumn("Effect", [fit.show(effect.size) for effect in fit.effects]),
        TableColumn("Direction", [effect.direction for effect in fit.effects], kind="name"),
    ]
    for group, end in (("Lowest prediction", "min"), ("Highest prediction", "max")):
        columns += [
            TableColumn(
                "at",
                [
                    f"{_value(effect.curve.agg('idx' + end))} {effect.unit}"
                    if len(effect.curve)
                    else words.BLANK
                    for effect in fit.effects
                ],
                group,
            ),
            TableColumn(
                fit.dataset.target, [fit.show(effect.curve.agg(end)) for effect in fit.effects], group
            ),
        ]
    caption = "The effect is how far predictions move, on average, when the feature's column is shuffled."
    yield Table("effects", "The main features", caption, pd.DataFrame(), columns)


def rows_to_check(fit: FitAnalysis) -> Iterator[Block]:
    """The rows with a value far from all others, then the largest errors."""
    reasons = {cell.row: f"{words.capitalised(cell.reason)}." for cell in fit.model.outliers_}
    for position, row in fit.worst.iterrows():
        outside = ", and outside its interval" * row["missed"]
        reasons.setdefault(
            position, f"Missed by {abs(row['residual']) / fit.mae:.1f} times the mean error{outside}."
        )
    if not reasons:
        return
    rows = fit.model.held_out_table(COVERAGE).reindex(list(reasons))
    yield Table(
        "to_check",
        "Rows worth a second look",
        "A large error can be a slip in the table, a failed experiment, or something that the features do not record.",
        rows,
        [
            TableColumn("Row", [*map(fit.dataset.row_name, reasons)], kind="name"),
            TableColumn(fit.dataset.target, [*map(_value, fit.dataset.y[list(reasons)])]),
            TableColumn("Predicted", [words.interval(fit.show, *row) for row in rows.to_numpy()]),
            TableColumn("Why", list(reasons.values()), kind="text"),
        ],
    )


def members(fit: FitAnalysis) -> Iterator[Block]:
    """Auto's members, and the anchors that it used most."""
    if (scores := fit.members).empty:
        return
    share = TableColumn("Share", [f"{share:.0%}" for share in scores["share"]])
    caption = "Auto's prediction is a weighted mean of these models' predictions."
    blend = Table("members", "Members of the blend", caption, scores, [*_errors(fit, scores), share])
    anchors = fit.model.anchor_scores_.nlargest(_MOST_ANCHORS, "uses")
    columns = [
        TableColumn("Row", [*map(fit.dataset.row_name, anchors.index)], kind="name"),
        TableColumn(fit.dataset.target, [*map(_value, fit.dataset.y[anchors.index])]),
        TableColumn("Rows it predicted", [*map(words.whole, anchors["uses"])]),
        TableColumn("Its MAE there", [fit.show_error(mae) for mae in anchors["mae"]]),
    ]
    caption = "An anchor is a training row from which a similar row is predicted."
    yield Group([blend, Table("anchors", "Most used anchors", caption, anchors, columns)])


def _errors(fit: FitAnalysis, scores: pd.DataFrame) -> list[TableColumn]:
    return [
        TableColumn("Model", list(scores.index), kind="name"),
        *(
            TableColumn(name.upper(), [fit.show_error(error) for error in scores[name]])
            for name in ("mae", "rmse")
        ),
        TableColumn("R²", [*map(words.fixed, scores["r2"])]),
    ]


def _value(value: object) -> str:
    if isinstance(value, pd.Timestamp):
        return f"{value:%Y-%m-%d}"
    return f"{value:.10g}" if isinstance(value, float) else str(value)
