"""What an experiment is meant to hold: ``plan.json``."""

from typing import Any, Self

from pydantic import BaseModel, model_validator

from pdl_core.errors import InputError
from pdl_core.evaluation.methods import Method, find_method

FORMAT_VERSION = 3
"""Of ``plan.json``, the files of folds and anchors, and the Parquet tables."""


def check_format(version: int, what: object) -> None:
    if version > FORMAT_VERSION:
        raise InputError(
            f"{what} has store format {version}, and this pdlab reads up to {FORMAT_VERSION}: upgrade pdlab"
        )


class DatasetRecord(BaseModel):
    dataset: str
    family: str
    problem: str
    source: str
    fingerprint: str | None = None
    n_rows: int | None = None
    n_features: int | None = None
    n_nominal: int | None = None
    noise: float | None = None
    train_size: int | None = None
    status: str = "ok"
    error: str | None = None
    notices: str = ""
    target: str | None = None
    stand_in: bool = False
    """Whether it stands in for a dataset that could not be had."""
    split_kind: str = "random"
    """Or "given", or "time"."""
    own_folds: list[int] | None = None
    """The number of folds in each repeat, where the protocol does not decide it."""
    content_hash: str | None = None
    """Equal for copies of a table, whatever the order and the names of their rows and columns."""
    has_groups: bool = False
    """Whether it has groups of rows, replicates among them, that stay on one side of every split."""
    has_times: bool = False
    replicates: str = "apart"
    """Or "together", where rows with equal features are held out together."""

    @property
    def own_splits(self) -> bool:
        return self.split_kind != "random"


class MethodSpec(BaseModel):
    """A method with its parameters."""

    key: str
    weighting: str | None = None
    params: dict[str, str] = {}
    """All that are in effect, defaults too."""
    pairs: bool = False
    full: bool = False
    local: bool = False
    cross_fitted: bool = False
    use: str | None = None
    source: str | None = None
    """A hash of the user's code in it."""
    revision: int = 1
    fit: str | None = None
    """The key of its pair model's per-anchor predictions, where those can be kept."""
    versions: dict[str, str] = {}
    """Of the libraries that its weighting uses."""


class DatasetModel(BaseModel):
    """One dataset x model: an entry of the manifest."""

    dataset: str
    model: str
    key: str | None
    """Hashes the data's content, the model and the split. ``None`` when the dataset is unusable."""
    params: dict[str, str] = {}
    methods: dict[str, MethodSpec]
    source: str | None = None
    """A hash of the model's code, where that is the user's."""
    revision: int = 1
    versions: dict[str, str] = {}
    """Of the libraries that decide the fit. A result that records another version is computed again."""

    def versions_of(self, *methods: str) -> dict[str, str]:
        """Of the libraries that decide these methods' scores."""
        return self.versions | {k: v for name in methods for k, v in self.methods[name].versions.items()}


class Manifest(BaseModel):
    format_version: int = FORMAT_VERSION
    pdlab_version: str
    folds: int
    """Per repeat."""
    repeats: int
    protocol: dict[str, Any]
    analysis: dict[str, Any]
    tracking: dict[str, Any]
    datasets: dict[str, DatasetRecord]
    units: list[DatasetModel]
    budget: float | None = None
    """The run's limit in seconds. With one, the tables hold whole repeats only."""

    @model_validator(mode="after")
    def _complete_earlier_formats(self) -> Self:
        """Format 1 had built-in methods only, and left to their names and to prose what is now data."""
        if self.format_version == 1:
            for record in self.datasets.values():
                record.stand_in = "stand-in" in record.source
            methods = {name: find_method(name) for name in {n for entry in self.units for n in entry.methods}}
            for name, spec in (item for entry in self.units for item in entry.methods.items()):
                method = methods[name]
                spec.pairs, spec.full, spec.use = method.pairs, method.full, method.use
                defaults = {key: str(value) for key, value in method.effective_params.items()}
                spec.params = defaults | spec.params
        if self.format_version < 3:  # every weighting on all rows was cross-fitted
            for spec in (spec for entry in self.units for spec in entry.methods.values()):
                spec.cross_fitted = spec.full and spec.weighting is not None
        return self

    @property
    def splits(self) -> list[tuple[int, int]]:
        """Every (repeat, fold) of the protocol. A dataset may have its own: see `splits_of`."""
        return _places([self.folds] * self.repeats)

    def splits_of(self, dataset: str) -> list[tuple[int, int]]:
        return _places(self.datasets[dataset].own_folds or [self.folds] * self.repeats)

    @property
    def n_rows(self) -> int:
        return sum(len(self.splits_of(entry.dataset)) * len(entry.methods) for entry in self.units)

    def methods(self) -> dict[str, Method]:
        """What kind of method each name is. The parameters are in the entries."""
        specs = {name: spec for entry in self.units for name, spec in entry.methods.items()}
        return {
            name: Method(
                name, v.pairs, v.full, v.weighting, local=v.local, use=v.use, cross_fitted=v.cross_fitted
            )
            for name, v in specs.items()
        }


def _places(folds_by_repeat: list[int]) -> list[tuple[int, int]]:
    return [(repeat, fold) for repeat, folds in enumerate(folds_by_repeat) for fold in range(folds)]
