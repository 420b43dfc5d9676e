"""Knowing that a run has nothing to do, without reading its folds or writing its report again."""

import json
import typing
from dataclasses import replace
from typing import Any

import pandas as pd
from pydantic import TypeAdapter

from pdl_conf import Config
from pdl_tasks.digest import digest
from pdl_tasks.history.state import read_state
from pdl_tasks.home import Home
from pdl_tasks.planning.cache import file_states, read_cached, write_cached
from pdl_tasks.reporting import Outcome
from pdl_tasks.store import Experiment, Manifest
from pdl_tasks.store.tables import Tables
from pdl_tasks.tracking.connection import uses_own_store
from pdl_tasks.tracking.publish import mlflow_state

FILE = ".up-to-date.json"
_TEXTS = TypeAdapter(dict[str, str])


def inputs_of(config: Config, manifest: Manifest, record: str) -> str:
    """A hash of what a run is given. The manifest has the keys of the data, the code and the settings."""
    alerts = [config.alerts.notify, config.alerts.model_dump()]
    return digest(manifest.model_dump_json(exclude={"budget"}), record, alerts)


def save_outcome(experiment: Experiment, inputs: str, tables: Tables, outcome: Outcome) -> None:
    """Note what the run came to, unless it leaves folds, MLflow or an alert for the next one to catch up."""
    is_whole = (
        len(tables.results) == tables.expected_rows and not (tables.results["status"] == "failed").any()
    )
    is_owed = any(recipient.owed for recipient in read_state(experiment).recipients.values())
    if is_whole and not is_owed and not outcome.tracking_error and (mlflow := mlflow_state(experiment)):
        texts = {name: _to_text(getattr(outcome, name), kind) for name, kind in _fields().items()}
        texts |= {"mlflow": mlflow, "database": _database_state(experiment.home) or ""}
        write_cached(experiment.folder / FILE, _stamp(experiment, inputs), _TEXTS, texts)


def saved_outcome(experiment: Experiment, inputs: str) -> Outcome | None:
    """The last run's outcome, if its inputs, the experiment's files and MLflow are all as it left them."""
    path = experiment.folder / FILE
    texts = read_cached(path, _stamp(experiment, inputs), _TEXTS) if path.exists() else None
    if texts is None:
        return None
    if texts["database"] != _database_state(experiment.home) and texts["mlflow"] != mlflow_state(experiment):
        return None
    outcome = Outcome(**{name: _from_text(texts[name], kind) for name, kind in _fields().items()})
    # The home may have moved.
    pictures = [experiment.report / path.relative_to(outcome.page.parent) for path in outcome.pictures]
    return replace(outcome, page=experiment.report / outcome.page.name, pictures=pictures)


def _stamp(experiment: Experiment, inputs: str) -> str:
    return digest(
        inputs, [state for state in file_states(experiment.folder) if state[0] != "history/last-run.json"]
    )


def _database_state(home: Home) -> str | None:
    """While the home's own MLflow database is untouched, MLflow need not be imported and asked."""
    if not (uses_own_store(home) and home.mlflow_db.exists()):
        return None
    return f"{home.mlflow_db.stat().st_size} {home.mlflow_db.stat().st_mtime_ns}"


def _fields() -> dict[str, Any]:
    return typing.get_type_hints(Outcome)


def _holds_a_table(kind: Any) -> bool:
    return pd.DataFrame in (kind, *typing.get_args(kind))


def _to_text(value: Any, kind: Any) -> str:
    if not _holds_a_table(kind):
        return TypeAdapter(kind).dump_json(value).decode()
    if value is None:
        return "null"
    # Unlike pandas' own JSON, this keeps infinities and every digit.
    columns = {name: [str(column.dtype), column.tolist()] for name, column in value.items()}
    return json.dumps([value.index.tolist(), columns], default=lambda _: None)


def _from_text(text: str, kind: Any) -> Any:
    if not _holds_a_table(kind):
        return TypeAdapter(kind).validate_json(text)
    if text == "null":
        return None
    index, columns = json.loads(text)
    return pd.DataFrame({name: pd.Series(values, index, dtype) for name, (dtype, values) in columns.items()})
