"""Fitted parts as flat mappings of plain arrays, and the checks that they pass on their way back."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from pdl_core.arrays import FloatArray, IntArray

State = Mapping[str, np.ndarray]


def nest(prefix: str, state: State) -> dict[str, np.ndarray]:
    """Put a part's arrays under ``prefix``."""
    return {f"{prefix}/{name}": array for name, array in state.items()}


def part(prefix: str, state: State) -> dict[str, np.ndarray]:
    """Undo `nest`."""
    start = f"{prefix}/"
    return {name.removeprefix(start): array for name, array in state.items() if name.startswith(start)}


def floats(
    state: Mapping[str, Any], name: str, *shape: int | None, low: float = -np.inf, high: float = np.inf
) -> FloatArray:
    """The finite array ``name``, between ``low`` and ``high``. In ``shape``, None is any length above zero."""
    array = np.asarray(state[name], dtype=np.float64, order="C")
    if array.ndim != len(shape) or any(n not in (None, m) for n, m in zip(shape, array.shape, strict=True)):
        raise ValueError(f"{name} has the wrong shape")
    if not array.size or not np.isfinite(array).all():
        raise ValueError(f"{name} is empty or not finite")
    if array.min() < low or array.max() > high:
        raise ValueError(f"{name} is out of range")
    return array


def indices(state: State, name: str, *shape: int | None, below: int) -> IntArray:
    """The array ``name`` of positions in something of length ``below``."""
    array = floats(state, name, *shape, low=0, high=below - 1)
    if (array % 1).any():
        raise ValueError(f"{name} does not hold whole numbers")
    return array.astype(np.intp)


def shares(state: State, name: str, length: int) -> FloatArray:
    """The array ``name`` of weights that are not negative and sum to 1."""
    array = floats(state, name, length, low=0)
    if abs(array.sum() - 1) > 1e-6:
        raise ValueError(f"{name} does not sum to 1")
    return array


def pack_json(values: Any) -> np.ndarray:
    """Plain values, which may hold NumPy's, as an array of bytes."""
    return np.frombuffer(json.dumps(values, default=lambda value: value.tolist()).encode(), dtype=np.uint8)


def unpack_json(array: np.ndarray) -> Any:
    """Undo `pack_json`."""
    return json.loads(np.asarray(array).tobytes())
