"""The values that the target can take."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pdl_core.arrays import FloatArray
from pdl_core.errors import InputError

Limits = tuple[float, float]
OPEN: Limits = (-np.inf, np.inf)


def read_limits(limits: Any) -> Limits:
    """None, or a pair in which None is an open end, as two numbers."""
    if limits is None:
        return OPEN
    try:
        ends = () if isinstance(limits, str) else limits
        low, high = (end if given is None else float(given) for given, end in zip(ends, OPEN, strict=True))
    except (TypeError, ValueError):
        raise InputError(f"limits must be 'auto', None or (low, high), not {limits!r}") from None
    if not low < high:
        raise InputError(f"the lower limit must be below the upper, not {low:g} and {high:g}")
    return low, high


def limits_as_json(limits: Limits) -> list[float | None]:
    """JSON has no infinity."""
    return [end if np.isfinite(end) else None for end in limits]


def choose_limits(limits: Any, y: FloatArray, name_row: Callable[[int], str]) -> Limits:
    """The declared limits, which ``y`` must respect. "auto" keeps a target that was never negative so."""
    if isinstance(limits, str) and limits == "auto":
        return (0.0, np.inf) if y.min() >= 0 else OPEN
    low, high = read_limits(limits)
    if len(outside := np.flatnonzero((y < low) | (y > high))):
        raise InputError(
            f"the target is {y[outside[0]]:.7g} at {name_row(outside[0])}, outside the limits {low:g} to "
            f"{high:g}; correct it, or widen them"
        )
    return low, high
