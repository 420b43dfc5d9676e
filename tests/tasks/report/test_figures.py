from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from pdl_tasks.report.figures import charts, ranks
from pdl_tasks.report.figures.style import report_style

NAMES = [f"HistGradientBoosting pdr-ExtremeWeightPruning-{index}" for index in range(20)]


@pytest.mark.parametrize(
    "draw",
    [
        lambda: ranks.critical_difference(NAMES, [10.5] * 20, [tuple(range(20))], 20, "Mean rank"),
        lambda: ranks.critical_difference(NAMES, list(np.linspace(3.2, 61, 20)), [], 98, "Mean rank"),
        lambda: ranks.pair_matrix(NAMES, np.full((20, 20), 0.5), np.zeros((20, 20), int)),
        lambda: charts.trade_off(
            pd.DataFrame({"name": NAMES, "x": 1.0, "y": 0.1}), ("x", "y"), (False, True)
        ),
    ],
    ids=["tied ranks", "the best of many", "matrix", "coincident points"],
)
def test_long_labels_neither_overlap_nor_leave_the_figure(draw):
    with report_style():
        figure = draw()
        figure.draw_without_rendering()
        boxes = [text.get_window_extent() for text in figure.axes[0].texts]
    assert len(boxes) >= 20
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())


def test_a_bar_has_dots_only_at_its_members_and_is_dotted_past_others():
    with report_style():
        axes = ranks.critical_difference([*"abcd"], [1, 2, 3, 4], [(0, 2, 3)], 4, "Mean rank").axes[0]
    dots = axes.lines[0].get_xdata()
    assert (dots - dots[0]) / (dots[-1] - dots[0]) == pytest.approx([0, 2 / 3, 1])
    assert [dashes is not None for _, dashes in axes.collections[-1].get_linestyles()] == [True, False]


def test_the_shared_axis_covers_the_intervals_of_every_panel():
    frames = {
        title: pd.DataFrame({"name": ["L2"], "estimate": [x], "low": [x - 1], "high": [x + 1]})
        for title, x in (("first", 0), ("second", 10), ("third", -20))
    }
    for panel in charts.intervals(frames, "change", percent=False).axes:
        low, high = panel.get_xlim()
        assert low <= -21
        assert high >= 11
