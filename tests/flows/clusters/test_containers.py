"""The commands with which dask-kubernetes and dask-cloudprovider start our image, as plain processes.

Each package is asked for its commands without a connection to anything; every container is a host of its own.
"""

import inspect
import os
import pkgutil
import re
import shutil
import sys
from pathlib import Path

import pytest


def kubernetes(args, scheduler_address):
    package = pytest.importorskip("dask_kubernetes.operator")
    inspect.signature(package.KubeCluster).bind(**args)
    accepted = inspect.signature(package.make_cluster_spec).parameters
    spec = package.make_cluster_spec(**{key: args[key] for key in args.keys() & accepted})["spec"]
    scheduler, worker = (spec[role]["spec"]["containers"][0] for role in ("scheduler", "worker"))
    ports = {port["name"]: port["containerPort"] for port in scheduler["ports"]}
    probe = scheduler["readinessProbe"]["httpGet"]
    env = {"DASK_SCHEDULER_ADDRESS": scheduler_address, "DASK_WORKER_NAME": "pdlab-1"}  # set by the operator
    words = [re.sub(r"\$\((\w+)\)", lambda name: env[name[1]], word) for word in worker["args"]]
    return scheduler["args"], words, env, f"{ports[probe['port']]}{probe['path']}"


def kubernetes_by_default(args, scheduler_address):
    return kubernetes({key: args[key] for key in args.keys() - {"worker_command"}}, scheduler_address)


def fargate(args, scheduler_address):
    import dask

    ecs = pytest.importorskip("dask_cloudprovider.aws.ecs")
    inspect.signature(ecs.ECSCluster).bind(**args)
    assert not args.keys() - inspect.signature(ecs.ECSCluster).parameters.keys()
    no_aws = (
        "client",
        "cluster_arn",
        "task_definition_arn",
        "vpc_subnets",
        "security_groups",
        "environment",
        "tags",
    )
    task = dict.fromkeys(no_aws) | {"fargate": True}
    scheduler = ecs.Scheduler(8786, False, dask.config.get("cloudprovider.ecs.scheduler_timeout"), **task)
    worker = ecs.Worker(
        scheduler_address, args["worker_cpu"], args["worker_mem"], 0, None, [], name=0, **task
    )
    return scheduler._overrides["command"], worker._overrides["command"], {}, "8787/health"


def image_path(root, folder):
    """The image's PATH: its virtual environment, and the folder that the Dockerfile copies from docker/bin."""
    assert "COPY docker/bin/ /usr/local/bin/" in (root / "docker" / "Dockerfile").read_text()
    (folder := folder / "venv-bin").mkdir()
    (folder / "dask").symlink_to(
        shutil.which("dask", path=f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    )
    return os.pathsep.join(map(str, (folder, root / "docker" / "bin", "/usr/bin", "/bin")))


@pytest.mark.parametrize(
    ("example", "commands"),
    [("kubernetes", kubernetes), ("kubernetes", kubernetes_by_default), ("fargate", fargate)],
)
def test_the_image_answers_the_generated_commands(rehearsal, example, commands):
    user, hub, cluster = rehearsal.user, rehearsal.star.hub, rehearsal.example(example)
    address = f"tcp://{rehearsal.hub_address}:8786"
    scheduler, worker, env, health = commands(cluster["args"], address)
    assert pkgutil.resolve_name(cluster["type"])
    path = image_path(rehearsal.root, user.folder)
    user.spawn([*hub, *scheduler], cwd="scheduler", PATH=path)
    ready = f"import urllib.request as r; r.urlopen('http://{rehearsal.hub_address}:{health}', timeout=5)"
    user.wait_until(lambda: rehearsal.python(user.host, ready))
    user.spawn([*rehearsal.star.leaf()[0], *worker], cwd="worker", PATH=path, **env)
    user.pdlab("run", "exp.yaml", "--scheduler", address)
    rehearsal.assert_local_scores()
