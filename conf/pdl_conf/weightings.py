"""From the config's ``weightings`` to methods: users' own functions, other names, and sweeps."""

import itertools
import json
import math
import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from pdl_core.errors import InputError, unknown_name
from pdl_core.evaluation.methods import Method, method_table, weighted_methods
from pdl_core.pairwise import WEIGHTINGS, check_weighting

MAX_ARMS = 200
Weightings = Mapping[str, Mapping[str, Any]]


def methods_by_name(weightings: Weightings) -> dict[str, list[Method]]:
    """What each name in ``methods`` stands for. A swept weighting's name stands for all of its arms."""
    table = {name: [method] for name, method in method_table().items()}
    for name, settings in weightings.items():
        swept: dict[str, list[Method]] = defaultdict(list)
        for tag, params in _arms(name, settings).items():
            for untagged, method in weighted_methods(name, _use(name, settings), tag, params).items():
                table[method.name] = [method]
                swept[untagged].append(method)
        table |= swept
    return table


def check_weightings(weightings: Weightings) -> None:
    """Raise ``InputError`` for a function, a parameter or a value that cannot be used."""
    table = methods_by_name(weightings)
    for name in weightings:
        for method in table[f"pdr-{name}"]:
            check_weighting(method.function or name, method.params)


def own_methods(unchecked: object) -> list[str]:
    """What a config's ``weightings`` add to the methods, when it lists none itself."""
    return (
        [f"pdr-{name}" for name in unchecked if name not in WEIGHTINGS] if isinstance(unchecked, dict) else []
    )


def own_functions(weightings: Weightings) -> list[str]:
    """Each ``module:function`` among them."""
    return [use for name, settings in weightings.items() if ":" in (use := _use(name, settings))]


def _use(name: str, settings: Mapping[str, Any]) -> str:
    use = settings.get("use", name)
    if name in WEIGHTINGS:
        if use != name:
            raise InputError(
                f"weightings.{name}: that is the name of a built-in weighting; give yours another"
            )
    elif "use" not in settings:
        hint = unknown_name("weighting", name, WEIGHTINGS)
        raise InputError(f'{hint} (one of your own needs use: "module:function")')
    elif (
        not re.fullmatch(r"\w[\w.+-]*", name)
        or name.endswith(("-cv", "-full"))
        or f"pdr-{name}" in method_table()
    ):
        raise InputError(
            f"{name!r} cannot name a weighting: use letters, digits, dots and dashes, "
            "but not full, local or the endings -cv and -full"
        )
    elif not isinstance(use, str) or not (use in WEIGHTINGS or re.fullmatch(r"[\w.]+:[\w.]+", use)):
        hint = unknown_name("weighting", use, WEIGHTINGS)
        raise InputError(f'weightings.{name}.use takes "module:function" or a built-in name: {hint}')
    return str(use)


def _arms(name: str, settings: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Each combination of the listed values, under the ending that it adds to the method's name."""
    fixed = {key: value for key, value in settings.items() if key != "use"}
    swept = {key: values for key, values in sorted(fixed.items()) if isinstance(values, list)}
    n_arms = math.prod(map(len, swept.values()))
    if not 0 < n_arms <= MAX_ARMS:
        raise InputError(
            f"weightings.{name}: its lists make {n_arms:,} arms, and a sweep has 1 to {MAX_ARMS}"
        )
    arms: dict[str, dict[str, Any]] = {}
    for values in itertools.product(*swept.values()):
        point = dict(zip(swept, values, strict=True))
        tag = "".join(f":{key}={_as_text(value)}" for key, value in point.items())
        if arms.setdefault(tag, fixed | point) != fixed | point:
            raise InputError(f"weightings.{name}: two different values are both written {tag[1:]}")
    return arms


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"), default=str)
