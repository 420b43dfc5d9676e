"""What the aggregation gives MLflow: a summary run per model x method, the report, the verdict and the views."""

import hashlib
import math
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import pandas as pd

from pdl_core import __version__
from pdl_core.stats import AnalysisSettings
from pdl_tasks.digest import digest
from pdl_tasks.history import read_history
from pdl_tasks.redaction import redact
from pdl_tasks.store import Experiment, Manifest
from pdl_tasks.tracking.connection import Tracked
from pdl_tasks.tracking.run_index import NOTE, RunContent, RunIndex
from pdl_tasks.tracking.runs import COLOUR, method_colours, short_name, versions, weighting_label
from pdl_tasks.tracking.trouble import watched
from pdl_tasks.tracking.views import CHANGE, GROUP, OVER_TIME, make_views, view_page, view_prefix, view_tags

SUMMARY_METRICS = {
    "mean_rank": "mean_rank",
    "mean_rank_in_model": "mean_rank_in_model",
    "nmae": "nmae",
    "score": "mean_score",
    "wins": "wins",
    "n_datasets": "n_datasets",
    "change_pct": CHANGE,
    "change_pct_low": "low_change_percent",
    "change_pct_high": "high_change_percent",
    "change_p": "p_value",
    "change_p_holm": "p_holm",
    "anchor_share": "anchor_share",
    "seconds": "seconds",
}
"""From the summary's columns to MLflow's metrics."""
ALL_LEARNERS = "all learners"
_VERDICT_LENGTH = 3500
"""With the links, within the 5,000 characters that some stores allow a tag."""


def log_summary(
    experiment: Experiment,
    manifest: Manifest,
    summary: pd.DataFrame,
    settings: AnalysisSettings,
    *,
    markdown: str = "",
    pictures: Sequence[Path] = (),
    pooled: pd.DataFrame | None = None,
) -> None:
    """Bring the summary runs, the report's run, the description and the views up to date.

    ``markdown`` is the verdict, and ``pictures`` are the main figures in the report's folder. ``pooled``
    has each method's change in error over all learners.
    """
    tracked = Tracked(experiment, manifest)
    arms = _describe_arms(summary, manifest)
    overall = arms.iloc[:0] if pooled is None else _describe_arms(pooled.assign(model=ALL_LEARNERS), manifest)
    history = read_history(experiment).arms
    for kind, table in (("summary", arms), ("pooled", overall)):
        ledger = RunIndex(tracked, kind)
        runs = [_summary_run(arm, history, settings) for arm in table.to_dict("records")]
        for run in runs:
            ledger.write(run)
        ledger.keep_only({run.slot for run in runs})

    verdict = markdown if len(markdown) <= _VERDICT_LENGTH else markdown[:_VERDICT_LENGTH].rpartition("\n")[0]
    report_id = RunIndex(tracked, kind="report").write(_report_run(experiment, settings, verdict, pictures))
    dataset = next((unit.dataset for unit in manifest.units if unit.key), None)
    views = make_views(arms, overall, settings.metric, dataset)
    report = f"#/experiments/{tracked.experiment_id}/runs/{report_id}"
    links = [
        f"- [The main figures]({report}) and [the whole report]({report}/artifacts/report/index.html)",
        *(f"- [{_plain(view.name)}]({view_page(tracked, n)})" for n, view in enumerate(views) if view.linked),
    ]
    planned = pd.Timestamp((experiment.folder / "plan.json").stat().st_mtime_ns)
    written = _milliseconds(history["finished"].max() if len(history) else planned)
    description = "\n".join([verdict.strip(), "", "See also:", "", *links]).strip()
    _update_experiment(tracked, redact(description), view_tags(tracked, views, written))


def _plain(text: str) -> str:
    """Text that Markdown takes as text."""
    return "".join(c if c.isalnum() or c in " ," else f"&#{ord(c)};" for c in text)


def _describe_arms(summary: pd.DataFrame, manifest: Manifest) -> pd.DataFrame:
    weightings = {name: v.weighting for unit in manifest.units for name, v in unit.methods.items()}
    arms = summary.reindex(columns=["model", "method", "reference", *SUMMARY_METRICS])
    colours = method_colours(manifest)
    methods = arms["method"]
    arms["weighted"] = pd.Series([weightings[name] is not None for name in methods], arms.index, bool)
    compared = arms["weighted"] | (methods == arms["reference"])
    # Where one learner has all the weightings, its name would only crowd theirs out.
    implied = compared & (arms.loc[compared, "model"].nunique() == 1)
    names = [short_name(name, weightings[name]) for name in methods]
    return arms.assign(
        run_name=[
            name if alone else f"{name} / {model}"
            for name, model, alone in zip(names, arms["model"], implied, strict=True)
        ],
        weighting=[weighting_label(name, weightings[name]) for name in methods],
        short_name=names,
        colour=[colours[name] for name in methods],
        **{GROUP: ["weightings" if among else "others" for among in compared]},
    )


def _summary_run(arm: Mapping[Any, Any], history: pd.DataFrame, settings: AnalysisSettings) -> RunContent:
    model, method = arm["model"], arm["method"]
    params = {"model": model, "method": method, "weighting": arm["weighting"], "metric": settings.metric}
    metrics = [(name, float(arm[column]), 0) for column, name in SUMMARY_METRICS.items()]
    times = {}
    for past in history[(history["model"] == model) & (history["method"] == method)].itertuples():
        for name, value in ((OVER_TIME, past.nmae), ("history_score", past.score)):
            metrics.append((name, float(value), int(past.run)))
            times[name, int(past.run)] = _milliseconds(past.finished)
    metrics = [metric for metric in metrics if math.isfinite(metric[1])]
    tags = {GROUP: arm[GROUP], COLOUR: arm["colour"]}
    name, slot = arm["run_name"], digest(model, method)
    return RunContent(
        name, slot, digest(name, params, metrics, tags), params, metrics, versions() | tags, times=times
    )


def _milliseconds(time: pd.Timestamp) -> int:
    return round(1000 * time.timestamp())


def _report_run(
    experiment: Experiment, settings: AnalysisSettings, verdict: str, pictures: Sequence[Path]
) -> RunContent:
    files = [path for path in (experiment.results, experiment.folder / "config.yaml") if path.exists()]

    def copy(folder: Path) -> None:
        shutil.copytree(experiment.report, folder / "report")
        for path in files:
            shutil.copy(path, folder)

    def describe(run_id: str) -> str:
        change_first = sorted(pictures, key=lambda path: not path.stem.startswith("change"))
        paths = (path.relative_to(experiment.folder) for path in change_first)
        images = [
            f"![{path.stem}](get-artifact?{urlencode({'run_uuid': run_id, 'path': path.as_posix()})})"
            for path in paths
        ]
        return "\n\n".join([*images, verdict])

    # Not the page itself, whose words about the run before differ even when nothing was computed.
    key = digest(__version__, verdict, [hashlib.sha256(path.read_bytes()).hexdigest() for path in files])
    return RunContent(
        "report", "report", key, asdict(settings), [], versions(), write_artifacts=copy, describe=describe
    )


def _update_experiment(tracked: Tracked, verdict: str, views: dict[str, str]) -> None:
    """Replace our views and our part of the description. The user's own text and views stay."""
    tags, ours = tracked.tags(), f"pdlab.verdict.{digest(tracked.owner)[:6]}"
    description = tags.get(NOTE, "")
    if verdict not in description:
        earlier = tags.get(ours, "")
        replaced = earlier and earlier in description
        description = (
            description.replace(earlier, verdict) if replaced else f"{verdict}\n\n{description}".strip()
        )
    wanted = views | {NOTE: description, ours: verdict}
    changed = {name: value for name, value in wanted.items() if tags.get(name) != value}
    outdated = [name for name in tags if name.startswith(view_prefix(tracked)) and name not in views]
    if changed or outdated:
        client = tracked.client
        with watched(tracked.uri):
            for name, value in changed.items():
                client.set_experiment_tag(tracked.experiment_id, name, value)
            for name in outdated:
                client.delete_experiment_tag(tracked.experiment_id, name)
