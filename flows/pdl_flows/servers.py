"""The Prefect and MLflow servers that pdlab starts for itself, on 127.0.0.1."""

import contextlib
import os
import socket
import subprocess
import time
import urllib.request
from collections.abc import Callable, Iterator, Mapping, Sequence

import httpx

from pdl_core.errors import InputError, error_line
from pdl_tasks.errors import RunAbortedError
from pdl_tasks.home import Home
from pdl_tasks.processes import GuardedProcess, python_module
from pdl_tasks.redaction import redact
from pdl_tasks.tracking import tracking_uri

HOST = "127.0.0.1"
STARTUP_SECONDS = 300
# Each polls the database, which takes time from the folds.
_DEPLOYMENT_SERVICES = (
    *("SCHEDULER", "LATE_RUNS", "PAUSE_EXPIRATIONS", "CANCELLATION_CLEANUP"),
    *("FOREMAN", "REPOSSESSOR", "CLEANUP_RECONCILER", "TRIGGERS"),
)
_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def free_port(wanted: int = 0) -> int:
    """``wanted``, or ``InputError`` if it is taken; any free port for 0."""
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((HOST, wanted))
        except (OSError, OverflowError) as error:
            raise InputError(
                f"cannot listen on port {wanted} ({error}); choose another with --port"
            ) from error
        return probe.getsockname()[1]


class Server:
    """A server process that starts in the background, and ends with the ``with`` block."""

    def __init__(
        self, home: Home, name: str, command: Sequence[str], port: int, health: str, env: Mapping[str, str]
    ) -> None:
        self.url = f"http://{HOST}:{port}"
        self._name, self._health = name, self.url + health
        self._log = home.create().logs / f"{name.lower()}-server.log"
        with self._log.open("wb") as log:
            self._child = GuardedProcess(
                command, env={**os.environ, **env}, stdout=log, stderr=subprocess.STDOUT, cwd=home.root
            )

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + STARTUP_SECONDS
        while self._child.process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(OSError), _direct.open(self._health, timeout=5):
                return
            time.sleep(0.1)
        raise RunAbortedError(f"the {self._name} server did not start; see {self._log}")

    def serve_until_stopped(self) -> None:
        self._child.process.wait()
        raise RunAbortedError(f"the {self._name} server stopped; see {self._log}")

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *_: object) -> None:
        self._child.stop(grace_seconds=3)


def prefect_server(home: Home, port: int = 0, *, with_ui: bool = False) -> Server:
    """Start a Prefect server on the home's database. Only one with a UI also schedules runs."""
    port = free_port(port)
    command = python_module("pdl_flows.prefect_process", HOST, str(port))
    env = {
        "PREFECT_HOME": str(home.prefect),
        "PREFECT_API_URL": f"http://{HOST}:{port}/api",
        "PREFECT_UI_ENABLED": str(with_ui),
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home.prefect / "ui"),
        **{f"PREFECT_SERVER_SERVICES_{name}_ENABLED": str(with_ui) for name in _DEPLOYMENT_SERVICES},
        "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": str(with_ui),
        "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
        "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "WARNING",
    }
    home.prefect.mkdir(parents=True, exist_ok=True)
    return Server(home, "Prefect", command, port, "/api/health", env)


def mlflow_server(home: Home, port: int) -> Server:
    port = free_port(port)
    command = python_module("mlflow", "server", "--host", HOST, "--port", str(port), "--workers", "1")
    command += ["--default-artifact-root", home.mlflow_artifacts.as_uri(), "--no-serve-artifacts"]
    env = {
        "MLFLOW_BACKEND_STORE_URI": tracking_uri(home),  # not an argument: it may hold a password
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "MLFLOW_ENABLE_AI_GATEWAY": "false",
        "MLFLOW_CONFIGURE_LOGGING": "true",
    }
    return Server(home, "MLflow", command, port, "/health", env)


@contextlib.contextmanager
def prefect_api(home: Home, port: int = 0, *, with_ui: bool = False) -> Iterator[Callable[[], str]]:
    """Point Prefect at ``PREFECT_API_URL``, or else at a server of our own. Enter before Prefect is imported.

    Yields a function that waits for the API and returns its address, so that other work overlaps the start.
    """
    if os.environ.get("PREFECT_API_URL"):
        with _explained():
            yield _reach_configured_api
        return
    # Two servers that set up one new database at the same time break it.
    with contextlib.ExitStack() as starting:
        starting.enter_context(home.create().lock("prefect"))
        with prefect_server(home, port, with_ui=with_ui) as server:
            os.environ.update(PREFECT_HOME=str(home.prefect), PREFECT_API_URL=f"{server.url}/api")
            os.environ["NO_PROXY"] = ",".join(filter(None, [os.environ.get("NO_PROXY"), HOST]))

            def wait() -> str:
                try:
                    server.wait_until_ready()
                except RunAbortedError as error:
                    raise RunAbortedError(
                        f"{error}. If its database is damaged, delete {home.prefect}: it holds no results"
                    ) from None
                starting.close()
                return server.url

            try:
                with _explained():
                    yield wait
            finally:
                _flush_prefect()


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    """A Prefect server that fails in the middle of a run, as on a full disk, gets one line."""
    try:
        yield
    except httpx.HTTPError as error:
        raise RunAbortedError.resumable(f"the Prefect server failed ({error_line(error)[:200]})") from error


def _reach_configured_api() -> str:
    from prefect import get_client

    url = redact(os.environ["PREFECT_API_URL"])
    with get_client(sync_client=True) as client:
        if error := client.api_healthcheck():
            raise InputError(
                f"cannot reach the Prefect server at {url} (PREFECT_API_URL): {redact(str(error))}"
            )
    return url.removesuffix("/").removesuffix("/api")


def _flush_prefect() -> None:
    """Send Prefect's queued events and logs while its server is there, or it waits for one at exit."""
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    for worker in (EventsWorker, APILogWorker):
        with contextlib.suppress(TimeoutError):
            worker.drain_all(timeout=2)
