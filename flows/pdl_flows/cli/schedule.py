"""``pdlab schedule``."""

import contextlib
import json
import os
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from pdl_core.durations import seconds_in
from pdl_core.errors import InputError
from pdl_flows.cli.options import RunArguments, with_run_arguments
from pdl_flows.services.alerting import alerting_failure, held_if_free
from pdl_flows.services.servers import PREFECT_PORT
from pdl_flows.terminal import say
from pdl_tasks.errors import RunAbortedError
from pdl_tasks.processes import GuardedProcess, python_module
from pdl_tasks.redaction import public_source

if TYPE_CHECKING:
    from pdl_flows.services.servers import Server
    from pdl_tasks.store import Experiment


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
    if any(public_source(source) != source for source in arguments.data or []):
        raise InputError(
            "Prefect would store the address in --data, which may be secret: put it in a config file"
        )
    config, experiment = arguments.check()

    from pdl_flows.services.prefect_api import prefect_api, ui_url
    from pdl_flows.services.runs import check_services
    from pdl_tasks.history.last_run import Schedule, changing_last_run

    check_services(config, experiment)
    path = arguments.config and str(Path(arguments.config).expanduser().absolute())
    wanted = Schedule(cron=cron, seconds=seconds, timezone=timezone, since=datetime.now(UTC), config=path)
    with (
        alerting_failure(arguments.config, experiment.name, arguments.home),
        contextlib.suppress(KeyboardInterrupt),
        prefect_api(experiment.home, port, with_ui=True) as server,
    ):
        with held_if_free(experiment), changing_last_run(experiment) as last:
            followed = last.expect(wanted).model_dump(mode="json")
        job = {"name": experiment.name, "parameters": arguments.flow_parameters(), "schedule": followed}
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
    try:
        seconds = seconds_in(interval)
    except InputError as error:
        raise InputError(f"--interval {error}") from None
    if not seconds:
        raise InputError("--interval must be longer than 0")
    return seconds


def _check_cron(cron: str | None, timezone: str | None) -> None:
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
