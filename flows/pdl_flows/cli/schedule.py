"""``pdlab schedule``."""

import contextlib
import json
import os
import re
from typing import Annotated

import typer

from pdl_core.errors import InputError
from pdl_flows.cli.options import RunArguments, with_run_arguments
from pdl_flows.cli.ui import PREFECT_PORT
from pdl_flows.terminal import say
from pdl_tasks.errors import RunAbortedError
from pdl_tasks.processes import GuardedProcess, python_module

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

    from pdl_flows.cluster import check_cluster
    from pdl_flows.servers import prefect_api

    check_cluster(config.cluster)
    job = {
        "name": experiment.name,
        "parameters": arguments.flow_parameters(),
        "cron": cron,
        "seconds": seconds,
        "timezone": timezone,
    }
    with (
        contextlib.suppress(KeyboardInterrupt),
        prefect_api(experiment.home, port, with_ui=True) as wait_for_api,
    ):
        url = wait_for_api()
        runner = GuardedProcess(
            python_module("pdl_flows.schedule", json.dumps(job)), env=os.environ | {"PYTHONSAFEPATH": "1"}
        )
        try:
            when = f"by cron {cron!r}" if cron else f"every {seconds:g} s"
            say(f"Serving {experiment.name} {when}. Prefect UI: {url} (Ctrl-C stops it)")
            raise RunAbortedError(f"the schedule's runner stopped with status {runner.process.wait()}")
        finally:
            runner.stop(grace_seconds=4)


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
