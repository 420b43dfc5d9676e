"""The ``openml`` client, in a process of its own.

The client keeps its settings in globals, configures the root logger, sets no time-out, and deletes its
cached copy when a download fails. So it works in a child process and a scratch folder. The child answers
one JSON request a line, serves every request of its parent, and ends when its input closes.
"""

import atexit
import configparser
import hashlib
import json
import os
import re
import subprocess
import sys
import threading
from contextlib import suppress
from functools import partialmethod
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from pdl_core.data.sources.network import (
    DEADLINE_SECONDS,
    DownloadError,
    explain,
    host,
    stream,
    timeout_seconds,
)
from pdl_core.errors import InputError

_DATABASE_BUSY = 107
_lock = threading.Lock()
_child: "subprocess.Popen[str] | None" = None


def ask(server: str | None, scratch: str, **request: Any) -> dict[str, Any]:
    """Make one attempt at ``dataset=ID``, ``task=ID`` or ``suite=ID``. Files arrive in the folder ``scratch``."""
    global _child
    line = json.dumps({"server": server, "scratch": scratch, "timeout": timeout_seconds(), **request})
    with _lock:
        if _child is None or _child.poll() is not None:
            _stop()
            _child = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=os.environ | {"OPENML_CACHE_DIR": scratch},
                text=True,
            )
        assert _child.stdin is not None and _child.stdout is not None
        deadline = threading.Timer(DEADLINE_SECONDS, _child.kill)
        deadline.start()
        answer = ""
        try:
            with suppress(OSError):
                print(line, file=_child.stdin, flush=True)
                answer = _child.stdout.readline()
        finally:
            deadline.cancel()
            if not answer:  # also on an interrupt, after which the next answer would be to this request
                _stop()
    if not answer:
        raise DownloadError(
            f"was not read: the openml client crashed or took over {DEADLINE_SECONDS // 60} minutes"
        )
    reply: dict[str, Any] = json.loads(answer)
    if "error" in reply:
        raise DownloadError(reply["error"], reply["kind"])
    return reply


@atexit.register
def _stop() -> None:
    global _child
    if _child is not None:
        with suppress(OSError), _child:
            _child.kill()
        _child = None


def configured_server() -> str | None:
    """The server in the client's configuration file, unless it is OpenML's own. Importing the client is slow."""
    folder = (
        Path(os.environ.get("XDG_CONFIG_HOME", "~/.config"), "openml")
        if sys.platform == "linux"
        else Path("~/.openml")
    )
    settings = configparser.RawConfigParser()
    with suppress(OSError, UnicodeError, configparser.Error):
        settings.read_string("[DEFAULT]\n" + (folder.expanduser() / "config").read_text())
    server = settings.defaults().get("server")
    return server if server and not may_get_key(server, "https://openml.org") else None


def may_get_key(url: str, server: str) -> bool:
    """Whether ``url`` is on the server that an API key belongs to: the same scheme, host and port.

    OpenML itself answers under openml.org, www.openml.org and api.openml.org, which count as one host.
    """

    def origin(address: str) -> tuple[str, str]:
        return urlsplit(address).scheme, re.sub(r"^(www|api)[.](?=openml[.]org$)", "", host(address).lower())

    return origin(url) == origin(server)


def _serve() -> None:
    answers, sys.stdout = sys.stdout, sys.stderr
    import openml
    import requests

    configured, key, send = openml.config.server, openml.config.apikey, requests.Session.request
    openml.config.set_retry_policy("human", 1)  # the parent retries
    for line in sys.stdin:
        request = json.loads(line)
        openml.config.server = request["server"] or configured
        openml.config.apikey = key if openml.config.server == configured else ""  # The key is that server's.
        openml.config.set_root_cache_directory(request["scratch"])
        os.environ["PDLAB_DOWNLOAD_TIMEOUT"] = f"{request['timeout']:f}"
        requests.Session.request = partialmethod(send, timeout=request["timeout"])  # type: ignore[assignment, method-assign]
        try:
            reply = _answer(request, Path(request["scratch"]) / "file")
            reply["host"] = host(openml.config.server)
        except Exception as error:
            failure = _explain(error)
            reply = {"error": str(failure), "kind": failure.kind}
        print(json.dumps(reply), file=answers, flush=True)


def _answer(request: dict[str, Any], file: Path) -> dict[str, Any]:
    if "suite" in request:
        return _suite(request["suite"])
    facts = _task(request["task"], file) if "task" in request else _dataset(request["dataset"], file)
    return {"file": str(file), **facts}


def _download(url: str, file: Path) -> None:
    """The client would decode the file and check that text, which fails for any encoding but UTF-8."""
    import openml

    key = openml.config.apikey if may_get_key(url, openml.config.server) else ""
    stream(url, file, {"api_key": key} if key else None)


def _dataset(dataset_id: int, file: Path) -> dict[str, Any]:
    """The ARFF file, because it has a checksum; the client fetches Parquet unchecked over plain HTTP."""
    import openml

    dataset = openml.datasets.get_dataset(dataset_id, download_data=False)
    _download(str(dataset.url), file)
    checksum = hashlib.md5(file.read_bytes(), usedforsecurity=False).hexdigest()
    if dataset.md5_checksum not in (None, checksum):
        raise DownloadError("sent a file that does not match its checksum", "broken")
    declared = [dataset.row_id_attribute, *(dataset.ignore_attribute or [])]
    return {
        "name": dataset.name,
        "target": dataset.default_target_attribute,
        "ignored": [name for name in declared if name],
    }


def _task(task_id: int, file: Path) -> dict[str, Any]:
    """The file holds the task's splits."""
    import openml

    task = openml.tasks.get_task(task_id, download_data=False)
    if not isinstance(task, openml.tasks.OpenMLRegressionTask):
        raise DownloadError(f"has this as a task of {task.task_type}, not of regression")
    _download(str(task.estimation_procedure["data_splits_url"]), file)
    return {"dataset": task.dataset_id, "target": task.target_name}


def _suite(suite_id: str) -> dict[str, Any]:
    """Each dataset's id, name, rows, and features without the target; None where OpenML does not say."""
    import openml
    import pandas as pd

    ids = sorted(set(openml.study.get_suite(suite_id).data or []))
    known: dict[int, Any] = {}
    for start in range(0, len(ids), 100):  # the ids go into the address, whose length is limited
        listed = openml.datasets.list_datasets(
            ids[start : start + 100], status="all", output_format="dataframe"
        )
        known |= listed.to_dict("index")
    members = []
    for dataset_id in ids:
        facts = known.get(dataset_id, {})
        rows, columns = facts.get("NumberOfInstances"), facts.get("NumberOfFeatures")
        sizes = [None, None] if pd.isna(rows) or pd.isna(columns) else [int(rows), int(columns) - 1]
        members.append([dataset_id, facts.get("name"), *sizes])
    return {"members": members}


def _explain(error: Exception) -> DownloadError:
    import requests
    from openml import exceptions

    if isinstance(error, DownloadError):
        return error
    if isinstance(error, InputError):
        return DownloadError(f"sent too much: {error}")
    if isinstance(error, requests.RequestException):
        return explain(error)
    if isinstance(error, exceptions.OpenMLServerException):
        reason = " ".join(error.message.removesuffix(" - None").split())[:200]
        return DownloadError(
            f"answered: {reason} (code {error.code})", "broken" if error.code == _DATABASE_BUSY else "refused"
        )
    if isinstance(error, exceptions.OpenMLPrivateDatasetError | exceptions.OpenMLNotAuthorizedError):
        return DownloadError(
            "grants no access to it; set this server and its API key in the openml client's configuration"
        )
    return DownloadError(f"sent an error page or a malformed reply ({type(error).__name__})", "broken")


if __name__ == "__main__":
    _serve()
