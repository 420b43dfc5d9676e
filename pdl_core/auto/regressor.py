"""The estimator that needs no tuning."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Self, cast

import numpy as np
import pandas as pd

from pdl_core.arrays import FloatArray, IntArray
from pdl_core.auto.blend import ABSOLUTE, SQUARED, Blend, choose_mix, score_anchors
from pdl_core.auto.cross_validation import cross_validate, fit_ensemble
from pdl_core.auto.members import choose_members
from pdl_core.conformal.base import TableRegressor
from pdl_core.conformal.calibrated import CalibratedModel
from pdl_core.conformal.effects import MOST_MEASURED, shuffled_sample
from pdl_core.conformal.point_model import FitData, Validation
from pdl_core.conformal.training import Layout
from pdl_core.errors import unknown_name
from pdl_core.saving.state import State
from pdl_core.threads import serial_algebra

_LOSSES = ("auto", ABSOLUTE, SQUARED)
_FROM_LINEAR = 8  # On a wide table, the linear member's strongest columns are measured too.


class AutoDifferenceRegressor(TableRegressor):
    """PDR, DNNR, a linear model and Gaussian processes, blended on out-of-fold predictions.

    It takes raw tables, with text, dates and missing values.

    Parameters
    ----------
    n_jobs : int, default=None
        Threads for fitting and predicting; -1 is all cores. Results do not depend on it.
    random_state : int, RandomState or None, default=None
    loss : {"auto", "absolute_error", "squared_error"}, default="auto"
        "absolute_error" aims at the median, and "squared_error" at the mean. "auto" aims at the median, unless
        the total of the out-of-fold predictions would then be off by over a tenth of the sum of ``|y|``.
    snap : bool, default=True
        If the target takes few values, predict the nearest of them, provided that this clearly lowers
        the cross-validated MAE. Aiming at the mean turns it off.
    limits : "auto", None or (low, high), default="auto"
        No prediction or bound lies outside them; None in the pair is an open end. "auto" is (0, None) for
        a target that was never negative.
    replicates : {"auto", "together", "apart"}, default="auto"
        How rows with equal features are held out when `fit` gets no groups or times. "auto" is together, unless the
        table already holds most of the combinations of values that there can be.
    drop_wild : "auto" or bool, default="auto"
        What to do with a wild cell: one at least 3.3 times as far from its column's median as any other, and
        further in a heavy tail or among many columns. At most 5% of the rows, or two, have one, and none of
        fewer than ten. "auto" names it in a warning and keeps the row: a wild feature counts as the end of the
        others' range, and the row's target as at most four mean errors from what the other rows predict. The
        row is not in the reported errors, and `suggest` sees its true target. True leaves the row out. Both read
        a repeated code such as -999 as a missing value. False takes every number as it is.

    Attributes
    ----------
    loss_ : {"absolute_error", "squared_error"}
        The loss in force.
    member_weights_ : dict of str to float
        Each member's share of the blend.
    anchor_scores_ : DataFrame
        For each training row, how many held-out rows had it as an anchor (``uses``), and its ``mae`` there.

    See Also
    --------
    pdl_core.conformal.TableRegressor : Its other attributes and methods. In ``cv_scores_`` the blend is "auto".

    Examples
    --------
    >>> doses = pd.DataFrame({"dose": np.arange(12.0)})
    >>> model = AutoDifferenceRegressor(random_state=0).fit(doses, 2 * doses["dose"] + 1)
    >>> model.predict(pd.DataFrame({"dose": [4.5]})).round()
    array([10.])
    >>> model.predict_difference(doses[2:3], doses[5:6])["difference"].round().item()
    6.0
    """

    def __init__(
        self,
        n_jobs: int | None = None,
        random_state: Any = None,
        *,
        loss: str = "auto",
        snap: bool = True,
        limits: str | tuple[float | None, float | None] | None = "auto",
        replicates: str = "auto",
        drop_wild: bool | str = "auto",
    ) -> None:
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.loss = loss
        self.snap = snap
        self.limits = limits
        self.replicates = replicates
        self.drop_wild = drop_wild

    def get_state(self) -> tuple[dict[str, Any], State]:
        """The fitted model as JSON-able values and plain arrays."""
        header, arrays = super().get_state()
        return header | {"loss": self.loss}, arrays

    @classmethod
    @serial_algebra()
    def from_state(cls, header: Mapping[str, Any], arrays: State) -> Self:
        """Rebuild the model that `get_state` described."""
        fitted = CalibratedModel.from_state(header, arrays, partial(Blend.from_state, header, arrays))
        return cls()._restore(header, fitted)

    @property
    def _blend(self) -> Blend:
        return cast(Blend, self.fitted_.model)

    def _validate(self, data: FitData) -> Validation:
        if self.loss not in _LOSSES:
            raise unknown_name("loss", self.loss, _LOSSES)
        folds = cross_validate(data, self.n_jobs)
        (mix, held, levels), scores = (
            choose_mix(data, folds, self.loss, self.snap),
            score_anchors(data, folds),
        )
        return Validation(held, levels, lambda whole: Blend(fit_ensemble(whole, self.n_jobs), mix, scores))

    def _steps_per_fit(self, layout: Layout) -> int:
        return 1 + len(choose_members(layout))

    def _screen_effects(self) -> tuple[FloatArray, IntArray]:
        if (columns := self._blend.columns) is None:
            return np.empty(0), np.empty(0, np.intp)
        rough = self._blend.linear_effects(*shuffled_sample(self.fitted_))
        return rough, np.r_[columns[:MOST_MEASURED], np.argsort(-rough)[:_FROM_LINEAR]]

    def _adopt(self, fitted: CalibratedModel) -> None:
        super()._adopt(fitted)
        self.loss_ = self._blend.mix.loss
        self.member_weights_ = dict(
            zip(self._blend.member_names, self._blend.mix.weights.tolist(), strict=True)
        )
        self.anchor_scores_ = pd.DataFrame(self._blend.anchor_scores, columns=["uses", "mae"])
