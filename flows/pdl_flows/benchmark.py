"""The benchmark flow: a Prefect task per dataset x model, whose folds run on Dask.

Examples
--------
>>> from pdl_flows.aggregation import aggregation_flow
>>> settings = {"data": ["friedman1::rows=60"], "models": ["Ridge", "KNN"], "methods": ["plain"]}
>>> outcome = benchmark_flow(**settings, name="two", home="home", workers=1)
two: ...
>>> outcome.summary["model"].tolist()
['Ridge', 'KNN']
>>> aggregation_flow("two", "home", {"metric": "r2"}).metric
'r2'
"""

import contextlib
from collections.abc import Callable
from concurrent.futures import wait
from contextvars import ContextVar
from typing import Any

from prefect import flow, get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.states import Completed, Failed, State
from prefect.task_runners import ThreadPoolTaskRunner

from pdl_conf import load_config
from pdl_flows.aggregation import aggregate_as_flow
from pdl_flows.prefect_api import PrefectLostError, in_background, unless_lost
from pdl_flows.running import MAX_UNITS_AT_ONCE, Run, open_run
from pdl_flows.terminal import notice
from pdl_tasks.history import read_history
from pdl_tasks.home import Home
from pdl_tasks.plan import PendingFolds
from pdl_tasks.processes import skip_exit_hooks
from pdl_tasks.reporting import Outcome
from pdl_tasks.store import Experiment

STOP_SECONDS = 5
"""How long a run that is stopped waits for Prefect to record that."""
_begun: ContextVar[Run] = ContextVar("begun")
"""The run that the command has planned and begun, while the server started."""


class FoldsFailedError(Exception):
    """The run came to its end and has a report, but some of its rows have no score."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(f"{outcome.failures.total()} results are missing; see {outcome.page}")
        self.outcome = outcome


@flow(
    name="pdlab-benchmark",
    task_runner=ThreadPoolTaskRunner(max_workers=MAX_UNITS_AT_ONCE),
    persist_result=False,
)
def benchmark_flow(
    config: str | None = None,
    home: str | None = None,
    data: list[str] | None = None,
    target: str | None = None,
    models: list[str] | None = None,
    methods: list[str] | None = None,
    folds: int | None = None,
    repeats: int | None = None,
    seed: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    name: str | None = None,
) -> Outcome:
    """Compute what the experiment's store lacks, then aggregate. An empty parameter leaves the config's value.

    Args:
        config: A preset, or the path of a YAML config.
        home: The folder for results and caches.
        data: Data sources, in place of the config's.
        target: The target column of files.
        models: Models, in place of the config's.
        methods: Methods, in place of the config's.
        folds: Folds of each cross-validation.
        repeats: How often the cross-validation is repeated.
        seed: Seeds the splits and the models.
        workers: Folds to run at once.
        scheduler: The address of a Dask scheduler.
        name: The experiment's name.
    """
    # The flow takes the config's path and not its content, which Prefect would store, credentials and all.
    if run := _begun.get(None):
        outcome = _complete(run)
    else:
        checked = load_config(
            config,
            data=data,
            target=target,
            models=models,
            methods=methods,
            folds=folds,
            repeats=repeats,
            seed=seed,
            workers=workers,
            scheduler=scheduler,
            name=name,
        )
        with open_run(checked, Experiment(Home.at(home).create(), checked.name)) as run:
            run.begin()
            outcome = _complete(run)
            for line in read_history(run.experiment).warning():
                notice(line)
    if outcome.failures:
        raise FoldsFailedError(outcome)
    return outcome


def complete_as_flow(run: Run, parameters: dict[str, Any]) -> Outcome:
    """Complete a run that has begun. This thread stays out of Prefect, so it heeds signals and can take over."""
    _begun.set(run)
    flow_run = in_background(lambda: benchmark_flow(**parameters))
    try:
        with contextlib.suppress(FoldsFailedError):
            try:
                unless_lost(flow_run, busy=lambda: run.is_completing, lost=lambda: run.prefect_lost)
            except PrefectLostError as error:
                _give_up(run, error)
        return run.complete()
    except KeyboardInterrupt:
        run.stop()
        if not wait([flow_run], STOP_SECONDS).done:
            skip_exit_hooks()
        raise


def _complete(run: Run) -> Outcome:
    log = get_run_logger()
    for text in run.plan.notices:
        log.warning("%s", text)
    log.info("%s", run.headline)
    return run.complete(_submit, lambda: _aggregate(run))


def _submit(work: PendingFolds, compute: Callable[[], int]) -> Callable[[], None]:
    # Prefect copies and inspects a task's arguments, so this one closes over its work.
    @task(name="dataset-x-model", task_run_name=_title(work), cache_policy=NO_CACHE)
    def run_unit() -> State[None]:
        failed = compute()
        return Failed(message=f"{failed} of {len(work.jobs)} folds failed") if failed else Completed()

    return run_unit.submit().wait


def _aggregate(run: Run) -> Outcome | None:
    try:
        return aggregate_as_flow(run.experiment)
    except PrefectLostError as error:
        _give_up(run, error)
        return None


def _give_up(run: Run, error: PrefectLostError) -> None:
    if not run.prefect_lost:
        run.prefect_lost = True
        notice(f"{error}; the results and the report do not need it")


def _title(work: PendingFolds) -> str:
    """Prefect reads a run's name as a format string."""
    return f"{work.unit.dataset} x {work.unit.model}".replace("{", "{{").replace("}", "}}")
