"""Running flows and tasks so that they finish even when the Prefect server is absent or lost.

Prefect's client waits for minutes on a server that is gone, so each request is made from a thread that can be
abandoned. Tasks need no such care: they report to the server in the background.
"""

import contextlib
import importlib
import os
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextvars import Context, copy_context
from functools import wraps
from threading import Event
from typing import Any, TypeVar

from prefect import Flow, Task, get_client
from prefect.artifacts import create_link_artifact, create_markdown_artifact
from prefect.context import FlowRunContext, refresh_global_settings_context
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogHandler, APILogWorker
from prefect.runtime import flow_run
from prefect.settings import get_current_settings
from prefect.utilities.annotations import quote

from pdl_core.errors import InputError, error_line
from pdl_flows.services.servers import HOST, PREFECT_PORT, Server, prefect_server
from pdl_tasks.errors import RunAbortedError
from pdl_tasks.home import Home
from pdl_tasks.log import log
from pdl_tasks.processes import in_background, skip_exit_hooks
from pdl_tasks.redaction import public_source, redact
from pdl_tasks.reporting import Outcome
from pdl_tasks.store import Experiment
from pdl_tasks.tracking.publish import mlflow_link

T = TypeVar("T")
SILENT_SECONDS = 15
"""A server that has not answered for this long is given up."""
STOP_SECONDS = 5
"""How long a run that is stopped waits for Prefect to record that."""
_TICK_SECONDS = 0.25
_lost = Event()

_to_prefect = APILogHandler()
_to_prefect.addFilter(lambda _: flow_run.id is not None)
log.addHandler(_to_prefect)


def is_configured() -> bool:
    """Whether the user's settings name a Prefect server."""
    return bool(get_current_settings().api.url)


@contextlib.contextmanager
def prefect_api(
    home: Home, port: int = 0, *, with_ui: bool = False, preload: str | None = None
) -> Iterator[Server | None]:
    """Wait until the user's server answers, or else start one and point Prefect at it. Yields the one started.

    The module ``preload`` is imported while that server starts.
    """
    with contextlib.ExitStack() as stack:
        server = None
        if not is_configured():
            with home.create().lock("prefect"):  # two servers that set up one new database at once break it
                server = stack.enter_context(prefect_server(home, port, with_ui=with_ui))
                if preload:
                    importlib.import_module(preload)
                server.wait_until_ready()
            ui = server.url if with_ui else f"http://{HOST}:{PREFECT_PORT}"  # where pdlab ui --prefect serves
            os.environ.update(
                PREFECT_HOME=str(home.prefect), PREFECT_API_URL=f"{server.url}/api", PREFECT_UI_URL=ui
            )
            os.environ["NO_PROXY"] = ",".join(filter(None, [os.environ.get("NO_PROXY"), HOST]))
            os.environ.pop("PREFECT_PROFILE", None)
            refresh_global_settings_context()
        elif error := _health_error():
            kind = InputError if os.environ.get("PREFECT_API_URL") else RunAbortedError
            url = get_current_settings().api.url
            raise kind(redact(f"cannot reach the Prefect server at {url} (PREFECT_API_URL): {error}"))
        stack.callback(_flush)
        yield server


def ui_url() -> str:
    """The address of Prefect's UI."""
    return redact(str(get_current_settings().ui_url)).rstrip("/").removesuffix("/api")


def run_flow(flow: Flow[..., T], parameters: dict[str, Any], home: Home, *, start_server: bool) -> T:
    """Run a flow on the user's server, else on one of ours if ``start_server``, else without Prefect."""
    with contextlib.ExitStack() as stack:
        if start_server or is_configured():
            try:
                if not stack.enter_context(prefect_api(home, preload="distributed")):
                    log.info(f"Prefect UI: {ui_url()}")
            except RunAbortedError as error:
                log.warning(f"Going on without Prefect: {error}")
            else:
                return _run_recorded(flow, parameters)
        return flow.fn(**parameters)


def _run_recorded(flow: Flow[..., T], parameters: dict[str, Any]) -> T:
    """Prefect's engine opens and closes the flow run in another thread. The flow's code runs in this one."""
    opened: Future[Context] = Future()
    ended: Future[T] = Future()

    @wraps(flow.fn)
    def await_the_end(*_: Any, **__: Any) -> T:
        opened.set_result(copy_context())
        return ended.result()

    recorded = flow.with_options()
    recorded.fn = await_the_end
    engine = in_background(recorded, **{name: _redacted(value) for name, value in parameters.items()})
    try:
        _wait_unless_lost(opened, engine)
        if not opened.done():
            _give_up(engine)
        ended.set_result((opened.result() if opened.done() else Context()).run(flow.fn, **parameters))
    except Exception as error:
        ended.set_exception(error)
    except KeyboardInterrupt as stop:
        ended.set_exception(stop)
        if not wait([engine], STOP_SECONDS).done:
            skip_exit_hooks()
        raise
    _wait_unless_lost(engine)
    if engine.done() and engine.exception() not in (None, ended.exception()):
        _give_up(engine)
    return ended.result()


def _redacted(value: Any) -> Any:
    if isinstance(value, list):
        return [_redacted(item) for item in value]
    return public_source(value) if isinstance(value, str) else value


def call(task: Task[..., T], *arguments: Any) -> T:
    """Call a task; outside a flow run, as a plain function. Prefect does not copy or inspect quoted arguments."""
    return task(*map(quote, arguments)) if FlowRunContext.get() else task.fn(*arguments)


def call_each(task: Task[..., Any], items: Iterable[Any], *arguments: Any) -> None:
    """Start a task for each item as it comes, and wait for them all. One that fails does not stop the others."""
    if FlowRunContext.get():
        for future in [task.submit(quote(item), *map(quote, arguments)) for item in items]:
            future.wait()
    else:
        wait([in_background(task.fn, item, *arguments) for item in items])


def name_flow_run(experiment: str) -> None:
    """Name and tag the flow run after its experiment."""
    if (context := FlowRunContext.get()) and (run := context.flow_run):
        _request(context.client.update_flow_run, run.id, name=experiment, tags={*run.tags, experiment})


def publish(experiment: Experiment, outcome: Outcome) -> None:
    """Attach the report's summary and a link to MLflow to the flow run."""
    if FlowRunContext.get():
        _request(create_markdown_artifact, redact(outcome.markdown), "pdlab-summary", "Ranks and verdict")
        if not outcome.tracking_error and (link := mlflow_link(experiment)):
            _request(create_link_artifact, link, "The experiment in MLflow", "pdlab-mlflow")


def _request(function: Callable[..., object], *arguments: Any, **keywords: Any) -> None:
    if not _lost.is_set():
        _wait_unless_lost(request := in_background(function, *arguments, **keywords))
        if request.done() and request.exception():
            _give_up(request)


def _wait_unless_lost(*futures: Future[Any]) -> None:
    """Return when one of ``futures`` is done, or the server is given up."""
    while not wait(futures, 2, FIRST_COMPLETED).done and not _lost.is_set():
        if (reason := _health_error(patient=True)) and not any(future.done() for future in futures):
            _give_up(reason)


def _give_up(cause: Future[Any] | str) -> None:
    skip_exit_hooks()
    if not _lost.is_set():
        _lost.set()
        reason = cause if isinstance(cause, str) else error_line(cause.exception() or Exception())[:200]
        log.warning(f"The Prefect server was lost ({reason}); the results and the report do not need it")


def _health_error(patient: bool = False) -> str | None:
    """Why the server is of no use. With ``patient``, one that refuses may be restarting, and is asked again."""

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
    if any(worker.drain_all(timeout=2).not_done for worker in (EventsWorker, APILogWorker)):  # type: ignore[union-attr]
        skip_exit_hooks()
