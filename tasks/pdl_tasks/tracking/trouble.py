"""What the user is told when MLflow refuses, fails or stalls."""

import contextlib
import threading
from collections.abc import Iterator
from contextvars import copy_context

from pdl_core.errors import InputError, error_line
from pdl_tasks.log import log
from pdl_tasks.redaction import redact

STALL_SECONDS = 10


class TrackingError(InputError):
    """MLflow did not do what it was asked."""


def reason(error: BaseException) -> str:
    """The error's root cause, as one line without secrets."""
    if isinstance(error, TrackingError):
        return str(error)
    cause = error.__cause__ or error.__context__
    return reason(cause) if cause else redact(error_line(error))[:300]


@contextlib.contextmanager
def explained(uri: str) -> Iterator[None]:
    """Turn whatever MLflow's client raises in the block into a ``TrackingError`` of one line."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise TrackingError(f"MLflow at {redact(uri)} failed ({reason(error)})") from error


@contextlib.contextmanager
def watched(uri: str) -> Iterator[None]:
    """``explained``, and a warning if the block, a few requests, is slow to end."""
    line = f"MLflow at {uri} has not answered for {STALL_SECONDS} s. Results are kept without it."
    timer = threading.Timer(STALL_SECONDS, copy_context().run, [log.warning, line])
    timer.daemon = True
    timer.start()
    try:
        with explained(uri):
            yield
    finally:
        timer.cancel()
