"""Read one parameter of an estimator, refusing what scikit-learn would refuse."""

from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

import numpy as np

from pdl_core.errors import InputError


def _invalid(estimator: Any, name: str, expected: str) -> InputError:
    value = getattr(estimator, name)
    return InputError(f"{type(estimator).__name__}'s {name} must be {expected}, not {value!r}")


def choice(estimator: Any, name: str, choices: tuple) -> Any:
    value = getattr(estimator, name)
    if not np.isscalar(value) or value not in choices:
        raise _invalid(estimator, name, " or ".join(map(repr, choices)))
    return value


def real(estimator: Any, name: str, expected: str, holds: Callable[[float], bool]) -> float:
    value = getattr(estimator, name)
    if not (isinstance(value, Real) and np.isfinite(float(value)) and holds(float(value))):
        raise _invalid(estimator, name, expected)
    return float(value)


def amount(
    estimator: Any,
    name: str,
    *,
    least: int,
    share_up_to: float = 0,
    share_below: float = 0,
    others: tuple = (),
) -> Any:
    """Read a parameter that is a count, or perhaps a share, or one of ``others``."""
    value = getattr(estimator, name)
    if isinstance(value, Integral):
        if int(value) >= least:
            return int(value)
    elif isinstance(value, Real):
        if 0 < float(value) <= share_up_to or 0 < float(value) < share_below:
            return float(value)
    elif isinstance(value, str | None) and value in others:
        return value
    expected = [f"an integer of at least {least}"]
    if share_up_to or share_below:
        expected.append(f"a float in (0, {share_up_to}]" if share_up_to else f"a float in (0, {share_below})")
    raise _invalid(estimator, name, " or ".join([*expected, *map(repr, others)]))
