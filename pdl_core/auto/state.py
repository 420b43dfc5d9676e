"""Fitted parts as flat mappings of plain arrays."""

from collections.abc import Mapping

import numpy as np

from pdl_core.arrays import FloatArray

State = Mapping[str, np.ndarray]


def nest(prefix: str, state: State) -> dict[str, np.ndarray]:
    """Put a part's arrays under ``prefix``."""
    return {f"{prefix}/{name}": array for name, array in state.items()}


def part(prefix: str, state: State) -> dict[str, np.ndarray]:
    """Undo `nest`."""
    start = f"{prefix}/"
    return {name.removeprefix(start): array for name, array in state.items() if name.startswith(start)}


def floats(state: State, name: str, *shape: int | None) -> FloatArray:
    """The finite array ``name``, of the given shape; None is any length above zero."""
    array = np.asarray(state[name], dtype=np.float64, order="C")
    if array.ndim != len(shape) or any(n not in (None, m) for n, m in zip(shape, array.shape, strict=True)):
        raise ValueError(f"{name} has the wrong shape")
    if not array.size or not np.isfinite(array).all():
        raise ValueError(f"{name} is empty or not finite")
    return array
