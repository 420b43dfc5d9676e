"""Choosing the arm to fit: by its names, or as an experiment's best on a table."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pdl_conf import load_config
from pdl_conf.schema import Config
from pdl_core import AutoDifferenceRegressor, ConformalRegressor
from pdl_core.data import Dataset, DataSpec
from pdl_core.data.spec import with_inline_options
from pdl_core.errors import InputError, unknown_name
from pdl_core.evaluation.estimators import build_estimator
from pdl_core.evaluation.methods import Method
from pdl_core.evaluation.models import MODELS, Model
from pdl_core.phrases import listing
from pdl_tasks.record import RECORD
from pdl_tasks.redaction import redact_params
from pdl_tasks.store import Experiment, Manifest

DEFAULT_LEARNER, DEFAULT_METHOD = "ExtraTrees", "plain"


@dataclass(frozen=True)
class ChosenArm:
    """A model with a method, why it was chosen, and what links it to its experiment."""

    label: str
    model: Model
    method: Method
    config: Config
    sentences: tuple[str, ...] = ()
    links: Mapping[str, str] = field(default_factory=dict)
    mlflow_name: str | None = None

    @property
    def name(self) -> str:
        return self.label if self.method.name == DEFAULT_METHOD else f"{self.label} {self.method.name}"

    def regressor(self, seed: int | None, n_jobs: int | None) -> AutoDifferenceRegressor | ConformalRegressor:
        """Unfitted, by default with the config's seed. It trains on every row that no weighting holds out."""
        config = self.config
        seed = config.protocol.seed if seed is None else seed
        settings = {
            "validation": config.protocol.validation,
            "engine": config.engine,
            "max_pairs": config.max_pairs,
        }
        estimator, search = build_estimator(self.model, self.method, seed, n_jobs=n_jobs, **settings)
        if isinstance(estimator, AutoDifferenceRegressor):
            if estimator.replicates == "auto":
                estimator.set_params(replicates=config.protocol.replicates)
            if search:
                raise InputError(
                    f"{self.label} has a grid or is tuned, and only pdlab run does that for Auto"
                )
            return estimator
        # As in a fold, a weighting sees errors in standard deviations of the target.
        scaling = (
            "standard"
            if self.model.entry.standardise_target
            else "scaled"
            if self.method.weighting
            else "raw"
        )
        return ConformalRegressor(
            estimator, seed, search=search, target_scaling=scaling, replicates=config.protocol.replicates
        )

    @property
    def tags(self) -> dict[str, str]:
        return {"model": self.label, "method": self.method.name, **self.links}

    @property
    def params(self) -> dict[str, str]:
        """The model's and the weighting's parameters, without secrets."""
        weighting = {f"weighting.{name}": value for name, value in self.method.effective_params.items()}
        return redact_params({**self.model.params, **weighting})

    @property
    def sources(self) -> dict[str, str]:
        """The text of the user's modules, by their paths, except those that the record withholds."""
        modules, withheld = self.config.code.modules.values(), _withheld(self.config)
        return {module.path: module.source for module in modules if module.path not in withheld}


def named_arm(model: str | None, method: str | None, trials: int | None = None) -> ChosenArm:
    """A model and a method with their default parameters, or tuned with so many ``trials``."""
    model, method = model or DEFAULT_LEARNER, method or DEFAULT_METHOD
    entry = model if trials is None else {"name": model, "tune": {"trials": trials}}
    settings = {"models": [entry], "methods": [method], "protocol": {"seed": 0}}
    config = Config.model_validate({"name": "fit", "data": ["any"], **settings})
    config.check_names()
    return replace(_arm_in(config, model, method), model=config.models[0].model)  # No metric sets its loss.


class ArmSource:
    """An experiment to take an arm from."""

    def __init__(self, experiment: Experiment) -> None:
        self.experiment, self.manifest = experiment, experiment.manifest()
        record = experiment.folder / RECORD
        self.config = (
            load_config(record) if record.exists() else _first_config(experiment.name, self.manifest)
        )

    def spec(self, given: DataSpec) -> DataSpec:
        """The table with the options and the target that the experiment read it with, unless others are given."""
        given, blank = with_inline_options(given), DataSpec("")
        same = (
            spec for spec in map(with_inline_options, self.config.data) if _same(spec.source, given.source)
        )
        own = {name: value for name, value in vars(given).items() if value != getattr(blank, name)}
        spec = replace(next(same, given), **own)
        return replace(spec, target=spec.target or self.config.target)

    def best(self, dataset: Dataset, model: str | None, method: str | None) -> ChosenArm:
        """The best arm on this table, among those with ``model`` and ``method`` where these are given."""
        from pdl_tasks.reporting import best_arm

        name, sentences = self._find(dataset)
        if withheld := _withheld(self.config):
            sentences.append(
                f"The record leaves out {listing(withheld)}, which may hold secrets, "
                "so this model may differ from the one that was scored."
            )
        best = best_arm(self.experiment, name, model, method)
        arm, experiment = _arm_in(self.config, best.model, best.method), self.experiment.name
        tags = {"experiment": experiment, "dataset": name}
        units = (unit for unit in self.manifest.units if unit.dataset == name and model in (None, unit.model))
        if sum(method in (None, one) for unit in units for one in unit.methods) > 1:
            lead = "is significant" if best.significant else "is not significant"
            sentences.append(
                f"In {experiment!r}, {arm.label} {best.method} did best on {name!r}. Its lead {lead}."
            )
            sentences.append(best.sentence)
            tags["lead_is_significant"] = str(best.significant).lower()
        mlflow_name = self.manifest.tracking.get("experiment") or experiment
        return replace(arm, sentences=tuple(sentences), links=tags, mlflow_name=mlflow_name)

    def _find(self, dataset: Dataset) -> tuple[str, list[str]]:
        """The table's name in the experiment. Of a learning curve's sizes, the largest stands for it."""
        records = sorted(self.manifest.datasets.values(), key=lambda one: -(one.train_size or float("inf")))
        for record in records:
            if record.fingerprint in (dataset.fingerprint, dataset.content_fingerprint):
                return record.dataset, []
        for record in records:
            if (
                record.dataset == dataset.name or _same(record.source, dataset.source)
            ) and record.fingerprint:
                if record.target not in (None, dataset.target):
                    raise InputError(
                        f"experiment {self.experiment.name!r} predicted {record.target!r} there, not {dataset.target!r}"
                    )
                return record.dataset, [
                    f"The table is not as it was in the experiment, where it had {record.n_rows:,} rows."
                ]
        raise InputError(
            f"experiment {self.experiment.name!r} did not run on this table; "
            f"its datasets are {listing(map(repr, self.manifest.datasets))}"
        )


def _arm_in(config: Config, title: str, method_name: str) -> ChosenArm:
    models = {model.title: model for model in config.models}
    if title not in models:
        raise unknown_name("model", title, models)
    methods = {method.name: method for method in config.methods_of(models[title])}
    if method_name not in methods:
        raise unknown_name("method", method_name, methods)
    return ChosenArm(title, config.model_of(models[title]), methods[method_name], config)


def _withheld(config: Config) -> list[str]:
    return list(config.recorded.left_out) if config.recorded else []


def _same(source: str, other: str) -> bool:
    paths = [Path(one).expanduser() for one in (source, other)]
    return source == other or (all(path.is_file() for path in paths) and paths[0].samefile(paths[1]))


def _first_config(name: str, manifest: Manifest) -> Config:
    """The first release kept no config, but its plan has each parameter as text, and a label for each model."""
    models: dict[str, dict[str, Any]] = {}
    settings: dict[str, Any] = {"weightings": {}}
    for unit in manifest.units:
        params = {key: _literal(text) for key, text in unit.params.items()}
        grid = {key.removeprefix("grid."): params.pop(key) for key in list(params) if key.startswith("grid.")}
        models[unit.model] = {
            "name": unit.model,
            "params": params,
            "grid": grid,
            "methods": list(unit.methods),
        }
        for variant in unit.methods.values():
            params = {key: _literal(text) for key, text in variant.params.items()}
            settings |= {key: params.pop(key) for key in ("engine", "max_pairs") if key in params}
            settings["weightings"] |= {variant.weighting: params} if variant.weighting else {}
    if labels := [label for label in models if label not in MODELS and ":" not in label]:
        raise InputError(
            f"experiment {name!r} does not record what {labels[0]!r} stands for; run it once more"
        )
    settings |= {
        "protocol": {key: manifest.protocol[key] for key in ("validation", "seed")},
        "models": list(models.values()),
    }
    config = Config.model_validate({"name": name, "data": ["any"], **settings})
    config.check_names()
    return config


def _literal(text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (SyntaxError, ValueError):
        return text
