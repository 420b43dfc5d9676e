"""One message, through Apprise, for the regressions and failures that a run is the first to find."""

import contextlib
import logging
import re
import shlex
import socket
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING
from urllib.parse import quote

import pandas as pd

from pdl_core.errors import InputError
from pdl_core.phrases import count, listing
from pdl_tasks.digest import digest
from pdl_tasks.history.record import History
from pdl_tasks.history.state import Recipient, changing_state
from pdl_tasks.redaction import redact, remember_secret, with_variables
from pdl_tasks.store import Experiment

if TYPE_CHECKING:
    from apprise import Apprise

MOST_LINES = 12
LONGEST_REASON = 200

Problems = Mapping[str, str]
"""A line for each, under a key that stays the same for as long as the problem does."""


def problems_of(history: History, results: pd.DataFrame) -> Problems:
    """The regressions and the failed arms of a finished run."""
    problems = {
        digest(r.dataset, r.model, r.method, r.baseline_run): f"Regression: {r.describe()}"
        for r in history.regressions
    }
    for cell, rows in results[results["status"] != "ok"].groupby(["dataset", "model", "method"]):
        dataset, model, method = cell
        reason = rows["error"].iloc[0][:LONGEST_REASON]
        problems[digest(*cell)] = (
            f"Failure: {model} / {method} on {dataset}, {count(len(rows), 'fold')}: {reason}"
        )
    return problems


def alert(experiment: Experiment, addresses: Sequence[str], problems: Problems) -> list[str]:
    """Tell each address what it does not know yet. Returns a line for each delivery that failed."""
    if addresses:
        return _tell_all(experiment, addresses, problems, complete=True)
    with changing_state(experiment) as state:  # `pdlab status --check` may have addresses of its own.
        for recipient in state.recipients.values():
            recipient.told = [key for key in recipient.told if key in problems]
    return []


def alert_stopped(experiment: Experiment, addresses: Sequence[str], reason: str) -> list[str]:
    """Record, and tell, that a run did not come to its end. What was known before still stands."""
    reason = redact(" ".join(reason.split()))
    with changing_state(experiment) as state:
        state.error = reason
    return alert_failure(experiment, addresses, f"the run stopped: {reason}")


def alert_failure(experiment: Experiment, addresses: Sequence[str], text: str) -> list[str]:
    """Tell of a failure, once until a run finishes. Texts that differ only in their numbers are one failure."""
    problems = {digest(re.sub(r"\d+", "", text)): f"Failure: {text}"}
    return _tell_all(experiment, addresses, problems, complete=False) if addresses else []


def check_addresses(addresses: Sequence[str]) -> list[str]:
    """A line for each address that cannot be used, so that this is known before there is bad news."""
    lines = []
    for position, address in enumerate(addresses):
        try:
            _service(address, position)
        except InputError as error:
            lines.append(f"{error}; it will get no alerts until that is mended")
    return lines


def _tell_all(
    experiment: Experiment, addresses: Sequence[str], problems: Problems, complete: bool
) -> list[str]:
    """With ``complete``, whatever is not among ``problems`` is over."""
    failures = []
    with changing_state(experiment) as state:
        before, state.recipients = state.recipients, {}
        for position, address in enumerate(addresses):
            # Enough to tell a few addresses apart, and too little to guess one from.
            name = digest(address)[:5]
            known = before.get(name, Recipient())
            owed = known.owed | {key: line for key, line in problems.items() if key not in known.told}
            told = [key for key in known.told if key in problems or not complete]
            over = {key for key in owed if key not in problems and complete}
            if owed and name not in state.recipients:
                try:
                    _send(experiment, address, position, owed, over)
                except InputError as error:
                    failures.append(f"The alert was not delivered, and the next run will try again: {error}")
                else:
                    told, owed = told + [key for key in owed if key not in over], {}
            state.recipients.setdefault(name, Recipient(told=told, owed=owed))
        if not complete:  # the caller may know only some of the addresses
            state.recipients = before | state.recipients
    return failures


def _send(experiment: Experiment, address: str, position: int, owed: Problems, over: set[str]) -> None:
    service = _service(address, position)
    title, body = _message(experiment, owed, over)
    delivered = False
    with _silenced():
        delivered = bool(service.notify(body, title, notify_type="warning", body_format="text"))
    if not delivered:
        raise InputError(f"alerts.notify[{position}] could not be reached, or refused the message")


def _service(address: str, position: int) -> "Apprise":
    from apprise import Apprise

    remember_secret(address)
    remember_secret(expanded := _expanded(address, f"alerts.notify[{position}]"))
    service = Apprise()
    with _silenced():
        service.add(expanded)
    if not len(service):
        raise InputError(f"alerts.notify[{position}] is not an address that Apprise knows")
    return service


def _expanded(address: str, where: str) -> str:
    """With each ``${NAME}`` replaced. In the login and the query, ``/``, ``#`` and the like are escaped."""
    login = re.match(r"\w+://[^/?]*@", address)

    def value(variable: re.Match[str]) -> str:
        text, before = with_variables(variable[0], where), address[: variable.start()]
        if login and variable.start() < login.end():
            return quote(text, safe="" if before.count(":") > 1 else ":")  # it may stand for user:password
        return quote(text, safe="") if "?" in before and before.endswith("=") else text

    return re.sub(r"\$\{\w+\}", value, address)


@contextlib.contextmanager
def _silenced() -> Iterator[None]:
    """The logs and errors of Apprise and of the libraries below it quote parts of addresses."""
    before = logging.root.manager.disable
    logging.disable()
    try:
        with contextlib.suppress(Exception):
            yield
    finally:
        logging.disable(before)


def _message(experiment: Experiment, owed: Problems, over: set[str]) -> tuple[str, str]:
    kinds = [line.partition(":")[0].lower() for line in owed.values()]
    title = f"pdlab {experiment.name}: {listing(count(kinds.count(k), k) for k in dict.fromkeys(kinds))}"
    lines = [line + (" (over by now)" if key in over else "") for key, line in owed.items()]
    if len(lines) > MOST_LINES:
        lines[MOST_LINES:] = [f"and {len(lines) - MOST_LINES:,} more"]
    if (page := experiment.report / "index.html").exists():
        lines.append(f"Report: {experiment.address_of(page)}")
    status = shlex.join(["pdlab", "status", experiment.name, "--home", experiment.home.address])
    lines.append(f"On {socket.gethostname()}, {datetime.now(UTC):%Y-%m-%d %H:%M} UTC. For more: {status}")
    return title, redact("\n".join(lines))
