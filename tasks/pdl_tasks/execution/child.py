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
from collections import defaultdict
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


STOPPED = Failure("the run was stopped", transient=True)


class FoldProcess:
    """A child that evaluates pickled tasks in turn. It imports ``task_module`` before any time limit starts."""

    def __init__(self, task_module: str, is_cancelled: Callable[[], bool]) -> None:
        self._task_module, self._is_cancelled = task_module, is_cancelled
        self._weighting: str | None = None
        """The method whose weighting the child is computing."""
        self.output = ""
        """What the last task printed, with its warnings."""
        self._start()

    def _start(self) -> None:
        self._connection, theirs = Pipe()
        self._printed = tempfile.TemporaryFile()  # noqa: SIM115  # lives as long as the process
        python = {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "PYTHONUNBUFFERED": "1"}
        with theirs:
            self._child = GuardedProcess(
                python_module("pdl_tasks.execution.fold_process", str(theirs.fileno()), self._task_module),
                pass_fds=[theirs.fileno()],
                env=os.environ | dict.fromkeys(THREAD_LIMITS, "1") | python,
                stdout=self._printed,
                stderr=self._printed,
            )
        self._ready = False

    @property
    def alive(self) -> bool:
        return self._child.process.poll() is None

    def compute(self, data: bytes, task: bytes, seconds: float | None, memory: float) -> bytes | Failure:
        """The pickled result of ``task.evaluate(data)``. After a failure, the process is ended.

        A weighting that hangs or ends the process fails alone: a new process does the task without it.
        Each weighting may take ``seconds``, and so may the rest of the task.
        """
        failed: dict[str, str] = {}
        tried_again: set[str] = set()
        self.output = ""
        while True:
            self._weighting = None
            outcome = self._exchange(data, task, failed, seconds, memory)
            self.output = "\n".join(filter(None, [self.output, self._read_output()]))
            if not isinstance(outcome, Failure):
                return outcome
            self.close()
            if self._weighting is None or outcome is STOPPED:
                return outcome
            if outcome.transient and self._weighting not in tried_again:
                tried_again.add(self._weighting)
            else:
                failed[self._weighting] = outcome.reason
            self._start()

    def _exchange(
        self, data: bytes, task: bytes, failed: dict[str, str], seconds: float | None, memory: float
    ) -> bytes | Failure:
        try:
            if not self._ready:
                if isinstance(greeting := self._receive(STARTUP_SECONDS, memory), Failure):
                    return greeting
                self._ready = True
            self._printed.seek(0)
            self._printed.truncate()
            self._connection.send_bytes(data)
            self._connection.send_bytes(task)
            self._connection.send(failed)
            return self._receive(seconds, memory)
        except (EOFError, OSError, psutil.NoSuchProcess):
            return self._cause_of_death()

    def _read_output(self) -> str:
        start = self._printed.seek(max(0, self._printed.seek(0, os.SEEK_END) - OUTPUT_BYTES))
        text = self._printed.read().decode(errors="replace").strip()
        # The first line may be cut, and part of a secret would not be recognised.
        return "...\n" + text.partition("\n")[2] if start else text

    def close(self) -> None:
        self._child.stop()
        self._connection.close()
        self._printed.close()

    def _receive(self, seconds: float | None, memory: float) -> bytes | Failure:
        """Wait for the child's next bytes, and note meanwhile which weighting it is computing."""
        spent: dict[str | None, float] = defaultdict(float)
        while True:
            started = time.monotonic()
            has_message = self._connection.poll(POLL_SECONDS)
            spent[self._weighting] += time.monotonic() - started
            if has_message:
                if isinstance(message := self._connection.recv(), bytes):
                    return message
                self._weighting = message
            elif not self.alive:
                return self._cause_of_death()
            if self._is_cancelled():
                return STOPPED
            if seconds is not None and spent[self._weighting] > seconds:
                return Failure(
                    f"timed out: the {self._part} passed its time limit of {seconds:g} s (fold_timeout)"
                )
            if not has_message and psutil.Process(self._child.process.pid).memory_info().rss > memory:
                limit = f"its worker's {memory / 1e9:.2f} GB"
                return Failure(f"out of memory: the {self._part} passed {limit}; set max_pairs")

    @property
    def _part(self) -> str:
        return "weighting" if self._weighting else "fold"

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
        who = "the weighting's process" if self._weighting else "the worker process"
        return Failure(": ".join([f"{who} died: it {how}", *last_line]), transient=from_outside)
