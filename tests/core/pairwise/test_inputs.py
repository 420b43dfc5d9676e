"""Rows in time, and the inputs that every estimator checks alike."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import make_friedman1
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge

from pdl_core import InputError
from pdl_core import PairwiseDifferenceRegressor as PDR
from pdl_core.pairwise.local.settings import LocalitySearch

X, Y = make_friedman1(60, 5, random_state=0)
X[:, 0] = DAYS = np.random.default_rng(0).permutation(60) // 2
DATES = pd.Timestamp("2024-01-01") + pd.to_timedelta(DAYS, "D")


@pytest.mark.parametrize("pairs", ["all", "local"])
@pytest.mark.parametrize(("validation", "starts"), [(0.3, [21]), ("cv", [25, 20, 15, 10, 5])])
def test_validation_rows_are_later_than_their_anchors(pairs, validation, starts):
    seen = []

    def equal(evidence):
        seen.append((evidence.anchors[:, 0].max(), evidence.validation[:, 0].min()))
        return np.ones(len(evidence.anchors))

    model = PDR(Ridge(), equal, validation, pairs=pairs).fit(X, Y, times=DATES)
    assert seen == [(start - 1, start) for start in starts]
    np.testing.assert_allclose(model.anchor_weights_, 1 / len(model.anchor_weights_))


def test_a_group_that_is_held_out_by_time_is_not_trained_on():
    model = PDR(Ridge(), "L2").fit(X, Y, groups=DAYS // 2, times=DAYS)
    assert set(DAYS[model.anchor_indices_]) == set(range(20))


def test_the_search_of_local_pairs_predicts_forward(monkeypatch):
    gaps, errors = [], LocalitySearch._errors

    def watched(self, Z, kept, held, *rest):
        gaps.append(self.X[held, 0].min() - self.X[kept, 0].max())
        return errors(self, Z, kept, held, *rest)

    monkeypatch.setattr(LocalitySearch, "_errors", watched)
    model = PDR(ExtraTreesRegressor(3), pairs="local").fit(X, Y, times=DATES)
    assert gaps == [1] * 5
    assert np.isfinite(model.fit(X, Y, times=np.zeros(60)).predict(X)).all()


def test_sparse_rows_work_and_reordered_or_textual_ones_are_refused():
    model, table = PDR(Ridge()), pd.DataFrame(X)
    expected = model.fit(X, Y).predict(X)
    np.testing.assert_array_equal(model.fit(sparse.csr_array(X), Y).predict(sparse.csr_array(X)), expected)
    for given in ({"y": pd.Series(Y).sort_values()}, {"y": Y, "sample_weight": pd.Series(Y).sort_values()}):
        with pytest.raises(InputError, match="another order"):
            model.fit(table, **given)
    with pytest.raises(InputError, match="'metal' holds 'Pd'"):
        model.fit(table.add_prefix("x").assign(metal="Pd"), Y)
