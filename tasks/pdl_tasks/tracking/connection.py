"""Opening the MLflow store, and an experiment in it."""

import os
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

from pdl_core.errors import InputError
from pdl_tasks.home import Home
from pdl_tasks.store import Experiment, Manifest
from pdl_tasks.tracking.local_store import follow_move, set_aside_if_damaged
from pdl_tasks.tracking.trouble import TrackingError, explained, watched

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

OWNER = "pdlab.experiment"
"""The tag that names a run's pdlab experiment, since several may share one MLflow experiment."""
_NOT_GENAI = "workflowType=machine_learning"


def tracking_uri(home: Home) -> str:
    """``MLFLOW_TRACKING_URI``, or the home's own SQLite store."""
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{quote(str(home.mlflow_db), safe='/ ')}"


def uses_own_store(home: Home) -> bool:
    """Whether runs go to the home's ``mlflow.db``, which ``MLFLOW_TRACKING_URI`` may name as well."""
    return Path(unquote(tracking_uri(home).removeprefix("sqlite:///"))).resolve() == home.mlflow_db


def is_tracked(home: Home, manifest: Manifest) -> bool:
    """Whether an experiment goes to MLflow. A home in a bucket cannot hold a database, and needs a server."""
    return bool(manifest.tracking["enabled"]) and not (home.url and uses_own_store(home))


def require_store(home: Home) -> None:
    if home.url and uses_own_store(home):
        raise InputError(f"{home.url} cannot hold MLflow's database: set MLFLOW_TRACKING_URI to a server")


def open_client(home: Home) -> "MlflowClient":
    from mlflow import MlflowClient

    require_store(home)
    uri = tracking_uri(home)
    with home.create().lock("mlflow"), explained(uri):  # two processes that set up one store break it
        if uses_own_store(home):
            set_aside_if_damaged(home)
        client = MlflowClient(uri)
        if uses_own_store(home):
            follow_move(home)
    return client


def open_experiment(home: Home, name: str) -> "tuple[MlflowClient, str]":
    """A client and the id of the experiment, which is created or restored if need be."""
    client, uri = open_client(home), tracking_uri(home)
    with watched(uri):
        experiment = client.get_experiment_by_name(name)
        if experiment is None:
            behind_server = uri.startswith(("http", "databricks"))
            return client, client.create_experiment(
                name,
                artifact_location=None if behind_server else home.mlflow_artifacts.as_uri(),
                tags={"mlflow.experimentKind": "custom_model_development"},  # opens the UI on the runs table
            )
        if experiment.lifecycle_stage == "deleted":
            client.restore_experiment(experiment.experiment_id)
    return client, experiment.experiment_id


def check_tracking(home: Home, name: str) -> None:
    """Raise ``InputError`` if the MLflow experiment ``name`` could never take artifacts from here."""
    if uses_own_store(home) or find_spec("boto3"):
        return
    try:
        client, experiment_id = open_experiment(home, name)
        with watched(tracking_uri(home)):
            location = client.get_experiment(experiment_id).artifact_location
    except TrackingError:
        return  # a run goes on through an outage
    if location.startswith("s3:"):
        raise TrackingError("MLflow keeps its artifacts on S3, which needs boto3: install pdlab[s3]")


class MlflowExperiment:
    """The part of an MLflow experiment that holds the pdlab experiment ``owner``."""

    def __init__(self, experiment: Experiment, manifest: Manifest) -> None:
        self.owner = experiment.name
        self.name = str(manifest.tracking.get("experiment") or experiment.name)
        self.uri = tracking_uri(experiment.home)
        self.client, self.id = open_experiment(experiment.home, self.name)

    def runs(self, kind: str) -> Iterator["Run"]:
        """The owner's active runs of one kind, newest first."""
        token = None
        while True:
            with watched(self.uri):
                page = self.client.search_runs(
                    [self.id], f"tags.kind = '{kind}'", max_results=250, page_token=token
                )
            yield from (run for run in page if run.data.tags.get(OWNER, self.name) == self.owner)
            if not (token := page.token):
                return

    def runs_page(self) -> str:
        """The address of the table of runs, relative to MLflow's UI."""
        return f"#/experiments/{self.id}/runs?{_NOT_GENAI}"

    def report_page(self, run_id: str) -> str:
        """The address of the report in the answer's run, relative to MLflow's UI."""
        return f"#/experiments/{self.id}/runs/{run_id}/artifacts/report/index.html?{_NOT_GENAI}"
