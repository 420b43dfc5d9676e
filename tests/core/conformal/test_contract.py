"""What every model that takes tables must do."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor

from pdl_core import (
    AutoDifferenceRegressor,
    ConformalRegressor,
    DNNRegressor,
    InputError,
    PairwiseDifferenceRegressor,
    load_model,
)
from pdl_core.auto import UnusualRowsWarning

pytestmark = pytest.mark.filterwarnings("ignore::pdl_core.data.InputNotice")

MODELS = {
    "Auto": AutoDifferenceRegressor(random_state=0),
    "Ridge": ConformalRegressor(Ridge(), random_state=0),
    "KNN": ConformalRegressor(KNeighborsRegressor(3), random_state=0),
    "DNNR": ConformalRegressor(DNNRegressor(), random_state=0),
    "PDR": ConformalRegressor(PairwiseDifferenceRegressor(ExtraTreesRegressor(5)), random_state=0),
}


def experiments(n, seed):
    rng = np.random.default_rng(seed)
    dose, heat, metal = (
        rng.uniform(1, 9, n).round(2),
        rng.uniform(20, 80, n).round(1),
        rng.choice(["Cu", "Pd"], n),
    )
    X = pd.DataFrame(
        {"dose": [f"{mg} mg" for mg in dose], "heat": heat, "metal": metal}, index=10 + np.arange(n)
    )
    return X, 20 + 2 * dose + 6 * (metal == "Pd") + rng.normal(0, 0.5, n)


(X, y), (NEW, TRUTH) = experiments(60, 0), experiments(200, 1)


@pytest.fixture(scope="module", params=MODELS)
def model(request):
    return clone(MODELS[request.param]).fit(X, y)


def test_it_learns_and_its_intervals_cover(model):
    table = model.predict_table(NEW)
    assert table.index.equals(NEW.index) and np.abs(table["prediction"] - TRUTH).mean() < 0.4 * TRUTH.std()
    assert ((table["lower"] <= TRUTH) & (table["upper"] >= TRUTH)).mean() > 0.8
    assert_allclose(model.predict(NEW[NEW.columns[::-1]]), table["prediction"])
    assert_allclose(model.predict_interval(NEW), table[["lower", "upper"]])
    assert (np.diff(model.predict_interval(NEW, 0.5)) < np.diff(model.predict_interval(NEW))).all()
    assert model.feature_effects().index[-1] == "heat"


@pytest.mark.parametrize("change", [{"metal": "Au"}, {"dose": "60 mg"}, {"dose": None}])
def test_an_unusual_row_is_flagged_and_widened(model, change):
    usual = model.predict_table(X[:1], flags=True).iloc[0]
    with pytest.warns(UnusualRowsWarning):
        unusual = model.predict_table(X[:1].assign(**change), flags=True).iloc[0]
    assert usual["flag"] == "" and unusual["flag"].startswith(*change)
    assert unusual["upper"] - unusual["lower"] > 1.5 * (usual["upper"] - usual["lower"])


def test_differences_are_antisymmetric_and_cover(model):
    forth, back = (
        model.predict_difference(NEW[:100], NEW[100:]),
        model.predict_difference(NEW[100:], NEW[:100]),
    )
    assert_allclose(forth[["difference", "lower"]], -back[["difference", "upper"]])
    assert (
        pd.Series(TRUTH[100:] - TRUTH[:100], forth.index).between(forth["lower"], forth["upper"]).mean()
        > 0.75
    )


def test_it_suggests_with_and_without_candidates(model):
    assert pd.Series(TRUTH, NEW.index)[model.suggest(NEW, 3).index].min() > np.quantile(TRUTH, 0.7)
    found = model.suggest(n=3, maximize=False, fix={"heat": 50}, vary={"dose": ("2 mg", "4 mg")})
    assert found["dose"].between(2, 4).all() and set(found["heat"]) == {50} and found["metal"][0] == "Cu"
    assert_allclose(model.predict(found), found["prediction"])
    assert set(model.suggest(NEW, fix={"metal": "Cu"})["metal"]) == {"Cu"}


def test_a_clone_and_a_saved_copy_give_the_same_numbers(model, tmp_path):
    model.save_model(tmp_path / "model.pdl")
    rows = NEW[:9].assign(metal=["Au", "Cu", "Pd"] * 3)
    for copy in (load_model(tmp_path / "model.pdl"), clone(model).fit(X, y)):
        assert_frame_equal(copy.predict_table(rows, flags=True), model.predict_table(rows, flags=True))
        assert_frame_equal(copy.predict_difference(X[:1], rows), model.predict_difference(X[:1], rows))
        assert_frame_equal(copy.held_out_table(), model.held_out_table())


def test_bad_input_is_refused(model):
    with pytest.raises(NotFittedError):
        clone(model).predict(NEW)
    with pytest.raises(InputError, match="heat"):
        model.predict(NEW.drop(columns="heat"))
    with pytest.raises(InputError, match="coverage"):
        model.predict_interval(NEW, 90)
