"""Each question's change with its interval and the margin; one change against the datasets' properties."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from pdl_tasks.report.figures.export import add_tips
from pdl_tasks.report.figures.style import BLUE, FAINT, GREY, INK, ORANGE, inches, labels, panels, scale_axis

_ROW, _AXIS = 0.2, 2.5  # inches
_COLOURS = {"better": BLUE, "worse": ORANGE, "equivalent": "#12876f", "undecided": GREY}
_LARGEST_CHANGE = 3.0


def answers(rows: pd.DataFrame, measure: str, margin: float, percent: bool) -> Figure:
    """Under a heading for each ``b``, a row for each ``a``: ``estimate`` on a line from ``low`` to ``high``.

    Beside it stand its ``text`` and its ``answer``. A line without an end is dotted.
    """
    names = labels([*rows["a"], *rows["b"]], 36)
    group = pd.factorize(rows["b"])[0]
    order = np.argsort(group, kind="stable")
    rows, group = rows.iloc[order], group[order]
    y = np.arange(len(rows)) + 1.5 * group + 1
    headings = {f"Against {names[b]}": y[group == index][0] - 1 for index, b in enumerate(rows["b"].unique())}
    left = max(inches([names[a] for a in rows["a"]]) + 0.12, 1.15 * inches(list(headings))) + 0.1
    numbers = inches(list(rows["text"])) + 0.1
    width, height = left + _AXIS + numbers + 0.85, _ROW * (y[-1] + 1.4) + 0.55
    figure = Figure(figsize=(width, height))
    axes = figure.add_axes((left / width, 0.48 / height, _AXIS / width, 1 - 0.55 / height))

    ends = rows[["estimate", "low", "high"]].to_numpy(copy=True)
    is_open = ~np.isfinite(ends[:, 2])
    shown = np.append(np.append(ends[~is_open], ends[:, 0]), [-margin, margin])
    shown = np.minimum(shown, _LARGEST_CHANGE) if percent else shown
    pad = 0.08 * np.ptp(shown) or 0.01
    low, high = shown.min() - pad, shown.max() + pad
    ends = ends.clip(low, high)
    colours = [_COLOURS[answer] for answer in rows["answer"]]
    axes.axvspan(-margin, margin, color=FAINT, linewidth=0, zorder=0)
    axes.axvline(0, color=INK, linewidth=0.7)
    styles = ["dotted" if dotted else "solid" for dotted in is_open]
    axes.hlines(y, ends[:, 1], ends[:, 2], colours, styles, linewidth=1.5)  # type: ignore[arg-type]
    axes.scatter(ends[:, 0], y, 22, colours, zorder=3, clip_on=False)
    axes.set(xlim=(low, high), ylim=(y[-1] + 0.7, -0.7), yticks=[], xlabel=measure)
    axes.spines["left"].set_visible(False)
    scale_axis(axes.xaxis, 0, 1, percent)

    def write(inch: float, row: float, text: str, **style: str) -> None:
        place = axes.get_yaxis_transform()
        axes.text((inch - left) / _AXIS, row, text, transform=place, va="center_baseline", **style)  # type: ignore[arg-type]

    for heading, row in headings.items():
        write(0.03, row, heading, fontweight="bold")
    for row, name, text, answer in zip(y, rows["a"], rows["text"], rows["answer"], strict=True):
        write(0.15, row, names[name])
        write(left + _AXIS + numbers, row, text, ha="right")
        write(left + _AXIS + numbers + 0.1, row, answer, color=_COLOURS[answer])
    return figure


def changes_against(
    properties: Mapping[str, pd.Series], changes: pd.Series, measure: str, percent: bool
) -> Figure:
    """A panel per key: each dataset's change against that property. A property of at most 1 throughout is a share."""
    figure, axes = panels(len(properties), 3, (1.9, 2.4), (0.5, 0), sharey=True)
    for panel, (title, values) in zip(axes, properties.items(), strict=True):
        values = values.dropna()
        panel.axhline(0, color=INK, linewidth=0.7)
        (marks,) = panel.plot(values, changes[values.index], "o", color=BLUE, markersize=4, alpha=0.75, mew=0)
        add_tips(marks, values.index)
        is_log = scale_axis(panel.xaxis, values.min(), values.max(), percent=values.max() <= 1)
        panel.xaxis.get_major_locator().set_params(**{"numticks" if is_log else "nbins": 4})
        panel.set_xlabel(title)
    scale_axis(axes[0].yaxis, 0, 1, percent)
    axes[0].set_ylabel(measure)
    return figure
