"""Alerts about a run that does not come to its end, even when its config cannot be loaded or it is killed."""

import contextlib
import itertools
import os
import re
import subprocess
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pdl_core.errors import InputError, error_line
from pdl_tasks.errors import RunAbortedError
from pdl_tasks.home import Home
from pdl_tasks.log import log
from pdl_tasks.processes import python_module

if TYPE_CHECKING:
    from pdl_tasks.store import Experiment

NOTIFY_VARIABLE = "PDLAB_NOTIFY"
"""Apprise addresses, one a line, that are told as well as those of ``alerts.notify``."""
_TROUBLE = (OSError, InputError, RunAbortedError)
_MOST_LINES, _MOST_EXTENDS = 100, 20


def all_addresses(notify: Sequence[str]) -> list[str]:
    return list(dict.fromkeys([*notify, *filter(None, os.environ.get(NOTIFY_VARIABLE, "").splitlines())]))


@contextlib.contextmanager
def alerting_failure(config: str | None, name: str | None, home: Path | str | None) -> Iterator[None]:
    """Record and tell whatever ends the block. It takes the run's arguments, as its config may not load."""
    try:
        yield
    except BaseException as error:
        from pdl_conf.loading import DEFAULT_PRESET
        from pdl_tasks.history.last_run import changing_last_run, read_last_run
        from pdl_tasks.store import Experiment

        with contextlib.suppress(*_TROUBLE):  # the first error is the one to show
            path = Path(config or DEFAULT_PRESET).expanduser()
            name = name or str(_readable_keys(path).get("name") or path.stem)
            experiment = Experiment(Home.at(home), name, fetch=False)
            with contextlib.suppress(*_TROUBLE):
                experiment.fetch()
            if (addresses := all_addresses(addresses_in(path))) or experiment.folder.exists():
                with held_if_free(experiment) as is_held:
                    tell_error(experiment, addresses, error)
                    if is_held and not read_last_run(experiment).killed():  # its schedule did fire
                        with changing_last_run(experiment) as last:
                            last.started = last.ended = datetime.now(UTC)
        raise


def tell_error(experiment: "Experiment", addresses: Sequence[str], error: BaseException) -> None:
    """Record that ``error`` ended the run, and tell the addresses, unless an inner block has."""
    from pdl_tasks.history.alerts import alert_stopped

    if getattr(error, "is_told", False):
        return
    error.is_told = True  # type: ignore[attr-defined]
    reason = str(error) if isinstance(error, InputError | RunAbortedError) else error_line(error)
    with contextlib.suppress(*_TROUBLE):
        for line in alert_stopped(
            experiment, addresses, reason if isinstance(error, Exception) else "it was cancelled"
        ):
            log.warning(line)


@contextlib.contextmanager
def held_if_free(experiment: "Experiment") -> Iterator[bool]:
    """Hold the experiment, so that changes reach its bucket. If that fails, they stay on this machine."""
    with contextlib.ExitStack() as stack:
        is_held = False
        with contextlib.suppress(*_TROUBLE):
            stack.enter_context(experiment.held())
            is_held = True
        yield is_held


@contextlib.contextmanager
def alerting_if_killed(experiment: "Experiment", addresses: Sequence[str]) -> Iterator[None]:
    """Leave a shell waiting, which runs ``pdlab status --check`` if this process dies inside the block."""
    if not addresses:
        yield
        return
    check = python_module("pdl_flows.cli", "status", "--check", "--home", experiment.home.address, "--")
    waiting = subprocess.Popen(
        ["/bin/sh", "-c", 'read _ || exec "$@"', "sh", *check, experiment.name],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=os.environ | {NOTIFY_VARIABLE: "\n".join(addresses)},
        cwd="/",  # a Prefect worker deletes the run's own folder
        start_new_session=True,
    )
    try:
        yield
    finally:
        waiting.communicate(b"\n")


def addresses_in(config: Path) -> list[str]:
    """The ``alerts.notify`` of a config file, or of one that it extends, however broken the rest is."""
    for _ in range(_MOST_EXTENDS):
        keys = _readable_keys(config)
        if isinstance(alerts := keys.get("alerts"), dict) and "notify" in alerts:
            listed = alerts["notify"] if isinstance(alerts["notify"], list) else [alerts["notify"]]
            return [address for address in listed if isinstance(address, str)]
        if "extends" in keys:
            config = config.parent / Path(keys["extends"]).expanduser()
    return []


def _readable_keys(config: Path) -> dict[str, Any]:
    """``name``, ``extends`` and ``alerts``. In broken YAML, each is read by itself, as far as it is sound."""
    try:
        text = config.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return {}
    if not (keys := _mapping(text)):
        for block in re.findall(r"^(?:name|extends|alerts):.*(?:\n(?:[ \t#].*)?)*", text, re.MULTILINE):
            beginnings = list(itertools.accumulate(block.splitlines(keepends=True)[:_MOST_LINES]))
            keys |= next(filter(None, map(_mapping, reversed(beginnings))), {})
    return {key: value for key, value in keys.items() if key == "alerts" or isinstance(value, str)}


def _mapping(text: str) -> dict[str, Any]:
    import yaml

    with contextlib.suppress(yaml.YAMLError, ValueError, RecursionError):
        # As plain text, without merging keys: a config that was refused as too large must not be built here.
        if isinstance(content := yaml.load(text, yaml.BaseLoader), dict):
            return content
    return {}
