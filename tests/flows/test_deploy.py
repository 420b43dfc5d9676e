"""prefect.yaml, and the names and clocks of deployments."""

import pkgutil
import re
from datetime import UTC, datetime
from pathlib import Path

import pytest
import yaml

from pdl_conf import load_config

ROOT = Path(__file__).parents[2]
DEPLOYMENTS = {one["name"]: one for one in yaml.safe_load((ROOT / "prefect.yaml").read_text())["deployments"]}


@pytest.mark.parametrize(
    ("name", "worker"),
    [
        ("nightly", "prefect.workers.process:ProcessWorker"),
        ("nightly-docker", "prefect_docker.worker:DockerWorker"),
        ("nightly-kubernetes", "prefect_kubernetes.worker:KubernetesWorker"),
    ],
)
def test_each_deployment_fits_its_workers_job_template(name, worker):
    """Only the worker's class is read. Nothing is started or contacted."""
    import jsonschema
    from prefect.utilities.templating import find_placeholders

    pytest.importorskip(worker.partition(":")[0])
    template, deployment = pkgutil.resolve_name(worker).get_default_base_job_template(), DEPLOYMENTS[name]
    variables = deployment["work_pool"]["job_variables"]
    jsonschema.validate(variables, template["variables"] | {"additionalProperties": False})
    assert variables.keys() <= {one.name for one in find_placeholders(template["job_configuration"])}
    flow = pkgutil.resolve_name(deployment["entrypoint"])
    assert deployment["parameters"].keys() <= flow.parameters.properties.keys()
    assert all(callable(pkgutil.resolve_name(function)) for step in deployment["pull"] for function in step)


def test_the_nightly_config_loads():
    assert load_config(ROOT / DEPLOYMENTS["nightly"]["parameters"]["config"]).name == "nightly"


@pytest.mark.servers
def test_two_homes_keep_a_deployment_each_and_a_restart_keeps_the_interval(prefect_url, monkeypatch):
    from prefect import get_client
    from prefect.settings import PREFECT_API_URL, temporary_settings

    from pdl_flows import schedule

    ids, since = [], datetime(2026, 1, 1, tzinfo=UTC)
    monkeypatch.setattr(schedule, "serve", lambda deployment, **_: ids.append(deployment.apply()))
    with temporary_settings({PREFECT_API_URL: prefect_url}), get_client(sync_client=True) as client:
        for home in ("/one", "/two", "/two", "/one"):
            schedule.serve_schedule("twins", {"home": home}, {"seconds": 86400, "since": since})
        one, two = map(client.read_deployment, ids[:2])
    assert ids == [one.id, two.id, two.id, one.id] and one.name == "twins" != two.name
    assert (one.parameters["home"], two.parameters["home"]) == ("/one", "/two")
    assert one.schedules[0].schedule.anchor_date == since


def test_the_images_build_context_holds_what_it_copies():
    copied = set(re.findall(r"^COPY (\w\S*?)/? ", (ROOT / "docker" / "Dockerfile").read_text(), re.MULTILINE))
    assert copied and {f"!{path}" for path in copied} <= set((ROOT / ".dockerignore").read_text().split())
