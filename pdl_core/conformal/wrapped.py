"""Any scikit-learn regressor as a `PointModel`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from pdl_core.arrays import FloatArray
from pdl_core.conformal.estimate import Target
from pdl_core.conformal.point_model import ModelOutput
from pdl_core.conformal.training import Layout
from pdl_core.dnnr import DNNRegressor
from pdl_core.errors import InputError, error_line
from pdl_core.saving.learners import pack_estimator, unpack_estimator
from pdl_core.saving.models import describe, is_ours, rebuild
from pdl_core.saving.state import State, floats, nest, part


@dataclass(frozen=True)
class WrappedModel:
    """An estimator that was fitted to ``(y - centre) / scale``. It offers no signs of a row's difficulty."""

    estimator: Any
    centre: float
    scale: float
    layout: Layout

    least_signs: ClassVar[FloatArray] = np.empty(0)
    columns: ClassVar[None] = None
    member_names: ClassVar[list[str]] = []

    def predict(self, X: FloatArray, target: Target) -> ModelOutput:
        features, zeros = self.layout.features(X), np.zeros(len(X))
        if isinstance(self.estimator, DNNRegressor):
            own, capped = self.estimator.predict_flagged(features)
        else:
            own, capped = checked_predictions(self.estimator, features), zeros > 0
        middle = target.standardise(prediction := self.centre + self.scale * own)
        return ModelOutput(prediction, middle, np.empty((len(X), 0)), middle[:, None], zeros, 1.0 * capped)

    def explain(self, X: FloatArray, target: Target) -> pd.DataFrame:
        if not is_ours(self.estimator):
            raise InputError(
                f"{type(self.estimator).__name__} has no anchors to show; Auto, PDR and DNNR have"
            )
        found = self.estimator.explain(self.layout.features(X))
        table = found if isinstance(found, pd.DataFrame) else found.to_frame()
        return table.assign(prediction=self.centre + self.scale * table["prediction"])

    def dense(self, X: FloatArray) -> FloatArray:
        return X[:, : self.layout.n_encoded]

    def ranker(self, X: FloatArray, scores: FloatArray) -> None:
        return None

    def get_state(self) -> tuple[dict[str, Any], State]:
        if is_ours(self.estimator):
            header, arrays = describe(self.estimator)
        else:
            header, arrays = None, {"skops": pack_estimator(self.estimator)}
        arrays = {"unit": np.array([self.centre, self.scale]), **nest("estimator", arrays)}
        return {"learned": header}, nest("learned", arrays)

    @classmethod
    def from_state(cls, header: Mapping[str, Any], state: State, layout: Layout) -> Self:
        ours, arrays = header["learned"], part("learned/estimator", state)
        centre, scale = floats(state, "learned/unit", 2)
        if scale <= 0:
            raise ValueError("the target's scale is not positive")
        return cls(
            unpack_estimator(arrays["skops"]) if ours is None else rebuild(ours, arrays),
            centre,
            scale,
            layout,
        )


def checked_predictions(estimator: Any, X: Any) -> FloatArray:
    """A finite number for each row, or an `InputError` that names the estimator."""
    name = type(estimator).__name__
    try:
        predicted = np.reshape(estimator.predict(X), len(X)).astype(float)
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} cannot predict: {error_line(error)}") from error
    if not np.isfinite(predicted).all():
        raise InputError(f"{name} predicted a number that is not finite")
    return predicted
