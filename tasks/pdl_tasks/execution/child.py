"""A child process that computes folds, and can be killed.

Only ending a process stops native code, and only a separate process lets its parent outlive a crash and
say what happened.
"""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing import Pipe

import psutil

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
OUTPUT_BYTES = 20_000
"""How much of the end of a fold's prints and warnings is kept."""


@dataclass(frozen=True)
class Failure:
    """Why a fold gave no result. A transient failure is worth another try."""

    reason: str
    transient: bool = False


class FoldProcess:
    """A child that evaluates pickled tasks in turn. It imports ``task_module`` before any time limit starts."""

    def __init__(self, task_module: str, is_cancelled: Callable[[], bool]) -> None:
        self._is_cancelled = is_cancelled
        self._connection, theirs = Pipe()
        self._printed = tempfile.TemporaryFile()  # noqa: SIM115  # lives as long as the process
        python = {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "PYTHONUNBUFFERED": "1"}
        with theirs:
            self._child = GuardedProcess(
                python_module("pdl_tasks.execution.fold_process", str(theirs.fileno()), task_module),
                pass_fds=[theirs.fileno()],
                env=os.environ | dict.fromkeys(THREAD_LIMITS, "1") | python,
                stdout=self._printed,
                stderr=self._printed,
            )
        self._ready = False
        self.output = ""
        """What the last task printed, with its warnings."""

    @property
    def alive(self) -> bool:
        return self._child.process.poll() is None

    def compute(self, data: bytes, task: bytes, seconds: float | None, memory: float) -> bytes | Failure:
        """The pickled result of ``task.evaluate(data)``. After a failure, the process is ended."""
        outcome = self._exchange(data, task, seconds, memory)
        self.output = self._read_output()
        if isinstance(outcome, Failure):
            self.close()
        return outcome

    def _exchange(self, data: bytes, task: bytes, seconds: float | None, memory: float) -> bytes | Failure:
        try:
            if not self._ready:
                if failure := self._wait(STARTUP_SECONDS, memory):
                    return failure
                self._ready = bool(self._connection.recv_bytes())
            self._printed.seek(0)
            self._printed.truncate()
            self._connection.send_bytes(data)
            self._connection.send_bytes(task)
            return self._wait(seconds, memory) or self._connection.recv_bytes()
        except (EOFError, OSError, psutil.NoSuchProcess):
            return self._cause_of_death()

    def _read_output(self) -> str:
        start = self._printed.seek(max(0, self._printed.seek(0, os.SEEK_END) - OUTPUT_BYTES))
        text = self._printed.read().decode(errors="replace").strip()
        return (
            "...\n" + text.partition("\n")[2] if start else text
        )  # part of a secret would not be recognised

    def close(self) -> None:
        self._child.stop()
        self._connection.close()
        self._printed.close()

    def _wait(self, seconds: float | None, memory: float) -> Failure | None:
        started = time.monotonic()
        while not self._connection.poll(POLL_SECONDS):
            if not self.alive:
                return self._cause_of_death()
            if self._is_cancelled():
                return Failure("the run was stopped", transient=True)
            if seconds is not None and time.monotonic() - started > seconds:
                return Failure(f"timed out: the fold passed its time limit of {seconds:g} s (fold_timeout)")
            if psutil.Process(self._child.process.pid).memory_info().rss > memory:
                return Failure(
                    f"out of memory: the fold passed its worker's {memory / 1e9:.2f} GB; set max_pairs"
                )
        return None

    def _cause_of_death(self) -> Failure:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._child.process.wait(2)
        self._child.stop()
        status = self._child.process.returncode
        how = f"exited with status {status}"
        if status < 0:
            how = f"was killed by signal {-status} ({signal.strsignal(-status)})"
        last_line = [line for line in self._read_output().splitlines()[-1:] if len(line) < 300]
        from_outside = -status in (signal.SIGKILL, signal.SIGTERM)
        return Failure(": ".join([f"the worker process died: it {how}", *last_line]), transient=from_outside)
