"""What an experiment is meant to hold: ``plan.json``."""

from typing import Any

from pydantic import BaseModel

from pdl_core.errors import InputError

FORMAT_VERSION = 1
"""Of ``plan.json``, the fold files and the Parquet tables."""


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


class Variant(BaseModel):
    """A method with its parameters."""

    key: str
    weighting: str | None = None
    params: dict[str, str] = {}


class Unit(BaseModel):
    """One dataset x model."""

    dataset: str
    model: str
    key: str | None
    """Hashes the data's content, the model and the split. ``None`` when the dataset is unusable."""
    params: dict[str, str] = {}
    methods: dict[str, Variant]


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
    units: list[Unit]

    @property
    def splits(self) -> list[tuple[int, int]]:
        """Every (repeat, fold)."""
        return [(repeat, fold) for repeat in range(self.repeats) for fold in range(self.folds)]

    @property
    def n_rows(self) -> int:
        return self.repeats * self.folds * sum(len(unit.methods) for unit in self.units)
