"""``pdlab run`` and ``pdlab plan``."""

import shlex
from collections import defaultdict
from dataclasses import replace
from typing import TYPE_CHECKING

import typer

from pdl_core.phrases import count
from pdl_flows.cli.options import RunArguments, with_run_arguments
from pdl_flows.cli.output import new_table, print_outcome
from pdl_flows.terminal import console, duration, gigabytes, notice, say
from pdl_tasks.budget import start_clock

if TYPE_CHECKING:
    from pdl_conf import Config
    from pdl_tasks.planning.plan import Plan
    from pdl_tasks.store import Experiment

STARTUP_SECONDS = 17
"""Servers, imports and the report."""
MEASURED_ENOUGH_SECONDS = 30
"""With this much of a model's time in the store, its estimate is scaled to match."""


def _checked_plan(config: "Config", experiment: "Experiment") -> "Plan":
    from pdl_tasks.execution.trial import try_weightings
    from pdl_tasks.planning.datasets import check_user_files
    from pdl_tasks.planning.plan import make_plan

    check_user_files(config, experiment)  # before anything is downloaded
    planned = make_plan(config, experiment)
    try_weightings(config, planned)
    return planned


@with_run_arguments
def run(arguments: RunArguments) -> None:
    """Run an experiment and write its report. Running again computes only what is missing."""
    from pdl_flows.services.alerting import alerting_failure

    start_clock()
    with alerting_failure(arguments.config, arguments.name, arguments.home):
        config, experiment = arguments.load()

        from pdl_flows.benchmark import FoldsFailedError, benchmark_flow
        from pdl_flows.services.prefect_api import run_flow
        from pdl_flows.services.runs import check_services
        from pdl_tasks.tracking.connection import is_tracked

        try:
            # Bad input is refused before a server starts, and leaves no trace of a new experiment.
            check_services(config, experiment)
            planned = _checked_plan(config, experiment)
            # With no fold to fit, a server would take longer to start than all the rest.
            outcome = run_flow(
                benchmark_flow,
                arguments.flow_parameters(),
                experiment.home,
                start_server=planned.needs_fitting,
            )
        except FoldsFailedError as error:
            outcome = error.outcome
        except KeyboardInterrupt:
            notice("Stopped. Finished folds are kept: run the same command to go on.")
            raise
    if outcome is None:
        return
    ui = "MLflow: pdlab ui" + (f" --home {shlex.quote(arguments.home)}" if arguments.home else "")
    pointers = [ui] if is_tracked(experiment.home, planned.manifest) and not outcome.tracking_error else []
    print_outcome(replace(outcome, warning=[]), *pointers)  # the flow has logged the warnings
    raise typer.Exit(1 if outcome.failures else 0)


@with_run_arguments
def plan(arguments: RunArguments) -> None:
    """Show what run would do, with estimated time and memory. Fits nothing."""
    config, experiment = arguments.load()

    from pdl_core.evaluation.cost import fold_trials
    from pdl_core.evaluation.search import SEARCH_FOLDS
    from pdl_flows.services.cluster import expected_workers, local_memory
    from pdl_tasks.planning.jobs import PendingFolds

    planned = _checked_plan(config, experiment)
    for text in planned.notices:
        notice(text)
    by_model: dict[str, list[PendingFolds]] = defaultdict(list)
    for folds in planned.pending:
        by_model[folds.dataset_model.model].append(folds)
    table = new_table(["Model"], ["Methods", "Folds", "Done", "To run", "Core time", "Memory"])
    core_seconds = longest = 0.0
    for model, group in sorted(by_model.items()):
        jobs = [job for folds in group for job in folds.jobs + folds.rescoring]
        spent, estimate = sum(f.spent_seconds for f in group), sum(f.spent_estimate for f in group)
        correction = spent / estimate if spent > MEASURED_ENOUGH_SECONDS else 1
        seconds = correction * sum(job.seconds for job in jobs)
        core_seconds += seconds
        longest = max([longest, *(correction * job.seconds for job in jobs)])
        n_folds, n_due = sum(folds.n_folds for folds in group), sum(folds.n_due for folds in group)
        counts = (len(group[0].dataset_model.methods), n_folds, n_folds - n_due, n_due)
        memory = gigabytes(max(job.bytes for job in jobs)) if jobs else "-"
        table.add_row(model, *(f"{n:,}" for n in counts), duration(seconds), memory)

    say(f"{experiment.name}: {planned.describe()}")
    console.print(table)
    n_due = planned.n_due
    say(f"{planned.n_folds} fold tasks: {planned.n_folds - n_due} done already, {n_due} to run.")
    if n_trials := sum(fold_trials(job.task) for job in planned.jobs):
        say(f"Tuning will make {count(n_trials, 'trial')}, each a {SEARCH_FOLDS}-fold cross-validation.")
    if line := planned.disk_line():
        say(line)
    if not planned.needs_fitting:
        if n_due:
            say("None needs a fit: they are scored from the kept per-anchor predictions.")
        return
    largest = max(job.bytes for job in planned.jobs)
    if workers := expected_workers(config.cluster):
        seconds = STARTUP_SECONDS + max(core_seconds / workers, longest)
        say(
            f"Estimated time: {duration(seconds)} on {count(workers, 'worker')} "
            f"({duration(core_seconds)} of core time)."
        )
    else:
        say(f"Estimated time: {duration(core_seconds)} of core time, shared among the cluster's workers.")
    if config.budget:
        say(f"A run stops after {duration(config.budget)} (the budget), and the next goes on from there.")
    say(f"Estimated memory: up to {gigabytes(largest)} a fold.")
    if not (config.cluster.scheduler or config.cluster.type) and largest > local_memory(config.cluster):
        notice(
            f"That is more than the {gigabytes(local_memory(config.cluster))} here; the key max_pairs limits it."
        )
