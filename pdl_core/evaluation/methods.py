"""The methods: the ways in which a model is used on a fold."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pdl_core.errors import unknown_name


@dataclass(frozen=True)
class Method:
    name: str
    pairs: bool = False
    full: bool = False
    """Whether it also trains on the validation rows."""
    weighting: str | None = None
    params: Mapping[str, Any] = field(default_factory=dict)
    """The weighting's parameters."""

    @property
    def cross_fitted(self) -> bool:
        return self.full and self.weighting is not None

    @property
    def shared_fit(self) -> tuple[bool, bool, bool]:
        """Methods that agree in this are served by one fit."""
        return self.pairs, self.full, self.cross_fitted


def method_table() -> dict[str, Method]:
    """Every method by name, with its weighting's default parameters."""
    from pdl_core.pairwise import WEIGHTINGS

    methods = [
        Method("plain"),
        Method("pdr", pairs=True),
        *(Method(f"pdr-{name}", pairs=True, weighting=name) for name in WEIGHTINGS),
        Method("plain-full", full=True),
        Method("pdr-full", pairs=True, full=True),
        *(Method(f"pdr-{name}-cv", pairs=True, full=True, weighting=name) for name in WEIGHTINGS),
    ]
    return {method.name: method for method in methods}


def default_methods() -> list[str]:
    """The paper's twelve methods and the two ``-full`` ones."""
    return [name for name, method in method_table().items() if not method.cross_fitted]


def find_method(name: str) -> Method:
    table = method_table()
    if name not in table:
        if f"pdr-{name}" in table:  # a weighting named without its prefix
            raise unknown_name("method", name, [f"pdr-{name}"], cutoff=0)
        raise unknown_name("method", name, table)
    return table[name]
