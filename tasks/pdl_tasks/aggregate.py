"""The last step of a run: from the store to the statistics, the report and MLflow's summary."""

from dataclasses import replace
from typing import Any

from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.runtime import flow_run

from pdl_tasks.execution.reporter import report_in_child
from pdl_tasks.log import errors_without_secrets, log
from pdl_tasks.reporting import Outcome, report_experiment
from pdl_tasks.store import Experiment
from pdl_tasks.store.tables import Tables
from pdl_tasks.tracking.mirror import Mirror
from pdl_tasks.tracking.publish import track_summary

LONG_BACKLOG = 5
"""With more datasets x models than this still to log to MLflow, the report gets a process of its own."""


@task(task_run_name="aggregate", cache_policy=NO_CACHE)
@errors_without_secrets()
def aggregate(experiment: Experiment, tables: Tables, analysis: dict[str, Any], mirror: Mirror) -> Outcome:
    """Write the report on ``tables``, wait until MLflow has every result, and log the summary there."""
    outcome = report_in_child(experiment, analysis, tables) if mirror.backlog > LONG_BACKLOG else None
    outcome = outcome or report_experiment(experiment, analysis, tables=tables)
    if mirror.backlog > LONG_BACKLOG:
        log.info(f"MLflow has {mirror.backlog} datasets x models still to log")
    tracking_error = mirror.finish()
    outcome = track_summary(experiment, outcome, flow_run.ui_url)
    return replace(outcome, tracking_error=tracking_error or outcome.tracking_error)
