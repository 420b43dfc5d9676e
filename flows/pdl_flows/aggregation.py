"""The aggregation flow, which is what ``pdlab report`` runs: the last step of a run, by itself."""

import contextlib
from typing import Any

from prefect import flow

from pdl_flows.environment import set_up_logging
from pdl_flows.services.prefect_api import call, name_flow_run, publish
from pdl_tasks.aggregate import aggregate
from pdl_tasks.home import Home
from pdl_tasks.log import errors_without_secrets
from pdl_tasks.reporting import Outcome, report_experiment
from pdl_tasks.store import Experiment
from pdl_tasks.tracking.mirror import Mirror


@flow(name="pdlab-aggregation", persist_result=False)
@errors_without_secrets()
def aggregation_flow(name: str, home: str | None = None, analysis: dict[str, Any] | None = None) -> Outcome:
    """Compute an experiment's statistics from its store; write the report, and catch MLflow up.

    Args:
        name: The experiment.
        home: The folder, or s3://BUCKET/PREFIX, that holds it.
        analysis: Keys that replace those in the config's analysis section.
    """
    experiment = Experiment(Home.at(home), name)
    experiment.manifest()  # refuses an unknown name
    set_up_logging(experiment.home)
    name_flow_run(name)
    with contextlib.ExitStack() as stack:
        try:
            stack.enter_context(experiment.held())
        except TimeoutError:  # a run is writing to MLflow, and to the bucket
            return report_experiment(experiment, analysis or {})
        manifest = experiment.manifest()
        mirror = Mirror(experiment, manifest)
        mirror.add(manifest.units)
        outcome = call(aggregate, experiment, experiment.export(), analysis or {}, mirror)
    publish(experiment, outcome)
    return outcome
