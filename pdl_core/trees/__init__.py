"""Compiled tree learners for pairs: scikit-learn's algorithms, without the N² x 3d matrix."""

from .local_forest import TREE_FEATURES, LocalDraws
from .memory import estimate_bytes
from .model import NativePairModel, warm_up
from .spec import is_forest, unsupported_reason

__all__ = [
    "TREE_FEATURES",
    "LocalDraws",
    "NativePairModel",
    "estimate_bytes",
    "is_forest",
    "unsupported_reason",
    "warm_up",
]
