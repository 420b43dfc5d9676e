"""What the flows hold open around their steps: the home's lock, alerts, MLflow's mirror and the cluster."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from filelock import Timeout

from pdl_conf import Config
from pdl_core.errors import InputError, error_line
from pdl_flows.environment import set_up_logging
from pdl_flows.terminal import FoldProgress
from pdl_tasks.errors import RunAbortedError
from pdl_tasks.history import read_history, record_run
from pdl_tasks.history.alerts import alert, alert_stopped, problems_of
from pdl_tasks.history.record import adopt_earlier_runs
from pdl_tasks.log import log
from pdl_tasks.planning.plan import Plan
from pdl_tasks.store import Experiment
from pdl_tasks.store.tables import Tables
from pdl_tasks.tracking import check_tracking
from pdl_tasks.tracking.mirror import Mirror

if TYPE_CHECKING:  # a run with nothing to fit does not import Dask
    from distributed import Client

    from pdl_tasks.execution.dispatch import Dispatcher


def check_services(config: Config, experiment: Experiment) -> None:
    """Raise ``InputError`` for a cluster or an MLflow server that could not work. Starts nothing."""
    if config.cluster.memory or config.cluster.tls or config.cluster.type:  # or Dask need not load
        from pdl_flows.services.cluster import check_cluster

        check_cluster(config.cluster)
    if config.tracking.enabled:
        check_tracking(experiment.home, config.tracking.experiment or experiment.name)


@contextlib.contextmanager
def alerting(config: Config, experiment: Experiment) -> Iterator[None]:
    """Record an error that ends the run, and tell the config's ``alerts.notify``."""
    try:
        yield
    except Exception as error:
        reason = str(error) if isinstance(error, InputError | RunAbortedError) else error_line(error)
        with contextlib.suppress(OSError, InputError):  # the first error is the one to show
            for line in alert_stopped(experiment, config.alerts.notify, reason):
                log.warning(line)
        raise


@contextlib.contextmanager
def exclusive_run(config: Config, experiment: Experiment) -> Iterator[None]:
    """Wait until no other run competes for the home's cores and memory. An error inside is alerted."""
    set_up_logging(experiment.home)
    lock = experiment.home.lock("run")
    try:
        held = lock.acquire(blocking=False)
    except Timeout:
        log.warning(f"Another run is using {experiment.home.root}; waiting for it to end")
        held = lock.acquire()
    with held, experiment.running_lock(), alerting(config, experiment):
        check_services(config, experiment)
        yield


def cluster_for(config: Config, plan: Plan) -> "contextlib.AbstractContextManager[Client | None]":
    """A client of the config's cluster, or ``None`` when no fold needs a fit."""
    if not plan.needs_fitting:
        return contextlib.nullcontext()
    from pdl_flows.services.cluster import connect

    return connect(config.cluster)


@contextlib.contextmanager
def recording(experiment: Experiment, plan: Plan) -> Iterator[Mirror]:
    """Replace the experiment's last plan, and copy its results to MLflow in the background."""
    adopt_earlier_runs(experiment)
    plan.begin(experiment)
    mirror = Mirror(experiment, plan.manifest)
    mirror.add(folds.dataset_model for folds in plan.pending if not folds.n_due)
    try:
        yield mirror
    except BaseException:
        mirror.stop()
        with contextlib.suppress(OSError):
            experiment.export()
        raise


@contextlib.contextmanager
def dispatching(
    client: "Client", config: Config, experiment: Experiment, plan: Plan, mirror: Mirror
) -> "Iterator[Dispatcher]":
    """Show the folds' progress and watch the workers. Raises ``RunAbortedError`` if the cluster or the disk fails."""
    from pdl_flows.services.cluster import watching_workers
    from pdl_tasks.execution.dispatch import Dispatcher

    with FoldProgress.of(plan.jobs) as progress:
        dispatcher = Dispatcher(client, config, experiment, plan, progress.advance, mirror.add)
        with contextlib.closing(dispatcher), watching_workers(client, config.cluster, dispatcher.abort):
            yield dispatcher
    if dispatcher.error:
        raise dispatcher.error


@contextlib.contextmanager
def finishing(config: Config, experiment: Experiment, plan: Plan, mirror: Mirror) -> Iterator[Tables]:
    """Export the store and add the run to the history. After the report, alert about regressions and failures."""
    tables = experiment.export()
    record_run(experiment, tables.results, config.alerts.worse_by)
    # Only now, so that MLflow's logging runs beside the report and does not slow the export.
    mirror.add(folds.dataset_model for folds in plan.pending if folds.rescoring and not folds.jobs)
    yield tables
    experiment.end_run()
    for line in alert(
        experiment, config.alerts.notify, problems_of(read_history(experiment), tables.results)
    ):
        log.warning(line)
