"""Downloading: bounded retries, a list of servers that are down, and files that appear whole or not at all."""

import hashlib
import os
import re
import ssl
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeVar
from urllib.parse import urlsplit

from pdl_core.errors import InputError
from pdl_core.files import atomic_path

T = TypeVar("T")

RETRY_WAITS = (0.5, 2.0)
DOWN_SECONDS = 300
DEADLINE_SECONDS = 1800
# Evidence that a whole server is down: it is taken for down at two points in a row.
_OUTAGE_POINTS = {"unreachable": 2, "timeout": 1, "broken": 0}


class DownloadError(InputError):
    """A download failed. ``kind`` is unreachable, timeout, broken (worth another try) or refused (not)."""

    def __init__(self, message: str, kind: str = "refused") -> None:
        super().__init__(message)
        self.kind = kind


class _Outage(NamedTuple):
    points: int
    until: float
    message: str


_outages: dict[str, _Outage] = {}


def timeout_seconds() -> float:
    """How long a server may stay silent."""
    text = os.environ.get("PDLAB_DOWNLOAD_TIMEOUT") or "30"
    if not re.fullmatch(r"\d+(\.\d+)?", text) or not float(text):
        raise InputError(f"PDLAB_DOWNLOAD_TIMEOUT must be a positive number of seconds, not {text!r}")
    return float(text)


def host(url: str) -> str:
    """The host and port of an address, without credentials."""
    return urlsplit(url).netloc.rpartition("@")[2]


def cache_folders(folder: Path, server: str | None) -> tuple[Path, Path | None]:
    """A server's own folder, and the one that an earlier cache shared among the servers of its host."""
    if server is None:
        return folder, None
    address = urlsplit(server)
    shared = folder.with_name(re.sub(r"[^\w.-]", "_", f"{folder.name}-{address.hostname}"))
    digest = hashlib.sha256(f"{host(server).lower()}{address.path.rstrip('/')}".encode()).hexdigest()
    return shared.with_name(f"{shared.name}-{digest[:8]}"), shared


def cached(
    folder: Path,
    server: str | None,
    read: Callable[[Path], T | None],
    fetch: Callable[[Path], T],
    is_from_server: Callable[[T], bool] = lambda found: False,
) -> T:
    """``read`` from a server's cache folder; if that gives None, ``fetch`` into it.

    ``folder`` is that of the source's public server. Another may use the same ids for other data, so each
    address has a folder of its own beside it. An earlier cache has one folder for all servers of a host: it
    serves what ``is_from_server``, and anything while the server cannot be reached.
    """
    folder, shared = cache_folders(folder, server)
    if (found := read(folder)) is not None:
        return found
    earlier = None if shared is None else read(shared)
    if earlier is not None and is_from_server(earlier):
        return earlier
    try:
        return fetch(folder)
    except DownloadError as error:
        if earlier is None or error.kind not in ("unreachable", "timeout"):
            raise
        return earlier


def with_retries(server: str, attempt: Callable[[], T]) -> T:
    """Call ``attempt`` up to three times; once if the server failed last time; never while it is down."""
    if os.environ.get("PDLAB_OFFLINE", "").lower() not in ("", "0", "false"):
        raise DownloadError("it is not in the cache, and PDLAB_OFFLINE forbids downloads", "unreachable")
    outage = _outages.get(server)
    if outage is not None and time.monotonic() > outage.until:
        outage = None
    if outage is not None and outage.points >= 2:
        raise DownloadError(
            f"it is not in the cache and was not requested, since {outage.message}", "unreachable"
        )
    waits = [] if outage else list(RETRY_WAITS)
    _outages.pop(server, None)
    while True:
        try:
            return attempt()
        except DownloadError as error:
            message = f"{server} {error}"
            if error.kind != "refused":
                if waits:
                    time.sleep(waits.pop(0))
                    continue
                points = (outage.points if outage else 0) + _OUTAGE_POINTS[error.kind]
                _outages[server] = _Outage(points, time.monotonic() + DOWN_SECONDS, message)
            raise DownloadError(message, error.kind) from None


def explain(error: Exception) -> DownloadError:
    """Word an error of the requests library, whose own text can hold credentials."""
    from requests import ConnectTimeout, Timeout
    from requests.exceptions import SSLError
    from urllib3.exceptions import MaxRetryError, ReadTimeoutError

    if isinstance(error, SSLError):
        return _tls_failure(error)
    cause = error.args[0] if error.args else None
    if isinstance(error, ConnectTimeout) or isinstance(cause, MaxRetryError):
        return DownloadError("cannot be reached", "unreachable")
    if isinstance(error, Timeout) or isinstance(cause, ReadTimeoutError):
        return DownloadError("did not answer in time", "timeout")
    return DownloadError("broke off its reply", "broken")


def _tls_failure(error: Exception) -> DownloadError:
    cause: object = error
    while isinstance(cause, Exception) and cause.args and not isinstance(cause, ssl.SSLError):
        cause = getattr(cause, "reason", cause.args[0])  # requests and urllib3 each wrap it
    if isinstance(cause, ssl.SSLCertVerificationError):
        return DownloadError(
            f"has a TLS certificate that cannot be verified ({cause.verify_message}); if your network has an "
            "authority of its own, name its certificate file in REQUESTS_CA_BUNDLE"
        )
    return DownloadError("failed to keep up a TLS connection", "broken")


def download(url: str, folder: Path, server: str | None, place: str, read: Callable[[Path], T]) -> T:
    """``read`` the file at ``place`` in the cache (see `cached`), first downloading it unless it is readable.

    A download enters the cache only after ``read`` has accepted it.
    """

    def stored(own: Path) -> T | None:
        with suppress(InputError):  # damaged since it was downloaded
            return read(own / place) if (own / place).is_file() else None
        return None

    def attempt(own: Path) -> T:
        with atomic_path(own / place) as scratch:
            stream(url, scratch)
            try:
                return read(scratch)
            except InputError as error:
                raise DownloadError(f"sent a file that cannot be used: {error}", "broken") from None

    return cached(folder, server, stored, lambda own: with_retries(host(url), lambda: attempt(own)))


def stream(url: str, path: Path, query: dict[str, str] | None = None) -> None:
    """One attempt to write the bytes at ``url`` to ``path``."""
    import requests

    from pdl_core.data.reading.content import check_bytes

    deadline = time.monotonic() + DEADLINE_SECONDS
    try:
        with (
            requests.get(url, query, stream=True, timeout=timeout_seconds()) as reply,
            path.open("wb") as file,
        ):
            if (status := reply.status_code) != 200:
                raise DownloadError(
                    f"answered with an error page (status {status})",
                    "broken" if status in (408, 429) or status >= 500 else "refused",
                )
            for block in reply.iter_content(2**16):
                file.write(block)
                check_bytes(file.tell())
                if time.monotonic() > deadline:
                    raise DownloadError(f"had not sent the file after {DEADLINE_SECONDS // 60} minutes")
    except requests.RequestException as error:
        raise explain(error) from None
