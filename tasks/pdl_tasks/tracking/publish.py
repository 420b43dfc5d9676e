"""Sending a finished report to MLflow, finding it there, and removing it."""

import logging
from dataclasses import replace

from pdl_tasks.digest import digest
from pdl_tasks.redaction import without_login
from pdl_tasks.reporting import Outcome
from pdl_tasks.store import Experiment
from pdl_tasks.tracking.connection import MlflowExperiment, is_tracked, uses_own_store
from pdl_tasks.tracking.run_index import DIGEST, OUTDATED, RunIndex
from pdl_tasks.tracking.summary import describe_experiment, log_summary
from pdl_tasks.tracking.trouble import TrackingError, reason, watched

logger = logging.getLogger(__name__)
UI_PORT = 5000
"""Where ``pdlab ui`` serves a store that has no server of its own."""


def track_summary(experiment: Experiment, outcome: Outcome, prefect_run: str | None = None) -> Outcome:
    """Log the answer and the arms to MLflow, with a link to ``prefect_run``. An outage is noted in the outcome."""
    if not is_tracked(experiment.home, experiment.manifest()):
        return outcome
    try:
        log_summary(experiment, outcome, prefect_run)
    except Exception as error:
        logger.warning("MLflow did not take the summary", exc_info=True)
        return replace(outcome, tracking_error=reason(error))
    return outcome


def mlflow_link(experiment: Experiment, ui: str = f"http://127.0.0.1:{UI_PORT}") -> str | None:
    """The address of the experiment's answer, or of its runs until it has one. None if MLflow is off or down.

    ``ui`` is the address of MLflow's UI, unless the tracking URI is a server's.
    """
    manifest = experiment.manifest()
    if not is_tracked(experiment.home, manifest):
        return None
    try:
        target = MlflowExperiment(experiment, manifest)
        answer = next((run.info.run_id for run in target.runs("report")), "")
    except TrackingError:
        return None
    root = without_login(target.uri) if target.uri.startswith("http") else ui
    return f"{root.rstrip('/')}/{target.report_page(answer) if answer else target.runs_page()}"


def mlflow_state(experiment: Experiment) -> str | None:
    """A hash that changes when MLflow is replaced or someone deletes a run of it. None if MLflow is down."""
    manifest = experiment.manifest()
    if not is_tracked(experiment.home, manifest):
        return "off"
    from mlflow.entities import ViewType

    try:
        target = MlflowExperiment(experiment, manifest)
        with watched(target.uri):
            by_hand = target.client.search_runs(
                [target.id], f"tags.`{DIGEST}` != '{OUTDATED}'", ViewType.DELETED_ONLY
            )
        return digest(
            without_login(target.uri), [run.info.run_id for run in (*target.runs("report"), *by_hand)]
        )
    except TrackingError:
        return None


def lacks_answer(experiment: Experiment) -> bool:
    """Whether the experiment has a report that is missing from MLflow, or is there as an earlier release put it."""
    manifest = experiment.manifest()
    if not (is_tracked(experiment.home, manifest) and experiment.report.exists()):
        return False
    return all(run.info.run_name == "report" for run in MlflowExperiment(experiment, manifest).runs("report"))


def remove_from_mlflow(experiment: Experiment) -> None:
    """Delete the experiment's runs and its verdict, or raise `TrackingError`. Call it while its plan exists.

    Logged models stay, as do the runs of others. An MLflow experiment that is left empty is deleted too.
    """
    manifest, home = experiment.manifest(), experiment.home
    if not is_tracked(experiment.home, manifest) or (uses_own_store(home) and not home.mlflow_db.exists()):
        return
    target = MlflowExperiment(experiment, manifest)
    for kind in ("report", "summary", "pooled", "result"):
        RunIndex(target, kind).keep_only({})
    describe_experiment(target, "")
    with watched(target.uri):
        if target.name == target.owner and not target.client.search_runs([target.id], max_results=1):
            # A deleted experiment keeps its name, and restoring it would bring back all its runs.
            target.client.rename_experiment(target.id, f"{target.name} (removed, {target.id})")
            target.client.delete_experiment(target.id)
