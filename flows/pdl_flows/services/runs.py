"""What the flows hold open around their steps: the locks, alerts, MLflow's mirror and the cluster."""

import contextlib
import math
import os
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from pdl_conf import Config
from pdl_flows.deploy import schedule_of_flow_run
from pdl_flows.environment import set_defaults, set_up_logging
from pdl_flows.services.alerting import alerting_if_killed, all_addresses, tell_error
from pdl_flows.terminal import FoldProgress
from pdl_tasks.errors import RunAbortedError
from pdl_tasks.history import read_history, record_run
from pdl_tasks.history.alerts import alert, alert_stopped, problems_of
from pdl_tasks.history.last_run import changing_last_run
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
    except BaseException as error:
        tell_error(experiment, all_addresses(config.alerts.notify), error)
        raise


@contextlib.contextmanager
def exclusive_run(config: Config, experiment: Experiment, seconds: float | None = None) -> Iterator[None]:
    """Wait, for at most ``seconds``, until no other run has this machine's home or the experiment.

    Whatever ends the block early is alerted.
    """
    set_defaults()  # a Prefect worker starts the flow without the command
    set_up_logging(experiment.home)
    addresses = all_addresses(config.alerts.notify)
    with alerting(config, experiment), _turn(experiment, seconds), alerting_if_killed(experiment, addresses):
        with changing_last_run(experiment) as last:
            for line in alert_stopped(experiment, addresses, reason) if (reason := last.killed()) else []:
                log.warning(line)
            last.started, last.ended = datetime.now(UTC), None
            if schedule := schedule_of_flow_run():
                last.expect(schedule)
        try:
            with alerting(config, experiment):  # in here, the error still reaches the bucket
                experiment.send()
                check_services(config, experiment)
                if (
                    experiment.home.url
                    and config.tracking.enabled
                    and not os.environ.get("MLFLOW_TRACKING_URI")
                ):
                    log.warning(
                        "Going on without MLflow: a home on S3 needs a server, in MLFLOW_TRACKING_URI"
                    )
                yield
        finally:
            with contextlib.suppress(OSError), changing_last_run(experiment) as last:
                last.ended = datetime.now(UTC)


@contextlib.contextmanager
def _turn(experiment: Experiment, seconds: float | None) -> Iterator[None]:
    deadline = time.monotonic() + (math.inf if seconds is None else seconds)
    with contextlib.ExitStack() as stack:
        for hold in (experiment.home.lock("run").acquire, experiment.held):
            try:
                stack.enter_context(hold(0))
            except TimeoutError:
                log.warning(f"Another run is using {experiment.home.address}; waiting for it to end")
                try:
                    stack.enter_context(hold(max(0, deadline - time.monotonic())))
                except TimeoutError:
                    raise RunAbortedError(
                        f"another run used {experiment.home.address} for the whole budget"
                    ) from None
        yield


def cluster_for(
    config: Config, plan: Plan, seconds: float | None = None
) -> "contextlib.AbstractContextManager[Client | None]":
    """A client of the config's cluster, or ``None`` when no fold needs a fit.

    ``seconds`` shortens the wait for a remote cluster's first worker.
    """
    if not plan.needs_fitting:
        return contextlib.nullcontext()
    from pdl_flows.services.cluster import connect

    return connect(config.cluster, seconds)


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

    with FoldProgress.of(plan.jobs, plan.seconds_for_folds()) as progress:
        dispatcher = Dispatcher(client, config, experiment, plan, progress.advance, mirror.add)
        if experiment.lease:
            experiment.lease.lost.add_done_callback(lambda lost: dispatcher.abort(lost.result()))
        with contextlib.closing(dispatcher), watching_workers(client, config.cluster, dispatcher.abort):
            yield dispatcher
    if dispatcher.error:
        raise dispatcher.error


@contextlib.contextmanager
def finishing(config: Config, experiment: Experiment, plan: Plan, mirror: Mirror) -> Iterator[Tables]:
    """Export the store and add the run to the history. After the report, alert about regressions and failures."""
    tables = experiment.export()
    record_run(experiment, tables.results, config.alerts.worse_by, tables.out_of_budget)
    # Only now, so that MLflow's logging runs beside the report and does not slow the export.
    mirror.add(folds.dataset_model for folds in plan.pending if folds.rescoring and not folds.jobs)
    yield tables
    experiment.end_run()
    problems = problems_of(read_history(experiment), tables.every_row)
    experiment.send()  # the alert names the report, and must not come from a run that has lost its lease
    for line in alert(experiment, all_addresses(config.alerts.notify), problems):
        log.warning(line)
