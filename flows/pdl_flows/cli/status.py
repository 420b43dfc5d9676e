"""``pdlab status``."""

from typing import Annotated

import typer

from pdl_flows.cli.options import HomeOption
from pdl_flows.cli.output import new_table, print_failures
from pdl_flows.terminal import console, say
from pdl_tasks.home import Home


def status(name: Annotated[str, typer.Argument(help="The experiment.")], home: HomeOption = None) -> None:
    """Show an experiment's progress and failures, during or after a run."""
    from pdl_tasks.aggregation import count_failures
    from pdl_tasks.store import Experiment
    from pdl_tasks.store.tables import collect

    experiment = Experiment(Home.at(home), name)
    manifest = experiment.manifest()
    results = collect(manifest, experiment.folds).results
    counts = results.groupby(["model", "status"]).size()
    table = new_table(["Model"], ["Planned", "Ok", "Failed", "Skipped", "To run"])
    for model in sorted({unit.model for unit in manifest.units}):
        planned = len(manifest.splits) * sum(
            len(unit.methods) for unit in manifest.units if unit.model == model
        )
        found = [counts.get((model, state), 0) for state in ("ok", "failed", "skipped")]
        table.add_row(model, *(f"{count:,}" for count in (planned, *found, planned - sum(found))))
    state = "finished" if len(results) == manifest.n_rows else "stopped before its end"
    n_ok = int((results["status"] == "ok").sum())
    say(
        f"{name}: {'running' if experiment.is_running() else state}; {n_ok} of {manifest.n_rows} results are done"
    )
    console.print(table)
    print_failures(count_failures(results))
    if (experiment.report / "index.html").exists():
        say(f"Report: {experiment.report / 'index.html'}")
