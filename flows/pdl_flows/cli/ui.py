"""``pdlab ui``."""

import contextlib
import sys
import webbrowser
from typing import Annotated

import typer

from pdl_core.errors import InputError, unknown_name
from pdl_flows.cli.options import HomeOption
from pdl_flows.terminal import notice, say
from pdl_tasks.home import Home
from pdl_tasks.redaction import HIDDEN, redact

MLFLOW_PORT = 5000
PREFECT_PORT = 4200


def ui(
    name: Annotated[str | None, typer.Argument(help="The experiment (default: the latest).")] = None,
    port: Annotated[int | None, typer.Option(help="Default: 5000 for MLflow, 4200 for Prefect.")] = None,
    prefect: Annotated[bool, typer.Option("--prefect", help="Open Prefect's UI instead.")] = False,
    browser: Annotated[bool, typer.Option(help="Open a browser, when run at a terminal.")] = True,
    home: HomeOption = None,
) -> None:
    """Open the MLflow UI, on the chart that compares an experiment's weightings, or else all its arms."""
    from pdl_flows.servers import mlflow_server, prefect_server
    from pdl_tasks.tracking.connection import is_embedded, tracking_uri, uses_own_store
    from pdl_tasks.tracking.embedded import follow_move
    from pdl_tasks.tracking.trouble import explained

    folder = Home.at(home)
    names = folder.experiment_names()
    if names and name and name not in names:
        raise unknown_name("experiment", name, names)
    name = name or next(iter(names), None)

    def show(url: str, remark: str = "") -> None:
        say(f"{'Prefect' if prefect else 'MLflow'} UI: {url}{remark}")
        if name and not prefect and (page := _first_page(folder, name)):
            url += f"/{page}"
            say(f"The ranking of {name}: {url}")
        if browser and sys.stdout.isatty():
            webbrowser.open(url)

    if not prefect and tracking_uri(folder).startswith("http"):
        show(redact(tracking_uri(folder)).replace(f"{HIDDEN}@", "").rstrip("/"))
        return
    if not (folder.prefect.exists() if prefect else folder.mlflow_db.exists() or not is_embedded()):
        raise InputError(f"{folder.root} holds no runs yet: start one with pdlab run, or give --home")
    if prefect:
        server = prefect_server(folder, PREFECT_PORT if port is None else port, with_ui=True)
    else:
        if uses_own_store(folder):
            with explained(tracking_uri(folder)):
                follow_move(folder)
        server = mlflow_server(folder, MLFLOW_PORT if port is None else port)
    with server, contextlib.suppress(KeyboardInterrupt):
        server.wait_until_ready()
        show(server.url, " (Ctrl-C stops it)")
        server.serve_until_stopped()


def _first_page(home: Home, name: str) -> str:
    from pdl_tasks.store import Experiment
    from pdl_tasks.tracking.connection import Tracked
    from pdl_tasks.tracking.views import first_page

    experiment = Experiment(home, name)
    try:
        return first_page(Tracked(experiment, experiment.manifest()))
    except InputError as error:  # the front page will do
        notice(str(error))
        return ""
