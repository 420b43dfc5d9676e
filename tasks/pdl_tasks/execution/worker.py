"""What runs in a Dask worker: it watches a child process that computes the fold.

Only ending a process stops native code, and only a separate process lets the worker outlive a crash and
say what happened. Children are kept between folds, so their imports and kernels are loaded once.
"""

import contextlib
import os
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from multiprocessing import Pipe

import psutil
from dask.utils import format_bytes
from distributed import get_worker

from pdl_core import __version__
from pdl_tasks.processes import GuardedProcess, python_module

THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
)
POLL_SECONDS = 0.2
STARTUP_SECONDS = 600


@dataclass(frozen=True)
class Limits:
    run: str
    """Names the run."""
    seconds: float | None
    bytes: int
    """The fold's estimated memory."""
    version: str = __version__


@dataclass(frozen=True)
class Failure:
    """Why a fold gave no result. A transient failure is worth another try."""

    reason: str
    transient: bool = False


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


class FoldProcess:
    def __init__(self, run: str) -> None:
        self.run = run
        self._connection, theirs = Pipe()
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115  # lives as long as the process
        search_path = os.pathsep.join(filter(None, sys.path))
        with theirs:
            self._child = GuardedProcess(
                python_module("pdl_tasks.execution.fold_process", str(theirs.fileno())),
                pass_fds=[theirs.fileno()],
                env=os.environ | dict.fromkeys(THREAD_LIMITS, "1") | {"PYTHONPATH": search_path},
                stdout=subprocess.DEVNULL,
                stderr=self._errors,
            )
        self._ready = False

    @property
    def alive(self) -> bool:
        return self._child.process.poll() is None

    def compute(self, dataset: bytes, task: bytes, seconds: float | None, memory: float) -> bytes | Failure:
        try:
            if not self._ready:
                if failure := self._wait(STARTUP_SECONDS, memory):
                    return failure
                self._ready = bool(self._connection.recv_bytes())
            self._errors.seek(0)
            self._errors.truncate()
            self._connection.send_bytes(dataset)
            self._connection.send_bytes(task)
            return self._wait(seconds, memory) or self._connection.recv_bytes()
        except (EOFError, OSError, psutil.NoSuchProcess):
            return self._cause_of_death()

    def stop(self) -> None:
        self._child.stop()
        self._connection.close()
        self._errors.close()

    def _wait(self, seconds: float | None, memory: float) -> Failure | None:
        started = time.monotonic()
        while not self._connection.poll(POLL_SECONDS):
            if not self.alive:
                return self._cause_of_death()
            if _is_cancelled():
                return Failure("the run was stopped", transient=True)
            if seconds is not None and time.monotonic() - started > seconds:
                return Failure(f"timed out: the fold passed its time limit of {seconds:g} s (fold_timeout)")
            if psutil.Process(self._child.process.pid).memory_info().rss > memory:
                return Failure(
                    f"out of memory: the fold passed its worker's {format_bytes(int(memory))}; set max_pairs"
                )
        return None

    def _cause_of_death(self) -> Failure:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._child.process.wait(2)
        self._child.stop()
        status = self._child.process.returncode
        how = f"was killed by signal {-status} ({signal.strsignal(-status)})"
        if status >= 0:
            how = f"exited with status {status}"
        self._errors.seek(max(0, self._errors.seek(0, os.SEEK_END) - 300))
        last_words = self._errors.read().decode(errors="replace").strip().splitlines()[-1:]
        from_outside = -status in (signal.SIGKILL, signal.SIGTERM)
        return Failure(": ".join([f"the worker process died: it {how}", *last_words]), transient=from_outside)


_gate = MemoryGate()
_idle: queue.SimpleQueue[FoldProcess] = queue.SimpleQueue()


def run_fold(dataset: bytes, task: bytes, limits: Limits) -> bytes | Failure:
    """A pickled ``FoldResult`` from a pickled ``Dataset`` and ``FoldTask``."""
    if limits.version != __version__:
        return Failure(f"this worker has pdlab {__version__}, and the run has {limits.version}")
    memory = get_worker().memory_manager.memory_limit or float("inf")
    with _gate.admit(limits.bytes, memory):
        if _is_cancelled():
            return Failure("the run was stopped", transient=True)
        process = _take_process(limits.run)
        outcome = process.compute(dataset, task, limits.seconds, memory)
        if isinstance(outcome, Failure):
            process.stop()
        else:
            _idle.put(process)
        return outcome


def _take_process(run: str) -> FoldProcess:
    """An idle child of this run, or a new one. Another run's child may hold old code of the user's."""
    with contextlib.suppress(queue.Empty):
        while True:
            process = _idle.get_nowait()
            if process.alive and process.run == run:
                return process
            process.stop()
    return FoldProcess(run)


def _is_cancelled() -> bool:
    """Whether the run no longer wants this thread's fold: it was stopped, or its process is gone."""
    worker = get_worker()
    task = worker.state.tasks.get(worker.get_current_task())
    return task is None or task.state == "cancelled"


def stop_idle_processes() -> None:
    with contextlib.suppress(queue.Empty):
        while True:
            _idle.get_nowait().stop()
