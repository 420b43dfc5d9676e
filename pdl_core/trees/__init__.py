"""Compiled tree learners for pairs: scikit-learn's algorithms, without the N² x 3d matrix."""

from .memory import estimate_bytes
from .model import NativePairModel, warm_up
from .recipe import unsupported_reason

__all__ = ["NativePairModel", "estimate_bytes", "unsupported_reason", "warm_up"]
