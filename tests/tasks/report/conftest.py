import runpy
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def make_scores():
    return runpy.run_path(str(Path(__file__).parents[2] / "support" / "scores.py"))["make_scores"]
