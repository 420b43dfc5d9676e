"""Finding the MLflow store, and an experiment and its runs in it."""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING
from urllib.parse import quote, urlencode

from pdl_tasks.home import Home

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run


def is_embedded() -> bool:
    return not os.environ.get("MLFLOW_TRACKING_URI")


def tracking_uri(home: Home) -> str:
    """``MLFLOW_TRACKING_URI``, or the home's own SQLite store."""
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{quote(str(home.mlflow_db), safe='/ ')}"


def open_client(home: Home) -> "MlflowClient":
    from mlflow import MlflowClient

    with home.create().lock("mlflow"):  # two processes that set up a new SQLite store at once break it
        return MlflowClient(tracking_uri(home))


def open_experiment(home: Home, name: str) -> "tuple[MlflowClient, str]":
    """A client and the id of the experiment, which is created or restored if need be."""
    client = open_client(home)
    experiment = client.get_experiment_by_name(name)
    if experiment is None:
        behind_server = tracking_uri(home).startswith(("http", "databricks"))
        return client, client.create_experiment(
            name,
            artifact_location=None if behind_server else home.mlflow_artifacts.as_uri(),
            tags={"mlflow.experimentKind": "custom_model_development"},  # opens the UI on the runs table
        )
    if experiment.lifecycle_stage == "deleted":
        client.restore_experiment(experiment.experiment_id)
    return client, experiment.experiment_id


def ranking_page(home: Home, name: str) -> str:
    """Where, below the UI's address, an experiment's summary runs are charted by mean rank."""
    experiment = open_client(home).get_experiment_by_name(name)
    if experiment is None:
        return ""
    view = {
        "workflowType": "machine_learning",
        "searchFilter": "tags.kind = 'summary'",
        "orderByKey": "metrics.`mean_rank`",
        "orderByAsc": "true",
        "compareRunsMode": "CHART",
    }
    return f"/#/experiments/{experiment.experiment_id}/runs?{urlencode(view)}"


def runs_of_kind(client: "MlflowClient", experiment_id: str, kind: str) -> "Iterator[Run]":
    token = None
    while True:
        page = client.search_runs(
            [experiment_id], f"tags.kind = '{kind}'", max_results=1000, page_token=token
        )
        yield from page
        if not (token := page.token):
            return
