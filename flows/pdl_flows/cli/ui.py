"""``pdlab ui``."""

import contextlib
import sys
import webbrowser
from typing import Annotated

import typer

from pdl_core.errors import InputError, unknown_name
from pdl_flows.cli.options import HomeOption
from pdl_flows.terminal import say
from pdl_tasks.home import Home
from pdl_tasks.redaction import without_login


def ui(
    name: Annotated[str | None, typer.Argument(help="The experiment (default: the latest).")] = None,
    port: Annotated[int | None, typer.Option(help="Default: 5000 for MLflow, 4200 for Prefect.")] = None,
    prefect: Annotated[bool, typer.Option("--prefect", help="Open Prefect's UI instead.")] = False,
    browser: Annotated[bool, typer.Option(help="Open a browser, when run at a terminal.")] = True,
    home: HomeOption = None,
) -> None:
    """Open the MLflow UI on an experiment's answer."""
    from pdl_flows.services.servers import PREFECT_PORT, mlflow_server, prefect_server
    from pdl_tasks.store import Experiment
    from pdl_tasks.tracking.connection import open_client, require_store, tracking_uri, uses_own_store
    from pdl_tasks.tracking.publish import UI_PORT, lacks_answer, mlflow_link

    folder = Home.at(home)
    if not prefect:
        require_store(folder)
    names = folder.experiment_names()
    if names and name and name not in names:
        raise unknown_name("experiment", name, names)
    name = name or next(iter(names), None)

    def show(url: str, remark: str = "") -> None:
        say(f"{'Prefect' if prefect else 'MLflow'} UI: {url}{remark}")
        if names and name and not prefect and (page := mlflow_link(Experiment(folder, name), url)):
            url = page
            say(f"The answer of {name}: {url}")
        if browser and sys.stdout.isatty():
            webbrowser.open(url)

    if not prefect and tracking_uri(folder).startswith("http"):
        show(without_login(tracking_uri(folder)).rstrip("/"))
        return
    if not (folder.prefect.exists() if prefect else folder.mlflow_db.exists() or not uses_own_store(folder)):
        raise InputError(f"{folder.root} holds no runs yet: start one with pdlab run, or give --home")
    if prefect:
        server = prefect_server(folder, PREFECT_PORT if port is None else port, with_ui=True)
    else:
        open_client(folder)  # which repairs a database that was moved or damaged
        if name in names and uses_own_store(folder) and lacks_answer(Experiment(folder, name)):
            from pdl_flows.aggregation import aggregation_flow

            say(f"Logging {name} to MLflow first.")
            aggregation_flow.fn(name, folder.address)
        server = mlflow_server(folder, UI_PORT if port is None else port)
    with server, contextlib.suppress(KeyboardInterrupt):
        server.wait_until_ready()
        show(server.url, " (Ctrl-C stops it)")
        server.serve_until_stopped()
