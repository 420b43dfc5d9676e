"""The home's own ``mlflow.db``, reached through SQLite alone: importing MLflow takes seconds."""

import atexit
import contextlib
import shutil
import sqlite3
import tempfile
from collections import defaultdict
from functools import cache
from importlib.metadata import version
from pathlib import Path
from urllib.parse import quote

from pdl_tasks.home import Home

Tags = dict[str, str]
_LOCATIONS = {
    "experiments": ("artifact_location",),
    "runs": ("artifact_uri",),
    "logged_models": ("artifact_location",),
    "model_versions": ("source", "storage_location"),
}
"""The columns in which MLflow keeps absolute paths to artifacts."""


def sqlite_path(database: Path) -> str:
    """The text after ``sqlite:///`` by which SQLAlchemy opens ``database``."""
    if not version("sqlalchemy").startswith("2.0."):
        return quote(str(database), safe="/ ")
    # SQLAlchemy 2.0 decodes nothing, and ends the path at a question mark.
    return str(_alias(database.parent) / database.name if "?" in str(database) else database)


@cache
def _alias(folder: Path) -> Path:
    scratch = Path(tempfile.mkdtemp(prefix="pdlab-"))
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    (scratch / "home").symlink_to(folder)
    return scratch / "home"


def _connect(home: Home) -> contextlib.closing[sqlite3.Connection]:
    return contextlib.closing(sqlite3.connect(f"{home.mlflow_db.as_uri()}?mode=rw", uri=True, timeout=20))


def find_experiment(home: Home, name: str) -> tuple[str, Tags] | None:
    """The id and the tags of an active experiment. None also for a store that MLflow has yet to set up."""
    if not home.mlflow_db.exists():
        return None
    with _connect(home) as store:
        if "experiment_tags" not in _tables(store):
            return None
        query = "SELECT experiment_id FROM experiments WHERE name = ? AND lifecycle_stage = 'active'"
        if not (found := store.execute(query, [name]).fetchone()):
            return None
        tags = store.execute("SELECT key, value FROM experiment_tags WHERE experiment_id = ?", found)
        return str(found[0]), dict(tags)


def run_tags(home: Home, experiment_id: str, kind: str) -> dict[str, Tags]:
    """Our own tags of each active run of one kind, newest run first."""
    query = """
        SELECT runs.run_uuid, ours.key, ours.value FROM runs
        JOIN tags kind ON kind.run_uuid = runs.run_uuid AND kind.key = 'kind' AND kind.value = ?
        JOIN tags ours ON ours.run_uuid = runs.run_uuid AND ours.key LIKE 'pdlab.%'
        WHERE experiment_id = ? AND lifecycle_stage = 'active' ORDER BY start_time DESC
    """
    runs: dict[str, Tags] = defaultdict(dict)
    with _connect(home) as store:
        for run_id, key, value in store.execute(query, [kind, int(experiment_id)]):
            runs[run_id][key] = value
    return runs


def follow_move(home: Home) -> None:
    """After the home was moved or copied, point the store at the artifacts in the new place."""
    if not home.mlflow_db.exists():
        return
    new, folder = home.mlflow_artifacts.as_uri(), f"/{home.mlflow_artifacts.name}"
    with _connect(home) as store, store:
        tables = _tables(store)
        if "experiments" not in tables:
            return
        # An experiment that was made in MLflow's UI has a folder of its own, named after its id.
        roots = {
            (location or "").removesuffix(f"/{number}")
            for number, location in store.execute("SELECT experiment_id, artifact_location FROM experiments")
        }
        for old in roots - {new}:
            if old.startswith("file:") and old.endswith(folder):
                for table in _LOCATIONS.keys() & tables:
                    for column in _LOCATIONS[table]:
                        store.execute(
                            f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                            f"WHERE substr({column} || '/', 1, length(:old) + 1) = :old || '/'",
                            {"old": old, "new": new},
                        )


def _tables(store: sqlite3.Connection) -> set[str]:
    return {name for (name,) in store.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
