"""The top-level runs: the answer, and below it a run for each arm (a model and a method), best first.

MLflow's default page lists the newest run first, so they are written in reverse and replaced together.
"""

import math
from dataclasses import replace

import pandas as pd

from pdl_tasks.digest import digest
from pdl_tasks.history import read_history
from pdl_tasks.redaction import redact
from pdl_tasks.reporting import Outcome
from pdl_tasks.store import Experiment, Manifest
from pdl_tasks.tracking.answer_run import answer_run, as_markdown, row_metrics
from pdl_tasks.tracking.connection import MlflowExperiment
from pdl_tasks.tracking.run_index import COLOUR, NOTE, RunContent, RunIndex
from pdl_tasks.tracking.runs import arm_colour, arm_slot, versions, weighting_labels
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
"""From the columns of ``ranks.csv`` to MLflow's metrics."""


def log_summary(experiment: Experiment, outcome: Outcome, prefect_run: str | None) -> None:
    """Bring the arms, the answer and the experiment's description up to date."""
    manifest = experiment.manifest()
    target, history = MlflowExperiment(experiment, manifest), read_history(experiment).arms
    by_method = pd.DataFrame() if outcome.weightings is None else outcome.weightings
    pooled, arms, answers = (RunIndex(target, kind) for kind in ("pooled", "summary", "report"))
    pooled.replace_all(_arm_runs(by_method, manifest, history, outcome.metric))
    arm_ids = arms.replace_all(_arm_runs(outcome.summary, manifest, history, outcome.metric))
    answer = answer_run(experiment, outcome, target, arm_ids, prefect_run)
    if not answers.has(answer):  # else the arms are as they were, and the many results need not be read
        RunIndex(target, "result").nest(lambda params: arms.nesting(arm_slot(params)))
    answer_id = answers.write(answer)
    pooled.nest(lambda _: answers.nesting(answer.slot))
    lines = [*map(as_markdown, outcome.verdict), f"[See the answer]({target.report_page(answer_id)})"]
    # The verdicts of all that share an MLflow experiment would outgrow its description.
    describe_experiment(target, redact("\n".join(lines)) if target.name == target.owner else "")


def _arm_runs(
    table: pd.DataFrame, manifest: Manifest, history: pd.DataFrame, metric: str
) -> list[RunContent]:
    labels, runs = weighting_labels(manifest), []
    for position, arm in enumerate(table.to_dict("records")):
        model, method = arm["model"], arm["method"]
        params = {"model": model, "method": method, "weighting": labels[method], "metric": metric}
        metrics = row_metrics(arm, SUMMARY_METRICS)
        times = {}
        for past in history[(history["model"] == model) & (history["method"] == method)].itertuples():
            for name, value in (("history_nmae", past.nmae), ("history_score", past.score)):
                metrics.append((name, float(value), int(past.run)))
                times[name, int(past.run)] = round(1000 * past.finished.timestamp())
        metrics = [metric for metric in metrics if math.isfinite(metric[1])]
        tags = versions() | {COLOUR: arm_colour(position)}
        runs.append(
            RunContent(f"{method} / {model}", arm_slot(params), "", params, metrics, tags, times=times)
        )
    key = digest([(run.params, run.metrics) for run in runs])
    return [replace(run, key=key) for run in reversed(runs)]


def describe_experiment(target: MlflowExperiment, ours: str) -> None:
    """Replace our lines of the experiment's description, and keep what the user wrote around them."""
    client, mark = target.client, digest(target.owner)[:6]
    ours_tag = f"pdlab.verdict.{mark}"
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
