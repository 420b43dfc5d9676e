"""Child processes and threads that cannot outlive their parent."""

import contextlib
import gc
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextvars import copy_context
from typing import Any, NoReturn, TypeVar

T = TypeVar("T")
_hooks_would_hang = threading.Event()


def python_module(module: str, *arguments: str) -> list[str]:
    """The command that runs ``module``. ``-P`` keeps a file in the working folder from shadowing a library."""
    return [sys.executable, "-P", "-m", module, *arguments]


def in_background(function: Callable[..., T], /, *arguments: Any, **keywords: Any) -> Future[T]:
    """Call ``function`` in a thread that logs to the caller's Prefect run, and that nothing waits for at exit."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(function(*arguments, **keywords))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=copy_context().run, args=(run,), daemon=True).start()
    return future


def collect_garbage_rarely() -> None:
    """The libraries make millions of lasting objects on import, which Python would scan again and again."""
    gc.set_threshold(100_000)


def skip_exit_hooks() -> None:
    """Make ``leave`` abrupt, because a library would wait at exit for a server that is gone."""
    _hooks_would_hang.set()


def leave(status: int) -> NoReturn:
    if _hooks_would_hang.is_set():
        with contextlib.suppress(OSError):
            sys.stdout.flush()
        os._exit(status)
    sys.exit(status)


class GuardedProcess:
    """A command in a process group of its own, which ends with this process, even after SIGKILL.

    The group's leader is a shell that waits on a pipe from us, and kills the group when the pipe closes.
    Ctrl-C at the terminal does not reach the group, so we decide the order in which things stop.
    """

    def __init__(self, command: Sequence[str], **options: Any) -> None:
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", "read _; kill -s KILL 0"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        options.setdefault("stdin", subprocess.DEVNULL)
        self.process = subprocess.Popen(command, process_group=self._guard.pid, **options)

    def stop(self, grace_seconds: float = 0) -> None:
        """Ask the command to end, then kill whatever is left of its group."""
        if self._guard.returncode is not None:
            return
        if grace_seconds:
            self.process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(grace_seconds)
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._guard.pid, signal.SIGKILL)
        self._guard.communicate()
        self.process.wait()
