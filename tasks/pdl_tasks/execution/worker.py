"""What runs in a Dask worker: it watches a child process that computes the fold.

Children are kept between folds, so their imports and kernels are loaded once.
"""

import contextlib
import queue
import threading
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from distributed import get_worker

from pdl_core import __version__
from pdl_tasks.errors import RunAbortedError
from pdl_tasks.execution import dataset_cache
from pdl_tasks.execution.child import STOPPED, Failure, FoldProcess
from pdl_tasks.versions import installed_version


@dataclass(frozen=True)
class FoldOptions:
    """What a worker must know of a fold without unpickling it."""

    run: str
    """Identifies the run."""
    seconds: float | None
    bytes: int
    """The fold's estimated memory."""
    libraries: tuple[tuple[str, str], ...] = ()
    """The name and version of each library that decides its scores."""
    version: str = __version__


class MemoryGate:
    """Admits folds in turn while their estimates fit. One that is larger than the whole runs alone."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._waiting: deque[object] = deque()
        self._used = 0

    @contextlib.contextmanager
    def admit(self, size: int, capacity: float) -> Iterator[None]:
        ticket = object()
        with self._changed:
            self._waiting.append(ticket)
            self._changed.wait_for(
                lambda: self._waiting[0] is ticket and (not self._used or self._used + size <= capacity)
            )
            self._waiting.popleft()
            self._used += size
            self._changed.notify_all()
        try:
            yield
        finally:
            with self._changed:
                self._used -= size
                self._changed.notify_all()


_gate = MemoryGate()
_idle: queue.SimpleQueue[tuple[str, FoldProcess]] = queue.SimpleQueue()
"""Each with the run that it served."""


def run_fold(dataset_key: str, task: bytes, options: FoldOptions) -> tuple[bytes | Failure, str]:
    """Evaluate a pickled ``FoldTask`` on a cached dataset. Gives the pickled ``FoldResult``, and what it printed."""
    if options.version != __version__:
        return Failure(f"this worker has pdlab {__version__}, and the run has {options.version}"), ""
    if difference := _other_version(options.run, options.libraries):
        raise RunAbortedError(f"the Dask worker {get_worker().address} has {difference}")
    memory = get_worker().memory_manager.memory_limit or float("inf")
    with _gate.admit(options.bytes, memory):
        if _is_cancelled():
            return STOPPED, ""
        dataset = dataset_cache.fetch(dataset_key)
        process = _take_process(options.run)
        outcome, output = process.compute(dataset, task, options.seconds, memory), process.output
        if process.alive:
            _idle.put((options.run, process))
        return outcome, output


@lru_cache(maxsize=64)
def _other_version(run: str, libraries: tuple[tuple[str, str], ...]) -> str | None:
    """Looked up again for each ``run``, since a worker may outlive an upgrade."""
    for name, wanted in libraries:
        if (found := installed_version(name)) not in (
            wanted,
            None,
        ):  # one that it needs and lacks fails its import
            return f"{name} {found}, and this machine has {name} {wanted}. Install the same version on both"
    return None


def _take_process(run: str) -> FoldProcess:
    """An idle child of this run, or a new one. Another run's child may hold old code of the user's."""
    with contextlib.suppress(queue.Empty):
        while True:
            served, process = _idle.get_nowait()
            if process.alive and served == run:
                return process
            process.close()
    return FoldProcess("pdl_core.evaluation.fold", _is_cancelled)


def _is_cancelled() -> bool:
    """Whether the run no longer wants this thread's fold: it was stopped, or its process is gone."""
    worker = get_worker()
    task = worker.state.tasks.get(worker.get_current_task())
    return task is None or task.state == "cancelled"


def stop_idle_processes() -> None:
    dataset_cache.forget_fetched()
    with contextlib.suppress(queue.Empty):
        while True:
            _idle.get_nowait()[1].close()
