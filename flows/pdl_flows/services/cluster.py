"""The Dask cluster of a run: a local one, an existing scheduler, or any cluster class."""

import contextlib
import logging
import os
import pkgutil
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import dask
from dask.system import CPU_COUNT
from dask.utils import parse_bytes
from distributed import Client, Future, LocalCluster, Security
from distributed.system import MEMORY_LIMIT

from pdl_conf.schema import ClusterConfig
from pdl_core import __version__
from pdl_core.errors import InputError, error_line
from pdl_flows.services.servers import HOST
from pdl_tasks.errors import RunAbortedError
from pdl_tasks.log import log
from pdl_tasks.processes import in_background
from pdl_tasks.redaction import redact, with_variables

logger = logging.getLogger(__name__)
CONNECT_SECONDS = 15
ANSWER_SECONDS = 10
QUIET_SECONDS = 4
"""How long to be without a worker before saying so."""
IDLE_SECONDS = 600
"""After which a Kubernetes cluster deletes itself. The other cluster classes have such a default of their own."""
_VERSION = "pdl_core:__version__"
_IGNORE_CTRL_C = "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)"
# A local cluster shares its cores with the folds, so Dask samples its own state rarely.
_FEW_WAKE_UPS = {
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.admin.system-monitor.interval": "5s",
    "distributed.admin.tick.interval": "1s",
    "distributed.worker.memory.monitor-interval": "2s",
    "distributed.worker.profile.enabled": False,
}


def local_memory(config: ClusterConfig) -> int:
    """The memory that a local cluster's folds share."""
    try:
        return parse_bytes(config.memory) if config.memory else int(0.8 * MEMORY_LIMIT)
    except ValueError as error:
        raise InputError(f"cluster.memory: {config.memory!r} is not a size such as 16GB") from error


def expected_workers(config: ClusterConfig) -> int | None:
    """How many folds will run at once, where the config says so."""
    if config.adapt:
        return config.adapt.maximum
    return config.workers or (None if config.scheduler or config.type else CPU_COUNT)


def check_cluster(config: ClusterConfig) -> None:
    """Raise ``InputError`` for what is wrong in the config itself. Starts nothing."""
    local_memory(config)
    _security(config)
    if config.type:
        _cluster_class(config.type)
        with_variables(config.args, "cluster.args")


@contextlib.contextmanager
def connect(config: ClusterConfig, budget_seconds: float | None = None) -> Iterator[Client]:
    """A client of a cluster whose workers have this pdlab. A cluster that this starts, it also stops."""
    with contextlib.ExitStack() as stack:
        where = f"scheduler {config.scheduler}" if config.scheduler else config.type or "the local cluster"
        slow_start = threading.Timer(QUIET_SECONDS, log.warning, [f"Waiting for {where} to start"])
        try:
            if config.type:  # some classes return only when their machines are up
                slow_start.start()
            cluster = config.scheduler or stack.enter_context(_start(config))
            client = Client(
                cluster, security=_security(config), timeout=CONNECT_SECONDS, set_as_default=False
            )
        except InputError:
            raise
        except Exception as error:
            raise InputError(redact(f"cannot use {where}: {error_line(error)}")) from None
        finally:
            slow_start.cancel()
        stack.callback(_close, client)
        # While its result is held, an adaptive cluster keeps a worker, and does not queue for one again.
        first_task = client.submit(int, pure=False)
        _wait_for_worker(
            first_task, config.wait_seconds, budget_seconds if config.scheduler or config.type else None
        )
        _check_versions(client)
        if not (config.scheduler or config.type):
            log.info(f"Dask dashboard: {client.dashboard_link}")
        yield client


@contextlib.contextmanager
def watching_workers(client: Client, config: ClusterConfig, abort: Callable[[str], None]) -> Iterator[None]:
    """Say so when the cluster has no worker or does not answer, and ``abort`` when that lasts too long."""
    over = threading.Event()
    limit = f"within {config.wait_seconds:g} s (cluster.wait_seconds)"

    def watch() -> None:
        checks_without = checks_unanswered = 0
        while not over.wait(QUIET_SECONDS):
            try:
                checks_without = 0 if client.nthreads(callback_timeout=ANSWER_SECONDS) else checks_without + 1
                checks_unanswered = 0
            except TimeoutError:
                checks_without, checks_unanswered = 0, checks_unanswered + 1
            except Exception:  # the dispatcher reports a lost scheduler
                continue
            if checks_without == 2:
                log.warning("No Dask worker is left; waiting for one")
            if checks_unanswered == 1:
                log.warning("The Dask scheduler does not answer; waiting for it")
            if (checks_without - 1) * QUIET_SECONDS >= config.wait_seconds:
                abort(f"no Dask worker came back {limit}")
            if checks_unanswered * (QUIET_SECONDS + ANSWER_SECONDS) >= config.wait_seconds:
                abort(f"the Dask scheduler did not answer {limit}")
                _close(client)  # which releases the threads that wait for its answers
                return

    if config.scheduler or config.type:  # the local cluster replaces its worker by itself
        in_background(watch)
    try:
        yield
    finally:
        over.set()


def _start(config: ClusterConfig) -> Any:
    if config.type is None:
        # One Dask worker whose threads each watch a fold process. It sees all the folds on this machine, so
        # it can run a large one alone.
        with dask.config.set(_FEW_WAKE_UPS):
            return LocalCluster(
                n_workers=1,
                threads_per_worker=expected_workers(config),
                memory_limit=local_memory(config),
                processes=True,
                host=HOST,
                dashboard_address=f"{HOST}:0",
                silence_logs=logging.CRITICAL,
                preload=[_IGNORE_CTRL_C],
            )
    cluster_class, idle = _cluster_class(config.type), "kubernetes.idle-timeout"
    with dask.config.set({idle: dask.config.get(idle, None) or IDLE_SECONDS}):
        cluster = cluster_class(**with_variables(config.args, "cluster.args"))
    try:
        if config.adapt:
            cluster.adapt(minimum=config.adapt.minimum, maximum=config.adapt.maximum)
        elif config.workers:
            cluster.scale(config.workers)
    except BaseException:
        cluster.close()
        raise
    return cluster


def _close(client: Client) -> None:
    try:
        client.close(timeout=3)
    except Exception:
        logger.warning("the Dask client did not close cleanly", exc_info=True)


def _cluster_class(path: str) -> Any:
    try:
        return pkgutil.resolve_name(path)
    except Exception as error:
        raise InputError(f"cluster.type {path!r} cannot be imported: {error}") from error


def _security(config: ClusterConfig) -> Security | None:
    if config.tls is None:
        return None
    files = {key: Path(path).expanduser() for key, path in config.tls.model_dump(exclude_none=True).items()}
    for key, path in files.items():
        if not os.path.isfile(path):  # noqa: PTH113  # Path.is_file raises on a pasted key
            raise InputError(f"cluster.tls.{key} is not the path of a file")
    return Security(
        tls_ca_file=str(files["ca_file"]),
        tls_client_cert=str(files["cert"]),
        tls_client_key=str(files["key"]) if "key" in files else None,
        require_encryption=True,
    )


def _wait_for_worker(first_task: Future, wait_seconds: float, budget_seconds: float | None) -> None:
    seconds = (
        wait_seconds if budget_seconds is None else min(wait_seconds, max(budget_seconds, QUIET_SECONDS))
    )
    try:
        first_task.result(timeout=min(QUIET_SECONDS, seconds))
    except TimeoutError:
        log.warning("Waiting for a Dask worker")
        try:
            first_task.result(timeout=max(0.1, seconds - QUIET_SECONDS))
        except TimeoutError:
            if seconds < wait_seconds:
                raise RunAbortedError("no Dask worker joined within the budget") from None
            raise InputError(f"no Dask worker joined within {seconds:g} s (cluster.wait_seconds)") from None


def _check_versions(client: Client) -> None:
    """Ask with a function of the standard library, which a process without pdlab can run too."""
    answers = client.run(pkgutil.resolve_name, _VERSION, on_error="return")
    found = {f"worker {address}": answer for address, answer in answers.items()}
    try:
        found["the scheduler"] = client.run_on_scheduler(pkgutil.resolve_name, _VERSION)
    except Exception as error:
        found["the scheduler"] = error
    for who, answer in found.items():
        if answer != __version__:
            has = f"has pdlab {answer}" if isinstance(answer, str) else f"has no pdlab ({error_line(answer)})"
            raise InputError(f"{who} {has}; install pdlab {__version__} on the scheduler and every worker")
