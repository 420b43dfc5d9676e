"""SeaweedFS, a real S3 server, on 127.0.0.1. Needs ``weed`` on the PATH."""

import contextlib
import json
import os
import socket
import subprocess
import time
import urllib.request

import boto3

from pdl_tasks.processes import GuardedProcess

KEY, SECRET = "dummy-key-of-a-test", "dummy-secret-of-a-test"


def free_ports(n):
    with contextlib.ExitStack() as stack:
        return [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(n)
        ]


@contextlib.contextmanager
def seaweed(folder):
    """Serve the bucket ``runs``. Yields the variables that point boto3 at it, and at nothing else."""
    flags = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
    options = dict(zip(flags, free_ports(len(flags)), strict=True))
    login = {"name": "me", "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [login]}))
    options |= {
        "ip": "127.0.0.1",
        "ip.bind": "127.0.0.1",
        "master.telemetry": "false",
        "master.peers": "none",
    }
    options |= {"dir": ".", "master.volumeSizeLimitMB": 64, "volume.max": 30, "volume.minFreeSpace": "10MiB"}
    options |= {"s3.config": "s3.json", "s3.port.iceberg": 0}
    options |= {"s3.localSocket": "s3.sock", "filer.localSocket": "filer.sock"}
    address = f"http://127.0.0.1:{options['s3.port']}"
    variables = {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET, "AWS_DEFAULT_REGION": "us-east-1"}
    variables |= {"AWS_EC2_METADATA_DISABLED": "true", "AWS_CONFIG_FILE": os.devnull}
    variables |= dict.fromkeys(("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "MLFLOW_S3_ENDPOINT_URL"), address)
    command = ["weed", "server", "-s3", *(f"-{name}={value}" for name, value in options.items())]
    with (folder / "weed.log").open("wb") as log:
        server = GuardedProcess(command, cwd=folder, stdout=log, stderr=subprocess.STDOUT)
    try:
        while not _answers(f"{address}/healthz"):
            assert server.process.poll() is None, (folder / "weed.log").read_text()
            time.sleep(0.1)
        client_of(variables).create_bucket(Bucket="runs")
        yield variables
    finally:
        server.stop()


def client_of(variables):
    session = boto3.Session(KEY, SECRET, region_name="us-east-1")
    return session.client("s3", endpoint_url=variables["AWS_ENDPOINT_URL"])


def _answers(url):
    with contextlib.suppress(OSError), urllib.request.urlopen(url, timeout=5):
        return True
    return False
