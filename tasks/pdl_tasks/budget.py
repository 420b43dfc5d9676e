"""The limit on a run's wall time."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

REPORT_SECONDS, REPORT_SECONDS_PER_RESULT = 15, 2e-4
"""Set aside for the report, MLflow's summary and stopping the servers."""
LEAST_FOLD_SECONDS = 15
_command_started: list[float] = []


def start_clock() -> None:
    """Count this process's budget from now, so that its imports and the start of its servers are in it."""
    _command_started[:] = [time.monotonic()]


@dataclass
class Budget:
    """The wall time that a run may take, counted from `start_clock` or else from its creation."""

    seconds: float | None = None
    """``None`` for no limit."""
    started: float = field(default_factory=lambda: (_command_started or [time.monotonic()])[0])
    _folds_end: float | None = None

    def seconds_left(self) -> float | None:
        return None if self.seconds is None else max(0, self.started + self.seconds - time.monotonic())

    def seconds_for_folds(self, n_results: int) -> float | None:
        """What is left, less the time for a report on ``n_results`` results.

        From the first call, folds have at least half the budget or 15 s, whichever is less, so that a slow
        start cannot use up every run.
        """
        if self.seconds is None:
            return None
        if self._folds_end is None:
            reserve = min(self.seconds / 2, REPORT_SECONDS + REPORT_SECONDS_PER_RESULT * n_results)
            least = min(self.seconds / 2, LEAST_FOLD_SECONDS)
            self._folds_end = max(self.started + self.seconds - reserve, time.monotonic() + least)
        return max(0, self._folds_end - time.monotonic())


@contextlib.contextmanager
def after(seconds: float | None, stop: Callable[[], object]) -> Iterator[None]:
    """Call ``stop`` if the block lasts longer than ``seconds``."""
    timer = threading.Timer(min(seconds or 0, threading.TIMEOUT_MAX), stop)
    timer.daemon = True
    if seconds is not None:
        timer.start()
    try:
        yield
    finally:
        timer.cancel()
