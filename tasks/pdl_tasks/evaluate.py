"""The second step of a run: compute folds, and write them to the store."""

from typing import TYPE_CHECKING

from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.states import Cancelled, Completed, State

from pdl_conf import Config
from pdl_tasks.execution.outcomes import OnFold, raise_failures
from pdl_tasks.execution.rescoring import rescore_folds
from pdl_tasks.log import errors_without_secrets
from pdl_tasks.planning.jobs import PendingFolds
from pdl_tasks.planning.plan import Plan
from pdl_tasks.processes import in_background
from pdl_tasks.store import Experiment
from pdl_tasks.tracking.connection import is_tracked, open_client

if TYPE_CHECKING:  # a run with nothing to fit does not import Dask
    from pdl_tasks.execution.dispatch import Dispatcher


@task(task_run_name="{folds.title}", cache_policy=NO_CACHE)
@errors_without_secrets()
def evaluate(folds: PendingFolds, dispatcher: "Dispatcher") -> State[None]:
    """Run ``folds.jobs``, which may be any subset of one dataset x model's folds, as one Dask task each."""
    errors = dispatcher.run(folds)
    if len(errors) < len(folds.jobs):
        return Cancelled(message=f"The run stopped after {len(errors)} of these {len(folds.jobs)} folds")
    raise_failures(errors)
    return Completed()


@task(task_run_name="rescore", cache_policy=NO_CACHE)
@errors_without_secrets()
def rescore(config: Config, experiment: Experiment, planned: Plan, on_fold: OnFold) -> None:
    """Score the weightings that need no fit, from the per-anchor predictions that the store keeps."""
    if is_tracked(experiment.home, planned.manifest):
        in_background(open_client, experiment.home)  # MLflow takes seconds to import
    workers = None if config.cluster.type else config.cluster.workers
    raise_failures(rescore_folds(experiment, planned, config.fold_timeout, workers, on_fold))
