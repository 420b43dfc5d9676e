"""The estimator that needs no tuning."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Self, cast

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from pdl_core.anchor_table import anchor_table
from pdl_core.arrays import FloatArray, IntArray
from pdl_core.auto.blend import Blend
from pdl_core.auto.cross_validation import cross_validate
from pdl_core.conformal.base import TableRegressor
from pdl_core.conformal.calibrated import CalibratedModel
from pdl_core.conformal.effects import MOST_MEASURED, shuffled_sample
from pdl_core.conformal.point_model import FitData, ModelOutput
from pdl_core.conformal.training import lay_out
from pdl_core.saving.state import State
from pdl_core.threads import serial_algebra

_FROM_LINEAR = 8  # On a wide table, the linear member's strongest columns are measured too.


class AutoDifferenceRegressor(TableRegressor):
    """PDR, DNNR, a linear model and Gaussian processes, blended on out-of-fold predictions.

    It takes raw tables, with text, dates and missing values, and aims at a low mean absolute error.

    Parameters
    ----------
    n_jobs : int, default=None
        Threads for `fit`; -1 is all cores. Results do not depend on it.
    random_state : int, RandomState or None, default=None
    loss : {"auto", "absolute_error", "squared_error"}, default="auto"
    snap : bool, default=True
        If the target takes few values, predict the nearest of them, provided that this clearly lowers
        the cross-validated MAE.
    limits : "auto", None or (low, high), default="auto"
        No prediction or bound lies outside them; None in the pair is an open end. "auto" is (0, None) for
        a target that was never negative.
    replicates : {"auto", "together", "apart"}, default="auto"
        How rows with equal features are held out when `fit` gets no groups. "auto" is together, unless the
        table already holds most of the combinations of values that there can be.
    drop_wild : bool, default=True
        Leave out, with a warning, a row in which a cell looks like a typing error.

    Attributes
    ----------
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
        drop_wild: bool = True,
    ) -> None:
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.loss = loss
        self.snap = snap
        self.limits = limits
        self.replicates = replicates
        self.drop_wild = drop_wild

    @serial_algebra()
    def explain(self, X: Any) -> pd.DataFrame:
        """The anchors that the PDR member consults: a row for each query and anchor, nearest first.

        ``query`` and ``anchor`` are positions in ``X`` and in the training rows. The anchor's ``target`` plus
        the predicted ``difference`` is its ``prediction``; ``distance`` is the member's own measure.
        """
        check_is_fitted(self)
        table, training = lay_out(self.encoder_, self.encoder_.parse(X)), self.fitted_.training
        distances, nearest, predictions = self._blend.ensemble.consult(table)
        anchors, predictions = (
            np.flatnonzero(training.kept)[nearest],
            self.fitted_.target.restore(predictions),
        )
        return anchor_table(anchors, training.y[anchors], predictions, distance=distances)

    @classmethod
    @serial_algebra()
    def from_state(cls, header: Mapping[str, Any], arrays: State) -> Self:
        """Rebuild the model that `get_state` described."""
        fitted = CalibratedModel.from_state(header, arrays, partial(Blend.from_state, header, arrays))
        return cls()._restore(header, fitted)

    @property
    def _blend(self) -> Blend:
        return cast(Blend, self.fitted_.model)

    def _fit_model(self, data: FitData) -> tuple[Blend, ModelOutput]:
        return Blend.fit(data, *cross_validate(data, self.n_jobs))

    def _screen_effects(self) -> tuple[FloatArray, IntArray]:
        if (columns := self._blend.columns) is None:
            return np.empty(0), np.empty(0, np.intp)
        rough = self._blend.linear_effects(*shuffled_sample(self.fitted_))
        return rough, np.r_[columns[:MOST_MEASURED], np.argsort(-rough)[:_FROM_LINEAR]]

    def _adopt(self, fitted: CalibratedModel) -> None:
        super()._adopt(fitted)
        self.member_weights_ = dict(zip(self._blend.member_names, self._blend.weights.tolist(), strict=True))
        self.anchor_scores_ = pd.DataFrame(self._blend.anchor_scores, columns=["uses", "mae"])
