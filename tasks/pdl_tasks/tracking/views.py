"""An experiment's saved views: the experiment tags from which MLflow's UI builds its menu "Views"."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

import pandas as pd

from pdl_tasks.digest import digest
from pdl_tasks.tracking.connection import Tracked
from pdl_tasks.tracking.run_index import OWNER
from pdl_tasks.tracking.runs import PER_FOLD

CHANGE = "error_change_vs_pdr_percent"
"""A summary run's error against unweighted PDR's. A chart's title is its metric's name."""
OVER_TIME = "history_nmae"
GROUP = "group"
"""The tag that is ``weightings`` on the summary runs of weighted PDR and of the PDR that it is held against."""
_TAG = "mlflow.sharedViewState."
_MOST_LEARNERS = 20
_FILLS_THE_WINDOW = 490
"""The height of a chart that ends with a window 900 pixels high."""
_EVIDENCE = (CHANGE, "low_change_percent", "high_change_percent", "p_holm")


@dataclass(frozen=True)
class View:
    name: str
    where: Mapping[str, str]
    metrics: tuple[str, ...]
    """The table's columns. The runs are in order of the first."""
    heading: str
    """The UI shows about 35 characters of it."""
    charts: list[dict[str, Any]]
    height: int = _FILLS_THE_WINDOW
    linked: bool = True
    """Whether the description links to it."""


def make_views(arms: pd.DataFrame, pooled: pd.DataFrame, metric: str, dataset: str | None) -> list[View]:
    """``arms`` has a row for each summary run, best first, and ``pooled`` for each run over all learners."""
    summaries = {"tags.kind": "summary"}
    by_learner = list(_weightings(arms))[:_MOST_LEARNERS]
    views = [*by_learner[:1], *_weightings(pooled), *by_learner[1:]]
    charts = [_bars("mean_rank"), *([_bars(CHANGE)] if arms["change_pct"].notna().any() else [])]
    height = max(_FILLS_THE_WINDOW, 170 + 18 * len(arms))
    views.append(
        View("All arms", summaries, ("mean_rank", "nmae", "wins", CHANGE), "Lower is better", charts, height)
    )
    if dataset is not None:
        learner = {"params.model": by_learner[0].where["params.model"]} if by_learner else {}
        where = {"params.dataset": dataset} | learner
        line = _line(f"fold_{metric if metric in PER_FOLD else 'mae'}", "step")
        views.append(
            View("One dataset, fold by fold", where, ("mae", "mae_sem", "r2"), "A step is a fold", [line])
        )
    error, *costs = (CHANGE, "anchor_share", "seconds") if by_learner else ("nmae", "seconds")
    charts = [_points(cost, error) for cost in costs]
    views.append(
        View("Error against anchors and time", summaries, (error, *costs), "Lower left is better", charts)
    )
    line = _line(OVER_TIME, "time")
    return [*views, View("Error over time", summaries, ("nmae",), "A point for each distinct run", [line])]


def view_tags(tracked: Tracked, views: list[View], written: int) -> dict[str, str]:
    """The views as tags. ``written`` is the time that the menu shows, in milliseconds."""
    shared = tracked.name != tracked.owner
    tags = {}
    for position, view in enumerate(views):
        state = _state(view, {f"tags.`{OWNER}`": tracked.owner} if shared else {})
        name = f"{view.name} ({tracked.owner})" if shared else view.name
        # The menu lists the newest first. A UI from before named views reads the state from the top level.
        tags[f"{view_prefix(tracked)}{position}"] = json.dumps(
            {"name": name, "createdAt": written - position, "state": json.dumps(state)} | state
        )
    return tags


def view_prefix(tracked: Tracked) -> str:
    return f"{_TAG}pdlab-{digest(tracked.owner)[:6]}-"


def view_page(tracked: Tracked, position: int) -> str:
    """The end of the address of a view's charts."""
    return _charts_page(tracked, viewStateShareKey=f"{view_prefix(tracked)}{position}".removeprefix(_TAG))


def first_page(tracked: Tracked) -> str:
    """The end of the address that ``pdlab ui`` opens. Empty if MLflow lacks the experiment."""
    if not tracked.exists():
        return ""
    if f"{view_prefix(tracked)}0" in tracked.tags():
        return view_page(tracked, 0)
    return _charts_page(
        tracked, searchFilter="tags.kind = 'summary'", orderByKey="metrics.`mean_rank`", orderByAsc="true"
    )


def _charts_page(tracked: Tracked, **query: str) -> str:
    query = {"workflowType": "machine_learning", "compareRunsMode": "CHART"} | query
    return f"#/experiments/{tracked.experiment_id}/runs?{urlencode(query)}"


def _weightings(arms: pd.DataFrame) -> Iterator[View]:
    """A view for each learner that ran a weighting and unweighted PDR, the best learner first."""
    by_model = arms[arms["weighted"] & arms["change_pct"].notna()].groupby("model", sort=False)
    for position, (model, weighted) in enumerate(by_model):
        heading = _heading(weighted.loc[weighted["change_pct"].idxmin()])
        where = {"params.model": model, f"tags.{GROUP}": "weightings"}
        yield View(f"Weightings of {model}", where, _EVIDENCE, heading, [_bars(CHANGE)], linked=position == 0)


def _heading(best: pd.Series) -> str:
    if best["change_pct"] >= 0:
        return "No weighting beats unweighted"
    test = "" if pd.isna(p := best["change_p_holm"]) else f", p={p:.2g}"
    if p < 0.05 and best["change_pct_high"] >= 0:  # The test may be significant for a loss.
        test = ", disputed"
    return f"Best: {best['short_name']} −{-best['change_pct']:.2f}%{test}"


def _bars(metric: str) -> dict[str, Any]:
    return {"type": "BAR", "metricKey": metric}


def _points(x: str, y: str) -> dict[str, Any]:
    return {"type": "SCATTER", "xaxis": {"key": x, "type": "METRIC"}, "yaxis": {"key": y, "type": "METRIC"}}


def _line(metric: str, along: str) -> dict[str, Any]:
    axes = {"xAxisKey": along, "useGlobalXaxisKey": False, "scaleType": "linear", "xAxisScaleType": "linear"}
    return {"type": "LINE", "metricKey": metric, "lineSmoothness": 0, "displayPoints": True} | axes


def _state(view: View, also_where: Mapping[str, str]) -> dict[str, Any]:
    section = {"uuid": "pdlab", "name": view.heading, "display": True, "isReordered": True}
    columns = [f"metrics.`{name}`" for name in view.metrics]
    return {
        "searchFilter": " and ".join(_equals(*item) for item in {**view.where, **also_where}.items()),
        "orderByKey": columns[0],
        "orderByAsc": True,
        "selectedColumns": columns,
        "runsHiddenMode": "SHOW_ALL",
        "isAccordionReordered": True,  # or the UI sorts its own sections above ours
        "compareRunSections": [section | {"columns": len(view.charts), "cardHeight": view.height}],
        "compareRunCharts": [
            chart | {"uuid": f"pdlab-{position}", "metricSectionId": "pdlab", "isGenerated": False}
            for position, chart in enumerate(view.charts)
        ],
    }


def _equals(column: str, text: str) -> str:
    """MLflow's filters have no escapes, so a wildcard stands for each quote and backslash."""
    pattern = "".join("_" if character in "'\"\\" else character for character in text)
    return f"{column} = '{text}'" if pattern == text else f"{column} LIKE '{pattern}'"
