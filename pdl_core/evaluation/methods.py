"""The methods: the ways in which a model is used on a fold."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from pdl_core.errors import InputError, unknown_name
from pdl_core.pairwise.weights import PAPER_WEIGHTINGS, WEIGHTINGS
from pdl_core.pairwise.weights.own import effective_parameters
from pdl_core.user_code.snapshot import resolve

METHOD_KINDS = {
    "plain": "The model alone, on the training fold less its validation rows: 70% of it by default.",
    "pdr": "The model learns the differences within pairs of those rows, and all anchors count equally.",
    "pdr-NAME": "The same pair model, with anchor weights that the weighting NAME learns on the validation rows.",
    "plain-full": "The model alone, on the whole training fold.",
    "pdr-full": "The pair model on the whole training fold, with equal weights.",
    "pdr-NAME-full": "The pair model of pdr-full, with a weighting that needs no validation rows.",
    "pdr-NAME-cv": "The pair model of pdr-full, with weights learned by cross-fitting, at five more fits.",
    "pdr-local": "The model learns from pairs of near rows, so its cost grows with the rows, not their square.",
    "pdr-Adaptive-local": "Local pairs, with their votes weighted by Adaptive.",
}
"""What each kind of method does. NAME is a built-in weighting, or one from the config's ``weightings``."""


@dataclass(frozen=True)
class Method:
    """A way to use a model. `METHOD_KINDS` describes them."""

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
    cross_fitted: bool = False
    """Whether it is ``full``, and its weighting validates on inner folds."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "use", self.use or self.weighting)

    @property
    def key_name(self) -> str:
        """Its name in results' keys: what a weighting is called changes no score."""
        ending = "-local" if self.local else "-cv" if self.cross_fitted else "-full" if self.full else ""
        return f"pdr-{self.use}{ending}" if self.weighting else self.name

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
    def shared_fit(self) -> str:
        """Methods that agree in this are served by one fit."""
        if not self.reweighs:
            return self.name
        return "pdr-cv" if self.cross_fitted else "pdr-full" if self.full else "pdr"

    @property
    def reweighs(self) -> bool:
        """Whether its fit is one that weightings share, and so worth keeping."""
        return self.pairs and not self.local


def weighted_methods(
    name: str, use: str, tag: str = "", params: Mapping[str, Any] | None = None
) -> dict[str, Method]:
    """A weighting's methods, by their names without a sweep's ``tag``. A user's may yet fail as ``-full``."""
    endings = ["", "-cv"] if use in WEIGHTINGS and WEIGHTINGS[use].needs_validation else ["", "-cv", "-full"]
    return {
        f"pdr-{name}{ending}": Method(
            f"pdr-{name}{ending}{tag}",
            pairs=True,
            full=bool(ending),
            weighting=name + tag,
            params=params or {},
            use=use,
            cross_fitted=ending == "-cv",
        )
        for ending in endings
    }


def method_table() -> dict[str, Method]:
    """Every built-in method by name, with its weighting's default parameters."""
    weighted = [method for name in WEIGHTINGS for method in weighted_methods(name, name).values()]
    methods = [
        Method("plain"),
        Method("pdr", pairs=True),
        *(method for method in weighted if not method.full),
        Method("plain-full", full=True),
        Method("pdr-full", pairs=True, full=True),
        *(method for method in weighted if method.full),
        Method("pdr-local", pairs=True, full=True, local=True),
        Method("pdr-Adaptive-local", pairs=True, full=True, weighting="Adaptive", local=True),
    ]
    return {method.name: method for method in methods}


def default_methods() -> list[str]:
    """The paper's twelve methods, ``plain-full`` and ``pdr-full``."""
    return ["plain", "pdr", *(f"pdr-{name}" for name in PAPER_WEIGHTINGS), "plain-full", "pdr-full"]


def find_method(name: str) -> Method:
    table = method_table()
    if name not in table:
        raise unknown_method(name, table)
    return table[name]


def unknown_method(name: str, known: Iterable[str]) -> InputError:
    names = list(known)
    if (crossed := name.replace("-full", "-cv")) in names:
        return InputError(
            f"{name} holds out no rows, but its weighting needs validation rows; "
            f"use {name.replace('-full', '')}, or {crossed} to train on all rows"
        )
    if f"pdr-{name}" in names:  # a weighting named without its prefix
        return unknown_name("method", name, [f"pdr-{name}"], cutoff=0)
    return unknown_name("method", name, names)
