import shutil

import pytest

from pdl_tasks.home import Home
from pdl_tasks.reporting import report_experiment
from pdl_tasks.tracking.connection import open_client
from pdl_tasks.tracking.mirror import Mirror
from pdl_tasks.tracking.publish import track_summary


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    """An ``mlflow.db`` to copy, since setting one up takes seconds."""
    home = Home(tmp_path_factory.mktemp("empty"))
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        open_client(home)
    return home.mlflow_db


@pytest.fixture
def lab(lab, empty_store):
    """The lab, with an MLflow store and the two steps that fill it."""

    def catch_up(name="lab"):
        manifest = lab.experiment(name).manifest()
        mirror = Mirror(lab.experiment(name), manifest)
        mirror.add(manifest.units)
        return mirror.finish()

    def summarise(name="lab", **overrides):
        return track_summary(lab.experiment(name), report_experiment(lab.experiment(name), overrides))

    shutil.copy(empty_store, lab.home.mlflow_db)
    lab.catch_up, lab.summarise = catch_up, summarise
    return lab
