"""The methods: the ways in which a model is used on a fold."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from pdl_core.errors import InputError, unknown_name
from pdl_core.pairwise.weights import WEIGHTINGS
from pdl_core.pairwise.weights.own import effective_parameters
from pdl_core.user_code.snapshot import resolve


@dataclass(frozen=True)
class Method:
    name: str
    pairs: bool = False
    full: bool = False
    """Whether it also trains on the validation rows."""
    weighting: str | None = None
    """What the results call its weighting."""
    params: Mapping[str, Any] = field(default_factory=dict)
    """The weighting's parameters."""
    local: bool = False
    """Whether it learns from local pairs, in place of all."""
    use: str | None = None
    """What weighs: a built-in weighting, or ``module:function``. By default, ``weighting``."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "use", self.use or self.weighting)

    @property
    def cross_fitted(self) -> bool:
        return self.full and self.weighting is not None

    @property
    def own(self) -> bool:
        """Whether its weighting is a user's function."""
        return ":" in (self.use or "")

    @property
    def function(self) -> str | Callable[..., Any] | None:
        """Its weighting, as ``PairwiseDifferenceRegressor`` takes it."""
        if not self.own:
            return self.use
        function = resolve(str(self.use))
        if not callable(function):
            raise InputError(f"the weighting {self.use!r} is not a function")
        return function

    @property
    def effective_params(self) -> dict[str, Any]:
        """``params``, with the defaults of the others."""
        function = self.function
        if callable(function):
            return effective_parameters(function, self.params)
        return {**WEIGHTINGS[function].defaults, **self.params} if function else {}

    @property
    def shared_fit(self) -> tuple[bool, bool, bool, bool]:
        """Methods that agree in this are served by one fit."""
        return self.pairs, self.full, self.cross_fitted, self.local

    @property
    def reweighs(self) -> bool:
        """Whether its fit is one that weightings share, and so worth keeping."""
        return self.cross_fitted or (self.pairs and not self.full)


def method_table() -> dict[str, Method]:
    """Every built-in method by name, with its weighting's default parameters."""
    methods = [
        Method("plain"),
        Method("pdr", pairs=True),
        *(Method(f"pdr-{name}", pairs=True, weighting=name) for name in WEIGHTINGS),
        Method("plain-full", full=True),
        Method("pdr-full", pairs=True, full=True),
        *(Method(f"pdr-{name}-cv", pairs=True, full=True, weighting=name) for name in WEIGHTINGS),
        Method("pdr-local", pairs=True, full=True, local=True),
    ]
    return {method.name: method for method in methods}


def default_methods() -> list[str]:
    """The paper's twelve methods and the two ``-full`` ones."""
    return [name for name, method in method_table().items() if not (method.cross_fitted or method.local)]


def find_method(name: str) -> Method:
    table = method_table()
    if name not in table:
        raise unknown_method(name, table)
    return table[name]


def unknown_method(name: str, known: Iterable[str]) -> InputError:
    names = list(known)
    if f"pdr-{name}" in names:  # a weighting named without its prefix
        return unknown_name("method", name, [f"pdr-{name}"], cutoff=0)
    return unknown_name("method", name, names)
