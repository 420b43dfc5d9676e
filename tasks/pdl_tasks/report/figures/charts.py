"""Scatter plots, interval plots, curves and distributions."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from pdl_tasks.analysis import words
from pdl_tasks.report.figures.style import (
    BLUE,
    FONT_SIZE,
    GREY,
    INK,
    ORANGE,
    SERIES,
    inches,
    label,
    panels,
    scale_axis,
)

_ROW = 0.21  # inches
_WEIGHT_COLOURS = ("#d5dae1", "#a9c6e8", "#5b95d6", "#1f63b5", ORANGE)


def paired_scatter(points: Mapping[str, pd.DataFrame], names: tuple[str, str], measure: str) -> Figure:
    """A panel per key, a point per dataset: arm ``a`` against ``b``, marked by the two t-tests.

    Each frame has ``a``, ``b``, ``winner`` (a or b), and the flags ``paper`` and ``corrected``.
    """
    size = 2.9 if len(points) == 1 else 2.6
    figure, axes = panels(
        len(points), 4, (size, size), (0.3 if len(points) > 2 else 2.9, 0.7 if len(points) > 2 else 0.2)
    )
    marks = [("not significant", "", False, "o", GREY)]
    for side, name, marker, colour in zip("ab", names, "v^", (BLUE, ORANGE), strict=True):
        marks.append((f"{label(name, 24)} wins: both tests", side, True, marker, colour))
        marks.append((f"{label(name, 24)} wins: paper's test only", side, False, marker, colour))
    for panel, (title, frame) in zip(axes, points.items(), strict=True):
        low, high = frame[["a", "b"]].min(axis=None), frame[["a", "b"]].max(axis=None)
        for axis in (panel.xaxis, panel.yaxis):
            is_log = scale_axis(axis, low, high)
        pad = 0.06 * (high - low) or 0.1 * abs(high) or 1.0
        limits = (low / 1.3, high * 1.3) if is_log else (low - pad, high + pad)
        panel.plot(limits, limits, color=GREY, linewidth=0.6)
        winner = frame["winner"].where(frame["paper"], "")
        for text, side, filled, marker, colour in marks:
            chosen = frame[(winner == side) & (frame["corrected"] == filled)]
            panel.plot(
                chosen["b"],
                chosen["a"],
                marker,
                color=colour,
                markerfacecolor=colour if filled else "none",
                markeredgewidth=0.7,
                markersize=3 if len(frame) > 50 else 5.5,
                label=" " + text,  # Matplotlib hides a label that starts with an underscore
            )
        panel.set(
            xlim=limits, ylim=limits, title=label(title, 30), xlabel=f"{label(names[1], 20)}: {measure}"
        )
        if panel.get_subplotspec().is_first_col():  # type: ignore[union-attr]
            panel.set_ylabel(f"{label(names[0], 20)}: {measure}")
    place = (
        {"loc": "outside lower center", "ncols": 3} if len(points) > 2 else {"loc": "outside right center"}
    )
    handles = axes[0].get_legend_handles_labels()[0]
    figure.legend(handles=[*handles[1:], handles[0]], handletextpad=0, **place)
    return figure


def intervals(
    frames: Mapping[str, pd.DataFrame],
    measure: str,
    percent: bool,
    reference: float | None = None,
    limits: tuple[float, float] | None = None,
) -> Figure:
    """A panel per key and a row per ``name``: ``estimate`` with a line from ``low`` to ``high``.

    The mark is hollow where the optional column ``significant`` is false.
    """
    names = list(dict.fromkeys(name for frame in frames.values() for name in frame["name"]))
    texts = [label(name) for name in names]
    size = (3.6 if len(frames) == 1 else 2.3, _ROW * len(names) + 0.55)
    figure, axes = panels(len(frames), 4, size, (inches(texts) + 0.2, 0.3), sharex=True)
    for panel, (title, frame) in zip(axes, frames.items(), strict=True):
        y = np.array([names.index(name) for name in frame["name"]])
        if reference is not None:
            panel.axvline(reference, color=INK, linewidth=0.7)
        panel.hlines(y, frame["low"], frame["high"], color=BLUE, linewidth=1.3)
        filled = np.broadcast_to(frame.get("significant", True), y.shape)
        panel.scatter(frame["estimate"], y, 22, np.where(filled, BLUE, "white"), edgecolors=BLUE, zorder=3)
        is_first = panel.get_subplotspec().is_first_col()  # type: ignore[union-attr]
        panel.set_yticks(range(len(names)) if is_first else [], texts if is_first else [])
        panel.set(ylim=(len(names) - 0.4, -0.6), title=label(title, 26))
        panel.tick_params(left=False, labelbottom=True)
        panel.spines["left"].set_visible(False)
        panel.grid(axis="x")
        scale_axis(panel.xaxis, 0, 1, percent)
    if limits:
        axes[0].set_xlim(limits)
    if len(frames) == 1:
        axes[0].set_xlabel(measure)
    else:
        figure.supxlabel(measure, fontsize=FONT_SIZE)
    return figure


def trade_off(points: pd.DataFrame, labels: tuple[str, str], percent: tuple[bool, bool]) -> Figure:
    """Points ``x``, ``y``, each led to its ``name`` in a column on the right, where none can overlap."""
    points = points.sort_values(["y", "x"], ascending=[True, False])
    texts = [label(name) for name in points["name"]]
    left, side, right, high = 0.8, 2.5, inches(texts) + 0.45, max(2.0, 0.19 * len(points))
    width, height = left + side + right, high + 0.6
    figure = Figure(figsize=(width, height))
    axes = figure.add_axes(
        (left / width, 0.5 / height, side / width, high / height), xlabel=labels[0], ylabel=labels[1]
    )
    axes.plot(points["x"], points["y"], "o", color=BLUE, markersize=4.5, zorder=3)
    for axis, name, is_percent in zip((axes.xaxis, axes.yaxis), "xy", percent, strict=True):
        scale_axis(axis, points[name].min(), points[name].max(), is_percent, np.inf if is_percent else 30)
    axes.autoscale_view()
    positions = (axes.transScale + axes.transLimits).transform(points[["x", "y"]].to_numpy())
    rows = (np.arange(len(points)) + 0.5) / len(points)
    for text, (x, y), row in zip(texts, positions, rows, strict=True):
        path = ([x, 1.1], [y, row])
        axes.add_artist(Line2D(*path, transform=axes.transAxes, color=GREY, linewidth=0.4, clip_on=False))
        axes.text(1.12, row, text, transform=axes.transAxes, va="center_baseline")
    return figure


def weight_bars(shares: pd.DataFrame) -> Figure:
    """A stacked bar per row of ``shares``, whose columns are the bins of weight."""
    texts = [label(name) for name in shares.index]
    figure, (axes,) = panels(1, 1, (4.4, _ROW * len(shares)), (inches(texts) + 0.2, 1.1))
    starts = shares.cumsum(axis=1) - shares
    for name, colour in zip(shares, _WEIGHT_COLOURS, strict=True):
        axes.barh(range(len(shares)), shares[name], 0.75, starts[name], color=colour, label=name)
    axes.set_yticks(range(len(shares)), texts)
    axes.set(xlim=(0, 1), ylim=(len(shares) - 0.4, -0.6), xlabel="Share of anchors")
    axes.tick_params(left=False)
    axes.spines["left"].set_visible(False)
    scale_axis(axes.xaxis, 0, 1, percent=True)
    figure.legend(
        loc="outside upper right",
        ncols=5,
        title="Weight, as a multiple of the uniform weight",
        handlelength=1,
        columnspacing=1.2,
    )
    return figure


def curves(frames: Mapping[str, pd.DataFrame], names: list[str], measure: str) -> Figure:
    """A panel per key and a line per ``name``: ``score`` against ``train_size``."""
    texts = [label(name) for name in names]
    figure, axes = panels(len(frames), 3, (3.0, 2.5), (inches(texts) + 0.8, 0))
    styles: list[dict[str, Any]] = [
        {"color": colour, "marker": marker, "markersize": 4, "linewidth": 1.2}
        for colour, marker in zip(SERIES, "osD^vPX*", strict=True)
    ]
    for panel, (title, frame) in zip(axes, frames.items(), strict=True):
        for name, style in zip(names, styles, strict=False):
            line = frame[frame["name"] == name]
            panel.plot(line["train_size"], line["score"], **style)
        scale_axis(panel.xaxis, frame["train_size"].min(), frame["train_size"].max(), log_from=9)
        scale_axis(panel.yaxis, frame["score"].min(), frame["score"].max(), log_from=9)
        panel.set(title=label(title, 30), xlabel="Training rows", ylabel=measure)
        panel.grid()
    handles = [Line2D([], [], **style) for style in styles[: len(texts)]]
    figure.legend(handles, [" " + text for text in texts], loc="outside right upper")
    return figure


def histograms(columns: Mapping[str, pd.Series]) -> Figure:
    """A histogram of datasets for each count, with its minimum, mean and maximum."""
    figure, axes = panels(len(columns), 4, (2.9, 2.0), (0.2, 0))
    for panel, (title, values) in zip(axes, columns.items(), strict=True):
        low, high = values.min(), values.max()
        if scale_axis(panel.xaxis, low, high):
            edges = np.geomspace(low, high, 17)
        else:
            step = np.ceil((high - low + 1) / 16)
            edges = np.arange(low - 0.5, high + step, step)
            panel.xaxis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))
        panel.hist(values, edges.tolist(), color=BLUE, edgecolor="white", linewidth=0.6)
        panel.yaxis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 5, 10]))
        mean = words.number(values.mean(), 3)
        panel.set(title=title, xlabel=f"min {low:,.0f}, mean {mean}, max {high:,.0f}")
    axes[0].set_ylabel("Datasets")
    return figure
