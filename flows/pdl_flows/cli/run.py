"""``pdlab run`` and ``pdlab plan``."""

import importlib
from collections import defaultdict
from typing import TYPE_CHECKING

import typer

from pdl_core.phrases import count
from pdl_flows.cli.options import RunArguments, with_run_arguments
from pdl_flows.cli.output import new_table, print_outcome
from pdl_flows.terminal import console, duration, gigabytes, notice, say
from pdl_tasks.errors import RunAbortedError

if TYPE_CHECKING:
    from pdl_flows.running import Run
    from pdl_tasks.reporting import Outcome

STARTUP_SECONDS = 17
"""Servers, imports and the report."""
MEASURED_ENOUGH_SECONDS = 30
"""With this much of a model's time in the store, its estimate is scaled to match."""


@with_run_arguments
def run(arguments: RunArguments) -> None:
    """Run an experiment and write its report. Running again computes only what is missing."""
    config, experiment = arguments.load()

    from pdl_flows.running import check_services, open_run
    from pdl_tasks.plan import check_user_files

    if not experiment.folder.exists() and not config.alerts.notify:  # then bad input leaves no trace
        check_user_files(config, experiment)
        check_services(config, experiment)
    try:
        with open_run(config, experiment) as opened:
            outcome = _complete(opened, arguments)
    except KeyboardInterrupt:
        notice("Stopped. Finished folds are kept: run the same command to go on.")
        raise
    print_outcome(outcome)
    if config.tracking.enabled and not outcome.tracking_error:
        say("MLflow: pdlab ui" + (f" --home {arguments.home}" if arguments.home else ""))
    raise typer.Exit(1 if outcome.failures else 0)


def _complete(opened: "Run", arguments: RunArguments) -> "Outcome":
    """With no fold to fit, a server would take longer to start than all the rest."""
    from pdl_flows.prefect_api import is_configured, prefect_api

    if not opened.plan.needs_fitting and not is_configured():
        opened.begin()
        if not opened.plan.needs_fitting:
            return opened.complete()
    with prefect_api(opened.experiment.home) as wait_for_api:
        ui = wait_for_api() if is_configured() else None
        opened.begin()

        from pdl_flows.benchmark import complete_as_flow

        if ui:
            say(f"Prefect UI: {ui}")
        else:
            importlib.import_module("pdl_tasks.report.page")  # there is time for it now
            try:
                wait_for_api()
            except RunAbortedError as error:
                notice(f"Going on without Prefect: {error}")
                return opened.complete()
        return complete_as_flow(opened, arguments.flow_parameters())


@with_run_arguments
def plan(arguments: RunArguments) -> None:
    """Show what run would do, with estimated time and memory. Fits nothing."""
    config, experiment = arguments.check()

    from pdl_flows.cluster import expected_workers, local_memory
    from pdl_tasks.plan import PendingFolds, make_plan

    planned = make_plan(config, experiment)
    for text in planned.notices:
        notice(text)
    by_model: dict[str, list[PendingFolds]] = defaultdict(list)
    for work in planned.work:
        by_model[work.unit.model].append(work)
    table = new_table(["Model"], ["Methods", "Folds", "Done", "To run", "Core time", "Memory"])
    core_seconds = longest = 0.0
    for model, works in sorted(by_model.items()):
        jobs = [job for work in works for job in work.jobs + work.rescoring]
        spent, estimate = sum(w.spent_seconds for w in works), sum(w.spent_estimate for w in works)
        correction = spent / estimate if spent > MEASURED_ENOUGH_SECONDS else 1
        seconds = correction * sum(job.seconds for job in jobs)
        core_seconds += seconds
        longest = max([longest, *(correction * job.seconds for job in jobs)])
        n_folds, n_due = sum(work.n_folds for work in works), sum(work.n_due for work in works)
        counts = (len(works[0].unit.methods), n_folds, n_folds - n_due, n_due)
        memory = gigabytes(max(job.bytes for job in jobs)) if jobs else "-"
        table.add_row(model, *(f"{n:,}" for n in counts), duration(seconds), memory)

    say(f"{experiment.name}: {planned.describe()}")
    console.print(table)
    n_due = planned.n_due
    say(f"{planned.n_folds} fold tasks: {planned.n_folds - n_due} done already, {n_due} to run.")
    if line := planned.disk_line():
        say(line)
    if not planned.needs_fitting:
        if n_due:
            say("Nothing needs fitting: they are scored from the kept predictions, without a cluster.")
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
    say(f"Estimated memory: up to {gigabytes(largest)} a fold.")
    if not (config.cluster.scheduler or config.cluster.type) and largest > local_memory(config.cluster):
        notice(f"That is more than the {gigabytes(local_memory(config.cluster))} here: set max_pairs.")
