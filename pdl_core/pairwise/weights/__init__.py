"""Anchor weightings: the table of them, the solvers behind the optimised ones, and users' own."""

from pdl_core.pairwise.weights.evidence import Evidence
from pdl_core.pairwise.weights.own import UniformWeightsWarning, WeightFunction, WeightingError, Weights
from pdl_core.pairwise.weights.table import (
    PAPER_WEIGHTINGS,
    WEIGHTINGS,
    check_weighting,
    learn_weights,
    takes_validation,
    weigh,
)
from pdl_core.pairwise.weights.trial import needs_validation, try_weighting

__all__ = [
    "PAPER_WEIGHTINGS",
    "WEIGHTINGS",
    "Evidence",
    "UniformWeightsWarning",
    "WeightFunction",
    "WeightingError",
    "Weights",
    "check_weighting",
    "learn_weights",
    "needs_validation",
    "takes_validation",
    "try_weighting",
    "weigh",
]
