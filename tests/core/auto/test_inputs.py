"""Wide tables, and categories of many levels."""

import numpy as np
import pandas as pd
import pytest

from pdl_core import AutoDifferenceRegressor as Auto
from pdl_core.auto import pairs
from pdl_core.auto.inputs import Inputs
from pdl_core.conformal import folds
from pdl_core.conformal.folds import Splitting
from pdl_core.conformal.training import Layout
from pdl_core.conformal.unseen import shrunken_means

pytestmark = pytest.mark.filterwarnings("ignore::pdl_core.data.InputNotice")


@pytest.fixture(autouse=True)
def few_trees_and_folds(monkeypatch):
    monkeypatch.setattr(pairs, "N_TREES", 10)
    monkeypatch.setattr(folds, "ENOUGH_HELD_OUT", 30)


def test_the_two_columns_that_matter_are_found_among_hundreds():
    X = np.random.default_rng(0).normal(size=(300, 300))
    y = 2 * X[:, 17] + X[:, 200] ** 2
    model = Auto.from_state(*Auto(random_state=0).fit(X[:100], y[:100]).get_state())
    effects = model.feature_effects()
    assert (effects.index[:2].tolist(), len(effects)) == (["x17", "x200"], 300)
    table = model.predict_table(X[100:], flags=True)
    assert np.abs(table["prediction"] - y[100:]).mean() < 0.2 * y.std()
    assert (table["flag"] != "").mean() <= 0.1
    assert model.explain(X[3:4])["anchor"][0] == 3


def test_screening_finds_nothing_in_noise():
    rng = np.random.default_rng(0)
    scores = Auto(random_state=0).fit(rng.normal(size=(50, 400)), rng.normal(size=50)).cv_scores_
    assert scores["r2"].max() < 0.2


def lots(n, seed, effect):
    rng = np.random.default_rng(seed)
    lot, x = rng.integers(100, size=n), rng.normal(size=n)
    y = effect * np.random.default_rng(9).normal(size=100)[lot] + x + rng.normal(0, 0.3, n)
    return pd.DataFrame({"lot": pd.Categorical([f"L{i}" for i in lot]), "x": x}), y


def test_a_category_of_many_levels_is_the_strongest_cause_and_the_error_is_honest():
    model = Auto.from_state(*Auto(random_state=0).fit(*lots(400, 0, 3)).get_state())
    X, y = lots(500, 1, 3)
    error = np.abs(model.predict(X) - y).mean()
    assert error < 0.2 * y.std()
    assert 0.8 * error < model.cv_scores_.loc["auto", "mae"] < 2 * error
    assert model.feature_effects().index[0] == "lot"
    assert abs(model.predict(pd.DataFrame({"lot": ["new"], "x": [0.0]}))[0]) < 1.5


def test_a_rows_own_target_never_reaches_its_levels_mean():
    rng = np.random.default_rng(0)
    codes, units = rng.integers(20, size=(200, 1)).astype(float), np.arange(200) // 2
    y = codes[:, 0] + rng.normal(size=200)
    before, after = (
        Inputs.fit(codes, target, Layout(0, 0, (20,)), Splitting(0, units))[1]
        for target in (y, y + 9 * (units == 0))
    )
    np.testing.assert_array_equal(before[:2], after[:2])
    assert (before[2:] != after[2:]).any()


def test_shrunken_means_worked_by_hand():
    # Within the levels the variance is 2; between them it is (16 - 2) / 2 = 7. The factor is 14 / 16.
    means = shrunken_means(np.array([0, 0, 1, 1]), np.array([0.0, 2, 4, 6]), 3)
    np.testing.assert_allclose(means, [-1.75, 1.75, 0])
