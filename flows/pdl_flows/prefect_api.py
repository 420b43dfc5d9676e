"""Which Prefect server a command uses, and going on when that server no longer answers."""

import contextlib
import contextvars
import os
import re
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from functools import cache
from pathlib import Path
from typing import TypeVar

from pdl_core.errors import InputError, error_line
from pdl_flows.servers import HOST, Server, prefect_server
from pdl_flows.terminal import notice
from pdl_tasks.errors import RunAbortedError
from pdl_tasks.home import Home
from pdl_tasks.processes import skip_exit_hooks
from pdl_tasks.redaction import redact

T = TypeVar("T")
SILENT_SECONDS = 15
"""A server that has not answered for this long is given up."""
_TICK_SECONDS = 0.25
_NAMES_A_SERVER = re.compile(r"PREFECT_API_URL|^\[(tool\.)?prefect\b|^\[api\]|^api\b", re.MULTILINE)
_ASK_PREFECT = """
from prefect import get_client
from prefect.settings import get_current_settings
if url := get_current_settings().api.url:
    print(url, flush=True)
    raise SystemExit(bool(get_client(sync_client=True).api_healthcheck()))
"""


class PrefectLostError(RunAbortedError):
    """The server died, froze or failed."""

    def __init__(self, reason: str = "") -> None:
        super().__init__(redact(f"The Prefect server was lost ({reason})"))


@cache
def is_configured() -> bool:
    """Whether the user's settings name a Prefect server. One that only a file names must also answer."""
    if os.environ.get("PREFECT_API_URL"):
        return True
    profiles = Path(os.environ.get("PREFECT_HOME", "~/.prefect"), "profiles.toml")
    files = (os.environ.get("PREFECT_PROFILES_PATH", profiles), "prefect.toml", "pyproject.toml", ".env")
    if not any(_NAMES_A_SERVER.search(_text(Path(file))) for file in files):
        return False
    # Prefect fixes its settings when it is imported, and ours may still have to replace them.
    command = [sys.executable, "-P", "-c", _ASK_PREFECT]
    env = os.environ | {"PREFECT_CLIENT_MAX_RETRIES": "0", "PREFECT_API_REQUEST_TIMEOUT": "10"}
    asked = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    if (url := asked.stdout.strip()) and asked.returncode:
        notice(f"Prefect's settings name {redact(url)}, which does not answer; going on without that server")
    return bool(url) and not asked.returncode


def _text(path: Path) -> str:
    try:
        return path.expanduser().read_text(errors="replace") if path.expanduser().is_file() else ""
    except OSError:
        return ""


class Api:
    """The user's server, or ours, which may still be starting."""

    def __init__(self, server: Server | None = None, on_ready: Callable[[], object] = lambda: None) -> None:
        self.server, self._on_ready = server, on_ready

    def __call__(self) -> str:
        """Wait until it answers, and return the address of its UI."""
        if self.server:
            self.server.wait_until_ready()
            self._on_ready()
            return self.server.url
        from prefect.settings import get_current_settings

        settings = get_current_settings()
        if error := _health_error():
            raise InputError(
                redact(f"cannot reach the Prefect server at {settings.api.url} (PREFECT_API_URL): {error}")
            )
        return redact(str(settings.ui_url)).rstrip("/").removesuffix("/api")


@contextlib.contextmanager
def prefect_api(home: Home, port: int = 0, *, with_ui: bool = False) -> Iterator[Api]:
    """Point Prefect at the user's server, or else start one. Enter before Prefect is imported."""
    with contextlib.ExitStack() as stack:
        api = Api()
        if not is_configured():
            starting = stack.enter_context(contextlib.ExitStack())
            # Two servers that set up one new database at the same time break it.
            starting.enter_context(home.create().lock("prefect"))
            server = stack.enter_context(prefect_server(home, port, with_ui=with_ui))
            os.environ.update(PREFECT_HOME=str(home.prefect), PREFECT_API_URL=f"{server.url}/api")
            os.environ["NO_PROXY"] = ",".join(filter(None, [os.environ.get("NO_PROXY"), HOST]))
            os.environ.pop("PREFECT_PROFILE", None)
            api = Api(server, starting.close)
        stack.callback(_flush)
        yield api


def in_background(call: Callable[[], T]) -> Future[T]:
    """In a thread that can be abandoned: Prefect's calls wait for minutes on a server that is gone."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(run,), daemon=True).start()
    return future


def unless_lost(future: Future[T], busy: Callable[[], bool] = bool, lost: Callable[[], bool] = bool) -> T:
    """The result of a call into Prefect, or ``PrefectLostError``.

    The server is not asked while the call is ``busy()`` with work of ours, nor once it is known to be ``lost()``.
    """
    import httpx

    while not wait([future], timeout=2).done:
        if lost():
            raise PrefectLostError
        if not busy() and (reason := _health_error(patient=True)) and not future.done():
            raise PrefectLostError(reason)
    try:
        return future.result()
    except (httpx.HTTPError, RuntimeError) as error:
        if not isinstance(error, httpx.HTTPError) and not isinstance(error.__cause__, httpx.HTTPError):
            raise
        skip_exit_hooks()
        raise PrefectLostError(error_line(error)[:200]) from error


def _health_error(patient: bool = False) -> str | None:
    """Why the server is of no use. With ``patient``, one that refuses may be restarting, and is asked again."""
    from prefect import get_client

    def ask() -> Exception | None:
        with get_client(sync_client=True) as client:
            return client.api_healthcheck()

    reason, probe = f"no answer in {SILENT_SECONDS} s", in_background(ask)
    for _ in range(int(SILENT_SECONDS / _TICK_SECONDS)):  # unlike the clock, this stands still while we do
        if wait([probe], timeout=_TICK_SECONDS).done:
            if (error := probe.exception() or probe.result()) is None:
                return None
            reason = error_line(error)[:200]
            if not patient:
                break
            time.sleep(_TICK_SECONDS)
            probe = in_background(ask)
    skip_exit_hooks()
    return reason


def _flush() -> None:
    """Send Prefect's queued events and logs while its server is there, or it waits for one at exit."""
    if "prefect.flow_engine" not in sys.modules:
        return
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    for worker in (EventsWorker, APILogWorker):
        if worker.drain_all(timeout=2).not_done:  # type: ignore[union-attr]
            skip_exit_hooks()
            return
