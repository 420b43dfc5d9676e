"""The keys of a config file, their types and their defaults."""

import math
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    model_validator,
)

from pdl_conf.weightings import check_weightings, methods_by_name, own_functions, own_methods
from pdl_core.data import DataSpec
from pdl_core.durations import seconds_in
from pdl_core.errors import InputError, unknown_name
from pdl_core.evaluation.methods import Method, default_methods, unknown_method
from pdl_core.evaluation.models import Model
from pdl_core.evaluation.results import SCORES
from pdl_core.evaluation.search import Range
from pdl_core.stats import AnalysisSettings
from pdl_core.user_code.snapshot import UserCode

Share = Annotated[float, Field(gt=0, lt=1)]
Count = Annotated[int, Field(ge=1, strict=True)]
MAX_FOLDS, MAX_REPEATS, MAX_SPLITS, MAX_TRIALS = 10_000, 1_000, 100_000, 10_000


def check_name(name: str) -> str:
    """An experiment's name is also a folder's, so it cannot be a path."""
    if (
        not 0 < len(name.encode()) <= 200
        or name != name.strip()
        or name.startswith(".")
        or not name.isprintable()
        or set(name) & set("/\\")
    ):
        raise InputError(
            f"{name!r} cannot name an experiment: use up to 200 characters, no slashes, and no leading dot"
        )
    return name


def _text_means(key: str) -> BeforeValidator:
    """Let ``"x"`` stand for ``{key: "x"}``."""
    return BeforeValidator(lambda value: {key: value} if isinstance(value, str) else value)


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _seconds(duration: Any) -> Any:
    return seconds_in(duration) if isinstance(duration, str) else duration


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        hide_input_in_errors=True,
    )


class RangeConfig(Section):
    """The numbers between two bounds. Two whole bounds, other than 0 and 1, stand for whole numbers."""

    low: int | float
    """The least value."""
    high: int | float
    """The greatest value."""
    log: bool = False
    """Whether to search on a logarithmic scale."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low > self.high:
            raise ValueError("low is above high")
        if self.log and self.low <= 0:
            raise ValueError("log needs a low above 0")
        return self


def _range_or_choices(values: Any) -> str:
    return "range" if isinstance(values, dict | RangeConfig) else "choices"


Choices = Annotated[list[Any], Field(min_length=1)]
RangeOrChoices = Annotated[
    Annotated[RangeConfig, Tag("range")] | Annotated[Choices, Tag("choices")],
    Discriminator(_range_or_choices),
]


class TuneConfig(Section):
    """A seeded search with Optuna inside each training fold.

    A trial is scored by a 3-fold cross-validation that follows the dataset's groups and times: by the MSE if
    ``analysis.metric`` is ``mse`` or ``r2``, and else by the MAE. Each fold's choice is in the column ``params``.
    """

    trials: Annotated[Count, Field(le=MAX_TRIALS)] = 20
    """How many settings to try, up to 10,000. Lists with fewer combinations are tried in full."""
    space: dict[str, RangeOrChoices] = {}
    """For each parameter, a list of choices or a range such as ``{low: 0.001, high: 10, log: true}``. By
    default, the named model's ready-made space, less the parameters that ``params`` fixes."""


class ModelConfig(Section):
    """An entry of ``models``. A bare name stands for ``{name: NAME}``."""

    name: str
    """A named model, or ``package.module:Class`` for any scikit-learn regressor, your own too."""
    label: str | None = None
    """What the results call it, by default its name. Two entries of one model each need a label."""
    params: dict[str, Any] = {}
    """Arguments of the model's constructor."""
    grid: dict[str, Choices] = {}
    """Values to try for each parameter. Every combination, up to 10,000, is scored as a trial of ``tune`` is."""
    tune: TuneConfig | None = None
    """Search for its parameters inside each training fold. The ``pdr`` methods search with the pair model."""
    methods: list[str] | None = None
    """This model's methods, in place of the experiment's."""
    pair_features: str = "all"
    """What the ``pdr`` methods see of two rows: ``all`` (both rows and their difference), ``difference``,
    ``concatenation``, or ``module:function``, a function ``(A, B) -> matrix`` that runs on the scikit-learn
    engine."""

    @model_validator(mode="after")
    def _small_search(self) -> Self:
        if self.grid and self.tune:
            raise ValueError("give grid or tune, not both; a space of tune may hold lists")
        if (n_points := math.prod(map(len, self.grid.values()))) > MAX_TRIALS:
            raise ValueError(f"its grid has {n_points:,} points, and the limit is {MAX_TRIALS:,}")
        return self

    @property
    def title(self) -> str:
        """What the results call it."""
        return self.label or self.name

    @property
    def model(self) -> Model:
        """Outside any experiment; see `Config.model_of`."""
        trials, space = (self.tune.trials, self.tune.space) if self.tune else (None, {})
        ranges = {name: Range(**dict(one)) for name, one in space.items() if isinstance(one, RangeConfig)}
        return Model(self.name, self.params, self.grid, self.pair_features, trials, {**space, **ranges})  # type: ignore[dict-item]


class ProtocolConfig(Section):
    """How each dataset is split. A dataset with folds or times of its own is split by those, once."""

    folds: Annotated[int, Field(ge=2, le=MAX_FOLDS)] = 5
    """The number of folds of the cross-validation, from 2 to 10,000."""
    repeats: Annotated[Count, Field(le=MAX_REPEATS)] = 5
    """How often the cross-validation is repeated with other folds, up to 1,000. Raising it later keeps the
    earlier results. Folds times repeats times training sizes may not exceed 100,000."""
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 11
    """Decides the splits and the models' seeds."""
    validation: Share = 0.3
    """The share of each training fold that ``plain``, ``pdr`` and ``pdr-NAME`` do not train on. Anchor
    weights are learned on these rows."""
    holdout: Share | None = None
    """A test share. Each repeat is then one random split, in place of folds."""
    train_sizes: list[Annotated[int, Field(ge=4)]] = []
    """Numbers of training rows, for a learning curve. Each dataset becomes ``NAME@SIZE``, with nested
    training rows and the same test rows. The ``-full`` methods train on exactly that many."""
    replicates: Literal["auto", "together", "apart"] = "auto"
    """Whether rows with equal features are held out ``together`` or ``apart``. As in ``pdlab fit``, ``auto``
    holds them out together unless a new row would mostly be one of them too. A dataset's own groups, folds or
    times take precedence."""

    @model_validator(mode="after")
    def _few_splits(self) -> Self:
        n_splits = (1 if self.holdout else self.folds) * self.repeats * (len(self.train_sizes) or 1)
        if n_splits > MAX_SPLITS:
            raise ValueError(f"it makes {n_splits:,} splits of each dataset, and the limit is {MAX_SPLITS:,}")
        return self


class TLSConfig(Section):
    """The files for an encrypted connection to a scheduler."""

    ca_file: str
    """The certificate authority's file."""
    cert: str
    """The client's certificate."""
    key: str | None = None
    """The client's private key, unless it is in ``cert``."""


class AdaptConfig(Section):
    """Lets the number of workers follow the work that is waiting."""

    minimum: Annotated[int, Field(ge=0)] = 0
    """The fewest workers."""
    maximum: Count
    """The most workers."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.minimum > self.maximum:
            raise ValueError("minimum is above maximum")
        return self


class ClusterConfig(Section):
    """Where folds run. By default, on this machine, one fold to a core."""

    workers: Count | None = None
    """How many folds run at once on this machine, or the size to which a cluster of ``type`` is scaled."""
    memory: str | None = None
    """The memory that all local folds share, such as ``16GB``. By default, 80% of the machine's."""
    scheduler: str | None = None
    """The address of a running Dask scheduler, to use in place of starting workers."""
    tls: TLSConfig | None = None
    """Certificates for that scheduler."""
    type: str | None = None
    """The Dask cluster class to start, as ``package.module:Class``, such as ``dask_jobqueue:SLURMCluster``."""
    args: Annotated[dict[str, Any], Field(repr=False)] = {}
    """Arguments of that class."""
    adapt: AdaptConfig | None = None
    """Bounds on the number of workers, for a cluster that grows and shrinks."""
    wait_seconds: Annotated[float, Field(gt=0)] = 900
    """How long to wait while there is no worker, or no answer from the scheduler."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.scheduler and (self.workers or self.type):
            raise ValueError("an existing scheduler has its own workers: give scheduler, or workers and type")
        if (self.args or self.adapt) and not self.type:
            raise ValueError("args and adapt need a cluster class in type")
        if self.tls and not self.scheduler:
            raise ValueError("tls needs a scheduler")
        if self.memory and (self.scheduler or self.type):
            raise ValueError("memory is for the local cluster; other clusters set their workers' own limit")
        return self


class TrackingConfig(Section):
    """What is logged to MLflow."""

    enabled: bool = True
    """Whether to log at all."""
    artifacts: bool = True
    """Whether to log predictions, anchor weights and feature scales as well as scores."""
    experiment: Annotated[str, Field(min_length=1)] | None = None
    """The experiment's name in MLflow, by default ``name``. Databricks needs a workspace path."""


class AlertsConfig(Section):
    """Whom to tell when a run fails or its scores get worse."""

    notify: Annotated[
        list[Annotated[str, Field(min_length=1)]], BeforeValidator(_listed), Field(repr=False, exclude=True)
    ] = []
    """Apprise addresses. ``${NAME}`` stands for an environment variable. They are never recorded."""
    worse_by: Annotated[float, Field(ge=0)] = 0.1
    """The share by which an error must grow to count as a regression. For R², it is a share of 1 − R²."""


class RecordedConfig(Section):
    """What a run adds to its settings in the experiment's ``config.yaml``. You do not write it yourself."""

    pdlab: str
    """The release that made the record. A repeat says when it differs."""
    libraries: dict[str, str] = {}
    """The version of each library that it was run with."""
    folder: str = "."
    """Where the data's paths start, relative to the record."""
    data: dict[str, str] = {}
    """Each dataset's fingerprint. A repeat says when one differs."""
    left_out: list[str] = []
    """The settings and modules that were removed because they may hold secrets."""
    modules: Annotated[dict[str, str], Field(repr=False)] = {}
    """The source of your modules by path, which a repeat imports in place of the files."""


class Config(Section):
    """One experiment. With ``extends: PRESET_OR_FILE`` it starts from another config.

    Sections are then merged key by key, and lists are replaced. Flags of ``pdlab run`` override both.
    """

    name: Annotated[str, AfterValidator(check_name)]
    """The experiment's name, by default the file's."""
    data: Annotated[list[Annotated[DataSpec, _text_means("source")]], Field(min_length=1)]
    """The datasets: files, suites or other sources, each with its options. A path is looked for beside the
    config, then in the working folder."""
    target: str | None = None
    """The target column of the sources that name none."""
    models: Annotated[list[Annotated[ModelConfig, _text_means("name")]], Field(min_length=1)]
    """The models, each a name or an entry with parameters."""
    methods: Annotated[list[str], Field(min_length=1, default_factory=default_methods)]
    """The ways in which each model is used. By default ``plain``, ``pdr``, the paper's ten weightings,
    ``plain-full`` and ``pdr-full``, and ``pdr-NAME`` for each new name in ``weightings``."""
    weightings: dict[str, Annotated[dict[str, Any], _text_means("use")]] = {}
    """Parameters by weighting. A new name needs ``use``: a built-in weighting, ``module:function`` or
    ``folder/file.py:function``. A list of values is a sweep, with a method such as ``pdr-L2:l2=1`` for each
    combination, up to 200; ``pdr-L2`` then stands for them all. To pass a list as one value, put it in
    another: ``[[3, 5]]``."""
    protocol: ProtocolConfig = ProtocolConfig()
    """How each dataset is split."""
    engine: Literal["auto", "native", "sklearn"] = "auto"
    """What fits pair models: ``native`` is the compiled engine for tree models, ``sklearn`` builds the
    table of pairs, and ``auto`` takes the first where it applies."""
    max_pairs: Count | Literal["auto"] | None = "auto"
    """The most pairs that a pair model trains on, as for `PairwiseDifferenceRegressor`. ``null`` means
    all."""
    fold_timeout: Annotated[float, Field(gt=0)] | None = 4 * 3600
    """The seconds that one fold may take with all of its methods, or ``null`` for no limit."""
    budget: Annotated[float, Field(gt=0, strict=True), BeforeValidator(_seconds)] | None = None
    """A limit on the run's wall time, such as ``90s``, ``30m`` or ``2h``. A bare number is seconds. The
    next run goes on from where this one stopped."""
    cluster: ClusterConfig = ClusterConfig()
    """Where folds run."""
    tracking: TrackingConfig = TrackingConfig()
    """What is logged to MLflow."""
    analysis: AnalysisSettings = AnalysisSettings()
    """The metric, the question and the tests of the report."""
    alerts: AlertsConfig = AlertsConfig()
    """Whom to tell when a run fails or its scores get worse."""
    keep_per_anchor: bool = False
    """Keep each anchor's predictions on disk, so that a new or edited weighting is scored with no fit."""
    module_folders: Annotated[list[str], BeforeValidator(_listed)] = []
    """Further folders with your own code. ``module:name`` is looked for among installed libraries, then
    here, beside the config, in the working folder and on ``PYTHONPATH``."""
    recorded: RecordedConfig | None = None
    """Written by a run into its record."""

    @model_validator(mode="before")
    @classmethod
    def _own_weightings_run_by_default(cls, raw: Any) -> Any:
        if isinstance(raw, dict) and "methods" not in raw:
            return raw | {"methods": default_methods() + own_methods(raw.get("weightings"))}
        return raw

    @cached_property
    def code(self) -> UserCode:
        """The user's modules that it names, as they were when this was first asked for."""
        named = [name for model in self.models for name in (model.name, model.pair_features) if ":" in name]
        folders = [str(Path(folder).expanduser().absolute()) for folder in [*self.module_folders, "."]]
        return UserCode.load(
            list(dict.fromkeys(named + own_functions(self.weightings))),
            list(dict.fromkeys(folders)),
            self.recorded.modules if self.recorded else {},
        )

    def model_of(self, model: ModelConfig) -> Model:
        """The model, aimed at the experiment's metric."""
        squared = self.analysis.metric in ("mse", "r2")
        return replace(model.model, loss="squared_error" if squared else "absolute_error")

    def methods_of(self, model: ModelConfig) -> list[Method]:
        """The methods that apply to ``model``, each with its weighting's parameters: one for each arm of a sweep."""
        methods = self._named(model.methods or self.methods)
        return [method for method in methods if model.model.entry.takes_pairs or not method.pairs]

    def _named(self, names: list[str]) -> list[Method]:
        table = methods_by_name(self.weightings)
        if unknown := [name for name in names if name not in table]:
            raise unknown_method(unknown[0], table)
        return list({method.name: method for name in names for method in table[name]}.values())

    def check_names(self) -> None:
        """Raise ``InputError`` for a model, method, weighting, metric or parameter that does not exist."""
        self._named(self.methods)
        self.code.activate()
        check_weightings(self.weightings)
        if self.analysis.metric not in SCORES:
            raise unknown_name("metric", self.analysis.metric, SCORES)
        by_title: dict[str, ModelConfig] = {}
        arms: list[tuple[str, str]] = []
        for model in self.models:
            methods = self.methods_of(model)
            arms += [(model.title, method.name) for method in methods]
            if model.pair_features != "all" and not model.model.entry.takes_pairs:
                raise InputError(f"{model.title} takes no pair wrapper, and so no pair_features")
            model.model.check(pair_engine=self.engine if any(method.pairs for method in methods) else None)
            if by_title.setdefault(model.title, model) != model:
                raise InputError(f"two different models are called {model.title!r}; give each a label")
        if not arms:
            raise InputError(
                f"{', '.join(by_title)} takes no pair wrapper: its methods are plain and plain-full"
            )
        self.analysis.check_arms(arms)
