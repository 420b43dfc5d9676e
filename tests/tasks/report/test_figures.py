from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from pdl_tasks.report.figures import charts, ranks, scatter
from pdl_tasks.report.figures.export import to_svg
from pdl_tasks.report.figures.style import labels, panels, report_style, scale_axis

NAMES = [f"HistGradientBoosting pdr-ExtremeWeightPruning-{index}" for index in range(20)]


@pytest.mark.parametrize(
    "draw",
    [
        lambda: ranks.critical_difference(NAMES, [10.5] * 20, [tuple(range(20))], "Mean rank"),
        lambda: ranks.critical_difference(NAMES, list(np.linspace(3.2, 61, 20)), [], "Mean rank"),
        lambda: ranks.pair_matrix(NAMES, np.full((20, 20), 0.5), np.zeros((20, 20), int)),
        lambda: charts.side_by_side(NAMES, {"x": (pd.Series([1.0] * 20), ["+100.0%"] * 20)}, [True] * 20),
    ],
    ids=["tied ranks", "the best of many", "matrix", "bars"],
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
        axes = ranks.critical_difference([*"abcd"], [1, 2, 3, 4], [(0, 2, 3)], "Mean rank").axes[0]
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


@pytest.mark.parametrize("names", [NAMES, [*"abcdefghijklmnopqrst"]], ids=["long names", "short names"])
def test_the_axis_of_ranks_takes_most_of_its_figure(names):
    with report_style():
        figure = ranks.critical_difference(names, list(np.linspace(2, 19, 20)), [], "Mean rank")
    (start, _), (end, _) = figure.axes[0].collections[0].get_segments()[0]
    assert (end - start) / figure.get_figwidth() > 0.58


def test_every_scatter_point_has_its_name_as_a_tip_and_written_names_do_not_overlap():
    b = np.linspace(1, 2, 12)
    frame = pd.DataFrame({"a": b + 0.1 * np.sin(9 * b), "b": b}, [f"<set {n}>" for n in range(12)])
    frame = frame.assign(winner="a", paper=b > 1.5, corrected=b > 1.8)
    with report_style():
        figure = scatter.paired_scatter({"": frame}, ("a", "b"), "MAE")
        marks = ElementTree.fromstring(to_svg(figure, "t", "d")).iterfind(".//{*}use[{*}title]")
        figure.draw_without_rendering()
        boxes = [text.get_window_extent() for text in figure.axes[0].texts]
    assert [mark[0].text for mark in sorted(marks, key=lambda mark: float(mark.get("x")))] == list(
        frame.index
    )
    assert len(boxes) >= 10
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))


@pytest.mark.parametrize("longest", [16, 22, 30, 48])
def test_no_two_names_share_a_label_and_each_shows_what_sets_it_apart(longest):
    depths = [
        f"GradientBoosting(learning_rate=0.1, max_depth={n}, n_estimators=100) plain-full" for n in (3, 6)
    ]
    ends = [
        f"mean temperature of the reactor {end} stream during the last hour" for end in ("inlet", "outlet")
    ]
    found = labels([*depths, *ends, "a\tb", "a b"], longest)
    assert len(set(found.values())) == 6 and max(map(len, found.values())) <= longest
    for name, part in zip([*depths, *ends], ["=3", "=6", "inlet", "outlet"], strict=True):
        assert part in found[name]


@pytest.mark.parametrize("ends", [(1.333, 1.3338), (1000000.1, 1000000.9)])
def test_the_ticks_of_a_narrow_range_differ(ends):
    _, (panel,) = panels(1, 1, (3, 3), (0, 0))
    panel.set_xlim(ends)
    scale_axis(panel.xaxis, *ends)
    texts = [tick.get_text() for tick in panel.get_xticklabels()]
    assert len(set(texts)) == len(texts) > 2
