"""Scatter plots whose points can be told by name."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from pdl_tasks.report.figures.export import add_tips
from pdl_tasks.report.figures.style import BLUE, FONT_SIZE, GREY, ORANGE, inches, labels, panels, scale_axis

_NAME_SIZE = 7.5
_GAP, _LINE = 0.05, 0.115  # inches: from a point to its name, and a name's height


def paired_scatter(points: Mapping[str, pd.DataFrame], names: tuple[str, str], measure: str) -> Figure:
    """A panel per key, a point per dataset: arm ``a`` against ``b``, marked by the two t-tests.

    Each frame is indexed by dataset, and has ``a``, ``b``, ``winner`` (a or b), and the flags ``paper`` and
    ``corrected``.
    """
    size, titles, short = (4.6 if len(points) == 1 else 2.9), labels(points, 30), labels(names, 20)
    figure, axes = panels(len(points), 2, (size, size), (0.3, 0.7))
    marks = [("not significant", "", False, "o", GREY)]
    for side, name, marker, colour in zip("ab", names, "v^", (BLUE, ORANGE), strict=True):
        marks.append((f"{short[name]} wins: both t-tests", side, True, marker, colour))
        marks.append((f"{short[name]} wins: uncorrected only", side, False, marker, colour))
    for panel, (title, frame) in zip(axes, points.items(), strict=True):
        square(panel, frame[["a", "b"]].min(axis=None), frame[["a", "b"]].max(axis=None))
        winner = frame["winner"].where(frame["paper"], "")
        for text, side, filled, marker, colour in marks:
            chosen = frame[(winner == side) & (frame["corrected"] == filled)]
            (drawn,) = panel.plot(
                chosen["b"],
                chosen["a"],
                marker,
                color=colour,
                markerfacecolor=colour if filled else "none",
                markeredgewidth=0.7,
                markersize=3 if len(frame) > 50 else 5.5,
                label=" " + text,  # Matplotlib hides a label that starts with an underscore
            )
            add_tips(drawn, chosen.index)
        name_points(
            panel, frame["b"], frame["a"], size - 0.55, 24 if len(frame) <= 24 and len(points) < 3 else 5
        )
        panel.set(title=titles[title], xlabel=f"{short[names[1]]}: {measure}")
        if panel.get_subplotspec().is_first_col():  # type: ignore[union-attr]
            panel.set_ylabel(f"{short[names[0]]}: {measure}")
    handles = axes[0].get_legend_handles_labels()[0]
    figure.legend(handles=[*handles[1:], handles[0]], handletextpad=0, loc="outside lower center", ncols=2)
    return figure


def square(panel: Axes, low: float, high: float, log_from: float = 30) -> None:
    """Give both axes one scale that holds ``low`` and ``high``, and draw the diagonal."""
    for axis in (panel.xaxis, panel.yaxis):
        is_log = scale_axis(axis, low, high, log_from=log_from)
    pad = 0.06 * (high - low) or 0.1 * abs(high) or 1.0
    limits = (low / 1.3, high * 1.3) if is_log else (low - pad, high + pad)
    panel.plot(limits, limits, color=GREY, linewidth=0.6)
    panel.set(xlim=limits, ylim=limits)


def name_points(panel: Axes, x: pd.Series, y: pd.Series, side: float, most: int) -> None:
    """Write the index beside the points that lie farthest from the diagonal, wherever it covers nothing.

    The panel is a ``square`` of about ``side`` inches.
    """
    spots = side * (panel.transScale + panel.transLimits).transform(np.column_stack([x, y]))
    taken: list[Bbox] = []
    texts = labels(map(str, x.index), 22)
    for point in np.argsort(-np.abs(spots[:, 0] - spots[:, 1]), kind="stable")[:most]:
        text, (left, bottom) = texts[str(x.index[point])], spots[point]
        width, others = inches([text]) * _NAME_SIZE / FONT_SIZE, np.delete(spots, point, axis=0)
        outward = 1 if left >= bottom else -1
        for across, up in ((outward, 0), (outward, -outward), (-outward, 0), (-outward, outward)):
            centre = left + across * (_GAP + width / 2), bottom + up * _LINE * 0.7
            box = Bbox.from_bounds(centre[0] - width / 2, centre[1] - _LINE / 2, width, _LINE)
            is_inside = min(box.extents) > 0 and max(box.extents) < side
            if is_inside and not box.count_overlaps(taken) and not box.padded(0.02).count_contains(others):
                taken.append(box)
                panel.annotate(
                    text,
                    (x.iloc[point], y.iloc[point]),
                    (72 * across * (_GAP + 0.01), 72 * up * _LINE * 0.7),
                    textcoords="offset points",
                    ha="left" if across > 0 else "right",
                    va="center",
                    fontsize=_NAME_SIZE,
                    in_layout=False,
                )
                break
