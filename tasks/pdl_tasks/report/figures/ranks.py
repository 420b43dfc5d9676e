"""The critical difference diagram and the matrix of pairs."""

import math
from itertools import pairwise

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from pdl_core.arrays import FloatArray, IntArray
from pdl_tasks.report.figures.style import BLUE, GREY, INK, ORANGE, inches, labels

_ROW, _BAR, _CELL = 0.19, 0.085, 0.2  # inches
_WIDTH, _LEAST_AXIS = 6.0, 4.0


def critical_difference(
    names: list[str], ranks: list[float], groups: list[tuple[int, ...]], title: str
) -> Figure:
    """Arms on an axis of mean ranks, with a bar for each group that the tests cannot tell apart.

    ``names`` and ``ranks`` are in order of rank. A bar has a dot at each member, and is
    dotted where it passes an arm that is none. The names form a staircase under the axis, which can so take
    most of the width.
    """
    texts = [f"{name}  {rank:.2f}" for name, rank in zip(labels(names).values(), ranks, strict=True)]
    low = math.floor(ranks[0])
    high = max(math.ceil(ranks[-1]), low + 1)
    shares = [(rank - low) / (high - low) for rank in ranks]
    left = max(
        0.2, *(inches([text]) + 0.25 - share * _LEAST_AXIS for text, share in zip(texts, shares, strict=True))
    )
    span = max(_WIDTH - left - 0.2, _LEAST_AXIS, 1.6 * left)
    width, x = left + span + 0.2, [left + span * share for share in shares]
    top = 0.24 + _BAR * len(groups)
    depth = top + _ROW * (len(names) - 0.3)

    figure = Figure(figsize=(width, depth + 0.5))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(depth, -0.5))  # data units are inches
    axes.set_axis_off()
    axes.text(left + span / 2, -0.32, title, ha="center")
    lines = [[(left, 0.0), (left + span, 0.0)]]
    inner = MaxNLocator(10, integer=True).tick_values(low, high)
    clearance = 0.07 * (high - low)
    for tick in (low, *(tick for tick in inner if low + clearance < tick < high - clearance), high):
        position = left + span * (tick - low) / (high - low)
        lines.append([(position, 0), (position, -0.05)])
        axes.text(position, -0.1, f"{tick:g}", ha="center")
    axes.add_collection(LineCollection(lines, colors=INK, linewidths=0.8))

    leaders = []
    for index, text in enumerate(texts):
        y = top + _ROW * index
        leaders.append([(x[index], 0), (x[index], y), (x[index] - 0.12, y)])
        axes.text(x[index] - 0.16, y, text, ha="right", va="center_baseline")
    axes.add_collection(LineCollection(leaders, colors=GREY, linewidths=0.7))
    for lane, group in enumerate(groups):
        y = 0.12 + _BAR * lane
        axes.add_collection(
            LineCollection(
                [[(x[a], y), (x[b], y)] for a, b in pairwise(group)],
                colors=BLUE,
                linewidths=[2.4 if b == a + 1 else 1.2 for a, b in pairwise(group)],
                linestyles=["solid" if b == a + 1 else "dotted" for a, b in pairwise(group)],
            )
        )
        axes.plot([x[member] for member in group], [y] * len(group), "o", color=BLUE, markersize=4)
    return figure


def pair_matrix(names: list[str], win_shares: FloatArray, outcomes: IntArray) -> Figure:
    """Each row's arm against each column's: colour for the share of datasets won, a dot if significant."""
    n = len(names)
    texts = [f"{name}  {index}" for index, name in enumerate(labels(names).values(), 1)]
    left, side = inches(texts) + 0.15, max(n * _CELL, 1.4)
    width, height = left + side + 0.2, side + 0.85
    figure = Figure(figsize=(width, height))
    axes = figure.add_axes(
        (left / width, 0.62 / height, side / width, side / height), xlim=(0, n), ylim=(n, 0)
    )
    axes.set_axis_off()
    colours = LinearSegmentedColormap.from_list("wins", [ORANGE, "#f3f3f1", BLUE])
    mesh = axes.pcolormesh(
        100 * win_shares, cmap=colours, vmin=0, vmax=100, edgecolors="white", linewidth=0.8
    )
    rows, columns = np.nonzero(outcomes)
    axes.plot(
        columns + 0.5, rows + 0.5, "o", color="white", markeredgecolor=INK, markeredgewidth=0.5, markersize=4
    )
    for index, text in enumerate(texts):
        axes.text(-0.06 * n / side, index + 0.5, text, ha="right", va="center_baseline")
        axes.text(index + 0.5, -0.06 * n / side, str(index + 1), ha="center", fontsize=7.5)
    key = figure.add_axes((left / width, 0.44 / height, side / width, 0.08 / height))
    bar = figure.colorbar(mesh, cax=key, ticks=[0, 50, 100], format="{x:.0f}%", orientation="horizontal")
    bar.set_label("Datasets the row wins")
    bar.outline.set_visible(False)
    return figure
