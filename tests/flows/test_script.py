"""The flows, called from a user's own script."""

import subprocess
import sys

import pytest

from pdl_flows.environment import DEFAULTS

pytestmark = pytest.mark.servers

SCRIPT = """
import doctest
import pdl_flows.benchmark

if __name__ == "__main__":
    failed, attempted = doctest.testmod(pdl_flows.benchmark, optionflags=doctest.ELLIPSIS)
    assert attempted and not failed
"""


def test_the_flows_example_gives_what_it_shows(served_user):
    (served_user.folder / "script.py").write_text(SCRIPT)
    ran = subprocess.run(
        [sys.executable, "script.py"],
        cwd=served_user.folder,
        env=served_user.env | DEFAULTS,
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 0, ran.stdout + ran.stderr
