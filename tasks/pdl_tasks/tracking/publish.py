"""Sending a finished report to MLflow, and finding it there."""

import logging
from dataclasses import replace

from pdl_tasks.redaction import without_login
from pdl_tasks.reporting import Outcome
from pdl_tasks.store import Experiment
from pdl_tasks.tracking.connection import MlflowExperiment
from pdl_tasks.tracking.summary import log_summary
from pdl_tasks.tracking.trouble import TrackingError, reason

logger = logging.getLogger(__name__)
UI_PORT = 5000
"""Where ``pdlab ui`` serves a store that has no server of its own."""


def track_summary(experiment: Experiment, outcome: Outcome, prefect_run: str | None = None) -> Outcome:
    """Log the answer and the arms to MLflow, with a link to ``prefect_run``. An outage is noted in the outcome."""
    if not experiment.manifest().tracking["enabled"]:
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
    if not manifest.tracking["enabled"]:
        return None
    try:
        target = MlflowExperiment(experiment, manifest)
        answer = next((run.info.run_id for run in target.runs("report")), "")
    except TrackingError:
        return None
    root = without_login(target.uri) if target.uri.startswith("http") else ui
    return f"{root.rstrip('/')}/{target.page(answer)}"
