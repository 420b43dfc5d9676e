"""The benchmark flow, which is what ``pdlab run`` runs: plan, evaluate, aggregate.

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

from prefect import flow
from prefect.task_runners import ThreadPoolTaskRunner

from pdl_conf import load_config
from pdl_flows.services.prefect_api import call, call_each, name_flow_run, publish
from pdl_flows.services.runs import cluster_for, dispatching, exclusive_run, finishing, recording
from pdl_flows.terminal import FoldProgress
from pdl_tasks.aggregate import aggregate
from pdl_tasks.errors import EvaluationError
from pdl_tasks.evaluate import evaluate, rescore
from pdl_tasks.home import Home
from pdl_tasks.log import errors_without_secrets, log
from pdl_tasks.plan import plan
from pdl_tasks.reporting import Outcome
from pdl_tasks.store import Experiment


class FoldsFailedError(Exception):
    """The run came to its end and has a report, but some of its rows have no score."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(f"{outcome.failures.total()} results are missing; see {outcome.page}")
        self.outcome = outcome


@flow(name="pdlab-benchmark", task_runner=ThreadPoolTaskRunner(max_workers=256), persist_result=False)
@errors_without_secrets()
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
        config: A preset, or the path of a YAML config. Its content, which may hold secrets, stays out of Prefect.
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
    settings = load_config(**{key: value for key, value in locals().items() if key != "home"})
    experiment = Experiment(Home.at(home), settings.name)
    with exclusive_run(settings, experiment), contextlib.ExitStack() as cluster:
        name_flow_run(experiment.name)
        planned = call(plan, settings, experiment)
        if planned.rescoring:
            with FoldProgress.of(planned.rescoring) as progress, contextlib.suppress(EvaluationError):
                call(rescore, settings, experiment, planned, progress.advance)
        client = cluster.enter_context(cluster_for(settings, planned))  # if this fails, the last plan stays
        with recording(experiment, planned) as mirror:
            if client:
                with cluster, dispatching(client, settings, experiment, planned, mirror) as dispatcher:
                    call_each(evaluate, dispatcher.in_turn(planned.pending), dispatcher)
                    call_each(evaluate, dispatcher.lost_folds(), dispatcher)
            with finishing(settings, experiment, planned, mirror) as tables:
                outcome = call(aggregate, experiment, tables, {}, mirror)
    for line in outcome.warning:
        log.warning(line)
    publish(experiment, outcome)
    if outcome.failures:
        raise FoldsFailedError(outcome)
    return outcome
