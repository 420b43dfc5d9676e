"""One model's predictions against the truth, its residuals, and its features' curves."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from pdl_tasks.report.figures.export import add_tips
from pdl_tasks.report.figures.scatter import name_points, square
from pdl_tasks.report.figures.style import BLUE, INK, ORANGE, label, panels, scale_axis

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
    figure, (panel, side) = panels(2, 2, (2.8, _SIDE), (0.1, 0), sharey=True, width_ratios=(4, 1))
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


def effect_curves(curves: Mapping[str, pd.Series], target: str) -> Figure:
    """A panel per key, all on one scale: a line over numbers or dates, else a point per level."""
    figure, axes = panels(len(curves), 4, (2.8, 2.6), (0.5, 0), sharey=True)
    for panel, (title, curve) in zip(axes, curves.items(), strict=True):
        if curve.index.dtype.kind in "iufM":
            panel.plot(curve.index, curve.to_numpy(), "o-", color=BLUE, markersize=3.5)
            if curve.index.dtype.kind == "M":
                panel.xaxis.set_major_locator(locator := AutoDateLocator(minticks=2, maxticks=5))
                panel.xaxis.set_major_formatter(ConciseDateFormatter(locator))
            else:
                scale_axis(panel.xaxis, curve.index.min(), curve.index.max(), log_from=100)
        else:
            texts = [label(str(level), 16) for level in curve.index]
            panel.plot(range(len(curve)), curve.to_numpy(), "o", color=BLUE)
            panel.set_xticks(range(len(curve)), texts)
            if len("  ".join(texts)) > 30:
                panel.set_xticklabels(texts, rotation=40, ha="right", rotation_mode="anchor")
            panel.set_xlim(-0.5, len(curve) - 0.5)
        panel.set_title(label(title, 34))
        panel.grid(axis="y")
    scale_axis(axes[0].yaxis, 0, 1)
    for panel in axes[::4]:
        panel.set_ylabel(f"Predicted {label(target, 20)}")
    return figure


def _points(panel: Axes, rows: pd.DataFrame, x: str, y: str) -> None:
    for missed, marker, colour in ((False, "o", BLUE), (True, "D", ORANGE)):
        chosen = rows[rows["missed"] == missed]
        size = 4.5 if len(rows) <= 300 else 2.5
        (marks,) = panel.plot(chosen[x], chosen[y], marker, color=colour, markersize=size, alpha=0.7, mew=0)
        add_tips(marks, chosen.index)
