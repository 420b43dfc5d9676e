"""What a fold gives back."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from pdl_core.arrays import FloatArray

if TYPE_CHECKING:
    from pdl_core.evaluation.scoring import AnchorPredictions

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


@dataclass
class FoldResult:
    methods: dict[str, MethodResult]
    arrays: dict[str, FloatArray] = field(default_factory=dict)
    """``test_rows`` and their ``truth``."""
    seconds: float = 0.0
    """Time spent computing it."""
    kept: "dict[bool, AnchorPredictions]" = field(default_factory=dict)
    """Where the task asks for them: by whether they are cross-fitted."""
