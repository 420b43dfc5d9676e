"""What a deployment on a Prefect work pool needs: a pull step for configs on S3, and its own schedule."""

import contextlib
from datetime import UTC, datetime
from pathlib import Path

from prefect import get_client
from prefect.client.schemas.schedules import CronSchedule, IntervalSchedule
from prefect.context import FlowRunContext

from pdl_core.errors import InputError
from pdl_tasks.archive import write_inside
from pdl_tasks.history.last_run import Schedule
from pdl_tasks.s3.bucket import Bucket, in_parallel


def pull_from_bucket(url: str, directory: str = "pdlab-input") -> dict[str, str]:
    """A pull step for ``prefect.yaml``: download a config with the tables and modules beside it, and run there.

    Parameters
    ----------
    url
        ``s3://BUCKET/PREFIX``. Everything under it is downloaded, so keep the home elsewhere.
    directory
        The folder to download into.
    """
    bucket, folder = Bucket(url), Path(directory).absolute()

    def download(key: str) -> None:
        with bucket.get(key) as reply:
            if reply:
                write_inside(folder, key, reply["Body"], int(reply["LastModified"].timestamp()) * 10**9)

    if not in_parallel(download, bucket.etags()):
        raise InputError(f"{url} holds no files")
    return {"directory": str(folder)}


def schedule_of_flow_run() -> Schedule | None:
    """The cron or interval schedule that started this flow run, if one did."""
    context = FlowRunContext.get()
    if not (context and (run := context.flow_run) and run.deployment_id and run.auto_scheduled):
        return None
    with (
        contextlib.suppress(Exception),
        get_client(sync_client=True) as client,
    ):  # a run does not need its server
        for one in client.read_deployment(run.deployment_id).schedules:
            timing = one.schedule
            if one.active and isinstance(timing, IntervalSchedule):
                seconds = timing.interval.total_seconds()
                return Schedule(seconds=seconds, since=timing.anchor_date)
            if one.active and isinstance(timing, CronSchedule):
                schedule = Schedule(cron=timing.cron, timezone=timing.timezone, since=datetime.now(UTC))
                schedule.due_after(schedule.since)  # raises for the few forms that only Prefect reads
                return schedule
    return None
