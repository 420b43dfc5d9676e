"""Repairs to the home's own ``mlflow.db``, for which MLflow has no API."""

import sqlite3
from contextlib import closing

from pdl_tasks.home import Home

_PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


def follow_move(home: Home) -> None:
    """After the home was moved or copied, point MLflow's absolute paths at the artifacts in the new place."""
    new = home.mlflow_artifacts.as_uri()
    with closing(sqlite3.connect(home.mlflow_db, timeout=20)) as store, store:
        # An experiment that was made in MLflow's UI has a folder of its own, named after its id.
        roots = {
            (location or "").removesuffix(f"/{number}")
            for number, location in store.execute("SELECT experiment_id, artifact_location FROM experiments")
        }
        for old in roots - {new}:
            if old.startswith("file:") and old.endswith(f"/{home.mlflow_artifacts.name}"):
                for table, column in _PATH_COLUMNS:
                    store.execute(
                        f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                        f"WHERE substr({column} || '/', 1, length(:old) + 1) = :old || '/'",
                        {"old": old, "new": new},
                    )
