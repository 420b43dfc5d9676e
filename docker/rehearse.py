"""Run compose.yaml's commands and health checks as plain processes, where there is no Docker engine.

    python docker/rehearse.py [arguments for pdlab run]

Needs docker-compose, PostgreSQL's programs and pdlab[postgres] on PATH, a user other than root or one called
postgres, and the compose file's ports free. Every address becomes 127.0.0.1, and every volume a scratch folder.
"""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from pdl_flows.environment import DEFAULTS
from pdl_flows.services.servers import free_port
from pdl_tasks.processes import GuardedProcess

HERE = Path(__file__).resolve().parent


def load_services(scratch: Path) -> dict:
    command = [
        "docker-compose",
        "-f",
        HERE / "compose.yaml",
        "--profile",
        "run",
        "config",
        "--format",
        "json",
    ]
    text = subprocess.check_output(command, text=True)
    text = re.sub(r"(?<=[/@])(prefect|mlflow|scheduler|postgres)(?=:\d)|0\.0\.0\.0", "127.0.0.1", text)
    text = text.replace("127.0.0.1:5432", f"127.0.0.1:{os.environ['PGPORT']}")
    return json.loads(re.sub(r"/var/lib/|/tmp/", f"{scratch}/", text))["services"]


def wait_for(check: list[str]) -> None:
    deadline = time.monotonic() + 300
    while subprocess.run(check, capture_output=True, check=False).returncode:
        if time.monotonic() > deadline:
            sys.exit(f"never healthy: {check}")
        time.sleep(1)


def start_postgres(scratch: Path, settings: dict) -> GuardedProcess:
    """What the postgres image does on its first start."""
    as_user = {"user": "postgres"} if os.geteuid() == 0 else {}
    folder, user, password = scratch / "postgres", settings["POSTGRES_USER"], settings["POSTGRES_PASSWORD"]
    folder.mkdir()
    (folder / "password").write_text(password)
    if as_user:
        shutil.chown(folder, "postgres")
    initdb = ["initdb", "-D", "data", "-U", user, "--pwfile=password", "--auth=scram-sha-256", "-E", "UTF8"]
    subprocess.run(initdb, cwd=folder, check=True, stdout=subprocess.DEVNULL, **as_user)
    server = GuardedProcess(["postgres", "-D", "data", "-h", "127.0.0.1", "-k", ""], cwd=folder, **as_user)
    wait_for(["pg_isready", "--host", "127.0.0.1"])
    psql = ["psql", "-q", "-h", "127.0.0.1", "-U", user, "-d", "postgres", "-f", HERE / "databases.sql"]
    subprocess.run(psql, env=os.environ | {"PGPASSWORD": password}, check=True)
    return server


def main() -> int:
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        scratch = Path(folder)
        scratch.chmod(0o755)
        os.environ.update(DEFAULTS, PGPORT=str(free_port()), PDLAB_HOME=f"{folder}/home", PREFECT_HOME=folder)
        services = load_services(scratch)
        # Outside its container, MLflow would ask this machine's Docker engine for containers as it starts.
        services["mlflow"]["command"] += ["--uvicorn-opts", "--lifespan off"]
        for name in ("postgres", "prefect", "mlflow", "scheduler", "worker"):
            service = services[name]
            settings = service.get("environment", {})
            if name == "postgres":
                server = start_postgres(scratch, settings)
            else:
                server = GuardedProcess(service["command"], env=os.environ | settings, cwd=scratch)
            stack.callback(server.stop, 3)
            wait_for(service["healthcheck"]["test"][1:])
            print(f"{name} is healthy", flush=True)
        run = services["pdlab"]
        command = [*run["entrypoint"], *run["command"], *sys.argv[1:]]
        return subprocess.run(
            command, env=os.environ | run["environment"], cwd=scratch, check=False
        ).returncode


if __name__ == "__main__":
    sys.exit(main())
