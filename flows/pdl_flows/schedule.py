"""Serve the benchmark flow as a Prefect deployment. ``pdlab schedule`` runs this as a process of its own."""

import json
import re
import sys
from datetime import timedelta
from typing import Any

from prefect import serve
from prefect.deployments.runner import EntrypointType
from prefect.schedules import Cron, Interval

from pdl_flows.benchmark import benchmark_flow

POLL_SECONDS = 3


def serve_schedule(
    name: str, parameters: dict[str, Any], cron: str | None, seconds: float | None, timezone: str | None
) -> None:
    schedules = [Cron(cron, timezone=timezone)] if cron else []
    if seconds:
        schedules.append(Interval(timedelta(seconds=seconds), timezone=timezone))
    deployment = benchmark_flow.to_deployment(
        name=re.sub(r"[/%&><]", "-", name),  # Prefect refuses these
        parameters=parameters,
        schedules=schedules,
        entrypoint_type=EntrypointType.MODULE_PATH,  # a file path would not load from an installed wheel
    )
    serve(deployment, limit=1, query_seconds=POLL_SECONDS, print_starting_message=False)  # type: ignore[arg-type]


if __name__ == "__main__":
    serve_schedule(**json.loads(sys.argv[1]))
