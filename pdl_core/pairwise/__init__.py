"""Pairwise difference regression (PDR) and its anchor weightings."""

from pdl_core.pairwise.engines import EngineFallbackWarning
from pdl_core.pairwise.memory import pair_memory_bytes
from pdl_core.pairwise.one_pass import CrossFitted, OnePass, cross_fit_once, predict_once
from pdl_core.pairwise.pairs import PairSamplingWarning, pair_count
from pdl_core.pairwise.regressor import PairwiseDifferenceRegressor
from pdl_core.pairwise.weights import WEIGHTINGS, check_weighting, learn_weights

__all__ = [
    "WEIGHTINGS",
    "CrossFitted",
    "EngineFallbackWarning",
    "OnePass",
    "PairSamplingWarning",
    "PairwiseDifferenceRegressor",
    "check_weighting",
    "cross_fit_once",
    "learn_weights",
    "pair_count",
    "pair_memory_bytes",
    "predict_once",
]
