"""The ten weightings of sections 3.1 to 3.3, and Adaptive. A new one is a function and a row of ``WEIGHTINGS``.

Each imports its own solver, so that naming a weighting, or running a user's, loads NumPy alone.
"""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any

import numpy as np

from pdl_core.arguments import is_count, is_non_negative
from pdl_core.arrays import FloatArray
from pdl_core.errors import InputError, unknown_name
from pdl_core.pairwise.weights.evidence import NULL_WEIGHT, Evidence
from pdl_core.pairwise.weights.own import Function, Weights, effective_parameters, own_weights


@dataclass(frozen=True)
class Weighting:
    """A function from ``Evidence`` and parameters to non-negative scores, and the parameters' defaults."""

    function: Callable[..., Weights]
    defaults: Mapping[str, Any] = field(default_factory=dict)
    needs_validation: bool = True
    scale_free: bool = True
    """Whether the target's units make no difference to it."""


def optimised(evidence: Evidence, *, solver: str, formulation: str, **penalties: float) -> FloatArray:
    """Minimise the penalised validation MAE (equations 9 to 11)."""
    from pdl_core.pairwise.weights.optimise import WeightProblem

    return WeightProblem(evidence.residuals, solver, formulation).solve(**penalties)


def extreme_pruning(
    evidence: Evidence, *, l1: float, max_null_share: float, min_l1: float, solver: str, formulation: str
) -> FloatArray:
    """Equation 11 with a large ``l1``, halved for as long as too many weights are null."""
    from pdl_core.pairwise.weights.optimise import WeightProblem

    problem = WeightProblem(evidence.residuals, solver, formulation)
    while True:
        weights = problem.solve(l1=l1)
        l1 /= 2
        if np.mean(weights < NULL_WEIGHT) <= max_null_share or l1 <= min_l1:
            return weights


def inverse_error(evidence: Evidence, *, epsilon: float) -> FloatArray:
    """``1 / (e_i + epsilon)``."""
    errors = evidence.errors + epsilon
    return errors.min() / errors if errors.all() else (errors == 0).astype(np.float64)


def negative_error(evidence: Evidence) -> FloatArray:
    """``max(e) - e_i``."""
    errors = evidence.errors
    return errors.max() - errors


def ordered_voting(evidence: Evidence) -> FloatArray:
    """``k - r_i + 1`` for the error's rank ``r_i``; tied anchors share their votes."""
    from scipy.stats import rankdata

    return rankdata(-evidence.errors)


def cluster_centers(evidence: Evidence, *, k: int | None, share: float, min_k: int) -> FloatArray:
    """Keep only the anchor nearest to each K-means centre."""
    from scipy.spatial.distance import cdist
    from sklearn.cluster import KMeans
    from sklearn.exceptions import ConvergenceWarning

    anchors = np.ma.masked_invalid(evidence.anchors)
    centred = (anchors - anchors.mean(axis=0)).filled(0.0)
    centred /= np.abs(centred).max() or 1.0
    n_clusters = min(k or max(int(share * len(centred) + 1e-9), min_k), len(centred))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Fewer distinct anchors than centres is fine.
        centres = (
            KMeans(n_clusters, n_init=1, random_state=evidence.random_state).fit(centred).cluster_centers_
        )
    scores = np.zeros(len(centred))
    scores[cdist(centres, centred).argmin(axis=1)] = 1.0
    return scores


def adaptive(evidence: Evidence) -> Weights:
    """Weigh the anchors anew for each query, with no validation rows."""
    from pdl_core.pairwise.weights.adaptive import AdaptiveWeights

    return AdaptiveWeights.fit(evidence)


_SOLVING = {"solver": "fast", "formulation": "paper"}

WEIGHTINGS: Mapping[str, Weighting] = MappingProxyType(
    {
        "Optimize": Weighting(optimised, _SOLVING),
        "KLD": Weighting(optimised, {"kld": 0.05, **_SOLVING}),
        "L1": Weighting(optimised, {"l1": 0.1, **_SOLVING}),
        "L2": Weighting(optimised, {"l2": 0.1, **_SOLVING}),
        "L1L2": Weighting(optimised, {"l1": 0.05, "l2": 0.025, **_SOLVING}),
        "ExtremeWeightPruning": Weighting(
            extreme_pruning, {"l1": 0.8, "max_null_share": 0.9, "min_l1": 1e-4, **_SOLVING}
        ),
        "InverseError": Weighting(inverse_error, {"epsilon": 1e-4}, scale_free=False),
        "NegativeError": Weighting(negative_error),
        "OrderedVoting": Weighting(ordered_voting),
        "KMeansClusterCenters": Weighting(
            cluster_centers, {"k": None, "share": 0.1, "min_k": 3}, needs_validation=False
        ),
        "Adaptive": Weighting(adaptive, needs_validation=False),
    }
)
PAPER_WEIGHTINGS = tuple(name for name in WEIGHTINGS if name != "Adaptive")
"""The names of the weighted-PDL paper's ten."""

_CHOICES = {"solver": ("fast", "slsqp"), "formulation": ("paper", "pdll")}


def check_weighting(name: str | Function, params: Mapping[str, Any]) -> None:
    """Raise an ``InputError`` for an unknown weighting, an unknown parameter or an unusable value."""
    if callable(name):
        effective_parameters(name, params)
        return
    if not isinstance(name, str) or name not in WEIGHTINGS:
        raise unknown_name("weighting", name, WEIGHTINGS)
    defaults = WEIGHTINGS[name].defaults
    for key, value in params.items():
        if not defaults:
            raise InputError(f"the weighting {name} takes no parameters, but got {key!r}")
        if key not in defaults:
            raise unknown_name(f"{name} parameter", key, defaults)
        if key in _CHOICES:
            if value not in _CHOICES[key]:
                raise unknown_name(key, value, _CHOICES[key])
        elif isinstance(defaults[key], float):
            if isinstance(value, bool) or not is_non_negative(value):
                raise InputError(f"the {name} parameter {key} must be a number of at least 0, not {value!r}")
        elif not is_count(value) and value is not defaults[key]:
            raise InputError(f"the {name} parameter {key} must be a whole number above 0, not {value!r}")


def takes_validation(weighting: str | Function) -> bool:
    """Whether validation rows are of any use to it. A user's function is given them where there are some."""
    return callable(weighting) or WEIGHTINGS[weighting].needs_validation


def weigh(weighting: str | Function, evidence: Evidence, params: Mapping[str, Any]) -> Weights:
    """The weights (equation 7) by a key of ``WEIGHTINGS`` or a user's function.

    Examples
    --------
    >>> evidence = Evidence.of([[0], [1]], [0, 10], [[0.4]], [4], per_anchor=[[3, 7]])
    >>> weigh(lambda evidence, power: evidence.errors**power, evidence, {"power": -1})
    array([0.75, 0.25])
    """
    check_weighting(weighting, params)
    if takes_validation(weighting) and not np.isfinite(evidence.residuals).all():
        raise InputError("the validation targets or their per-anchor predictions are not all finite")
    if callable(weighting):
        return own_weights(weighting, evidence, params)
    entry = WEIGHTINGS[weighting]
    if entry.needs_validation and not len(evidence.residuals):
        raise InputError(f"the weighting {weighting!r} needs validation rows, and none are held out")
    scores = entry.function(evidence, **{**entry.defaults, **params})
    if callable(scores):
        return scores
    return scores / scores.sum() if scores.any() else np.full(len(scores), 1 / len(scores))


def learn_weights(
    name: str,
    per_anchor_val: FloatArray | None,
    y_val: FloatArray | None,
    anchors_X: FloatArray,
    *,
    random_state: Any = None,
    **params: Any,
) -> FloatArray:
    """Learn anchor weights by one of the paper's ten weightings.

    Parameters
    ----------
    per_anchor_val : ndarray of shape (n_validation, n_anchors)
        Each anchor's prediction of each validation row.
    y_val : ndarray of shape (n_validation,)
        Both may be None for a weighting that needs no validation rows.
    anchors_X : ndarray of shape (n_anchors, n_features)

    Returns
    -------
    ndarray of shape (n_anchors,)
        Non-negative and summing to 1 (equation 7).
    """
    check_weighting(name, params)
    if name == "Adaptive":
        raise InputError("Adaptive gives each query its own weights; pass it to PairwiseDifferenceRegressor")
    if not takes_validation(name):
        per_anchor_val = None
    return np.asarray(
        weigh(name, Evidence.of(anchors_X, (), None, y_val, per_anchor_val, random_state), params)
    )
