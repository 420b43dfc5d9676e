"""A saved model as an MLflow model, which ``mlflow.pyfunc.load_model`` loads without unpickling anything."""

import contextlib
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import pandas as pd

from pdl_core.conformal import for_tables
from pdl_core.data import Dataset
from pdl_core.errors import InputError
from pdl_core.saving import load_model
from pdl_tasks.home import Home
from pdl_tasks.redaction import public_value, secrets_in
from pdl_tasks.tracking.connection import check_tracking, open_experiment, require_store, tracking_uri
from pdl_tasks.tracking.run_index import as_input
from pdl_tasks.tracking.runs import public_params, versions
from pdl_tasks.tracking.trouble import explained

if TYPE_CHECKING:
    from mlflow import MlflowClient


def log_model(
    path: Path | str, experiment: str, home: Path | str | None = None, *, trust: Iterable[str] = ()
) -> str:
    """Log the saved model at ``path`` with its cross-validated scores, and return its ``models:/`` URI.

    ``trust`` is as for `load_model`. Whoever loads the logged model then runs those modules' code too.

    Examples
    --------
    >>> from pdl_core import DNNRegressor, save_model
    >>> save_model(DNNRegressor().fit([[x] for x in range(20)], range(20)), "line.pdl")
    >>> log_model("line.pdl", "lines", "home")
    'models:/...'
    """
    modules = [trust] if isinstance(trust, str) else list(trust)
    return Logging(Path(path), Home.at(home), modules).run(experiment, None)[0]


def check_logging(home: Home, experiment: str, register: str | None) -> None:
    """Refuse names that MLflow will not take, before there is a model to lose time on."""
    if register is not None and (
        not register.strip() or set(register) & set("/:@\\%?#") or register in (".", "..")
    ):
        raise InputError(f"{register!r} cannot name a registered model: use none of / : @ \\ % ? #")
    if not experiment.strip():
        raise InputError("--mlflow needs an experiment's name")
    require_store(home)
    check_tracking(home, experiment)


@dataclass(frozen=True)
class Logging:
    """A saved model, and what MLflow is told about it.

    Attributes
    ----------
    trust
        The modules whose code it runs.
    example
        A few rows as it takes them.
    sources
        The text of the user's modules, by their paths.
    dataset
        The table that it was fitted on.
    """

    path: Path
    home: Home
    trust: Sequence[str] = ()
    example: pd.DataFrame | None = None
    tags: Mapping[str, str] = field(default_factory=dict)
    params: Mapping[str, str] = field(default_factory=dict)
    sources: Mapping[str, str] = field(default_factory=dict)
    dataset: Dataset | None = None

    def run(self, experiment: str, register: str | None) -> tuple[str, str | None]:
        """The logged model's URI, and the registered version's."""
        from pdl_tasks.tracking.model_folder import write_model_folder

        saved = load_model(self.path, trust=self.trust)
        model, params = for_tables(saved), self._params(saved)
        client, experiment_id = open_experiment(self.home, experiment)
        with TemporaryDirectory() as scratch:
            folder = Path(scratch, "model")
            write_model_folder(folder, self, model.schema_, name_inputs=register is not None)
            with explained(tracking_uri(self.home)):
                run_id, model_id = self._log(client, experiment_id, model, params, folder)
                version = None if register is None else self._register(client, register, run_id, model_id)
        return f"models:/{model_id}", version

    def _params(self, saved: Any) -> dict[str, str]:
        """All that tells one version from another. Refuses a model whose file would carry a secret to MLflow."""
        inner = getattr(saved, "estimator_", saved)
        for name, value in (saved.get_params() | getattr(inner, "get_params", dict)()).items():
            if any(secrets_in(value, name)):
                raise InputError(
                    f"The model is not logged, because its parameter {name} seems to hold a secret. "
                    "Let your code read that from the environment"
                )
        own = {
            name: value for name, value in saved.get_params(deep=False).items() if not hasattr(value, "fit")
        }
        params = public_params(own | {"seed": own.get("random_state")})
        params |= {name: public_value(name, text) for name, text in self.params.items()}
        if data := self.dataset:
            params |= {"dataset": data.name, "data_hash": data.fingerprint, "n_rows": str(len(data.y))}
        return params

    def _log(
        self, client: "MlflowClient", experiment_id: str, model: Any, params: dict[str, str], folder: Path
    ) -> tuple[str, str]:
        from mlflow.entities import LoggedModelOutput, Metric, Param

        tags = {"kind": "model", **versions(), **self.tags}
        run = client.create_run(experiment_id, run_name=f"fit {self.path.name}", tags=tags).info
        run_id = run.run_id
        try:
            model_id = client.create_logged_model(
                experiment_id, "model", source_run_id=run_id, tags=dict(self.tags), params=params
            ).model_id
            client.log_outputs(run_id, [LoggedModelOutput(model_id, 0)])
            if data := self.dataset:
                client.log_inputs(
                    run_id, [as_input(data.name, data.fingerprint, data.source, data.X.shape, "training")]
                )
            metrics = [
                Metric(name, score, run.start_time, 0, model_id) for name, score in _metrics(model).items()
            ]
            client.log_batch(run_id, metrics, [Param(*param) for param in params.items()])
            client.log_model_artifacts(model_id, str(folder))
            client.finalize_logged_model(model_id, "READY")
        except BaseException:
            with contextlib.suppress(Exception):  # The first error is the one to tell.
                client.set_terminated(run_id, "FAILED")
            raise
        client.set_terminated(run_id, "FINISHED")
        return run_id, model_id

    def _register(self, client: "MlflowClient", name: str, run_id: str, model_id: str) -> str:
        from mlflow.exceptions import MlflowException

        try:
            client.create_registered_model(name)
        except MlflowException as error:
            if error.error_code not in ("RESOURCE_ALREADY_EXISTS", "ALREADY_EXISTS"):
                raise
        # Not its models:/ address, which MLflow would look up in the process's default store.
        source = client.get_logged_model(model_id).artifact_location
        version = client.create_model_version(name, source, run_id, tags=dict(self.tags), model_id=model_id)
        listed = json.dumps(
            [{"name": name, "version": version.version}]
        )  # or the Models tab says "Not registered"
        client.set_logged_model_tags(model_id, {"mlflow.modelVersions": listed})
        return f"models:/{name}/{version.version}"


def _metrics(model: Any) -> dict[str, float]:
    weights = {f"weight_{member}": weight for member, weight in getattr(model, "member_weights_", {}).items()}
    scores = model.cv_scores_.iloc[0].items() if hasattr(model, "cv_scores_") else ()
    return {f"cv_{metric}": value for metric, value in scores if math.isfinite(value)} | weights


def _load_pyfunc(path: str) -> Any:
    """MLflow calls this. Logged models name this module, so it must not move."""
    from pdl_tasks.tracking.served import Predictor

    return Predictor.load(Path(path))
