"""The keys of a config file, their types and their defaults."""

from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from pdl_conf.weightings import check_weightings, methods_by_name, own_functions, own_methods
from pdl_core.data import DataSpec
from pdl_core.errors import InputError, unknown_name
from pdl_core.evaluation.methods import Method, default_methods, unknown_method
from pdl_core.evaluation.models import Model
from pdl_core.evaluation.results import SCORES
from pdl_core.stats import AnalysisSettings
from pdl_core.user_code.snapshot import UserCode

Share = Annotated[float, Field(gt=0, lt=1)]
Count = Annotated[int, Field(ge=1, strict=True)]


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


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        hide_input_in_errors=True,
    )


class ModelConfig(Section):
    name: str
    label: str | None = None
    params: dict[str, Any] = {}
    grid: dict[str, Annotated[list[Any], Field(min_length=1)]] = {}
    methods: list[str] | None = None
    pair_features: str = "all"

    @property
    def title(self) -> str:
        """What the results call it."""
        return self.label or self.name

    @property
    def model(self) -> Model:
        return Model(self.name, self.params, self.grid, self.pair_features)


class ProtocolConfig(Section):
    folds: Annotated[int, Field(ge=2)] = 5
    repeats: Count = 5
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 11
    validation: Share = 0.3
    holdout: Share | None = None
    train_sizes: list[Annotated[int, Field(ge=4)]] = []


class TLSConfig(Section):
    ca_file: str
    cert: str
    key: str | None = None


class AdaptConfig(Section):
    minimum: Annotated[int, Field(ge=0)] = 0
    maximum: Count

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.minimum > self.maximum:
            raise ValueError("minimum is above maximum")
        return self


class ClusterConfig(Section):
    workers: Count | None = None
    memory: str | None = None
    scheduler: str | None = None
    tls: TLSConfig | None = None
    type: str | None = None
    args: Annotated[dict[str, Any], Field(repr=False)] = {}
    adapt: AdaptConfig | None = None
    wait_seconds: Annotated[float, Field(gt=0)] = 900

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
    enabled: bool = True
    artifacts: bool = True
    experiment: Annotated[str, Field(min_length=1)] | None = None
    """MLflow's name for the experiment, where it is not ours."""


class AlertsConfig(Section):
    notify: Annotated[
        list[Annotated[str, Field(min_length=1)]], BeforeValidator(_listed), Field(repr=False, exclude=True)
    ] = []
    """Apprise addresses as written, with ``${NAME}`` unexpanded. They hold secrets, so no dump has them."""
    worse_by: Annotated[float, Field(ge=0)] = 0.1


class RecordedConfig(Section):
    """What an experiment's record adds to its settings."""

    pdlab: str
    data: dict[str, str] = {}
    """Each dataset's fingerprint."""
    left_out: list[str] = []
    modules: Annotated[dict[str, str], Field(repr=False)] = {}
    """Sources by path, which are used in place of the files."""


class Config(Section):
    """One experiment. docs/configuration.md describes every key."""

    name: Annotated[str, AfterValidator(check_name)]
    data: Annotated[list[Annotated[DataSpec, _text_means("source")]], Field(min_length=1)]
    target: str | None = None
    models: Annotated[list[Annotated[ModelConfig, _text_means("name")]], Field(min_length=1)]
    methods: Annotated[list[str], Field(min_length=1, default_factory=default_methods)]
    weightings: dict[str, Annotated[dict[str, Any], _text_means("use")]] = {}
    protocol: ProtocolConfig = ProtocolConfig()
    engine: Literal["auto", "native", "sklearn"] = "auto"
    max_pairs: Count | Literal["auto"] | None = "auto"
    fold_timeout: Annotated[float, Field(gt=0)] | None = 4 * 3600
    cluster: ClusterConfig = ClusterConfig()
    tracking: TrackingConfig = TrackingConfig()
    analysis: AnalysisSettings = AnalysisSettings()
    alerts: AlertsConfig = AlertsConfig()
    keep_per_anchor: bool = False
    module_folders: Annotated[list[str], BeforeValidator(_listed)] = []
    recorded: RecordedConfig | None = None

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
        n_methods = 0
        for model in self.models:
            methods = self.methods_of(model)
            n_methods += len(methods)
            if model.pair_features != "all" and not model.model.entry.takes_pairs:
                raise InputError(f"{model.title} takes no pair wrapper, and so no pair_features")
            model.model.check(pair_engine=self.engine if any(method.pairs for method in methods) else None)
            if by_title.setdefault(model.title, model) != model:
                raise InputError(f"two different models are called {model.title!r}; give each a label")
        if not n_methods:
            raise InputError(
                f"{', '.join(by_title)} takes no pair wrapper: its methods are plain and plain-full"
            )
