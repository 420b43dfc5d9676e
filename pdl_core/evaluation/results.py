"""What a fold gives back."""

import traceback
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from pdl_core.arrays import FloatArray
from pdl_core.errors import error_line

ALGORITHM_VERSION = 1
"""Part of every result's key. Raise it when the same inputs would give other scores."""
METHOD_REVISIONS = {"pdr-InverseError-cv": 2}
"""The same for one method alone. A model's is `ModelEntry.revision`."""

SCORES = (
    "mae",
    "mae_std",
    "nmae",
    "mse",
    "r2",
    "n_train",
    "n_test",
    "n_anchors",
    "effective_anchors",
    "antisymmetry_error",
    "coverage",
    "interval_width",
    "fit_seconds",
    "predict_seconds",
)


@dataclass
class MethodResult:
    """One method on one fold: scores and arrays, or the reason why there are none."""

    scores: dict[str, float] = field(default_factory=dict)
    arrays: dict[str, FloatArray] = field(default_factory=dict)
    """``predictions``; where they apply, ``lower``, ``upper``, ``weights`` and ``anchor_rows``."""
    feature_scales: dict[str, float] = field(default_factory=dict)
    engine: str | None = None
    note: str | None = None
    error: str | None = None
    params: dict[str, Any] = field(default_factory=dict)
    """What ``grid`` or ``tune`` chose."""
    versions: dict[str, str] = field(default_factory=dict)
    """Of the libraries that computed it."""


@dataclass
class FoldResult:
    methods: dict[str, MethodResult]
    arrays: dict[str, FloatArray] = field(default_factory=dict)
    """``test_rows`` and their ``truth``."""
    seconds: float = 0.0
    """Time spent computing it."""
    kept: dict[str, Any] = field(default_factory=dict)
    """Each fit's `AnchorPredictions`, by the name of a method that it serves, if the task asks for them."""
    tracebacks: dict[str, str] = field(default_factory=dict)
    """For each method that raised. They are logged, and not stored."""

    def record_failure(self, methods: Iterable[str], error: Exception) -> None:
        for name in methods:
            self.methods[name] = MethodResult(error=error_line(error))
            self.tracebacks[name] = "".join(traceback.format_exception(error))
