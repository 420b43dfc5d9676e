"""``pdlab status``."""

import contextlib
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pdl_core.errors import InputError
from pdl_flows.cli.options import HomeOption
from pdl_flows.cli.output import new_table, print_failures
from pdl_flows.cli.report import report_in_place
from pdl_flows.services.alerting import addresses_in, all_addresses, held_if_free
from pdl_flows.terminal import console, notice, say
from pdl_tasks.home import Home

if TYPE_CHECKING:
    from pdl_tasks.store import Experiment


def status(
    name: Annotated[str, typer.Argument(help="The experiment.")],
    home: HomeOption = None,
    check: Annotated[
        bool,
        typer.Option(
            "--check",
            help="Exit with 1 after a failure, an unaccepted regression, a run cut short or a missed "
            "scheduled run. A killed or missed run is also alerted, to the addresses of PDLAB_NOTIFY and of the "
            "config that pdlab schedule serves.",
        ),
    ] = False,
    accept: Annotated[
        bool,
        typer.Option(
            "--accept",
            help="Take the last finished run's scores as the baseline, and forget a schedule that has stopped.",
        ),
    ] = False,
) -> None:
    """Show an experiment's progress, failures and regressions, during or after a run."""
    from pdl_tasks.store import Experiment

    experiment = Experiment(Home.at(home), name)
    if accept:
        _accept(experiment)
    is_running = experiment.is_running()
    run_stopped, schedule_stopped = _troubles(experiment, is_running, alert=check)
    troubles = list(filter(None, [run_stopped, schedule_stopped]))
    has_failed = False
    if (experiment.folder / "plan.json").exists() or not (troubles or is_running or _is_awaited(experiment)):
        has_failed = _print_results(experiment, is_running, ended_well=not run_stopped)
    else:
        say(f"{name}: no results yet")
    for line in troubles:
        say(line)
    if (page := experiment.report / "index.html").exists():
        say(f"Report: {page}")
    if check and (has_failed or troubles):
        raise typer.Exit(1)


def _accept(experiment: "Experiment") -> None:
    from pdl_tasks import history
    from pdl_tasks.history.last_run import changing_last_run

    experiment.manifest()  # refuses an unknown name
    try:
        with experiment.held() if experiment.home.url else contextlib.nullcontext():
            history.accept(experiment)
            with changing_last_run(experiment) as last:
                if last.overdue(datetime.now(UTC)):
                    last.schedule = None
                    say("The schedule that stopped is forgotten.")
    except TimeoutError:
        raise InputError(f"{experiment.name} is running: accept its scores when it has ended") from None
    say("The last finished run's scores are the baseline now.")
    if experiment.report.exists():
        report_in_place(experiment, {})


def _is_awaited(experiment: "Experiment") -> bool:
    from pdl_tasks.history.last_run import read_last_run

    return read_last_run(experiment).schedule is not None


def _troubles(experiment: "Experiment", is_running: bool, alert: bool) -> tuple[str | None, str | None]:
    """A sentence each for a run that stopped or was killed, and for a schedule that has stopped."""
    from pdl_tasks.history.alerts import alert_failure
    from pdl_tasks.history.last_run import read_last_run
    from pdl_tasks.history.state import read_state

    if not is_running:
        experiment.fetch()  # a run elsewhere may have ended since it was opened
    last = read_last_run(experiment)
    is_running = is_running or experiment.is_running()  # or begun
    killed, overdue = (None, None) if is_running else (last.killed(), last.overdue(datetime.now(UTC)))
    config = last.schedule and last.schedule.config
    addresses = all_addresses(addresses_in(Path(config)) if config else [])
    if alert and addresses and experiment.writable and (killed or overdue):
        with held_if_free(experiment):
            for text in filter(None, [killed and f"the run stopped: {killed}", overdue]):
                for line in alert_failure(experiment, addresses, text):
                    notice(line)
    error = killed or read_state(experiment).error
    return error and f"The last run stopped: {error}", overdue and f"The schedule has stopped: {overdue}"


def _print_results(experiment: "Experiment", is_running: bool, ended_well: bool) -> bool:
    """Returns whether any are failed, missing or worse than their baseline."""
    from pdl_tasks.history import read_history
    from pdl_tasks.history.state import read_state
    from pdl_tasks.reporting import count_failures
    from pdl_tasks.store.tables import collect

    manifest = experiment.manifest()
    tables = collect(manifest, experiment.folds)
    results = tables.every_row
    counts = results.groupby(["model", "status"]).size()
    table = new_table(["Model"], ["Planned", "Ok", "Failed", "Skipped", "To run"])
    for model in sorted({entry.model for entry in manifest.units}):
        entries = [entry for entry in manifest.units if entry.model == model]
        planned = sum(len(manifest.splits_of(entry.dataset)) * len(entry.methods) for entry in entries)
        found = [counts.get((model, state), 0) for state in ("ok", "failed", "skipped")]
        table.add_row(model, *(f"{count:,}" for count in (planned, *found, planned - sum(found))))
    states = {
        "running": is_running,
        "finished": len(results) == manifest.n_rows,
        "stopped at its budget": tables.out_of_budget and ended_well,
    }
    state = next(filter(states.get, states), "stopped before its end")
    n_ok = int((results["status"] == "ok").sum())
    say(f"{experiment.name}: {state}; {n_ok} of {manifest.n_rows} results are done")
    console.print(table)
    print_failures(failures := count_failures(results), len(results))
    past = read_history(experiment)
    for line in past.warning():
        say(line)
    if any(recipient.owed for recipient in read_state(experiment).recipients.values()):
        say("An alert has not been delivered; the next run will try again.")
    return bool(failures or past.regressions) or state not in states
