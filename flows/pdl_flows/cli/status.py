"""``pdlab status``."""

from typing import Annotated

import typer

from pdl_flows.cli.options import HomeOption
from pdl_flows.cli.output import new_table, print_failures
from pdl_flows.terminal import console, say
from pdl_tasks.home import Home


def status(
    name: Annotated[str, typer.Argument(help="The experiment.")],
    home: HomeOption = None,
    check: Annotated[
        bool,
        typer.Option(
            "--check", help="Exit with 1 after a failure, an unaccepted regression or a run cut short."
        ),
    ] = False,
    accept: Annotated[
        bool, typer.Option("--accept", help="Take the last finished run's scores as the baseline.")
    ] = False,
) -> None:
    """Show an experiment's progress, failures and regressions, during or after a run."""
    from pdl_tasks import history
    from pdl_tasks.history.state import read_state
    from pdl_tasks.reporting import count_failures
    from pdl_tasks.store import Experiment
    from pdl_tasks.store.tables import collect

    experiment = Experiment(Home.at(home), name)
    manifest = experiment.manifest()
    if accept:
        history.accept(experiment)
        say("The last finished run's scores are the baseline now.")
    results = collect(manifest, experiment.folds).results
    counts = results.groupby(["model", "status"]).size()
    table = new_table(["Model"], ["Planned", "Ok", "Failed", "Skipped", "To run"])
    for model in sorted({entry.model for entry in manifest.units}):
        entries = [entry for entry in manifest.units if entry.model == model]
        planned = sum(len(manifest.splits_of(entry.dataset)) * len(entry.methods) for entry in entries)
        found = [counts.get((model, state), 0) for state in ("ok", "failed", "skipped")]
        table.add_row(model, *(f"{count:,}" for count in (planned, *found, planned - sum(found))))
    is_running, is_whole = experiment.is_running(), len(results) == manifest.n_rows
    state = "running" if is_running else "finished" if is_whole else "stopped before its end"
    n_ok = int((results["status"] == "ok").sum())
    say(f"{name}: {state}; {n_ok} of {manifest.n_rows} results are done")
    console.print(table)
    print_failures(failures := count_failures(results))
    past = history.read_history(experiment)
    for line in past.warning():
        say(line)
    if any(recipient.owed for recipient in read_state(experiment).recipients.values()):
        say("An alert has not been delivered; the next run will try again.")
    if past.error:
        say(f"The last run stopped: {past.error}")
    if (experiment.report / "index.html").exists():
        say(f"Report: {experiment.report / 'index.html'}")
    if check and (failures or past.regressions or past.error or not (is_running or is_whole)):
        raise typer.Exit(1)
