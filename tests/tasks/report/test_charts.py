import pandas as pd

from pdl_tasks.report.figures import charts


def test_the_shared_axis_covers_the_intervals_of_every_panel():
    frames = {
        title: pd.DataFrame({"name": ["L2"], "estimate": [x], "low": [x - 1], "high": [x + 1]})
        for title, x in (("first", 0), ("second", 10), ("third", -20))
    }
    for panel in charts.intervals(frames, "change", percent=False).axes:
        low, high = panel.get_xlim()
        assert low <= -21
        assert high >= 11
