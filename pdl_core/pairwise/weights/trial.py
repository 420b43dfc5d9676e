"""Trying a weighting on a toy table, to find its faults before anything is fitted."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from pdl_core.arrays import FloatArray
from pdl_core.errors import InputError
from pdl_core.pairwise.weights.evidence import Evidence
from pdl_core.pairwise.weights.own import Function, WeightingError
from pdl_core.pairwise.weights.table import WEIGHTINGS, check_weighting, weigh

_ANCHORS, _VALIDATION, _QUERIES = 70, 30, 9


def try_weighting(
    weighting: str | Function, params: Mapping[str, Any], *, validation: bool = True, n_features: int = 5
) -> None:
    """Raise an ``InputError`` if a weighting cannot work. A user's function is run on a toy table.

    The table has 70 anchors, 30 validation rows and 9 queries, all standardised.

    Parameters
    ----------
    weighting : str or function
    params : dict
        The weighting's parameters.
    validation : bool, default=True
        Whether it will have validation rows. If not, one that `needs_validation` is refused.
    n_features : int, default=5
        The toy table's columns.
    """
    check_weighting(weighting, params)
    if not validation and needs_validation(weighting, params, n_features=n_features):
        name = getattr(weighting, "__name__", weighting)
        raise WeightingError(f"the weighting {name!r} needs validation rows, and none are held out")
    if callable(weighting):
        _toy_weights(weighting, params, _VALIDATION * validation, n_features)


def needs_validation(weighting: str | Function, params: Mapping[str, Any], *, n_features: int = 5) -> bool:
    """Whether a weighting is of no use without validation rows.

    A user's function needs them if, on the toy table of `try_weighting`, it works with them, but without
    them fails, or no longer tells the anchors apart.

    Examples
    --------
    >>> needs_validation(lambda evidence: 1 / evidence.errors, {}), needs_validation("Adaptive", {})
    (True, False)
    """
    check_weighting(weighting, params)
    if not callable(weighting):
        return WEIGHTINGS[weighting].needs_validation

    def merit(n_validation: int) -> int:
        """0 if it fails, 1 for equal weights, 2 for unequal ones."""
        try:
            return 2 if np.ptp(_toy_weights(weighting, params, n_validation, n_features)) else 1
        except InputError:
            return 0

    return (without := merit(0)) < 2 and without < merit(_VALIDATION)


def _toy_weights(
    weighting: Function, params: Mapping[str, Any], n_validation: int, n_features: int
) -> FloatArray:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(_ANCHORS + _QUERIES + n_validation, n_features))
    y = 0.8 * X[:, 0] + rng.normal(0, 0.6, len(X))
    predictions = 0.8 * X[:, :1] + rng.normal(0, 0.3, (len(X), _ANCHORS))
    anchors, queries, held = np.split(np.arange(len(X)), [_ANCHORS, _ANCHORS + _QUERIES])
    evidence = Evidence.of(X[anchors], y[anchors], X[held], y[held], predictions[held], random_state=0)
    with warnings.catch_warnings(action="ignore"):
        weights = weigh(weighting, evidence, params)
        return weights(X[queries], predictions[queries]) if callable(weights) else weights
