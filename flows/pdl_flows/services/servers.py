"""The Prefect and MLflow servers that pdlab starts for itself, on 127.0.0.1."""

import contextlib
import os
import re
import socket
import subprocess
import time
import urllib.request
from collections.abc import Mapping, Sequence
from http.client import HTTPException

from pdl_core.errors import InputError
from pdl_tasks.errors import RunAbortedError
from pdl_tasks.home import Home
from pdl_tasks.processes import GuardedProcess, python_module

HOST = "127.0.0.1"
PREFECT_PORT = 4200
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

    advice = ""
    """What to try when it does not start."""

    def __init__(
        self, home: Home, name: str, command: Sequence[str], port: int, health: str, env: Mapping[str, str]
    ) -> None:
        self.url = f"http://{HOST}:{port}"
        self._name, self._health = name, self.url + health
        self.log = home.create().logs / f"{name.lower()}-server.log"
        with self.log.open("wb") as log:
            self._child = GuardedProcess(
                command, env={**os.environ, **env}, stdout=log, stderr=subprocess.STDOUT, cwd=home.root
            )

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + STARTUP_SECONDS
        while self.alive and time.monotonic() < deadline:
            if self._answers():
                return
            time.sleep(0.1)
        raise RunAbortedError(f"the {self._name} server did not start; see {self.log}{self.advice}")

    @property
    def alive(self) -> bool:
        return self._child.process.poll() is None

    def is_lost(self) -> bool:
        """Whether it has died, or stays silent for half a minute."""
        for _ in range(6):
            if not self.alive or self._answers():
                return not self.alive
            time.sleep(1)
        return True

    def _answers(self) -> bool:
        with contextlib.suppress(OSError, HTTPException), _direct.open(self._health, timeout=5):
            return True
        return False

    def serve_until_stopped(self) -> None:
        self._child.process.wait()
        raise RunAbortedError(f"the {self._name} server stopped; see {self.log}")

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *_: object) -> None:
        self._child.stop(grace_seconds=3)


def prefect_server(home: Home, port: int = 0, *, with_ui: bool = False) -> Server:
    """Start a Prefect server on the home's database. Only one with a UI also schedules runs."""
    port = free_port(port)
    command = python_module("pdl_flows.services.prefect_process", HOST, str(port))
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
    if not any(
        re.fullmatch("PREFECT_(API|SERVER)_DATABASE_(CONNECTION_URL|DRIVER)", key) for key in os.environ
    ):
        # From the server's working folder: in a URL, a "?" in the home's path would end it.
        database = home.prefect.relative_to(home.root) / "prefect.db"
        env["PREFECT_SERVER_DATABASE_CONNECTION_URL"] = f"sqlite+aiosqlite:///{database}"
    server = Server(home, "Prefect", command, port, "/api/health", env)
    server.advice = f". If its database is damaged, delete {home.prefect}: it holds no results"
    return server


def mlflow_server(home: Home, port: int) -> Server:
    from pdl_tasks.tracking import tracking_uri  # It imports pandas, and every command imports this module.

    port = free_port(port)
    command = python_module("pdl_tasks.tracking.server", HOST, str(port), home.mlflow_artifacts.as_uri())
    env = {
        "MLFLOW_BACKEND_STORE_URI": tracking_uri(home),  # not an argument: it may hold a password
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "MLFLOW_ENABLE_AI_GATEWAY": "false",
        "MLFLOW_CONFIGURE_LOGGING": "true",
    }
    return Server(home, "MLflow", command, port, "/health", env)
