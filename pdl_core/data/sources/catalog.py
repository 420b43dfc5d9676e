"""The project's lists of known datasets, and the record of one member of a suite or folder."""

from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import Any


@dataclass(frozen=True)
class CatalogEntry:
    """One dataset of a source, with its size where that is known without loading it.

    ``defaults`` are values for the fields of a `DataSpec` that the user left unset.
    """

    source: str
    name: str
    rows: int | None = None
    features: int | None = None
    defaults: dict[str, Any] = field(default_factory=dict)


@cache
def catalog(name: str) -> dict[str, list[str]]:
    """The lines of ``tables/NAME.txt``: the fields after the first, by the first."""
    text = (files("pdl_core.data") / "tables" / f"{name}.txt").read_text(encoding="utf-8")
    lines = [line.split(" | ") for line in text.splitlines() if not line.startswith("#")]
    return {key: rest for key, *rest in lines}
