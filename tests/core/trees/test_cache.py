"""Compiled kernels are kept on disk, wherever there is room."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import pdl_core.trees

# The smallest kernel, to keep these tests quick.
SCRIPT = """
import numpy as np
from kernels.descend import link_children
assert link_children(np.array([3], np.uint8), np.zeros((1, 4), np.int32), np.zeros(3, np.int64))
print(sum(link_children.stats.cache_hits.values()))
"""


@pytest.fixture
def install(tmp_path):
    """A copy of the kernels beside which nothing can be cached, not even by root."""
    source = Path(pdl_core.trees.__file__).with_name("kernels")
    shutil.copytree(source, tmp_path / "kernels", ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "kernels" / "__pycache__").touch()
    return tmp_path


def cache_hits(install, home):
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    environment |= {"HOME": str(home), "XDG_CACHE_HOME": str(home)}
    done = subprocess.run([sys.executable, "-c", SCRIPT], cwd=install, env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr
    return int(done.stdout)


def test_a_read_only_install_caches_in_the_users_folder_until_shared_code_changes(install):
    assert [cache_hits(install, install / "home") for _ in range(2)] == [0, 1]
    with (install / "kernels" / "common.py").open("a") as file:
        file.write("# edited\n")
    assert cache_hits(install, install / "home") == 0


def test_kernels_run_with_nowhere_to_cache(install):
    (install / "not-a-folder").touch()
    assert cache_hits(install, install / "not-a-folder") == 0
