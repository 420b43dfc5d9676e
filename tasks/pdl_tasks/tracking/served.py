"""The model as MLflow calls it, in a process or behind ``mlflow models serve``."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.protos.databricks_pb2 import INVALID_PARAMETER_VALUE

from pdl_core.conformal import for_tables
from pdl_core.errors import InputError
from pdl_core.saving import load_model

DEFAULT_PARAMS = {"coverage": 0.9, "flags": False}
MODEL_FILE, TRUST_FILE = "model.pdl", "trusted-modules.json"
"""In a folder, for a model that names code. An MLflow model is trusted as a whole, or not loaded."""


class ServedInputError(MlflowException, InputError):
    """MLflow's server answers 400 with the message of its own kind of error, and hides any other's."""


@dataclass(frozen=True)
class Predictor:
    model: Any

    @classmethod
    def load(cls, path: Path) -> Self:
        if not path.is_dir():
            return cls(for_tables(load_model(path)))
        return cls(
            for_tables(load_model(path / MODEL_FILE, trust=json.loads((path / TRUST_FILE).read_bytes())))
        )

    def predict(self, table: Any, params: Mapping[str, Any] | None = None) -> pd.DataFrame:
        settings = DEFAULT_PARAMS | dict(params or {})
        try:
            return self.model.predict_table(_unwrapped(table), settings["coverage"], settings["flags"])
        except (TypeError, ValueError) as error:
            raise ServedInputError(" ".join(str(error).split()), INVALID_PARAMETER_VALUE) from None


def _unwrapped(table: Any) -> Any:
    """Undo what MLflow does to a request: it puts cells into arrays, and columns of text into one row."""
    if isinstance(table, dict):
        return {
            name: cells.tolist() if isinstance(cells, np.ndarray) else cells for name, cells in table.items()
        }
    if isinstance(table, list):
        return [_unwrapped(row) for row in table]
    if (
        isinstance(table, pd.DataFrame)
        and len(table) == 1
        and all(isinstance(cell, list) for cell in table.iloc[0])
    ):
        return table.iloc[0].to_dict()
    return table
