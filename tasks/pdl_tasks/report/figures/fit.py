"""One model's predictions against the truth, its residuals, and its features' curves."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from pdl_tasks.report.figures.export import add_tips
from pdl_tasks.report.figures.scatter import name_points, square
from pdl_tasks.report.figures.style import BLUE, INK, ORANGE, label, labels, panels, scale_axis

_SIDE = 4.4  # inches


def predicted_against_true(rows: pd.DataFrame, target: str) -> Figure:
    """A point per row of ``target`` and ``prediction``, orange where ``missed``; the worst are named."""
    figure, (panel,) = panels(1, 1, (_SIDE, _SIDE), (0.1, 0))
    values = rows[["target", "prediction"]]
    square(panel, values.min(axis=None), values.max(axis=None), log_from=300)
    _points(panel, rows, "target", "prediction")
    name_points(panel, rows["target"], rows["prediction"], _SIDE - 0.5, 5)
    panel.set(xlabel=f"True {label(target)}", ylabel=f"Predicted {label(target)}")
    return figure


def residuals(rows: pd.DataFrame, target: str) -> Figure:
    """``residual`` against ``prediction``, and beside it the residuals' histogram."""
    figure, (panel, side) = panels(2, 2, (2.4, _SIDE), (0.1, 0), sharey=True, width_ratios=(4, 1))
    _points(panel, rows, "prediction", "residual")
    bins = min(max(len(rows) // 5, 7), 25)
    side.hist(rows["residual"], bins, orientation="horizontal", color=BLUE, edgecolor="white", linewidth=0.5)
    for axes in (panel, side):
        axes.axhline(0, color=INK, linewidth=0.7)
    scale_axis(panel.xaxis, rows["prediction"].min(), rows["prediction"].max(), log_from=300)
    scale_axis(panel.yaxis, 0, 1)
    panel.set(xlabel=f"Predicted {label(target)}", ylabel="True less predicted")
    side.set(xlabel="Rows")
    side.xaxis.set_major_locator(MaxNLocator(2, integer=True))
    return figure


def effect_curve(curve: pd.Series, unit: str, target: str, span: tuple[float, float]) -> Figure:
    """A line over numbers or dates, else a point per level, on a scale that holds ``span``."""
    figure, (panel,) = panels(1, 1, (3.0, 2.5), (0, 0))
    if curve.index.dtype.kind in "iufM":
        panel.plot(curve.index, curve.to_numpy(), "o-", color=BLUE, markersize=3.5)
        if curve.index.dtype.kind == "M":
            panel.xaxis.set_major_locator(locator := AutoDateLocator(minticks=2, maxticks=5))
            panel.xaxis.set_major_formatter(ConciseDateFormatter(locator))
        elif not scale_axis(panel.xaxis, curve.index.min(), curve.index.max(), log_from=100):
            panel.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    else:
        names = labels(map(str, curve.index), 18)
        texts = [names[str(level)] for level in curve.index]
        panel.plot(range(len(curve)), curve.to_numpy(), "o", color=BLUE)
        panel.set_xticks(range(len(curve)), texts)
        if len("  ".join(texts)) > 30:
            panel.set_xticklabels(texts, rotation=40, ha="right", rotation_mode="anchor")
        panel.set_xlim(-0.5, len(curve) - 0.5)
    panel.update_datalim([(0, end) for end in span], updatex=False)
    panel.autoscale_view(scalex=False)
    panel.grid(axis="y")
    scale_axis(panel.yaxis, 0, span[1])
    panel.set(xlabel=label(unit, 20), ylabel=f"Predicted {label(target, 20)}")
    return figure


def _points(panel: Axes, rows: pd.DataFrame, x: str, y: str) -> None:
    for missed, marker, colour in ((False, "o", BLUE), (True, "D", ORANGE)):
        chosen = rows[rows["missed"] == missed]
        size = 4.5 if len(rows) <= 300 else 2.5
        (marks,) = panel.plot(chosen[x], chosen[y], marker, color=colour, markersize=size, alpha=0.7, mew=0)
        add_tips(marks, chosen.index)
