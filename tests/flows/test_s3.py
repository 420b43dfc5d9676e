"""MLflow's artifacts straight on S3. Needs SeaweedFS, a real S3 server: ``weed`` on the PATH."""

import contextlib
import io
import json
import shutil
import socket

import pandas as pd
import pytest

pytestmark = [
    pytest.mark.servers,
    pytest.mark.skipif(not shutil.which("weed"), reason="weed is not on the PATH"),
]
KEY, SECRET = "dummy-key-of-a-test", "dummy-secret-of-a-test"


def free_ports(n):
    with contextlib.ExitStack() as stack:
        return [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(n)
        ]


@pytest.fixture
def s3(served_user):
    """A client of an S3 server on loopback that has the bucket ``runs``. The user's environment names it."""
    boto3, user = pytest.importorskip("boto3"), served_user
    flags = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
    ports = dict(zip(flags, free_ports(len(flags)), strict=True))
    login = {"name": "me", "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
    (user.folder / "s3.json").write_text(json.dumps({"identities": [login]}))
    options = ports | {
        "ip": "127.0.0.1",
        "ip.bind": "127.0.0.1",
        "master.telemetry": "false",
        "master.peers": "none",
    }
    options |= {"dir": ".", "master.volumeSizeLimitMB": 8, "volume.max": 30, "volume.minFreeSpace": "10MiB"}
    options |= {"s3.config": "../s3.json", "s3.port.iceberg": 0}
    options |= {"s3.localSocket": "s3.sock", "filer.localSocket": "filer.sock"}
    user.spawn(["weed", "server", "-s3", *(f"-{name}={value}" for name, value in options.items())], cwd="s3")
    address = f"http://127.0.0.1:{ports['s3.port']}"
    settings = {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET, "AWS_DEFAULT_REGION": "us-east-1"}
    settings |= {
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ENDPOINT_URL": address,
        "MLFLOW_S3_ENDPOINT_URL": address,
    }
    user.env = {name: value for name, value in user.env.items() if not name.startswith("AWS_")} | settings
    user.wait_until(lambda: user.answers(f"{address}/healthz"))
    with pytest.MonkeyPatch.context() as patch:
        for name, value in settings.items():
            patch.setenv(name, value)
        client = boto3.session.Session(KEY, SECRET, region_name="us-east-1").client(
            "s3", endpoint_url=address
        )
        client.create_bucket(Bucket="runs")
        yield client


def test_a_run_with_artifacts_on_s3_gives_the_local_scores(served_user, s3):
    user, (port,) = served_user, free_ports(1)
    uri, name = f"http://127.0.0.1:{port}", "/Users/me@example.org/pdl"
    store = {"MLFLOW_BACKEND_STORE_URI": "sqlite:///remote.db"}
    user.serve("pdl_tasks.tracking.server", "127.0.0.1", port, "s3://runs/mlflow", **store)
    user.configure(methods=["plain", "pdr-L2"], tracking={"enabled": False})
    user.pdlab("run", "exp.yaml", "--name", "local")
    user.wait_until(lambda: user.answers(f"{uri}/health"))
    user.configure(methods=["plain", "pdr-L2"], tracking={"experiment": name})
    user.env |= {"MLFLOW_TRACKING_URI": uri, "AWS_SECRET_ACCESS_KEY": "a-mistyped-secret"}
    refused = user.pdlab("run", "exp.yaml")[1]
    assert "MLflow is behind" in refused and "SignatureDoesNotMatch" in refused

    user.env["AWS_SECRET_ACCESS_KEY"] = SECRET
    assert "behind" not in user.pdlab("run", "exp.yaml")[1]

    local = user.results("local")["mae"]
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
