"""Printing messages, the run's log and the progress bar."""

import logging
import math
import threading
import time
from collections.abc import Sequence
from typing import Any, Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from pdl_tasks.log import log

# Markup is off, so that a name such as "[red]" in a user's table is printed as it is.
console = Console(markup=False, emoji=False, highlight=False)
error_console = Console(stderr=True, markup=False, emoji=False, highlight=False)
LOG_EVERY_SECONDS = 30
# The first folds also wait for imports and compilation, so the time left is given only after one of these.
SETTLED_SHARE, SETTLED_SECONDS = 0.1, 300


def notice(text: str) -> None:
    """Tell the user something on one line of standard error."""
    error_console.print(text, style="yellow", soft_wrap=True)


def say(text: str = "") -> None:
    console.print(text, soft_wrap=True)


class _Renderer(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.name == log.name:
            (notice if record.levelno >= logging.WARNING else say)(record.getMessage())


RENDERER = _Renderer()
"""Prints the run's log: its warnings to standard error, the rest to standard output."""


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def gigabytes(n_bytes: float) -> str:
    return f"{n_bytes / 1e9:,.1f} GB"


def out_of_budget(n_results: int) -> str:
    stopped = "Stopped at the budget. Finished folds are kept: run the same command to go on."
    if n_results:
        return stopped
    return f"{stopped} There is no report yet, as no dataset has been through a whole cross-validation."


class FoldProgress:
    """A bar at a terminal, and a line now and then in a log.

    Folds differ in cost a thousandfold, so the bar and the time left weigh each by its estimate.
    """

    def __init__(self, n_folds: int, estimated_seconds: float, budget_seconds: float | None = None) -> None:
        self._allowed = math.inf if budget_seconds is None else budget_seconds
        self._n_folds, self._total = n_folds, estimated_seconds
        self._done = self._results = self._failed = 0
        self._cost = 0.0
        self._lock = threading.Lock()
        self._started = self._logged = time.monotonic()
        self._bar = Progress(
            BarColumn(),
            TextColumn("{task.description}", markup=False),
            console=console,
            refresh_per_second=2,
            disable=not console.is_terminal,
        )
        self._task = self._bar.add_task(f"0/{n_folds} folds", total=estimated_seconds)

    @classmethod
    def of(cls, jobs: Sequence[Any], budget_seconds: float | None) -> Self:
        return cls(len(jobs), sum(job.seconds for job in jobs), budget_seconds)

    def __enter__(self) -> Self:
        if console.is_terminal:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if console.is_terminal:
            self._bar.stop()

    def advance(self, estimated_seconds: float, n_results: int, n_failed: int) -> None:
        with self._lock:
            self._done += 1
            self._results += n_results
            self._failed += n_failed
            self._cost += estimated_seconds
            now = time.monotonic()
            elapsed, last = now - self._started, self._done == self._n_folds
            parts = [
                f"{self._done}/{self._n_folds} folds",
                f"{self._failed:,} of {self._results:,} results failed" if self._failed else "",
                f"took {duration(elapsed)}" if last else self._outlook(elapsed),
            ]
            line = ", ".join(filter(None, parts))
            self._bar.update(self._task, completed=self._total if last else self._cost, description=line)
            if not console.is_terminal and (last or now - self._logged > LOG_EVERY_SECONDS):
                self._logged = now
                log.info(line)

    def _outlook(self, elapsed: float) -> str:
        """The time until the folds or the budget end; nothing while start-up would distort it."""
        if self._cost <= SETTLED_SHARE * self._total and elapsed <= SETTLED_SECONDS:
            return ""
        left = elapsed * (self._total - self._cost) / (self._cost or 1)
        until_stop = max(0, self._allowed - elapsed)
        if until_stop < left:
            return f"the budget ends in {duration(until_stop)}"
        return f"about {duration(left)} left"
