"""Signs of life from ``pdlab fit`` and ``pdlab predict``."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from pdl_flows.terminal import console, duration, say

FIRST_LINE_SECONDS, LINE_EVERY_SECONDS = 5.0, 10.0


class StepProgress:
    """What is being done, and how far it is. Call it with the steps done and their total."""

    def __init__(self, doing: str) -> None:
        self._started = time.monotonic()
        self.begin(doing)

    def begin(self, doing: str) -> None:
        self._doing, self._steps = doing, ""

    def __call__(self, done: int, total: int) -> None:
        self._steps = f"{done} of {total} steps done, "

    def __rich__(self) -> str:
        return f"{self._doing}: {self._steps}{duration(time.monotonic() - self._started)} so far"


@contextmanager
def working(doing: str) -> Iterator[StepProgress]:
    """A spinner at a terminal, and a line now and then in a pipe. Quick work prints nothing."""
    work, ended = StepProgress(doing), threading.Event()

    def log() -> None:
        wait = FIRST_LINE_SECONDS
        while not console.is_terminal and not ended.wait(wait):
            say(work.__rich__())
            wait = LINE_EVERY_SECONDS

    logger = threading.Thread(target=log, daemon=True)
    logger.start()
    try:
        with console.status(work) if console.is_terminal else nullcontext():
            yield work
    finally:
        ended.set()
        logger.join()
