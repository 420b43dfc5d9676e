"""Copy the store to MLflow in the background, through outages."""

import logging
import threading
from collections import deque
from collections.abc import Iterable
from contextvars import copy_context

from pdl_tasks.log import log
from pdl_tasks.store import DatasetModel, Experiment, Manifest
from pdl_tasks.tracking.connection import MlflowExperiment, is_tracked
from pdl_tasks.tracking.run_index import RunIndex
from pdl_tasks.tracking.runs import arm_slot, planned_runs, result_runs
from pdl_tasks.tracking.trouble import reason

logger = logging.getLogger(__name__)
PAUSE_SECONDS = (2, 60)
"""After a failure, the first and the longest pause before the next try."""
LAST_TRIES = 2


class Mirror:
    """Logs each dataset x model that it is given, and deletes the runs that ``manifest`` does not plan.

    A failure loses nothing: the store still has the results.
    """

    def __init__(self, experiment: Experiment, manifest: Manifest) -> None:
        self._experiment, self._manifest = experiment, manifest
        self._backlog: deque[DatasetModel] = deque()
        self._added = threading.Event()
        self._finishing = threading.Event()
        self._stopped = False
        self._index: RunIndex | None = None
        self._error: str | None = None
        self._thread = threading.Thread(
            target=copy_context().run, args=[self._serve], name="mlflow-mirror", daemon=True
        )
        if is_tracked(experiment.home, manifest):
            self._thread.start()

    @property
    def backlog(self) -> int:
        return len(self._backlog)

    def add(self, units: Iterable[DatasetModel]) -> None:
        if self._thread.is_alive():
            waiting = {
                (unit.dataset, unit.model) for unit in list(self._backlog)[1:]
            }  # the first may be read already
            self._backlog.extend([unit for unit in units if (unit.dataset, unit.model) not in waiting])
            self._added.set()

    def finish(self) -> str | None:
        """Wait until MLflow has everything, or return the reason why it has not."""
        self._finishing.set()
        self._added.set()
        if self._thread.is_alive():
            self._thread.join()
        return self._error

    def stop(self) -> None:
        """Give up on the backlog; the next run or report catches up."""
        self._stopped = True
        self._finishing.set()
        self._added.set()

    def _serve(self) -> None:
        self._added.wait()  # Until then the manifest may never become the experiment's, and must remove no runs.
        pause, last_tries = PAUSE_SECONDS[0], 0
        while not self._stopped and last_tries < LAST_TRIES:
            self._added.clear()
            finishing = self._finishing.is_set()
            before = self.backlog
            try:
                self._drain()
            except Exception as error:
                self._index = None  # MLflow may hold more than we saw it accept
                self._note(error)
                self._backlog.rotate(-1)  # one unit that MLflow refuses must not hold up the others
                last_tries += finishing and self.backlog == before
                self._finishing.wait(pause)
                pause = min(2 * pause, PAUSE_SECONDS[1])
                continue
            pause, self._error = PAUSE_SECONDS[0], None
            if finishing:
                return
            self._added.wait()

    def _note(self, error: Exception) -> None:
        first = self._error is None
        self._error = reason(error)
        logger.warning("MLflow is behind the store: %s", self._error, exc_info=first)
        if first and not self._finishing.is_set():
            log.warning(f"{self._error}. The run goes on, and keeps trying.")

    def _drain(self) -> None:
        if self._index is None:
            target = MlflowExperiment(self._experiment, self._manifest)
            self._arms, self._index = RunIndex(target, "summary"), RunIndex(target, "result")
            self._index.keep_only(planned_runs(self._manifest))
        while self._backlog and not self._stopped:
            for content in result_runs(self._experiment, self._manifest, self._backlog[0]):
                content.tags.update(self._arms.nesting(arm_slot(content.params)))
                self._index.write(content)
            self._backlog.popleft()
