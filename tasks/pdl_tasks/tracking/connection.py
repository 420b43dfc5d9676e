"""Finding the MLflow store, and an experiment and its runs in it."""

import os
from collections.abc import Iterator
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from pdl_tasks.home import Home
from pdl_tasks.tracking import embedded
from pdl_tasks.tracking.embedded import Tags
from pdl_tasks.tracking.trouble import NEEDS_BOTO3, TrackingError, explained, watched

if TYPE_CHECKING:
    from mlflow import MlflowClient

    from pdl_tasks.store import Experiment, Manifest


def is_embedded() -> bool:
    return not os.environ.get("MLFLOW_TRACKING_URI")


def tracking_uri(home: Home) -> str:
    """``MLFLOW_TRACKING_URI``, or the home's own SQLite store."""
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{embedded.sqlite_path(home.mlflow_db)}"


def uses_own_store(home: Home) -> bool:
    """Whether runs go to the home's ``mlflow.db``, which ``MLFLOW_TRACKING_URI`` may name as well."""
    return is_embedded() or Path(tracking_uri(home).removeprefix("sqlite:///")).resolve() == home.mlflow_db


def open_client(home: Home) -> "MlflowClient":
    from mlflow import MlflowClient

    uri = tracking_uri(home)
    with home.create().lock("mlflow"):  # two processes that set up a new SQLite store at once break it
        if not uses_own_store(home):
            with watched(uri):
                return MlflowClient(uri)
        with watched(uri):
            embedded.follow_move(home)
        with explained(uri):  # setting up a store is slow, but no stall
            return MlflowClient(uri)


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
        raise TrackingError(f"MLflow at {tracking_uri(home)} cannot be used: {NEEDS_BOTO3}")


class Tracked:
    """One of our experiments in MLflow. Reading the home's own store imports nothing; writing does.

    Several of ours may share one MLflow experiment, so each run names its ``owner``.
    """

    def __init__(self, experiment: "Experiment", manifest: "Manifest") -> None:
        self.home, self.owner = experiment.home, experiment.name
        self.name = str(manifest.tracking.get("experiment") or experiment.name)
        self.uri = tracking_uri(self.home)

    @cached_property
    def _opened(self) -> "tuple[MlflowClient, str]":
        return open_experiment(self.home, self.name)

    @property
    def client(self) -> "MlflowClient":
        return self._opened[0]

    @cached_property
    def _found(self) -> tuple[str, Tags] | None:
        if not uses_own_store(self.home):
            return None
        with self.home.create().lock("mlflow"), watched(self.uri):
            embedded.follow_move(self.home)
            return embedded.find_experiment(self.home, self.name)

    def exists(self) -> bool:
        """Whether MLflow has the experiment. Everything else here creates it if need be."""
        if uses_own_store(self.home):
            return self._found is not None
        client = open_client(self.home)
        with watched(self.uri):
            experiment = client.get_experiment_by_name(self.name)
        return experiment is not None and experiment.lifecycle_stage == "active"

    @property
    def experiment_id(self) -> str:
        return self._found[0] if self._found else self._opened[1]

    def tags(self) -> Tags:
        """The experiment's tags."""
        if self._found:
            return self._found[1]
        client, experiment_id = self._opened
        with watched(self.uri):
            return client.get_experiment(experiment_id).tags

    def run_tags(self, kind: str) -> Iterator[tuple[str, Tags]]:
        """The id and at least the ``pdlab.*`` tags of each active run of one kind, newest first."""
        if self._found:
            with watched(self.uri):
                runs = embedded.run_tags(self.home, self.experiment_id, kind)
            yield from runs.items()
            return
        (client, experiment_id), token = self._opened, None
        while True:
            with watched(self.uri):
                page = client.search_runs(
                    [experiment_id], f"tags.kind = '{kind}'", max_results=250, page_token=token
                )
            yield from ((run.info.run_id, run.data.tags) for run in page)
            if not (token := page.token):
                return
