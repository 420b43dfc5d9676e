"""The top-level runs: the answer, and below it a run for each arm (a model and a method), best first.

MLflow's default page lists the newest run first, so they are written in reverse and replaced together.
"""

import hashlib
import math
import shutil
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import pandas as pd

from pdl_core import __version__
from pdl_tasks.digest import digest
from pdl_tasks.history import read_history
from pdl_tasks.redaction import redact, without_login
from pdl_tasks.reporting import Outcome
from pdl_tasks.store import Experiment, Manifest
from pdl_tasks.tracking.connection import MlflowExperiment
from pdl_tasks.tracking.run_index import NOTE, RunContent, RunIndex
from pdl_tasks.tracking.runs import arm_colour, versions, weighting_labels
from pdl_tasks.tracking.trouble import watched

SUMMARY_METRICS = {
    **{name: name for name in ("mean_rank", "mean_rank_in_model", "nmae", "wins", "n_datasets")},
    **{name: name for name in ("anchor_share", "seconds")},
    "score": "mean_score",
    "change_pct": "error_change_vs_pdr_percent",
    "change_pct_low": "low_change_percent",
    "change_pct_high": "high_change_percent",
    "change_p": "p_value",
    "change_p_holm": "p_holm",
}
"""From the columns of ``summary.csv`` to MLflow's metrics."""
ALL_LEARNERS = "all learners"
PARENT, COLOUR = "mlflow.parentRunId", "mlflow.runColor"


def log_summary(experiment: Experiment, outcome: Outcome, prefect_run: str | None) -> None:
    """Bring the arms, the answer and the experiment's description up to date."""
    manifest = experiment.manifest()
    target, history = MlflowExperiment(experiment, manifest), read_history(experiment).arms
    by_method = pd.DataFrame() if outcome.weightings is None else outcome.weightings
    pooled, arms = RunIndex(target, "pooled"), RunIndex(target, "summary")
    pooled.replace_all(_arm_runs(by_method.assign(model=ALL_LEARNERS), manifest, history, outcome.metric))
    arm_runs = _arm_runs(outcome.summary, manifest, history, outcome.metric)
    arm_ids = arms.replace_all(arm_runs)
    nesting = {run.slot: {PARENT: arm_ids[run.slot], COLOUR: run.tags[COLOUR]} for run in arm_runs}
    RunIndex(target, "result").tag_all(
        lambda params: nesting.get(digest(params.get("model"), params.get("method")), {})
    )
    answer = _answer_run(experiment, outcome, target, arm_ids, prefect_run)
    answer_id = RunIndex(target, "report").write(answer)
    pooled.tag_all(lambda _: {PARENT: answer_id})
    _describe_experiment(target, outcome.verdict, answer_id)


def _arm_runs(
    table: pd.DataFrame, manifest: Manifest, history: pd.DataFrame, metric: str
) -> list[RunContent]:
    labels, runs = weighting_labels(manifest), []
    for position, arm in enumerate(table.to_dict("records")):
        model, method = arm["model"], arm["method"]
        params = {"model": model, "method": method, "weighting": labels[method], "metric": metric}
        metrics = [(name, float(arm[column]), 0) for column, name in SUMMARY_METRICS.items() if column in arm]
        times = {}
        for past in history[(history["model"] == model) & (history["method"] == method)].itertuples():
            for name, value in (("history_nmae", past.nmae), ("history_score", past.score)):
                metrics.append((name, float(value), int(past.run)))
                times[name, int(past.run)] = round(1000 * past.finished.timestamp())
        metrics = [metric for metric in metrics if math.isfinite(metric[1])]
        tags = versions() | {COLOUR: arm_colour(position)}
        runs.append(
            RunContent(f"{method} / {model}", digest(model, method), "", params, metrics, tags, times=times)
        )
    key = digest([(run.params, run.metrics) for run in runs])
    return [replace(run, key=key) for run in reversed(runs)]


def _as_markdown(text: Any) -> str:
    """Text that Markdown shows as it is."""
    return "".join(f"&#{ord(c)};" if c in "\\`*_[]<>|&#!~\n" else c for c in str(text))


def _answer_run(
    experiment: Experiment,
    outcome: Outcome,
    target: MlflowExperiment,
    arm_ids: Mapping[str, str],
    prefect_run: str | None,
) -> RunContent:
    files = [path for path in (experiment.results, experiment.folder / "config.yaml") if path.exists()]
    tags = {"prefect.flow_run": without_login(prefect_run)} if prefect_run else {}

    def copy(folder: Path) -> None:
        shutil.copytree(experiment.report, folder / "report")
        for path in files:
            shutil.copy(path, folder)

    def describe(run_id: str) -> str:
        figures = [
            f"![The answer](get-artifact?{urlencode({'run_uuid': run_id, 'path': f'report/{path}'})})"
            for path in (
                picture.relative_to(outcome.page.parent).as_posix() for picture in outcome.pictures[:1]
            )
        ]
        links = [
            f"[The whole report]({target.page(f'{run_id}/artifacts/report/index.html')})",
            f"[All runs]({target.page()})",
            *(f"[The run in Prefect]({address})" for address in tags.values()),
        ]
        return "\n\n".join([_as_markdown(" ".join(outcome.verdict)), *figures, " · ".join(links)])

    # Not the page itself, whose words about the run before differ even when nothing was computed.
    contents = [hashlib.sha256(path.read_bytes()).hexdigest() for path in files]
    key = digest(__version__, outcome.verdict, arm_ids, contents)
    name, params = f"Answer: {experiment.name}", asdict(outcome.settings)
    return RunContent(
        name, "report", key, params, [], versions() | tags, write_artifacts=copy, describe=describe
    )


def _describe_experiment(target: MlflowExperiment, verdict: list[str], answer_id: str) -> None:
    """Replace our lines of the description, and keep the user's.

    A shared MLflow experiment gets no verdicts, which together would outgrow a tag.
    """
    client, mark = target.client, digest(target.owner)[:6]
    lines = [*map(_as_markdown, verdict), f"[See the answer]({target.page(answer_id)})"]
    ours, ours_tag = redact("\n".join(lines)) if target.name == target.owner else "", f"pdlab.verdict.{mark}"
    with watched(target.uri):
        tags = client.get_experiment(target.id).tags
        if ours != tags.get(ours_tag, ""):
            theirs = tags.get(NOTE, "")
            for line in tags.get(ours_tag, "").splitlines():
                theirs = theirs.replace(line.strip(), "", 1)
            client.set_experiment_tag(target.id, NOTE, f"{ours}\n\n{theirs.strip()}".strip())
            client.set_experiment_tag(target.id, ours_tag, ours)
        for name in tags:
            if name.startswith(f"mlflow.sharedViewState.pdlab-{mark}-"):  # release 0.2.0's saved views
                client.delete_experiment_tag(target.id, name)
