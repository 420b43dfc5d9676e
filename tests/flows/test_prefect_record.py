"""What Prefect and Dask tell of a run, and the deployments that each release wrote."""

import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import requests

from pdl_flows.environment import DEFAULTS
from pdl_flows.services.servers import free_port

pytestmark = [pytest.mark.servers, pytest.mark.xdist_group("faults")]
DEPLOYMENTS = sorted((Path(__file__).parents[1] / "stored").glob("deployment-*"))
FLAKY = """import os, pathlib, warnings
from sklearn.linear_model import Ridge

class Flaky(Ridge):
    def fit(self, X, y):
        print("fitting with", os.environ["MY_TOKEN"])
        warnings.warn("few rows")
        if not (mark := pathlib.Path(os.environ["FITS"], "raised")).exists():
            mark.touch()
            raise ValueError("singular, says " + os.environ["MY_TOKEN"])
        return super().fit(X, y)
"""


def post(url, **body):
    reply = requests.post(url, json=body, timeout=60)
    reply.raise_for_status()
    return reply.json()


def find(url, kind, **filters):
    return post(f"{url}/{kind}/filter", **filters)


def ended_tasks(user, url, experiment, n_tasks):
    """The flow run that has the experiment's name and tag, and its task runs by name."""
    (run,) = find(
        url, "flow_runs", flow_runs={"name": {"any_": [experiment]}, "tags": {"all_": [experiment]}}
    )

    def ended():
        tasks = find(url, "task_runs", flow_runs={"id": {"any_": [run["id"]]}})
        return {task["name"]: task for task in tasks if task["end_time"]}

    user.wait_until(lambda: len(ended()) == n_tasks, 30)
    return run, ended()


def test_prefect_has_a_failed_folds_exception_line_prints_and_warnings(served_user, prefect_url):
    user = served_user
    (user.folder / "flaky.py").write_text(FLAKY)
    user.configure(name="one-fails", data=["a.csv"], models=["flaky:Flaky", "Ridge"])
    user.pdlab("run", "exp.yaml", status=1)
    run, tasks = ended_tasks(user, prefect_url, "one-fails", 4)
    failed = tasks.pop("a x flaky:Flaky")
    assert {name: task["state_type"] for name, task in tasks.items()} == dict.fromkeys(
        ["plan", "a x Ridge", "aggregate"], "COMPLETED"
    )
    assert run["state_type"] == failed["state_type"] == "FAILED"
    assert "1 of 3 folds failed" in failed["state"]["message"]
    assert "ValueError: singular, says *** (flaky.py, line 10)" in failed["state"]["message"]

    logs = find(prefect_url, "logs", logs={"flow_run_id": {"any_": [run["id"]]}})
    text = "\n".join(log["message"] for log in logs if log["task_run_id"] == failed["id"])
    assert 'flaky.py", line 10, in fit' in text and "NoneType" not in text
    assert text.count("fitting with ***") == text.count("UserWarning: few rows") == 3
    assert user.env["MY_TOKEN"] not in json.dumps([run, failed, logs])

    (link,) = find(
        prefect_url,
        "artifacts",
        artifacts={"key": {"any_": ["pdlab-mlflow"]}, "flow_run_id": {"any_": [run["id"]]}},
    )
    client, (result, _) = user.mlflow_runs("one-fails")
    assert f"/#/experiments/{result.info.experiment_id}" in link["data"]
    tags = [logged.data.tags for logged in client.search_runs([result.info.experiment_id])]
    assert any(tag.get("prefect.flow_run", "").endswith(run["id"]) for tag in tags)


def test_no_secret_of_a_data_address_or_a_parameter_reaches_prefect(served_user, prefect_url):
    user = served_user
    (user.folder / "leaky.py").write_text(
        "from sklearn.dummy import DummyRegressor\n"
        "class Leaky(DummyRegressor):\n"
        "    def __init__(self, dsn=None): self.dsn = dsn\n"
        "    def fit(self, X, y):\n"
        "        print(self.dsn)\n"
        "        raise OSError(self.dsn)\n"
    )
    models = [{"name": "leaky:Leaky", "params": {"dsn": "host=db key=Hush1hush"}}, "Ridge"]
    user.configure(name="hush", models=models, tracking={"enabled": False})
    server = f"http://me:Hush2hush@127.0.0.1:{free_port()}/Hush3hush?id=Hush4hush"  # nothing listens there
    user.pdlab("run", "exp.yaml", "--data", "a.csv", "--data", f"openml:7::server={server}", status=1)
    run, tasks = ended_tasks(user, prefect_url, "hush", 4)
    of_run = {"flow_run_id": {"any_": [run["id"]]}}
    logs, artifacts = (find(prefect_url, kind, **{kind: of_run}) for kind in ("logs", "artifacts"))
    everything = json.dumps([run, tasks, logs, artifacts])
    assert "openml:7" in everything and "OSError" in everything
    assert not re.findall(r".{40}Hush\d", everything)


def test_the_dashboard_names_the_folds_and_a_stopped_task_is_cancelled(served_user, prefect_url):
    user = served_user
    user.configure(name="stopped", data=["a.csv"], tracking={"enabled": False})
    user.hold_after(1)
    process = user.start("run", "exp.yaml")
    line = next(line for line in process.stdout if line.startswith("Dask dashboard"))
    (dashboard,) = re.findall(r"http://127\.0\.0\.1:\d+", line)
    user.wait_until(lambda: user.stored_folds("stopped") == 1 and len(user.fits()) == 2)
    assert "bokeh" in requests.get(f"{dashboard}/status", timeout=60).text.lower()
    stacks = requests.get(f"{dashboard}/info/main/workers.html", timeout=60).text
    worker = re.findall(r'href="[./]*(worker/[^"]+)"', stacks)[0]
    assert re.search(
        r"a x mine:Noted-repeat0-fold\d", requests.get(f"{dashboard}/info/{worker}", timeout=60).text
    )

    process.send_signal(signal.SIGINT)
    user.finish(process, status=130)
    run, tasks = ended_tasks(user, prefect_url, "stopped", 2)
    assert (run["state_type"], tasks["a x mine:Noted"]["state_type"]) == ("CRASHED", "CANCELLED")


@pytest.mark.parametrize("sample", DEPLOYMENTS, ids=lambda path: path.name)
def test_a_releases_deployment_gives_that_releases_scores(served_user, prefect_url, sample):
    stored = json.loads((sample / "deployment.json").read_text())
    flow = post(f"{prefect_url}/flows/", name=stored.pop("flow_name"))
    deployment = post(f"{prefect_url}/deployments/", flow_id=flow["id"], **stored)
    here = {"home": str(served_user.home)}  # a release stored an absolute path
    run = post(f"{prefect_url}/deployments/{deployment['id']}/create_flow_run", parameters=here)
    ran = subprocess.run(
        [sys.executable, "-P", "-m", "prefect", "flow-run", "execute", run["id"]],
        cwd=served_user.folder,
        env=served_user.env | DEFAULTS | {"PYTHONSAFEPATH": "1"},
        capture_output=True,
        text=True,
    )
    assert (served_user.home / "experiments/nightly/report/index.html").exists(), ran.stdout + ran.stderr
    then = pd.read_csv(sample / "scores.csv").set_index(["method", "fold"])["mae"]
    now = served_user.results("nightly")["mae"].droplevel(["dataset", "model", "repeat"])
    assert now.to_dict() == pytest.approx(then.to_dict(), rel=1e-6)
