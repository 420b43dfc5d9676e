"""Anchor weightings: the table of them, the solvers behind the optimised ones, and users' own."""

from pdl_core.pairwise.weights.evidence import Evidence
from pdl_core.pairwise.weights.own import UniformWeightsWarning, WeightingError, Weights
from pdl_core.pairwise.weights.table import (
    WEIGHTINGS,
    check_weighting,
    learn_weights,
    needs_validation,
    weigh,
)

__all__ = [
    "WEIGHTINGS",
    "Evidence",
    "UniformWeightsWarning",
    "WeightingError",
    "Weights",
    "check_weighting",
    "learn_weights",
    "needs_validation",
    "weigh",
]
