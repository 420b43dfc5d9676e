"""What the user is told when MLflow refuses, fails or stalls."""

import contextlib
import re
import sys
import threading
from collections.abc import Iterator

from pdl_core.errors import InputError, error_line
from pdl_tasks.redaction import redact

STALL_SECONDS = 10
NEEDS_BOTO3 = "its artifacts go straight to S3, which needs boto3: install pdlab with the extra s3, pdlab[s3]"
_LOGIN = "set MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, or MLFLOW_TRACKING_TOKEN"
_REFUSALS = {
    "401": f"refused the login (401): {_LOGIN}",
    "403": "refused the request (403): check the account's permissions, and the server's --allowed-hosts",
}


class TrackingError(InputError):
    """MLflow did not do what it was asked. ``lasting`` says that another try just now would be in vain."""

    def __init__(self, message: str, lasting: bool = False) -> None:
        super().__init__(redact(message))
        self.lasting = lasting


def reason(error: Exception) -> str:
    """Why MLflow is behind the store, as one line without secrets."""
    return str(error) if isinstance(error, TrackingError) else redact(error_line(error))


def tell(text: str) -> None:
    """Write a line to standard error, above the progress bar if there is one."""
    print(redact(text), file=sys.stderr, flush=True)


@contextlib.contextmanager
def explained(uri: str) -> Iterator[None]:
    """Turn whatever MLflow's client raises in the block into a ``TrackingError`` of one line."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause, lasting = _diagnose(error)
        raise TrackingError(f"MLflow at {uri} {cause}", lasting) from error


@contextlib.contextmanager
def watched(uri: str) -> Iterator[None]:
    """``explained``, and a line on standard error if the block, a few requests, is slow to end."""
    line = (
        f"MLflow at {uri} has not answered for {STALL_SECONDS} s; still waiting. Results are kept without it."
    )
    done = threading.Event()

    def watch() -> None:
        if not any(
            done.wait(STALL_SECONDS / 10) for _ in range(10)
        ):  # in steps: our own suspension is no stall
            tell(line)

    threading.Thread(target=watch, name="mlflow-watch", daemon=True).start()
    try:
        with explained(uri):
            yield
    finally:
        done.set()


def _diagnose(error: Exception) -> tuple[str, bool]:
    if isinstance(error, ModuleNotFoundError) and error.name in ("boto3", "botocore"):
        return f"cannot be used: {NEEDS_BOTO3}", True
    if type(error).__module__.startswith("boto"):
        answer = error_line(error).rpartition("An error occurred ")[
            2
        ]  # an upload's error starts with two paths
        return f"keeps its artifacts on S3, which failed: {answer[:300]}", False
    text = str(error)
    if (status := _status(error)) in _REFUSALS:
        return _REFUSALS[status], True
    if "timed out" in text or "timeout exception" in text:
        return "did not answer in time", True
    if "NewConnectionError" in text or "NameResolutionError" in text:
        return "cannot be reached", False
    return f"failed ({error_line(error)[:300]})", False


def _status(error: Exception) -> str:
    """MLflow gives the HTTP status in the text if the reply is not its own, and else as a named code."""
    if found := re.search(r"error code (\d{3}) != 200|^(\d{3}) Client Error", str(error)):
        return found[1] or found[2]
    return {"UNAUTHENTICATED": "401", "PERMISSION_DENIED": "403"}.get(getattr(error, "error_code", ""), "")
