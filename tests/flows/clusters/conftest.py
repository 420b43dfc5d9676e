"""Rehearsals on real cluster software. They need root, so they run only with PDLAB_REHEARSE=1."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import yaml

from tests.support import network

ROOT = Path(__file__).parents[3]
EXPERIMENT = {
    "models": ["mine:Noted", {"name": "ExtraTree", "methods": ["plain", "pdr-L2"]}],
    "tracking": {"enabled": False},
}


class Rehearsal:
    """A user whose pdlab runs on a host of its own, which reaches only the hub."""

    hub_address = network.HUB_ADDRESS
    root = ROOT

    def __init__(self, user, star, local):
        self.user, self.star, self._local_scores = user, star, local.results()["mae"]
        shutil.copytree(local.home / "prefect", user.home / "prefect")  # a new database is slow to set up
        user.host, self.address = star.leaf()
        user.configure(**EXPERIMENT)

    def configure(self, **keys):
        self.user.configure(**EXPERIMENT | keys)

    def example(self, name):
        return yaml.safe_load((ROOT / "examples" / "clusters" / f"{name}.yaml").read_text())["cluster"]

    def python(self, host, code):
        """Whether ``code`` succeeds on ``host``."""
        command = [*host, sys.executable, "-c", code]
        return subprocess.run(command, env=self.user.env, capture_output=True, check=False).returncode == 0

    def connects(self, host, address, port):
        return self.python(host, f"import socket; socket.create_connection(({address!r}, {port}), 3)")

    def assert_local_scores(self):
        assert (self.user.home / "experiments/exp/report/index.html").exists()
        pd.testing.assert_series_equal(self.user.results()["mae"], self._local_scores, check_exact=True)


@pytest.fixture(scope="session")
def local(tmp_path_factory, new_user):
    """A user who has run the experiment on this machine."""
    if not os.environ.get("PDLAB_REHEARSE"):
        pytest.skip("set PDLAB_REHEARSE=1 to make network namespaces and start cluster daemons")
    if os.geteuid() or not shutil.which("ip"):
        pytest.skip("needs root and iproute2")
    user = new_user(tmp_path_factory.mktemp("local"))
    user.configure(**EXPERIMENT)
    user.pdlab("run", "exp.yaml")
    assert user.results()["mae"].count() == 18
    return user


@pytest.fixture
def rehearsal(local, user):
    star = network.Star()
    try:
        yield Rehearsal(user, star, local)
    finally:
        star.close()
