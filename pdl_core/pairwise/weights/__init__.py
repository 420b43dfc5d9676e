"""Anchor weightings: the table of them, and the solvers behind the optimised ones."""

from pdl_core.pairwise.weights.table import WEIGHTINGS, check_weighting, learn_weights

__all__ = ["WEIGHTINGS", "check_weighting", "learn_weights"]
