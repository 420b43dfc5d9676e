"""The table of models, and building one from its name and parameters."""

import inspect
import pkgutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pdl_core.errors import InputError, unknown_name
from pdl_core.user_code.snapshot import resolve


@dataclass(frozen=True)
class ModelEntry:
    """A row of the model table."""

    path: str
    """The class, as ``package.module:Class``."""
    defaults: Mapping[str, Any] = field(default_factory=dict)
    takes_pairs: bool = True
    """Whether the ``pdr`` methods apply."""
    takes_raw_table: bool = False
    """Whether it encodes the columns itself, and takes ``groups`` in ``fit``."""
    standardise_target: bool = False
    extra: str | None = None
    """The optional extra that installs it."""
    revision: int = 1
    """Raise it when the same inputs would give other scores: this model's results are then computed again."""


MODELS: Mapping[str, ModelEntry] = {
    "Bagging": ModelEntry("sklearn.ensemble:BaggingRegressor"),
    "DecisionTree": ModelEntry("sklearn.tree:DecisionTreeRegressor"),
    "ExtraTree": ModelEntry("sklearn.tree:ExtraTreeRegressor"),
    "ExtraTrees": ModelEntry("sklearn.ensemble:ExtraTreesRegressor"),
    "GradientBoosting": ModelEntry("sklearn.ensemble:GradientBoostingRegressor"),
    "HistGradientBoosting": ModelEntry("sklearn.ensemble:HistGradientBoostingRegressor"),
    "RandomForest": ModelEntry("sklearn.ensemble:RandomForestRegressor"),
    "DNNR": ModelEntry("pdl_core:DNNRegressor", takes_pairs=False, revision=2),
    "DNNR2": ModelEntry("pdl_core:DNNRegressor", {"order": 2}, takes_pairs=False, revision=2),
    "KNN": ModelEntry("sklearn.neighbors:KNeighborsRegressor", takes_pairs=False),
    "Auto": ModelEntry(
        "pdl_core:AutoDifferenceRegressor", takes_pairs=False, takes_raw_table=True, revision=2
    ),
    "Ridge": ModelEntry("sklearn.linear_model:Ridge"),
    "MLP": ModelEntry("sklearn.neural_network:MLPRegressor", {"max_iter": 500}, standardise_target=True),
    "CatBoost": ModelEntry(
        "catboost:CatBoostRegressor",
        {"thread_count": 1, "verbose": 0, "allow_writing_files": False},
        extra="catboost",
    ),
    "XGBoost": ModelEntry("xgboost:XGBRegressor", {"n_jobs": 1}, extra="xgboost"),
    "LightGBM": ModelEntry("lightgbm:LGBMRegressor", {"n_jobs": 1, "verbose": -1}, extra="lightgbm"),
    "TabNet": ModelEntry("pdl_core.evaluation.tabnet:TabNet", standardise_target=True, extra="tabnet"),
}


@dataclass(frozen=True)
class Model:
    """A name from the table, or ``package.module:Class``, with parameters and a grid to search."""

    name: str
    params: Mapping[str, Any] = field(default_factory=dict)
    grid: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    pair_features: str = "all"
    """For the ``pdr`` methods: also "difference", "concatenation" or ``module:function``."""

    @property
    def pair_function(self) -> Any:
        """``pair_features``, as ``PairwiseDifferenceRegressor`` takes it."""
        return resolve(self.pair_features) if ":" in self.pair_features else self.pair_features

    @property
    def entry(self) -> ModelEntry:
        if ":" in self.name:
            same_class = (entry for entry in MODELS.values() if entry.path == self.name)
            return next(same_class, ModelEntry(self.name, revision=_revision_of(self.name)))
        if self.name not in MODELS:
            raise unknown_name("model", self.name, MODELS)
        return MODELS[self.name]

    def build(self, seed: int = 0) -> Any:
        """An unfitted estimator, seeded with ``seed`` unless the parameters set a seed of their own."""
        cls = self._load_class()
        params = {**self.entry.defaults, **self.params}
        if "random_state" in _parameter_names(cls) and "random_seed" not in params:
            params.setdefault("random_state", seed)
        return cls(**params)

    def check(self, pair_engine: str | None = None) -> None:
        """Raise ``InputError`` unless the class exists, takes these parameters and suits the engine."""
        from pdl_core.pairwise import pair_memory_bytes

        cls = self._load_class()
        if not (inspect.isclass(cls) and hasattr(cls, "fit") and hasattr(cls, "predict")):
            raise InputError(f"model {self.name!r} is not a class with fit and predict")
        known = _parameter_names(cls)
        takes_any = any(p.kind is p.VAR_KEYWORD for p in inspect.signature(cls).parameters.values())
        for name in (*self.params, *self.grid):
            if name not in known and not takes_any:
                raise unknown_name(f"{self.name} parameter", name, known)
        try:
            estimator = self.build()
            if pair_engine:
                pair_memory_bytes(estimator, 2, 1, engine=pair_engine, pair_features=self.pair_function)
        except Exception as error:
            raise InputError(f"model {self.name!r} cannot be used: {error}") from error

    def _load_class(self) -> Any:
        entry = self.entry
        if ":" in self.name:
            return resolve(self.name)
        try:
            return pkgutil.resolve_name(entry.path)
        except Exception as error:
            if entry.extra and isinstance(error, ImportError):
                raise InputError(
                    f"model {self.name} is not installed; in pdlab's checkout, run: "
                    f'pip install ".[{entry.extra}]"'
                ) from error
            raise InputError(f"model {self.name!r} cannot be imported: {error}") from error


def _revision_of(path: str) -> int:
    """A class of ours has its revision by whichever of our modules it is named."""
    module, _, name = path.partition(":")
    ours = f"{module.partition('.')[0]}:{name}"
    return next((entry.revision for entry in MODELS.values() if entry.path == ours), 1)


def _parameter_names(cls: type) -> set[str]:
    """The constructor's arguments, with those that it hands on to a parent through ``**kwargs``."""
    names: set[str] = set()
    for parent in cls.__mro__[:-1]:
        parameters = inspect.signature(parent).parameters.values()
        names |= {p.name for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}
        if all(p.kind is not p.VAR_KEYWORD for p in parameters):
            break
    return names
