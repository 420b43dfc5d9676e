"""The folder of an MLflow model: the model's file, its signature and example, and all that it needs to run."""

import json
import re
import shutil
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

import mlflow.pyfunc
import pandas as pd
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec
from mlflow.types import Schema as Columns
from mlflow.types.schema import AnyType

from pdl_core.data import Schema
from pdl_core.user_code.modules import Module, with_parents
from pdl_tasks.log import log
from pdl_tasks.redaction import secrets_in_module
from pdl_tasks.tracking.requirements import WHEEL, pinned, write_wheel
from pdl_tasks.tracking.served import DEFAULT_PARAMS, MODEL_FILE, TRUST_FILE

_LOADER = "pdl_tasks.tracking.pyfunc"


class ModelParts(Protocol):
    """What goes into the folder: see `pdl_tasks.tracking.pyfunc.Logging`."""

    @property
    def path(self) -> Path: ...
    @property
    def trust(self) -> Sequence[str]: ...
    @property
    def example(self) -> pd.DataFrame | None: ...
    @property
    def sources(self) -> Mapping[str, str]: ...


def write_model_folder(folder: Path, parts: ModelParts, schema: Schema, *, name_inputs: bool) -> None:
    """``folder`` does not exist yet, and its parent is free for scratch files."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # MLflow advises on type hints and examples.
        mlflow.pyfunc.save_model(
            str(folder),
            loader_module=_LOADER,
            data_path=str(_write_data(folder.with_name("trusted"), parts)),
            code_paths=_write_sources(folder.with_name("code"), parts) or None,
            signature=signature(schema, name_inputs),
            input_example=None if parts.example is None else _as_json(parts.example),
            pip_requirements=[WHEEL, *pinned(parts.trust, schema)],
        )
    write_wheel(folder)


def signature(schema: Schema, name_inputs: bool) -> ModelSignature:
    """Inputs are optional and of any type, so that the model's own checks and messages apply.

    Given a list of inputs, MLflow rebuilds each table without its record of units. A model that has units
    therefore never gets one.
    """
    listed = name_inputs and schema.labels == "text" and not any(column.unit for column in schema.features)
    inputs: list[Any] = [ColSpec(AnyType(), column.name, required=False) for column in schema.features]
    params = [
        ParamSpec(name, "boolean" if isinstance(value, bool) else "double", value)
        for name, value in DEFAULT_PARAMS.items()
    ]
    return ModelSignature(
        inputs=Columns(inputs) if listed else None,
        outputs=Columns([ColSpec("double", name) for name in ("prediction", "lower", "upper")]),
        params=ParamSchema(params),
    )


def _as_json(rows: pd.DataFrame) -> pd.DataFrame:
    """With the cells that a request would have."""
    records: Any = json.loads(rows.to_json(orient="records", date_format="iso", double_precision=15))
    return pd.DataFrame(records)


def _write_data(folder: Path, parts: ModelParts) -> Path:
    if not parts.trust:
        return parts.path
    folder.mkdir()
    shutil.copyfile(parts.path, folder / MODEL_FILE)
    (folder / TRUST_FILE).write_text(json.dumps(list(parts.trust)), encoding="utf-8")
    return folder


def _write_sources(folder: Path, parts: ModelParts) -> list[str]:
    """The user's modules that the model needs, except those in which the scan finds a secret."""
    modules = [
        Module(re.sub(r"(/__init__)?\.py$", "", path).replace("/", "."), source, path)
        for path, source in parts.sources.items()
    ]
    needed = set(parts.trust)
    while found := [one for one in modules if any(one.name in with_parents(name) for name in needed)]:
        for module in found:
            modules.remove(module)
            needed.update(module.imported(module.parse()))
            if secrets_in_module(module.source):
                log.warning(
                    f"{module.path} seems to hold a secret, so it is not logged: put it on the server's path"
                )
                continue
            (folder / module.path).parent.mkdir(parents=True, exist_ok=True)
            (folder / module.path).write_text(module.source, encoding="utf-8")
    return sorted(map(str, folder.glob("*")))
