"""Pairwise difference regression (PDR) and its anchor weightings.

What fits a model is imported on first use, so that weighting alone needs neither scikit-learn nor Numba.
"""

from typing import TYPE_CHECKING

from pdl_core.lazy import lazy_getattr
from pdl_core.pairwise.weights import WEIGHTINGS, Evidence, check_weighting, learn_weights

if TYPE_CHECKING:
    from pdl_core.pairwise.engines import EngineFallbackWarning
    from pdl_core.pairwise.memory import pair_memory_bytes
    from pdl_core.pairwise.one_pass import CrossFitted, OnePass, cross_fit_once, predict_once
    from pdl_core.pairwise.pairs import PairSamplingWarning, pair_count
    from pdl_core.pairwise.regressor import PairwiseDifferenceRegressor

__all__ = [
    "WEIGHTINGS",
    "CrossFitted",
    "EngineFallbackWarning",
    "Evidence",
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

__getattr__ = lazy_getattr(
    __name__,
    CrossFitted="one_pass",
    EngineFallbackWarning="engines",
    OnePass="one_pass",
    PairSamplingWarning="pairs",
    PairwiseDifferenceRegressor="regressor",
    cross_fit_once="one_pass",
    pair_count="pairs",
    pair_memory_bytes="memory",
    predict_once="one_pass",
)
