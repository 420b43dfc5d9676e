"""Repairs to the home's own ``mlflow.db``, for which MLflow has no API."""

import sqlite3
import time
from contextlib import closing
from functools import cache

from pdl_tasks.home import Home
from pdl_tasks.log import log

_PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


@cache  # the check reads the whole file
def set_aside_if_damaged(home: Home) -> None:
    """Rename a damaged ``mlflow.db``, so that MLflow starts a new one. The store has all of its results."""
    try:
        with closing(sqlite3.connect(home.mlflow_db, timeout=20)) as store:
            if store.execute("PRAGMA quick_check(1)").fetchone() == ("ok",):
                return
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode & 0xFF not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            raise
    name = f"mlflow-damaged-{time.strftime('%Y-%m-%d-%H%M%S')}.db"
    for file in home.root.glob(f"{home.mlflow_db.name}*"):  # with its journal
        if (ending := file.name.removeprefix(home.mlflow_db.name)) in ("", "-journal", "-wal", "-shm"):
            file.rename(file.with_name(name + ending))
    log.warning(
        f"MLflow's database was damaged, and is kept as {home.root / name}. Each experiment is logged anew by "
        "its next pdlab run, report or ui; models must be registered again."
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
