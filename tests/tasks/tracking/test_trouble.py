"""MLflow's real client against a server that refuses or stalls."""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from pdl_core.errors import InputError
from pdl_tasks.tracking import check_tracking, open_experiment, trouble
from pdl_tasks.tracking.connection import open_client


@pytest.fixture
def server(lab, monkeypatch):
    """Answers every request with ``server.reply``, a status and a body, or never if that is None."""
    released = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if server.reply is None:
                released.wait()
                return
            self.send_response(server.reply[0])
            self.end_headers()
            self.wfile.write(server.reply[1].encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:hunter2-login@127.0.0.1:{server.server_port}")
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        yield server
        released.set()
        server.shutdown()


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        ((401, "You are not authenticated."), "401 != 200. Response body: 'You are not authenticated."),
        ((401, json.dumps({"error_code": "UNAUTHENTICATED", "message": "no"})), "UNAUTHENTICATED"),
        ((401, json.dumps({"detail": "token expired"})), "token expired"),
        ((403, "Invalid Host header"), "Invalid Host header"),
        ((200, "<html>\nSign in\n</html>"), "not in a valid JSON format"),
    ],
)
def test_a_refusal_is_one_line(lab, server, reply, words):
    server.reply = reply
    with pytest.raises(InputError) as caught:
        open_experiment(lab.home, "lab")
    line = str(caught.value)
    assert words in line and "\n" not in line and "hunter2" not in line


def test_a_stall_is_told_while_it_lasts_and_the_report_is_still_written(lab, server, monkeypatch, caplog):
    assert trouble.STALL_SECONDS < 15
    monkeypatch.setattr(trouble, "STALL_SECONDS", 0.2)
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "1")
    server.reply = None
    lab.run(methods=["plain"])
    assert "timed out" in lab.catch_up()
    told = " ".join(record.getMessage() for record in caplog.records if record.name == "pdlab")
    assert "has not answered for" in told and "hunter2" not in told
    outcome = lab.summarise()
    assert "timed out" in outcome.tracking_error and outcome.page.exists()


def test_artifacts_on_s3_without_boto3_are_refused_at_the_start(lab, monkeypatch):
    monkeypatch.setenv(
        "MLFLOW_TRACKING_URI", f"sqlite:///{lab.home.mlflow_db.rename(lab.folder / 'shared.db')}"
    )
    open_client(lab.home).create_experiment("lab", "s3://bucket/runs")
    monkeypatch.setitem(sys.modules, "boto3", None)
    check_tracking(lab.home, "on-disk")
    with pytest.raises(InputError, match="needs boto3: install pdlab"):
        check_tracking(lab.home, "lab")
