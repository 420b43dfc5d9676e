"""The last step of a run: from the store to the statistics, the report and MLflow's summary."""

from dataclasses import replace
from typing import Any

from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.runtime import flow_run

from pdl_tasks.budget import Budget, after
from pdl_tasks.execution.reporter import report_in_child
from pdl_tasks.log import errors_without_secrets, log
from pdl_tasks.reporting import Outcome, report_experiment
from pdl_tasks.store import Experiment
from pdl_tasks.store.tables import Tables
from pdl_tasks.tracking.mirror import Mirror
from pdl_tasks.tracking.publish import track_summary

LONG_BACKLOG = 5
"""With more datasets x models than this still to log to MLflow, the report gets a process of its own."""
CLOSING_SECONDS = 6
"""Of a budget, for MLflow's summary and stopping the servers."""
LEAST_MLFLOW_SECONDS = 5
"""How long MLflow may catch up after the report, however little is left of the budget."""


@task(task_run_name="aggregate", cache_policy=NO_CACHE)
@errors_without_secrets()
def aggregate(
    experiment: Experiment,
    tables: Tables,
    analysis: dict[str, Any],
    mirror: Mirror,
    budget: Budget | None = None,
) -> Outcome:
    """Write the report on ``tables``, wait until MLflow has every result, and log the summary there.

    What MLflow has not taken when ``budget`` runs out is left to the next run.
    """
    if tables.out_of_budget:
        mirror.add(experiment.manifest().units)
    outcome = report_in_child(experiment, analysis, tables) if mirror.backlog > LONG_BACKLOG else None
    outcome = outcome or report_experiment(experiment, analysis, tables=tables)
    if mirror.backlog > LONG_BACKLOG:
        log.info(f"Waiting for MLflow to log {mirror.backlog:,} more pairs of dataset and model")
    left = budget.seconds_left() if budget else None
    with after(None if left is None else max(left - CLOSING_SECONDS, LEAST_MLFLOW_SECONDS), mirror.stop):
        tracking_error = mirror.finish() or ("the budget ran out" if mirror.backlog else None)
    outcome = track_summary(experiment, outcome, flow_run.ui_url)
    return replace(outcome, tracking_error=tracking_error or outcome.tracking_error)
