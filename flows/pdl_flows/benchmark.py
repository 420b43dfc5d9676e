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

from pdl_conf import Config, load_config
from pdl_flows.services.alerting import alerting_failure
from pdl_flows.services.prefect_api import call, call_each, name_flow_run, publish
from pdl_flows.services.runs import cluster_for, dispatching, exclusive_run, finishing, recording
from pdl_flows.terminal import FoldProgress, out_of_budget
from pdl_tasks.aggregate import aggregate
from pdl_tasks.budget import Budget
from pdl_tasks.errors import EvaluationError
from pdl_tasks.evaluate import evaluate, rescore
from pdl_tasks.home import Home
from pdl_tasks.log import errors_without_secrets, log
from pdl_tasks.plan import plan
from pdl_tasks.planning.plan import Plan
from pdl_tasks.planning.up_to_date import save_outcome
from pdl_tasks.redaction import remember_config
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
    budget: str | None = None,
) -> Outcome | None:
    """Compute what the experiment's store lacks, then aggregate. An empty parameter leaves the config's value.

    Args:
        config: A preset, or the path of a YAML config. Its content, which may hold secrets, stays out of Prefect.
        home: The folder, or s3://BUCKET/PREFIX, for results and caches.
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
        budget: A limit on the run's wall time, such as 90s, 30m or 2h.
    """
    flags = {key: value for key, value in locals().items() if key != "home"}
    with alerting_failure(config, name, home):
        settings = load_config(**flags, on_read=remember_config)
        limit, experiment = Budget(settings.budget), Experiment(Home.at(home), settings.name)
    with exclusive_run(settings, experiment, limit.seconds_left()):
        name_flow_run(experiment.name)
        planned = call(plan, settings, experiment, limit)
        outcome = planned.outcome or _carry_out(settings, experiment, planned)
    if outcome:
        for line in outcome.warning:
            log.warning(line)
        publish(experiment, outcome)
        if outcome.failures:
            raise FoldsFailedError(outcome)
    return outcome


def _carry_out(settings: Config, experiment: Experiment, planned: Plan) -> Outcome | None:
    """Reuse, rescore, evaluate, aggregate. ``None`` if the budget ran out before there was anything to report."""
    planned.reuse(experiment)
    if planned.rescoring:
        with (
            FoldProgress.of(planned.rescoring, planned.seconds_for_folds()) as progress,
            contextlib.suppress(EvaluationError),
        ):
            call(rescore, settings, experiment, planned, progress.advance)
    with contextlib.ExitStack() as cluster:
        # The cluster first: if it fails, the last plan stays.
        client = cluster.enter_context(cluster_for(settings, planned, planned.budget.seconds_left()))
        with recording(experiment, planned) as mirror:
            if client:
                with (
                    cluster,
                    dispatching(client, settings, experiment, planned, mirror) as dispatcher,
                    planned.within_budget(dispatcher.stop),
                ):
                    call_each(evaluate, dispatcher.in_turn(planned.batches()), dispatcher)
                    call_each(evaluate, dispatcher.lost_folds(), dispatcher)
            with finishing(settings, experiment, planned, mirror) as tables:
                if tables.out_of_budget:
                    log.info(out_of_budget(len(tables.results)))
                if tables.results.empty:
                    mirror.stop()
                    mirror.finish()
                    return None
                outcome = call(aggregate, experiment, tables, {}, mirror, planned.budget)
    save_outcome(experiment, planned.inputs, tables, outcome)
    return outcome
