"""The steps of a run, which go the same way inside a Prefect flow and, when there is no need or no server, without."""

import contextlib
import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from filelock import Timeout

from pdl_conf import Config
from pdl_core.errors import InputError, error_line
from pdl_flows.environment import log_to_file
from pdl_flows.terminal import FoldProgress, notice, say
from pdl_tasks.errors import RunAbortedError
from pdl_tasks.execution.reporter import Reporter
from pdl_tasks.execution.rescoring import rescore
from pdl_tasks.history import read_history, record_run
from pdl_tasks.history.alerts import alert, alert_stopped, check_addresses, problems_of
from pdl_tasks.history.record import adopt_earlier_runs
from pdl_tasks.plan import PendingFolds, Plan, make_plan
from pdl_tasks.reporting import Outcome, report_experiment
from pdl_tasks.store import Experiment
from pdl_tasks.tracking import check_tracking
from pdl_tasks.tracking.mirror import Mirror
from pdl_tasks.tracking.publish import track_summary

if TYPE_CHECKING:
    from distributed import Client

    from pdl_tasks.execution.dispatch import Dispatcher

logger = logging.getLogger(__name__)
MAX_UNITS_AT_ONCE = 256

Submit = Callable[[PendingFolds, Callable[[], int]], Callable[[], object]]
"""Starts a dataset x model's function, which returns how many folds failed, and gives one that waits for it."""
Aggregate = Callable[[], Outcome | None]
"""Writes the report and MLflow's summary; ``None`` when it cannot."""


class Run:
    """One run of an experiment, from its plan to its alerts. Made by ``open_run``."""

    def __init__(
        self, config: Config, experiment: Experiment, plan: Plan, stack: contextlib.ExitStack
    ) -> None:
        self.config, self.experiment, self.plan = config, experiment, plan
        self.prefect_lost = False
        self._cluster = stack.enter_context(contextlib.ExitStack())
        self._client: Client | None = None
        self._dispatcher: Dispatcher | None = None
        self._reporter: Reporter | None = None
        self._stopped = self._begun = False
        self._stack = stack
        self._completing = threading.Lock()
        self._outcome: Future[Outcome] = Future()

    @property
    def headline(self) -> str:
        due = self.plan.n_due
        return f"{self.experiment.name}: {self.plan.describe()}; {self.plan.n_folds - due} done, {due} to run"

    @property
    def is_completing(self) -> bool:
        return self._completing.locked()

    def begin(self) -> None:
        """Say what is due, reach the cluster if need be, only then replace the last plan, and rescore."""
        if self._begun:
            return
        self._begun = True
        self._announce()
        self._connect()
        adopt_earlier_runs(self.experiment)
        self.plan.begin(self.experiment)
        self._mirror = Mirror(self.experiment, self.plan.manifest)
        self._stack.callback(self._mirror.stop)
        self._mirror.add(work.unit for work in self.plan.work if not work.n_due)
        if self.plan.rescoring:
            self._rescore()
            self._connect()  # for folds whose kept predictions were damaged

    def complete(self, submit: Submit | None = None, aggregate: Aggregate | None = None) -> Outcome:
        """Compute, report and alert. Whoever calls first does it; a later caller gets the same outcome."""
        with self._completing:
            if not self._outcome.done():
                try:
                    self._compute(submit)
                    self._outcome.set_result(self._conclude(aggregate))
                except BaseException as error:
                    self._outcome.set_exception(error)
        return self._outcome.result()

    def stop(self) -> None:
        """Make ``complete`` give up on its folds, from another thread."""
        self._stopped = True
        if self._dispatcher:
            self._dispatcher.abort("the run was stopped")

    def _announce(self) -> None:
        for text in self.plan.notices:
            notice(text)
        _warn(check_addresses(self.config.alerts.notify))
        say(self.headline)
        if line := self.plan.disk_line():
            say(line)

    def _connect(self) -> None:
        if self.plan.needs_fitting and self._client is None:
            from pdl_flows.cluster import connect, warm_up

            self._client = self._cluster.enter_context(connect(self.config.cluster))
            warm_up(self._client, self.config.cluster, len(self.plan.jobs))

    def _rescore(self) -> None:
        plan, cluster = self.plan, self.config.cluster
        if self.config.tracking.enabled and not plan.needs_fitting:  # no fits to hide MLflow's time behind
            self._reporter = self._stack.enter_context(contextlib.closing(Reporter(self.experiment)))
        workers = None if cluster.type else cluster.workers
        with FoldProgress(len(plan.rescoring), len(plan.rescoring)) as progress:
            rescore(
                self.experiment,
                plan,
                self.config.fold_timeout,
                workers,
                lambda _, ok: progress.advance(1, ok),
            )

    def _compute(self, submit: Submit | None) -> None:
        if self._client is None:
            return
        with self._cluster, ThreadPoolExecutor(MAX_UNITS_AT_ONCE) as pool:
            try:
                self._fan_out(self._client, submit or (lambda _, compute: pool.submit(compute).exception))
            except BaseException:
                with contextlib.suppress(OSError):
                    self.experiment.export()
                raise

    def _fan_out(self, client: "Client", submit: Submit) -> None:
        from pdl_flows.cluster import Room, watching_workers
        from pdl_tasks.execution.dispatch import Dispatcher

        plan, cluster = self.plan, self.config.cluster
        progress = FoldProgress(len(plan.jobs), sum(job.seconds for job in plan.jobs))
        self._dispatcher = dispatcher = Dispatcher(
            client,
            self.experiment,
            plan,
            self.config.fold_timeout,
            lambda job, ok: progress.advance(job.seconds, ok),
        )

        def compute(work: PendingFolds) -> int:
            try:
                failed = dispatcher.run(work)
            except Exception as error:
                dispatcher.abort(error_line(error))
                raise
            self._mirror.add([work.unit])
            return failed

        room = Room(client, cluster)
        with contextlib.closing(dispatcher), watching_workers(client, cluster, dispatcher.abort):
            with progress:
                due = (w for w in plan.work if w.jobs and not self._stopped and dispatcher.reserve(w, room))
                for wait in [submit(work, partial(compute, work)) for work in due]:
                    wait()
            if self._stopped:
                raise KeyboardInterrupt
            if dispatcher.to_retry and not dispatcher.error:
                notice(f"{len(dispatcher.to_retry)} folds lost their worker; trying each again, alone")
                for work, job in dispatcher.to_retry:
                    dispatcher.retry(work, job)
                    self._mirror.add([work.unit])
        if dispatcher.error:
            raise dispatcher.error

    def _conclude(self, aggregate: Aggregate | None) -> Outcome:
        experiment, alerts = self.experiment, self.config.alerts
        tables = experiment.export()
        record_run(experiment, tables.results, alerts.worse_by)
        # Only now, so that MLflow's logging runs beside the report and does not slow the export.
        self._mirror.add(work.unit for work in self.plan.work if work.rescoring and not work.jobs)
        outcome = None
        if aggregate:
            self._wait_for_mlflow()
            outcome = aggregate()
        if outcome is None:
            if self._reporter:
                outcome = self._reporter.report(tables)
            else:
                outcome = report_experiment(experiment, {}, tables=tables)
            self._wait_for_mlflow()
            outcome = track_summary(experiment, outcome)
        experiment.end_run()
        if alerts.notify:
            _warn(alert(experiment, alerts.notify, problems_of(read_history(experiment), tables.results)))
        return replace(outcome, tracking_error=self._mirror.finish() or outcome.tracking_error)

    def _wait_for_mlflow(self) -> None:
        if self.plan.needs_fitting and self._mirror.backlog > 10:
            say(f"MLflow has {self._mirror.backlog} datasets x models still to log")
        self._mirror.finish()


@contextlib.contextmanager
def open_run(config: Config, experiment: Experiment) -> Iterator[Run]:
    """Wait for the home, and plan."""
    log_to_file(experiment.home)
    with _turn(experiment), alerting(config, experiment), contextlib.ExitStack() as stack:
        check_services(config, experiment)
        yield Run(config, experiment, make_plan(config, experiment), stack)


def check_services(config: Config, experiment: Experiment) -> None:
    """Raise ``InputError`` for a cluster or an MLflow server that could not work. Starts nothing."""
    if config.cluster.memory or config.cluster.tls or config.cluster.type:  # or Dask need not load
        from pdl_flows.cluster import check_cluster

        check_cluster(config.cluster)
    if config.tracking.enabled:
        check_tracking(experiment.home, config.tracking.experiment or experiment.name)


@contextlib.contextmanager
def alerting(config: Config, experiment: Experiment) -> Iterator[None]:
    """Record, and tell those who asked, when an error ends the run."""
    try:
        yield
    except Exception as error:
        reason = str(error) if isinstance(error, InputError | RunAbortedError) else error_line(error)
        with contextlib.suppress(OSError, InputError):  # the first error is the one to show
            _warn(alert_stopped(experiment, config.alerts.notify, reason))
        raise


@contextlib.contextmanager
def _turn(experiment: Experiment) -> Iterator[None]:
    """One run at a time on a home: two would compete for its cores and memory."""
    lock = experiment.home.lock("run")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        notice(f"Another run is using {experiment.home.root}; waiting for it to end")
        lock.acquire()
    try:
        with experiment.running_lock():
            yield
    finally:
        lock.release()


def _warn(lines: Sequence[str]) -> None:
    for line in lines:
        notice(line)
        logger.warning("%s", line)
