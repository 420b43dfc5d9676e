"""What a weighting may look at."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from pdl_core.arrays import FloatArray
from pdl_core.errors import InputError

NULL_WEIGHT = 1e-9
"""An anchor with less is not kept."""


@dataclass(frozen=True)
class Evidence:
    """The anchors, and how they did on validation rows, which the pair model has not seen.

    With ``validation=None``, and in a ``-full`` method, n_validation is 0 and reading ``errors`` raises.
    In an experiment the features are the encoded ones, and targets and residuals are in standard
    deviations of the training target. In the estimator they are as given to ``fit``.

    Attributes
    ----------
    residuals : ndarray of shape (n_validation, n_anchors)
        Each anchor's prediction of each validation row, minus that row's target.
    errors : ndarray of shape (n_anchors,)
        Each anchor's mean absolute residual.
    anchors : ndarray of shape (n_anchors, n_features)
    anchor_targets : ndarray of shape (n_anchors,)
    validation : ndarray of shape (n_validation, n_features)
    validation_targets : ndarray of shape (n_validation,)
    random_state : int
        A seed for whatever the weighting draws.

    Examples
    --------
    >>> evidence = Evidence.of([[0], [1]], [0, 10], [[0.4]], [4], per_anchor=[[3, 7]])
    >>> evidence.residuals, evidence.errors
    (array([[-1.,  3.]]), array([1., 3.]))
    """

    residuals: FloatArray
    anchors: FloatArray
    random_state: Any
    anchor_targets: FloatArray = field(default_factory=lambda: np.empty(0))
    validation: FloatArray = field(default_factory=lambda: np.empty((0, 0)))
    validation_targets: FloatArray = field(default_factory=lambda: np.empty(0))

    @classmethod
    def of(
        cls,
        anchors: Any,
        anchor_targets: Any,
        validation: Any = None,
        validation_targets: Any = None,
        per_anchor: Any = None,
        random_state: Any = None,
    ) -> Self:
        """From ``per_anchor``, each anchor's prediction of each validation row. Without it there are none."""
        anchors = _floats(anchors)
        if per_anchor is None or validation_targets is None:
            per_anchor, validation_targets = np.empty((0, len(anchors))), ()
        targets = _floats(validation_targets).ravel()
        return cls(
            residuals=_floats(per_anchor) - targets[:, None],
            anchors=anchors,
            random_state=random_state,
            anchor_targets=_floats(anchor_targets),
            validation=anchors[:0] if validation is None else _floats(validation),
            validation_targets=targets,
        )

    @property
    def errors(self) -> FloatArray:
        """Each anchor's validation MAE (equation 12). Errors that differ only by rounding are made equal."""
        if not len(self.residuals):
            raise InputError("evidence.errors needs validation rows, and none are held out")
        errors = np.abs(self.residuals).mean(axis=0)
        return np.full_like(errors, errors.max()) if np.ptp(errors) <= 1e-12 * errors.max() else errors


def _floats(values: Any) -> FloatArray:
    return np.asarray(values, dtype=np.float64)
