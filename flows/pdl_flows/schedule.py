"""Serve the benchmark flow as a Prefect deployment. ``pdlab schedule`` runs this as a process of its own."""

import json
import re
import sys
from datetime import timedelta
from typing import Any

from prefect import get_client, serve
from prefect.deployments.runner import EntrypointType
from prefect.exceptions import ObjectNotFound
from prefect.schedules import Cron, Interval

from pdl_flows.benchmark import benchmark_flow
from pdl_tasks.digest import digest
from pdl_tasks.history.last_run import Schedule

POLL_SECONDS = 3


def deployment_name(experiment: str, home: str) -> str:
    """The experiment's name, followed by a hash of the home if another home's deployment has that name."""

    def home_of(name: str) -> str | None:
        try:
            with get_client(sync_client=True) as client:
                return client.read_deployment_by_name(f"{benchmark_flow.name}/{name}").parameters.get(
                    "home", ""
                )
        except ObjectNotFound:
            return None

    plain = re.sub(r"[/%&><]", "-", experiment)  # Prefect refuses these
    hashed = f"{plain}-{digest(home)[:6]}"
    return plain if home_of(hashed) is None and home_of(plain) in (None, home) else hashed


def serve_schedule(name: str, parameters: dict[str, Any], schedule: dict[str, Any]) -> None:
    when = Schedule.model_validate(schedule)
    if when.seconds:
        timing = Interval(timedelta(seconds=when.seconds), anchor_date=when.since, timezone=when.timezone)
    else:
        timing = Cron(str(when.cron), timezone=when.timezone)
    deployment = benchmark_flow.to_deployment(
        name=deployment_name(name, parameters["home"]),
        parameters=parameters,
        schedules=[timing],
        entrypoint_type=EntrypointType.MODULE_PATH,  # a file path would not load from an installed wheel
    )
    serve(deployment, limit=1, query_seconds=POLL_SECONDS, print_starting_message=False)  # type: ignore[arg-type]


if __name__ == "__main__":
    serve_schedule(**json.loads(sys.argv[1]))
