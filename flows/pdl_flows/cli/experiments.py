"""``pdlab experiments``."""

import contextlib
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from pdl_core.errors import InputError
from pdl_flows.cli.options import HomeOption
from pdl_flows.cli.output import new_table, print_outcome
from pdl_flows.cli.report import report_in_place
from pdl_flows.terminal import console, notice, say
from pdl_tasks.home import Home

app = typer.Typer(help="List, remove and hand over the home's experiments.", rich_markup_mode=None)
Name = Annotated[str, typer.Argument(help="The experiment.")]


@app.command("list")
def list_experiments(home: HomeOption = None) -> None:
    """List the experiments, the latest first."""
    from pdl_tasks.store import Experiment

    place = Home.at(home)
    table = new_table(["Experiment", "Last planned"], ["Datasets", "Models", "Methods", "MB"])
    for name in place.experiment_names():
        experiment = Experiment(place, name)
        try:
            manifest = experiment.manifest()
            counts = [
                len(manifest.datasets),
                len({unit.model for unit in manifest.units}),
                len(manifest.methods()),
            ]
        except InputError as error:
            notice(str(error))
            counts = []
        planned = datetime.fromtimestamp((experiment.folder / "plan.json").stat().st_mtime)
        size = sum(path.lstat().st_size for path in experiment.folder.rglob("*") if path.is_file())
        table.add_row(
            name, f"{planned:%Y-%m-%d %H:%M}", *([f"{n:,}" for n in counts] or "???"), f"{size / 1e6:,.1f}"
        )
    if table.row_count:
        console.print(table)
    else:
        say(f"{place.address} holds no experiments.")


@app.command()
def remove(name: Name, home: HomeOption = None) -> None:
    """Delete an experiment's results, history and report, and its runs in MLflow. Logged models stay."""
    from pdl_tasks.store import Experiment
    from pdl_tasks.tracking.publish import remove_from_mlflow
    from pdl_tasks.tracking.trouble import TrackingError

    experiment = Experiment(Home.at(home), name)
    if not experiment.folder.is_dir():
        experiment.manifest()  # refuses the name, and suggests another
    experiment.check_format()
    with _unless_running(), experiment.held():
        try:
            remove_from_mlflow(experiment)
        except TrackingError as error:
            raise InputError(f"{name} is kept, as its runs could not be removed: {error}") from error
        except InputError:
            notice(f"{name} has no readable plan, so MLflow is left as it is.")
        experiment.remove()
    say(f"Removed {name}.")


@app.command()
def export(
    name: Name,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The ZIP file to write.")],
    home: HomeOption = None,
) -> None:
    """Write an experiment's results, history, record and report to one file. The data is not included."""
    from pdl_tasks.handover import export_experiment
    from pdl_tasks.store import Experiment

    export_experiment(Experiment(Home.at(home), name), out)
    say(f"Wrote {out} ({out.stat().st_size / 1e6:,.1f} MB). It holds each test row's target and prediction.")


@app.command("import")
def import_file(
    file: Annotated[Path, typer.Argument(help="A file from pdlab experiments export.")],
    name: Annotated[str | None, typer.Option(help="Its name here (default: the exported one).")] = None,
    home: HomeOption = None,
) -> None:
    """Add an exported experiment, or merge it into the one of its name. Then report, and catch MLflow up."""
    from pdl_tasks.handover import import_experiment

    with _unless_running():
        experiment, is_merged = import_experiment(file, Home.at(home), name)
    say(f"Merged {file} into {experiment.name}." if is_merged else f"Imported {experiment.name}.")
    try:
        print_outcome(report_in_place(experiment, {}))
    except InputError as error:
        notice(f"It has no new report: {error}")


@contextlib.contextmanager
def _unless_running() -> Iterator[None]:
    try:
        yield
    except TimeoutError:
        raise InputError("the experiment is running: try again when it has ended") from None
