"""One fit of an arm's estimator, on encoded rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from pdl_core.arrays import FloatArray, IntArray
from pdl_core.errors import InputError, error_line, unknown_name
from pdl_core.evaluation.grid import search_grid
from pdl_core.pairwise import PairwiseDifferenceRegressor
from pdl_core.saving.learners import pack_estimator, unpack_estimator
from pdl_core.saving.models import describe, is_ours, rebuild
from pdl_core.saving.state import State, floats, nest, part

_TARGETS = ("raw", "scaled", "standard")


@dataclass(frozen=True)
class Recipe:
    """An unfitted estimator, the grid to search for it, and the form in which it gets the target."""

    estimator: Any
    grid: Mapping[str, Sequence[Any]] | None
    target: str
    seed: int

    def fit(self, X: FloatArray, y: FloatArray, groups: IntArray | None) -> "Learned":
        if self.target not in _TARGETS:
            raise unknown_name("target", self.target, _TARGETS)
        centre = float(y.mean()) if self.target == "standard" else 0.0
        scale = 1.0 if self.target == "raw" else float(y.std()) or 1.0
        estimator, y = clone(self.estimator, safe=False), (y - centre) / scale
        try:
            if self.grid:
                estimator.set_params(**search_grid(estimator, self.grid, X, y, groups, self.seed))
            estimator.fit(
                X, y, **({"groups": groups} if isinstance(estimator, PairwiseDifferenceRegressor) else {})
            )
        except InputError:
            raise
        except (TypeError, ValueError) as error:
            raise InputError(f"{type(estimator).__name__} cannot be fitted: {error_line(error)}") from error
        return Learned(estimator, centre, scale)


@dataclass(frozen=True)
class Learned:
    """A fitted estimator, and the way from its predictions back to the target's units."""

    estimator: Any
    centre: float
    scale: float

    def predict(self, X: FloatArray) -> FloatArray:
        name = type(self.estimator).__name__
        try:
            predicted = self.centre + self.scale * np.reshape(self.estimator.predict(X), len(X)).astype(float)
        except InputError:
            raise
        except (TypeError, ValueError) as error:
            raise InputError(f"{name} cannot predict: {error_line(error)}") from error
        if not np.isfinite(predicted).all():
            raise InputError(f"{name} predicted a number that is not finite")
        return predicted

    def get_state(self) -> tuple[dict[str, Any] | None, State]:
        if is_ours(self.estimator):
            header, arrays = describe(self.estimator)
        else:
            header, arrays = None, {"skops": pack_estimator(self.estimator)}
        return header, {"unit": np.array([self.centre, self.scale]), **nest("estimator", arrays)}

    @classmethod
    def from_state(cls, header: Mapping[str, Any] | None, state: State) -> Self:
        arrays, (centre, scale) = part("estimator", state), floats(state, "unit", 2)
        if scale <= 0:
            raise ValueError("the target's scale is not positive")
        return cls(
            unpack_estimator(arrays["skops"]) if header is None else rebuild(header, arrays), centre, scale
        )
