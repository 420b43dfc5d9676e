"""Interval plots, bars, curves and distributions."""

from collections.abc import Mapping, Sequence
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
    labels,
    panels,
    scale_axis,
)

_ROW = 0.21  # inches
_WEIGHT_COLOURS = ("#d5dae1", "#a9c6e8", "#5b95d6", "#1f63b5", ORANGE)
_PALE = "#a9c6e8"


def intervals(
    frames: Mapping[str, pd.DataFrame],
    measure: str,
    percent: bool,
    reference: float | None = None,
    limits: tuple[float, float] | None = None,
) -> Figure:
    """A panel per key and a row per ``name``: ``estimate`` with a line from ``low`` to ``high``."""
    names = list(dict.fromkeys(name for frame in frames.values() for name in frame["name"]))
    texts = list(labels(names).values())
    size, titles = (3.8 if len(frames) == 1 else 2.2, _ROW * len(names) + 0.55), labels(frames, 26)
    figure, axes = panels(len(frames), 2, size, (inches(texts) + 0.2, 0.3), sharex=True)
    for panel, (title, frame) in zip(axes, frames.items(), strict=True):
        y = np.array([names.index(name) for name in frame["name"]])
        if reference is not None:
            panel.axvline(reference, color=INK, linewidth=0.7)
        ends = frame[["low", "high"]].where(np.isfinite(frame["high"]))
        panel.hlines(y, ends["low"], ends["high"], color=BLUE, linewidth=1.3)
        panel.scatter(frame["estimate"], y, 22, BLUE, zorder=3)
        is_first = panel.get_subplotspec().is_first_col()  # type: ignore[union-attr]
        panel.set_yticks(range(len(names)) if is_first else [], texts if is_first else [])
        panel.set(ylim=(len(names) - 0.4, -0.6), title=titles[title])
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


def side_by_side(
    names: list[str], columns: Mapping[str, tuple[pd.Series, list[str]]], strong: Sequence[bool]
) -> Figure:
    """A row per name, with a bar in each column; a column is its bars' lengths and the texts beside them."""
    texts = list(labels(names).values())
    left, bar, gap = inches(texts) + 0.2, 1.05, 0.6
    width, depth = left + len(columns) * (bar + gap), _ROW * len(names)
    figure = Figure(figsize=(width, depth + 0.3))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(depth, -0.3))  # data units are inches
    axes.set_axis_off()
    y = _ROW * (np.arange(len(names)) + 0.4)
    for row, text in zip(y, texts, strict=True):
        axes.text(left - 0.1, row, text, ha="right", va="center_baseline")
    for index, (heading, (values, cells)) in enumerate(columns.items()):
        start, lengths = left + index * (bar + gap), bar * values.to_numpy() / (values.max() or 1)
        axes.text(start, -0.1, heading, fontweight="bold")
        axes.barh(y, lengths, 0.68 * _ROW, start, color=np.where(strong, BLUE, _PALE))
        axes.vlines(start, -0.02, depth - 0.02, color=GREY, linewidth=0.6)
        for row, length, cell in zip(y, lengths, cells, strict=True):
            axes.text(start + length + 0.05, row, cell, va="center_baseline", fontsize=FONT_SIZE - 1)
    return figure


def timelines(frames: Mapping[str, pd.DataFrame], alarming: Sequence[bool], measure: str) -> Figure:
    """A panel per key, all on one scale: ``score`` against ``run``."""
    size, titles = (2.8, 1.2 if len(frames) > 2 else 2.2), labels(frames, 38)
    figure, axes = panels(len(frames), 2, size, (0.5, 0.4), sharex=True, sharey=True)
    for panel, (title, frame), alarm in zip(axes, frames.items(), alarming, strict=True):
        style = "o-" if len(frame) <= 30 else ".-"
        panel.plot(frame["run"], frame["score"], style, color=ORANGE if alarm else BLUE, markersize=3.5)
        panel.set_title(titles[title], fontweight="normal", fontsize=FONT_SIZE - 0.5)
        panel.grid(axis="y")
    scores = pd.concat(frames.values())["score"]
    scale_axis(axes[0].yaxis, scores.min(), scores.max())
    axes[0].xaxis.set_major_locator(MaxNLocator(6, integer=True))
    for panel in axes[-2:]:
        panel.tick_params(labelbottom=True)
    figure.supxlabel("Run", fontsize=FONT_SIZE)
    figure.supylabel(measure, fontsize=FONT_SIZE)
    return figure


def weight_bars(shares: pd.DataFrame) -> Figure:
    """A stacked bar per row of ``shares``, whose columns are the bins of weight."""
    texts = list(labels(shares.index).values())
    figure, (axes,) = panels(1, 1, (3.9, _ROW * len(shares)), (inches(texts) + 0.2, 1.1))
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
    texts = list(labels(names).values())
    size, titles = (3.0 if len(frames) > 1 else 4.5, 2.5), labels(frames, 30)
    figure, axes = panels(len(frames), 2, size, (0, _ROW * len(texts)))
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
        panel.set(title=titles[title], xlabel="Training rows", ylabel=measure)
        panel.grid()
    handles = [Line2D([], [], **style) for style in styles[: len(texts)]]
    figure.legend(handles, [" " + text for text in texts], loc="outside lower left")
    return figure


def histograms(columns: Mapping[str, pd.Series]) -> Figure:
    """A histogram of datasets for each count, with its minimum, mean and maximum."""
    figure, axes = panels(len(columns), 3, (2.1, 1.9), (0.2, 0))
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
        panel.set(title=title, xlabel=f"{low:,.0f} to {high:,.0f}, mean {mean}")
    axes[0].set_ylabel("Datasets")
    return figure
