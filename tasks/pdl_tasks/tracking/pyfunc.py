"""A saved model as an MLflow model, which ``mlflow.pyfunc.load_model`` loads without unpickling anything."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from pdl_core.auto import AutoDifferenceRegressor, load_model
from pdl_tasks.home import Home
from pdl_tasks.tracking.connection import open_experiment

DEFAULT_COVERAGE = 0.9


def log_model(path: Path | str, experiment: str, home: Path | str | None = None) -> str:
    """Log the saved model at ``path`` with its cross-validated scores, and return its ``models:/`` URI."""
    import mlflow.pyfunc
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema

    model = load_model(path)
    # No input schema: MLflow's would refuse missing values in whole-number columns, which the model takes.
    signature = ModelSignature(
        outputs=Schema([ColSpec("double", name) for name in ("prediction", "lower", "upper")]),
        params=ParamSchema([ParamSpec("coverage", "double", DEFAULT_COVERAGE)]),
    )
    client, experiment_id = open_experiment(Home.at(home), experiment)
    run_id = client.create_run(
        experiment_id, run_name=f"fit {Path(path).name}", tags={"kind": "model"}
    ).info.run_id
    status = "FAILED"
    try:
        for member, weight in model.member_weights_.items():
            client.log_metric(run_id, f"weight_{member}", weight)
        for metric, value in model.cv_scores_.loc["auto"].items():
            client.log_metric(run_id, f"cv_{metric}", value)
        model_id = client.create_logged_model(experiment_id, "model", source_run_id=run_id).model_id
        with TemporaryDirectory() as folder, warnings.catch_warnings():
            # An example only serves to check an input schema.
            warnings.filterwarnings("ignore", ".*input example was not provided")
            mlflow.pyfunc.save_model(
                folder, loader_module=__name__, data_path=str(path), signature=signature, pip_requirements=[]
            )
            client.log_model_artifacts(model_id, folder)
        client.finalize_logged_model(model_id, "READY")
        status = "FINISHED"
    finally:
        client.set_terminated(run_id, status)
    return f"models:/{model_id}"


@dataclass(frozen=True)
class _Predictor:
    model: AutoDifferenceRegressor

    def predict(self, table: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        return self.model.predict_table(table, (params or {}).get("coverage", DEFAULT_COVERAGE))


def _load_pyfunc(path: str) -> _Predictor:
    """MLflow calls this. Logged models name this module, so it must not move."""
    return _Predictor(load_model(path))
