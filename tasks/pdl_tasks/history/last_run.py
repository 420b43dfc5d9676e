"""``history/last-run.json``: whether the latest run came to an end, and when the next one is due."""

import contextlib
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

from cronsim import CronSim
from pydantic import BaseModel

from pdl_core.files import atomic_path
from pdl_tasks.history.state import FORMAT_VERSION, check_format
from pdl_tasks.store import Experiment

LEAST_GRACE, MOST_GRACE = timedelta(seconds=30), timedelta(hours=1)


class Schedule(BaseModel):
    """When runs are due: by ``cron``, or else every ``seconds``."""

    cron: str | None = None
    seconds: float | None = None
    timezone: str | None = None
    since: datetime
    """When the schedule was first seen. Intervals count from here."""
    config: str | None = None
    """The path of the config that ``pdlab schedule`` serves."""

    def due_after(self, moment: datetime) -> datetime:
        if self.seconds:
            period = timedelta(seconds=self.seconds)
            return self.since + ((moment - self.since) // period + 1) * period
        times = CronSim(str(self.cron), moment.astimezone(ZoneInfo(self.timezone or "UTC")))
        return next(times, datetime(9000, 1, 1, tzinfo=UTC)).astimezone(UTC)


class LastRun(BaseModel):
    format_version: int = FORMAT_VERSION
    started: datetime | None = None
    ended: datetime | None = None
    """None while it runs, and after it was killed."""
    schedule: Schedule | None = None

    def killed(self) -> str | None:
        """When nothing is running: why the run has no end, if it has none."""
        if self.started and not self.ended:
            return f"it began at {self.started:%Y-%m-%d %H:%M} UTC, and was killed or lost its machine"
        return None

    def overdue(self, now: datetime) -> str | None:
        """When nothing is running: which run is late by its schedule's period, held between 30 s and an hour."""
        if self.schedule is None:
            return None
        due = self.schedule.due_after(max(filter(None, [self.schedule.since, self.started, self.ended])))
        if now < due + min(max(self.schedule.due_after(due) - due, LEAST_GRACE), MOST_GRACE):
            return None
        return f"the run that was due at {due:%Y-%m-%d %H:%M} UTC has not started"

    def expect(self, schedule: Schedule) -> Schedule:
        """Follow this schedule. With the cron or interval of the one already followed, it keeps that one's start."""
        if (known := self.schedule) and (known.cron, known.seconds) == (schedule.cron, schedule.seconds):
            schedule = schedule.model_copy(
                update={"since": known.since, "config": schedule.config or known.config}
            )
        self.schedule = schedule
        return schedule


def last_run_file(experiment: Experiment) -> Path:
    return experiment.history / "last-run.json"


def read_last_run(experiment: Experiment) -> LastRun:
    """A file that is missing or damaged tells of no run."""
    try:
        last = LastRun.model_validate_json(last_run_file(experiment).read_bytes())
    except (FileNotFoundError, ValueError):
        return LastRun()
    check_format(last.format_version, last_run_file(experiment))
    return last


@contextlib.contextmanager
def changing_last_run(experiment: Experiment) -> Iterator[LastRun]:
    """The record, which is written back when the block succeeds."""
    yield (last := read_last_run(experiment))
    with atomic_path(last_run_file(experiment)) as scratch:
        scratch.write_text(last.model_dump_json(indent=1), encoding="utf-8")
