"""Runs with their home, or MLflow's artifacts, on S3. Needs SeaweedFS, a real S3 server: ``weed`` on the PATH."""

import contextlib
import io
import shutil
import signal
import subprocess
import sys
import time
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
import yaml
from prefect.client.orchestration import SyncPrefectClient

from pdl_flows.environment import DEFAULTS
from pdl_flows.services.servers import free_port
from tests.support.seaweed import SECRET, client_of, seaweed
from tests.support.webhook import Webhook

pytestmark = [
    pytest.mark.servers,
    pytest.mark.skipif(not shutil.which("weed"), reason="weed is not on the PATH"),
]


@pytest.fixture
def s3(served_user):
    """A client of an S3 server that has the bucket ``runs``. The user's environment names it."""
    user = served_user
    (folder := user.folder / "s3").mkdir()
    with seaweed(folder) as variables:
        user.env = {
            name: value for name, value in user.env.items() if not name.startswith("AWS_")
        } | variables
        yield client_of(variables)


def test_a_run_with_artifacts_on_s3_gives_the_local_scores(served_user, s3):
    user, port = served_user, free_port()
    uri, name = f"http://127.0.0.1:{port}", "/Users/me@example.org/pdl"
    store = {"MLFLOW_BACKEND_STORE_URI": "sqlite:///remote.db"}
    user.serve("pdl_tasks.tracking.server", "127.0.0.1", port, "s3://runs/mlflow", **store)
    user.configure(methods=["plain", "pdr-L2"], tracking={"enabled": False})
    user.pdlab("run", "exp.yaml")
    local = user.results()["mae"]
    shutil.rmtree(user.home)  # or the next run would copy its results
    user.wait_until(lambda: user.answers(f"{uri}/health"))
    user.configure(methods=["plain", "pdr-L2"], tracking={"experiment": name})
    user.env |= {"MLFLOW_TRACKING_URI": uri, "AWS_SECRET_ACCESS_KEY": "a-mistyped-secret"}
    refused = user.pdlab("run", "exp.yaml")[1]
    assert "MLflow is behind" in refused and "SignatureDoesNotMatch" in refused

    user.env["AWS_SECRET_ACCESS_KEY"] = SECRET
    assert "behind" not in user.pdlab("run", "exp.yaml")[1]

    pd.testing.assert_series_equal(user.results()["mae"], local)
    runs = user.mlflow_runs(name, uri)[1]
    assert [run.info.status for run in runs] == 4 * ["FINISHED"]
    for run in runs:
        key = f"{run.info.artifact_uri.removeprefix('s3://runs/')}/predictions.csv"
        table = pd.read_csv(io.BytesIO(s3.get_object(Bucket="runs", Key=key)["Body"].read()))
        errors = (table["prediction"] - table["truth"]).abs().groupby(table["fold"]).mean()
        arm = tuple(run.data.params[part] for part in ("dataset", "model", "method"))
        assert list(errors) == pytest.approx(list(local[arm]))
    assert not (user.home / "mlartifacts").exists()
    assert (
        not user.files_with(SECRET)
        and SECRET.encode() not in (user.folder / "servers" / "remote.db").read_bytes()
    )


def test_three_nights_on_a_work_pool_each_from_an_empty_disk(served_user, s3, prefect_url):
    """The deployments of prefect.yaml: killed halfway, resumed, and then with worse data."""
    user, mlflow, dask = served_user, f"http://127.0.0.1:{free_port()}", f"tcp://127.0.0.1:{free_port()}"
    store = {"MLFLOW_BACKEND_STORE_URI": "sqlite:///remote.db"}
    user.serve("pdl_tasks.tracking.server", "127.0.0.1", mlflow.split(":")[2], "s3://runs/mlflow", **store)
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    user.serve("dask", "scheduler", "--port", dask.split(":")[2], *loopback)
    user.serve("dask", "worker", dask, "--nthreads", 1, "--no-nanny", *loopback, cwd="dask")
    user.configure(tracking={"enabled": False}, cluster={"scheduler": dask})
    user.pdlab("run", "exp.yaml")
    n_local_fits = len(user.fits())

    def prefect(*arguments, cwd=user.folder, **env):
        command = [sys.executable, "-P", "-m", "prefect", "--no-prompt", *arguments]
        ran = subprocess.run(command, cwd=cwd, env=user.env | DEFAULTS | env, capture_output=True, text=True)
        assert ran.returncode == 0, ran.stdout + ran.stderr

    def night(deployment):
        """Start a flow run on a machine with an empty disk. Returns a function that gives its state."""
        shutil.rmtree(user.folder / "cache", ignore_errors=True)
        found = client.read_deployment_by_name(f"pdlab-benchmark/{deployment}")
        run = client.create_flow_run_from_deployment(found.id)
        return lambda: client.read_flow_run(run.id).state_type.value

    def finish(state):
        user.wait_until(
            lambda: time.sleep(1) or state() in ("COMPLETED", "FAILED", "CRASHED")
        )  # spare the server
        assert state() == "COMPLETED", (user.folder / "worker" / "output.log").read_text()

    def start_worker():
        options = ["--pool", "pdlab-process", "--type", "process"]
        settings = {"XDG_CACHE_HOME": str(user.folder / "cache"), "PREFECT_WORKER_QUERY_SECONDS": "1"}
        return user.serve("prefect", "worker", "start", *options, cwd="worker", TEST_NIGHT="1", **settings)

    def stored(key):
        return s3.get_object(Bucket="runs", Key=f"home/experiments/nightly/{key}")["Body"].read()

    def n_stored_folds():
        found = s3.list_objects_v2(Bucket="runs", Prefix="home/experiments/nightly/bundles/").get(
            "Contents", []
        )
        bundles = (io.BytesIO(stored(f"bundles/{Path(one['Key']).name}")) for one in found)
        return sum(len(zipfile.ZipFile(bundle).namelist()) for bundle in bundles)

    with Webhook() as webhook, SyncPrefectClient(prefect_url) as client:
        user.configure(cluster={"scheduler": dask}, alerts={"notify": [webhook.address]})
        (inputs := user.folder / "repository" / "examples" / "deploy").mkdir(parents=True)
        for name in ("a.csv", "b.csv", "mine.py", "exp.yaml"):
            copy = shutil.copy(user.folder / name, inputs / name.replace("exp", "nightly"))
            s3.upload_file(str(copy), "runs", f"input/{copy.name}")
        git = [
            "git",
            "-C",
            user.folder / "repository",
            "-c",
            "user.name=me",
            "-c",
            "user.email=me@example.org",
        ]
        for words in (["init"], ["add", "."], ["commit", "-m", "Add the config"]):
            subprocess.run([*git, *words], check=True, capture_output=True)
        text = (Path(__file__).parents[2] / "prefect.yaml").read_text().replace("example-bucket", "runs")
        text = text.replace("https://git.example.com/pdlab.git", (user.folder / "repository").as_uri())
        settings = yaml.safe_load(text.replace("https://mlflow.example.com", mlflow))
        from_git, from_bucket, _ = settings["deployments"]
        from_bucket["work_pool"] = from_git["work_pool"]
        deployments = [one | {"schedules": []} for one in (from_git, from_bucket)]
        (user.folder / "prefect.yaml").write_text(yaml.safe_dump({"deployments": deployments}))
        prefect("work-pool", "create", "pdlab-process", "--type", "process")
        prefect("deploy", "--all")

        user.hold_after(n_local_fits + 3)
        start_worker()
        night("nightly")
        user.wait_until(lambda: n_stored_folds() == 3)
        machine = [process for process in user.processes() if "TEST_NIGHT" in process.environ()]
        for number in (signal.SIGSTOP, signal.SIGKILL):  # all at once, as when the machine goes
            for process in machine:
                with contextlib.suppress(psutil.Error):
                    process.send_signal(number)
        user.release()

        start_worker()
        state = night("nightly")
        user.wait_until(lambda: state() not in ("SCHEDULED", "PENDING"))
        n_fits = len(user.fits())
        finish(state)
        results = pd.read_parquet(io.BytesIO(stored("results.parquet")))
        assert list(results["mae"]) == list(user.results()["mae"])
        assert len(user.fits()) - n_fits == 3
        assert ["was killed" in message["message"] for message in webhook.messages] == [True]

        table = pd.read_csv(user.folder / "a.csv")
        table["target"] += np.random.default_rng(0).normal(size=len(table))
        s3.put_object(Bucket="runs", Key="input/a.csv", Body=table.to_csv(index=False).encode())
        finish(night("nightly-docker"))
        (_, alert) = webhook.messages
        assert alert["title"] == "pdlab nightly: 1 regression"
        assert "s3://runs/home/experiments/nightly/report/index.html" in alert["message"]

    user.env["XDG_CACHE_HOME"] = str(user.folder / "laptop")
    assert (
        "1 regression" in user.pdlab("status", "nightly", "--check", "--home", "s3://runs/home", status=1)[0]
    )
    user.pdlab("status", "nightly", "--accept", "--check", "--home", "s3://runs/home")
    assert b"against the accepted baseline" not in stored("report/index.html")
    active = [run for run in user.mlflow_runs("nightly", mlflow)[1] if run.info.lifecycle_stage == "active"]
    assert [run.info.status for run in active] == 2 * ["FINISHED"]
