"""The table of models, and building one from its name and parameters."""

import inspect
import pkgutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from pdl_core.errors import InputError, unknown_name
from pdl_core.evaluation import spaces
from pdl_core.evaluation.search import ParameterSearch, Range, Space
from pdl_core.user_code.snapshot import resolve


@dataclass(frozen=True)
class ModelEntry:
    """A row of the model table."""

    path: str
    """The class, as ``package.module:Class``."""
    description: str = ""
    space: Space = field(default_factory=dict)
    """What ``tune`` searches by default."""
    defaults: Mapping[str, Any] = field(default_factory=dict)
    takes_pairs: bool = True
    """Whether the ``pdr`` methods apply."""
    takes_raw_table: bool = False
    """Whether it encodes the columns itself."""
    takes_loss: bool = False
    """Whether its parameter ``loss`` follows the experiment's metric."""
    standardise_target: bool = False
    extra: str | None = None
    """The optional extra that installs it."""
    revision: int = 1
    """Raise it when the same inputs would give other scores: this model's results are then computed again."""


MODELS: Mapping[str, ModelEntry] = {
    "Bagging": ModelEntry(
        "sklearn.ensemble:BaggingRegressor", "scikit-learn's ten bagged decision trees.", spaces.BAGGING
    ),
    "DecisionTree": ModelEntry(
        "sklearn.tree:DecisionTreeRegressor", "scikit-learn's decision tree.", spaces.TREE
    ),
    "ExtraTree": ModelEntry(
        "sklearn.tree:ExtraTreeRegressor", "scikit-learn's single tree with random splits.", spaces.TREE
    ),
    "ExtraTrees": ModelEntry(
        "sklearn.ensemble:ExtraTreesRegressor", "scikit-learn's 100 trees with random splits.", spaces.FOREST
    ),
    "GradientBoosting": ModelEntry(
        "sklearn.ensemble:GradientBoostingRegressor",
        "scikit-learn's gradient boosting.",
        spaces.GRADIENT_BOOSTING,
    ),
    "HistGradientBoosting": ModelEntry(
        "sklearn.ensemble:HistGradientBoostingRegressor",
        "scikit-learn's gradient boosting on binned features.",
        spaces.HIST_GRADIENT_BOOSTING,
        revision=2,
    ),
    "RandomForest": ModelEntry(
        "sklearn.ensemble:RandomForestRegressor", "scikit-learn's random forest.", spaces.FOREST
    ),
    "DNNR": ModelEntry(
        "pdl_core:DNNRegressor",
        "Nearest neighbours, each corrected by its local gradient.",
        spaces.DNNR,
        takes_pairs=False,
        revision=4,
    ),
    "DNNR2": ModelEntry(
        "pdl_core:DNNRegressor",
        "DNNR with second derivatives.",
        spaces.DNNR,
        {"order": 2},
        takes_pairs=False,
        revision=4,
    ),
    "KNN": ModelEntry(
        "sklearn.neighbors:KNeighborsRegressor",
        "scikit-learn's k nearest neighbours.",
        spaces.KNN,
        takes_pairs=False,
    ),
    "Auto": ModelEntry(
        "pdl_core:AutoDifferenceRegressor",
        "The blend that pdlab fit uses, aimed at the experiment's metric, with 90% intervals.",
        spaces.AUTO,
        takes_pairs=False,
        takes_raw_table=True,
        takes_loss=True,
        revision=4,
    ),
    "Ridge": ModelEntry("sklearn.linear_model:Ridge", "scikit-learn's ridge regression.", spaces.RIDGE),
    # Not "sklearn.svm:SVR", which would make a config that names that path standardise its target too.
    "SVR": ModelEntry(
        "sklearn:svm.SVR",
        "scikit-learn's support vector regression, on a standardised target.",
        spaces.SVR,
        standardise_target=True,
    ),
    "GaussianProcess": ModelEntry(
        "pdl_core.evaluation.gaussian_regressor:GaussianProcess",
        "A Gaussian process with a length scale for each feature, for up to 8,000 training rows.",
        spaces.GAUSSIAN_PROCESS,
        takes_pairs=False,
    ),
    "MLP": ModelEntry(
        "sklearn.neural_network:MLPRegressor",
        "scikit-learn's neural network, with up to 500 epochs, on a standardised target.",
        spaces.MLP,
        {"max_iter": 500},
        standardise_target=True,
    ),
    "CatBoost": ModelEntry(
        "catboost:CatBoostRegressor",
        "CatBoost's gradient boosting.",
        spaces.CATBOOST,
        {"thread_count": 1, "verbose": 0, "allow_writing_files": False},
        extra="catboost",
    ),
    "XGBoost": ModelEntry(
        "xgboost:XGBRegressor", "XGBoost's gradient boosting.", spaces.XGBOOST, {"n_jobs": 1}, extra="xgboost"
    ),
    "LightGBM": ModelEntry(
        "lightgbm:LGBMRegressor",
        "LightGBM's gradient boosting.",
        spaces.LIGHTGBM,
        {"n_jobs": 1, "verbose": -1},
        extra="lightgbm",
    ),
    "TabNet": ModelEntry(
        "pdl_core.evaluation.tabnet:TabNet",
        "pytorch-tabnet's network, stopped early, on a standardised target.",
        spaces.TABNET,
        standardise_target=True,
        extra="tabnet",
    ),
}


@dataclass(frozen=True)
class Model:
    """A name from the table, or ``package.module:Class``, with parameters and what to search."""

    name: str
    params: Mapping[str, Any] = field(default_factory=dict)
    grid: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    pair_features: str = "all"
    """For the ``pdr`` methods: also "difference", "concatenation" or ``module:function``."""
    trials: int | None = None
    """How many to make, if it is tuned."""
    space: Space = field(default_factory=dict)
    """What the trials search. By default, the ready-made space less what ``params`` fixes."""
    loss: str | None = None
    """The experiment's: ``absolute_error`` or ``squared_error``."""

    @property
    def search(self) -> ParameterSearch | None:
        loss = self.loss or "absolute_error"
        if self.trials:
            ready_made = {name: one for name, one in self.entry.space.items() if name not in self.params}
            return ParameterSearch(self.space or ready_made, self.trials, loss)
        return ParameterSearch(self.grid, loss=loss) if self.grid else None

    @property
    def search_key(self) -> dict[str, Any] | None:
        """What results' keys need to know of `search`, besides ``grid``. None if that is nothing."""
        search = self.search
        if search is None or not self.trials:
            return {"loss": self.loss} if search and self.loss == "squared_error" else None
        space = {name: asdict(one) if isinstance(one, Range) else one for name, one in search.space.items()}
        return {"trials": search.n_trials, "space": space, "loss": search.loss}

    @property
    def effective_params(self) -> dict[str, Any]:
        """The constructor's arguments, but for the seed."""
        loss = {"loss": self.loss} if self.loss and self.entry.takes_loss else {}
        return {**self.entry.defaults, **loss, **self.params}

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

    @property
    def takes_splits(self) -> bool:
        """Whether it is a user's class whose ``fit`` takes ``groups`` or ``times``, and so is given them."""
        is_own = ":" in self.name and not self.name.startswith("pdl_core")
        return is_own and not {"groups", "times"}.isdisjoint(
            inspect.signature(self._load_class().fit).parameters
        )

    def build(self, seed: int = 0) -> Any:
        """An unfitted estimator, seeded with ``seed`` unless the parameters set a seed of their own."""
        cls = self._load_class()
        params = self.effective_params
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
        for name in (*self.params, *self.grid, *self.space):
            if name not in known and not takes_any:
                raise unknown_name(f"{self.name} parameter", name, known)
        if search := self.search:
            if not search.space:
                raise InputError(f"there is nothing ready-made to tune in {self.name}; give tune a space")
            if not hasattr(cls, "set_params"):
                raise InputError(
                    f"model {self.name!r} cannot be tuned: derive it from scikit-learn's BaseEstimator"
                )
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
