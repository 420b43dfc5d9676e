import json
import queue
import shutil
import signal
import subprocess
import time
import urllib.request

import dask
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

from pdl_conf.schema import ClusterConfig
from pdl_core.errors import InputError
from pdl_flows.services.cluster import connect, watching_workers
from pdl_flows.services.servers import free_port
from pdl_tasks.execution import dataset_cache
from pdl_tasks.log import log

pytestmark = [pytest.mark.servers, pytest.mark.xdist_group("remote")]
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


def start_cluster(user, n_workers, *options, protocol="tcp", **worker_env):
    port = free_port()
    address = f"{protocol}://127.0.0.1:{port}"
    servers = [user.serve("dask", "scheduler", "--port", port, "--protocol", protocol, *LOOPBACK, *options)]
    for n in range(n_workers):
        worker = ["worker", address, "--nthreads", 1, "--no-nanny", *LOOPBACK, *options]
        servers.append(user.serve("dask", *worker, cwd=f"worker{n}", **worker_env))
    return address, servers


def test_separate_servers_and_an_mlflow_outage_give_the_local_scores(served_user, prefect_url):
    user, port = served_user, free_port()
    uri = f"http://127.0.0.1:{port}"
    command = ["pdl_tasks.tracking.server", "127.0.0.1", port, (user.folder / "artifacts").as_uri()]

    def start_mlflow():
        server = user.serve(*command, MLFLOW_BACKEND_STORE_URI="sqlite:///remote.db")
        user.wait_until(lambda: user.answers(f"{uri}/health"))
        return server

    mlflow = start_mlflow()
    address, _servers = start_cluster(user, 2)
    models = ["mine:Noted", {"name": "ExtraTree", "methods": ["plain", "pdr-L2"]}]
    user.configure(models=models, tracking={"enabled": False})
    user.pdlab("run", "exp.yaml")
    local = user.results()["mae"]
    shutil.rmtree(user.home)  # or the next run would copy its results

    user.configure(models=models)
    user.env["MLFLOW_TRACKING_URI"] = f"http://me:pass-in-the-uri@127.0.0.1:{port}"
    user.hold_after(6 + 3)
    run = user.start("run", "exp.yaml", "--scheduler", address)
    user.wait_until(
        lambda: len(user.fits()) > 9 and user.answers(f"{uri}/api/2.0/mlflow/experiments/get?experiment_id=1")
    )
    mlflow.stop()
    user.release()
    out, err = user.finish(run)
    assert "MLflow is behind" in err
    assert "pass-in-the-uri" not in out + err and user.files_with("pass-in-the-uri") == []
    pd.testing.assert_series_equal(user.results()["mae"], local, check_exact=True)
    assert not (user.home / "mlflow.db").exists()

    mlflow = start_mlflow()
    assert user.pdlab("report", "exp")[1] == ""
    client, runs = user.mlflow_runs(uri=uri)
    assert len(runs) == 6 and {run.info.status for run in runs} == {"FINISHED"}
    assert all(len(client.get_metric_history(run.info.run_id, "fold_mae")) == 3 for run in runs)
    assert "predictions.csv" in [file.path for file in client.list_artifacts(runs[0].info.run_id)]

    query = json.dumps({"task_runs": {"name": {"any_": ["a x ExtraTree"]}}}).encode()
    request = urllib.request.Request(
        f"{prefect_url}/task_runs/filter", query, {"Content-Type": "application/json"}
    )
    with urllib.request.urlopen(request) as reply:
        assert len(json.load(reply)) >= 2


@pytest.mark.parametrize(
    ("package", "message"),
    [("__version__ = '0.0.1'", "has pdlab 0.0.1"), ("raise ModuleNotFoundError('pdl_core')", "has no pdlab")],
)
def test_a_worker_with_another_pdlab_or_none_is_refused_over_tls(user, package, message):
    (user.folder / "other" / "pdl_core").mkdir(parents=True)
    (user.folder / "other" / "pdl_core" / "__init__.py").write_text(package)
    cert, key = str(user.folder / "cert.pem"), str(user.folder / "key.pem")
    request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=localhost"]
    subprocess.run([*request, "-keyout", key, "-out", cert], check=True, capture_output=True)
    tls = ["--tls-ca-file", cert, "--tls-cert", cert, "--tls-key", key]
    address, _servers = start_cluster(user, 1, *tls, protocol="tls", PYTHONPATH=str(user.folder / "other"))
    config = ClusterConfig(scheduler=address, tls={"ca_file": cert, "cert": cert, "key": key})
    with pytest.raises(InputError, match=f"worker tls://127.0.0.1:.* {message}"), connect(config):
        pass


def test_any_cluster_class_is_built_with_its_arguments_and_adapts_from_zero(monkeypatch):
    monkeypatch.setenv("CLUSTER_NAME", "from-the-environment")
    args = {"n_workers": 0, "processes": False, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    args |= {"protocol": "tcp", "name": "${CLUSTER_NAME}"}
    with connect(ClusterConfig(type="distributed:LocalCluster", args=args, adapt={"maximum": 2})) as client:
        assert isinstance(client.cluster, LocalCluster) and client.cluster.name == "from-the-environment"
        assert client.submit(sum, [1, 2]).result() == 3


def test_a_cluster_class_is_built_with_an_idle_timeout_for_kubernetes(monkeypatch):
    seen = []

    def cluster_class():
        seen.append(dask.config.get("kubernetes.idle-timeout"))
        raise OSError("no cluster here")

    monkeypatch.setattr("pdl_flows.services.cluster._cluster_class", lambda _: cluster_class)
    for users_setting in (None, 90):
        with (
            dask.config.set({"kubernetes.idle-timeout": users_setting}),
            pytest.raises(InputError),
            connect(ClusterConfig(type="any:Cluster")),
        ):
            pass
    assert seen == [600, 90]


def test_a_cluster_that_cannot_be_built_is_named_without_its_secrets():
    config = ClusterConfig(type="ipaddress:ip_address", args={"address": {"password": "open-sesame"}})
    with pytest.raises(InputError, match=r"cannot use ipaddress:ip_address.*\*\*\*"), connect(config):
        pass


def test_a_lost_scheduler_stops_the_run_with_its_folds_kept(served_user):
    user = served_user
    user.env["DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT"] = "2s"
    address, (scheduler, _worker) = start_cluster(user, 1)
    user.configure(tracking={"enabled": False})
    user.hold_after(2)
    run = user.start("run", "exp.yaml", "--scheduler", address)
    user.wait_until(lambda: user.stored_folds() == 2)
    scheduler.stop()
    _, err = user.finish(run, status=1)
    assert "scheduler was lost" in err and len(err.splitlines()) == 1
    assert list(user.results()["status"]) == ["ok", "ok"]


def test_a_frozen_scheduler_is_announced_and_then_given_up(served_user):
    user = served_user
    address, (scheduler, _worker) = start_cluster(user, 1)
    with Client(address, timeout=120) as client:
        client.wait_for_workers(1)
    user.configure(tracking={"enabled": False}, cluster={"scheduler": address, "wait_seconds": 14})
    user.hold_after(2)
    run = user.start("run", "exp.yaml")
    user.wait_until(lambda: user.stored_folds() == 2)
    scheduler.process.send_signal(signal.SIGSTOP)
    _, err = user.finish(run, status=1)
    assert "does not answer" in err and "did not answer within 14 s" in err
    assert list(user.results()["status"]) == ["ok", "ok"]


def test_a_cluster_without_workers_is_announced_and_then_given_up(monkeypatch, caplog):
    monkeypatch.setattr("pdl_flows.services.cluster.QUIET_SECONDS", 0.1)
    monkeypatch.setattr(log, "handlers", [caplog.handler])
    monkeypatch.setattr(log, "propagate", False)
    options = {"processes": False, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with LocalCluster(n_workers=0, **options) as cluster:
        config = ClusterConfig(scheduler=cluster.scheduler_address, wait_seconds=1)
        with pytest.raises(InputError, match="no Dask worker joined within 1 s"), connect(config):
            pass
        assert "Waiting for a Dask worker" in caplog.messages

        reasons = queue.SimpleQueue()
        with cluster.get_client() as client, watching_workers(client, config, reasons.put):
            assert "no Dask worker came back within 1 s" in reasons.get(timeout=60)
        assert caplog.messages.count("No Dask worker is left; waiting for one") == 1


def test_the_dataset_cache_serves_workers_and_is_cleared_when_its_client_leaves():
    options = {"processes": False, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    content = np.random.default_rng(0).bytes(3_000_000)
    with LocalCluster(n_workers=1, **options) as cluster, Client(cluster) as watcher:
        with Client(cluster) as client:
            kept, dropped = dataset_cache.put(client, content), dataset_cache.put(client, b"other")
            dataset_cache.drop(client, dropped)
            assert client.submit(dataset_cache.fetch, kept).result() == content
            assert list(cluster.scheduler.plugins[dataset_cache.DatasetCache.name].items) == [kept]
        deadline = time.monotonic() + 60
        while cluster.scheduler.plugins[dataset_cache.DatasetCache.name].items:
            assert time.monotonic() < deadline
            watcher.nthreads()
