"""``pdlab schedule``."""

import contextlib
import json
import os
import re
import time
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from pdl_core.errors import InputError
from pdl_flows.cli.options import RunArguments, with_run_arguments
from pdl_flows.services.servers import PREFECT_PORT
from pdl_flows.terminal import say
from pdl_tasks.errors import RunAbortedError
from pdl_tasks.processes import GuardedProcess, python_module

if TYPE_CHECKING:
    from pdl_flows.services.servers import Server
    from pdl_tasks.store import Experiment

UNIT_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}


@with_run_arguments
def schedule(
    arguments: RunArguments,
    cron: Annotated[str | None, typer.Option(help='Such as "0 2 * * *".')] = None,
    interval: Annotated[str | None, typer.Option(help="Such as 90 (seconds), 30m, 6h or 1d.")] = None,
    timezone: Annotated[
        str | None, typer.Option(help="For --cron, such as Europe/Berlin (default: UTC).")
    ] = None,
    port: Annotated[int, typer.Option(help="Of the Prefect server, when pdlab starts one.")] = PREFECT_PORT,
) -> None:
    """Serve an experiment as a Prefect deployment that runs by cron or interval, until stopped."""
    if (cron is None) == (interval is None):
        raise InputError("give either --cron or --interval")
    seconds = None if interval is None else _seconds(interval)
    _check_cron(cron, timezone)
    config, experiment = arguments.check()

    from pdl_flows.services.prefect_api import prefect_api, ui_url
    from pdl_flows.services.runs import alerting, check_services

    check_services(config, experiment)
    job = {
        "name": experiment.name,
        "parameters": arguments.flow_parameters(),
        "cron": cron,
        "seconds": seconds,
        "timezone": timezone,
    }
    with (
        contextlib.suppress(KeyboardInterrupt),
        alerting(config, experiment) if config.alerts.notify else contextlib.nullcontext(),
        prefect_api(experiment.home, port, with_ui=True) as server,
    ):
        runner = GuardedProcess(
            python_module("pdl_flows.schedule", json.dumps(job)), env=os.environ | {"PYTHONSAFEPATH": "1"}
        )
        try:
            when = f"by cron {cron!r}" if cron else f"every {seconds:g} s"
            say(f"Serving {experiment.name} {when}. Prefect UI: {ui_url()} (Ctrl-C stops it)")
            _watch(runner, server, experiment)
        finally:
            runner.stop(grace_seconds=4)


def _watch(runner: GuardedProcess, server: "Server | None", experiment: "Experiment") -> NoReturn:
    """A schedule without its runner or its server runs nothing, so it must not seem to be alive."""
    while runner.process.poll() is None and not (server and server.is_lost()):
        time.sleep(2)
    reason = f"the schedule's runner stopped with status {runner.process.poll()}"
    if server and (runner.process.poll() is None or not server.alive):
        reason = f"the Prefect server was lost, so nothing more can be scheduled; see {server.log}"
    while experiment.is_running():  # it can write its results and its report without either
        time.sleep(1)
    raise RunAbortedError(reason)


def _seconds(interval: str) -> float:
    match = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([smhd]?)", interval.strip())
    if not match or not float(match[1]):
        raise InputError(f"--interval {interval!r} is not a time such as 90, 30m, 6h or 1d")
    return float(match[1]) * UNIT_SECONDS[match[2]]


def _check_cron(cron: str | None, timezone: str | None) -> None:
    from datetime import datetime
    from zoneinfo import ZoneInfo

    from cronsim import CronSim, CronSimError

    try:
        ZoneInfo(timezone or "UTC")
    except (KeyError, ValueError, OSError):
        raise InputError(f"--timezone {timezone!r} is not a time zone such as Europe/Berlin") from None
    try:
        CronSim("* * * * *" if cron is None else cron, datetime.now())
    except CronSimError as error:
        raise InputError(f"--cron {cron!r} is not a cron expression: {str(error).lower()}") from None
