import json
import signal
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest

from pdl_flows.services.servers import free_port

pytestmark = pytest.mark.servers


def test_a_schedule_fires_twice_from_an_installed_wheel(user):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", user.folder]
    subprocess.run(build, cwd=Path(__file__).parents[2], check=True, capture_output=True)
    (wheel,) = user.folder.glob("*.whl")
    install = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-index",
        "--target",
        user.folder / "site",
    ]
    subprocess.run([*install, wheel], check=True, capture_output=True)
    user.env["PYTHONPATH"] = str(user.folder / "site")
    where = [sys.executable, "-P", "-c", "import pdl_flows; print(pdl_flows.__file__)"]
    assert str(user.folder / "site") in subprocess.check_output(where, env=user.env, text=True)

    port = free_port()

    def post(path, body):
        url, headers = f"http://127.0.0.1:{port}/api/{path}", {"Content-Type": "application/json"}
        with urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)) as reply:
            return json.load(reply)

    def completed():
        query = {"flows": {"name": {"any_": ["pdlab-benchmark"]}}, "sort": "START_TIME_ASC"}
        return post("flow_runs/filter", query | {"flow_runs": {"state": {"type": {"any_": ["COMPLETED"]}}}})

    user.configure(tracking={"enabled": False})
    serving = user.start("schedule", "exp.yaml", "--interval", "10s", "--port", port)
    assert f"http://127.0.0.1:{port}" in serving.stdout.readline()
    user.wait_until(lambda: len(completed()) >= 2)
    first, second = completed()[:2]
    assert first["end_time"] <= second["start_time"]
    assert len(user.fits()) == 6  # the second run found everything done
    assert (user.home / "experiments/exp/report/index.html").exists()
    (deployment,) = post("deployments/filter", {})
    assert {"config", "models", "folds"} <= set(deployment["parameter_openapi_schema"]["properties"])

    serving.send_signal(signal.SIGTERM)
    user.finish(serving)
    user.wait_until(lambda: not user.processes(), 10)
    last = json.loads((user.home / "experiments/exp/history/last-run.json").read_text())
    assert last["schedule"]["seconds"] == 10 and last["schedule"]["config"].endswith("exp.yaml")
