"""The aggregation flow."""

from typing import Any

from prefect import flow, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE

from pdl_flows.prefect_api import in_background, unless_lost
from pdl_tasks.home import Home
from pdl_tasks.reporting import Outcome, report_experiment
from pdl_tasks.store import Experiment
from pdl_tasks.tracking.publish import track_summary

_report = task(name="statistics-and-report", cache_policy=NO_CACHE)(report_experiment)
_track = task(name="log-summary", cache_policy=NO_CACHE)(track_summary)


@flow(name="pdlab-aggregation", flow_run_name="{name}", persist_result=False)
def aggregation_flow(name: str, home: str | None = None, analysis: dict[str, Any] | None = None) -> Outcome:
    """Compute an experiment's statistics from its store; write the report, and log both to MLflow.

    Args:
        name: The experiment.
        home: The folder that holds it.
        analysis: Keys that replace those in the config's analysis section.
    """
    experiment = Experiment(Home.at(home), name)
    outcome = _track(experiment, _report(experiment, analysis or {}))
    create_markdown_artifact(outcome.markdown, key="pdlab-summary", description="Ranks and verdict")
    return outcome


def aggregate_as_flow(experiment: Experiment, analysis: dict[str, Any] | None = None) -> Outcome:
    """``aggregation_flow``, or ``PrefectLostError`` in place of a wait for a server that is gone."""
    home = str(experiment.home.root)
    return unless_lost(in_background(lambda: aggregation_flow(experiment.name, home, analysis)))
