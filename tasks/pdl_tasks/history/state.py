"""``history/state.json``: what has been accepted, and who has been told what."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel

from pdl_core.errors import InputError
from pdl_core.files import atomic_path
from pdl_tasks.store import Experiment

FORMAT_VERSION = 2
"""Of ``state.json``, ``last-run.json`` and the runs' summaries."""


def check_format(version: int, path: Path) -> None:
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has history format {version}, and this pdlab reads up to {FORMAT_VERSION}: upgrade pdlab"
        )


class Recipient(BaseModel):
    told: list[str] = []
    """The keys of the standing problems that it has had a message about."""
    owed: dict[str, str] = {}
    """By key, the lines that could not be delivered."""


class State(BaseModel):
    format_version: int = FORMAT_VERSION
    accepted: int = 0
    """The run whose scores are the baseline. With 0, each arm's first score is."""
    partial: int = 0
    """The last run, if it stopped at its budget. A run that only adds to its scores takes its place."""
    worse_by: float = 0.1
    """As the latest run's config had it."""
    error: str | None = None
    """Why the latest run did not come to its end."""
    recipients: dict[str, Recipient] = {}


def read_state(experiment: Experiment) -> State:
    path = experiment.history / "state.json"
    try:
        stored = json.loads(path.read_bytes())
        check_format(stored["format_version"], path)
        return State.model_validate(stored)
    except FileNotFoundError:
        return State()
    except InputError:
        raise
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{path} is damaged; delete it, and each arm's first score is its baseline again"
        ) from error


@contextlib.contextmanager
def changing_state(experiment: Experiment) -> Iterator[State]:
    """The state, which is written back when the block succeeds."""
    with FileLock(experiment.history / ".changing"):
        state = read_state(experiment)
        yield state
        state.format_version = FORMAT_VERSION
        with atomic_path(experiment.history / "state.json") as scratch:
            scratch.write_text(state.model_dump_json(indent=1), encoding="utf-8")
