"""The benchmark flow: a Prefect task per dataset x model, whose folds run on Dask."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace

from distributed import Client
from filelock import Timeout
from prefect import flow, get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.futures import PrefectFuture
from prefect.states import Completed, Failed, State
from prefect.task_runners import ThreadPoolTaskRunner

from pdl_conf import Config, load_config
from pdl_core.errors import error_line
from pdl_flows.aggregation import aggregation_flow
from pdl_flows.cluster import Room, connect
from pdl_flows.environment import log_to_file
from pdl_flows.terminal import FoldProgress, notice, say
from pdl_tasks.aggregation import Outcome
from pdl_tasks.execution.dispatch import Dispatcher
from pdl_tasks.home import Home
from pdl_tasks.plan import Plan, Work, make_plan
from pdl_tasks.store import Experiment
from pdl_tasks.tracking.mirror import Mirror

MAX_PREFECT_TASKS = 256


class FoldsFailedError(Exception):
    """The run came to its end and has a report, but some of its rows have no score."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(f"{outcome.failures.total()} results are missing; see {outcome.page}")
        self.outcome = outcome


@flow(
    name="pdlab-benchmark",
    task_runner=ThreadPoolTaskRunner(max_workers=MAX_PREFECT_TASKS),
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
    experiment = Experiment(Home.at(home).create(), checked.name)
    log_to_file(experiment.home)
    with _turn(experiment):
        plan = make_plan(checked, experiment)
        _announce(experiment, plan)
        tracking_error = _compute(checked, experiment, plan)
        outcome = aggregation_flow(experiment.name, str(experiment.home.root))
        experiment.end_run()
    outcome = replace(outcome, tracking_error=tracking_error or outcome.tracking_error)
    if outcome.failures:
        raise FoldsFailedError(outcome)
    return outcome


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


def _announce(experiment: Experiment, plan: Plan) -> None:
    log = get_run_logger()
    for text in plan.notices:
        notice(text)
        log.warning("%s", text)
    line = (
        f"{experiment.name}: {plan.describe()}; {plan.n_folds - len(plan.jobs)} done, {len(plan.jobs)} to run"
    )
    say(line)
    log.info("%s", line)


def _compute(config: Config, experiment: Experiment, plan: Plan) -> str | None:
    """Fill the store, with MLflow following behind. Returns why MLflow is still behind, if it is."""
    with contextlib.ExitStack() as stack:
        mirror = Mirror(experiment, plan.manifest)
        stack.callback(mirror.stop)
        with connect(config.cluster) if plan.jobs else contextlib.nullcontext() as client:
            experiment.begin_run(plan.manifest)
            mirror.add(work.unit for work in plan.work if not work.jobs)
            if client is not None:
                try:
                    _fan_out(client, config, experiment, plan, mirror)
                except BaseException:
                    with contextlib.suppress(OSError):
                        experiment.export()
                    raise
        if mirror.backlog > 10:
            say(f"MLflow has {mirror.backlog} datasets x models still to log")
        return mirror.finish()


def _fan_out(client: Client, config: Config, experiment: Experiment, plan: Plan, mirror: Mirror) -> None:
    progress = FoldProgress(len(plan.jobs), sum(job.seconds for job in plan.jobs))
    dispatcher = Dispatcher(
        client, experiment, plan, config.fold_timeout, lambda job, ok: progress.advance(job.seconds, ok)
    )

    # Prefect copies and inspects a task's arguments, so this one takes a number and closes over the rest.
    @task(name="dataset-x-model", cache_policy=NO_CACHE)
    def run_unit(position: int) -> State[None]:
        work = plan.work[position]
        try:
            failed = dispatcher.run(work)
        except Exception as error:
            dispatcher.abort(error_line(error))
            raise
        mirror.add([work.unit])
        return Failed(message=f"{failed} of {len(work.jobs)} folds failed") if failed else Completed()

    room = Room(client, config.cluster)
    futures: list[PrefectFuture[State[None]]] = []
    with contextlib.closing(dispatcher):
        with progress:
            for position, work in enumerate(plan.work):
                if work.jobs and dispatcher.reserve(work, room):
                    futures.append(run_unit.with_options(task_run_name=_title(work)).submit(position))
            for future in futures:
                future.wait()
        if dispatcher.to_retry:
            notice(f"{len(dispatcher.to_retry)} folds lost their worker; trying each again, alone")
        for work, job in dispatcher.to_retry:
            dispatcher.retry(work, job)
            mirror.add([work.unit])
    if dispatcher.error:
        raise dispatcher.error


def _title(work: Work) -> str:
    """Prefect reads a run's name as a format string."""
    return f"{work.unit.dataset} x {work.unit.model}".replace("{", "{{").replace("}", "}}")
