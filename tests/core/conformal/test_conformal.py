import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import cross_val_predict
from sklearn.neighbors import KNeighborsRegressor

from pdl_core import DNNRegressor, InputError, load_model, save_model
from pdl_core.arguments import draw_seed
from pdl_core.conformal import ConformalRegressor, for_tables
from pdl_core.conformal.flags import UnusualRowsWarning
from pdl_core.data import InputNotice
from pdl_core.evaluation.search import ParameterSearch
from pdl_core.inner_splits import inner_splits
from pdl_tasks.arms import named_arm


def table(n, seed=0):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.uniform(size=(n, 2)), columns=["a", "b"])
    return X, 5 + 3 * X["a"].to_numpy() + random.normal(0, 0.2, n)


def test_its_errors_are_scikit_learns_cross_validation():
    X, y = table(60)
    model = ConformalRegressor(LinearRegression(), 3).fit(X, y)
    expected = cross_val_predict(LinearRegression(), X, y, cv=list(inner_splits(60, draw_seed(3))))
    assert_allclose(model.cv_predictions_, expected)
    assert model.cv_scores_.loc["model", "mae"] == pytest.approx(np.abs(expected - y).mean())
    assert_allclose(model.predict(X), LinearRegression().fit(X, y).predict(X))


def test_intervals_cover_new_rows():
    new, truth = table(2000, 99)
    covered = []
    for seed in range(8):
        lower, upper = (
            ConformalRegressor(KNeighborsRegressor(), seed).fit(*table(100, seed)).predict_interval(new).T
        )
        covered.append(np.mean((lower <= truth) & (truth <= upper)))
    assert 0.87 < np.mean(covered) < 0.95


def test_repeated_rows_do_not_flatter_it():
    X, y = table(40)
    doubled = pd.concat([X, X]), np.tile(y, 2)
    errors = {
        how: ConformalRegressor(KNeighborsRegressor(1), 0, replicates=how)
        .fit(*doubled)
        .cv_scores_.loc["model", "mae"]
        for how in ("auto", "apart")
    }
    assert errors["auto"] > 0.2 > 2 * errors["apart"]


def test_a_far_row_is_flagged_widened_and_kept_within_the_limits():
    model = ConformalRegressor(LinearRegression(), 0).fit(*table(50))
    with pytest.warns(UnusualRowsWarning, match="2 are unlike"):
        rows = model.predict_table({"a": [0.5, 4, -9], "b": [0.5] * 3}, flags=True)
    widths = rows["upper"] - rows["lower"]
    assert widths[1] > 5 * widths[0] and rows.loc[2, "prediction"] == rows.loc[2, "lower"] == 0
    assert rows["flag"][0] == "" and rows["flag"][1].startswith("a is 4, and ran from")


def test_a_wide_table_is_screened_and_keeps_its_strong_feature():
    X = np.random.default_rng(0).normal(size=(60, 300))
    effects = ConformalRegressor(Ridge(), 0).fit(X, X[:, 271]).feature_effects()
    assert (effects.index[0], effects.count(), len(effects)) == ("x271", 64, 300)


@pytest.mark.parametrize("estimator", [Ridge, "Ridge", None])
def test_what_is_no_regressor_is_refused(estimator):
    with pytest.raises(InputError, match="must be a regressor"):
        ConformalRegressor(estimator).fit(*table(10))


def test_a_grid_is_searched_and_its_choice_saved(tmp_path):
    X, y = table(40)
    model = ConformalRegressor(
        Ridge(), 0, search=ParameterSearch({"alpha": [1e4, 0.01]}), target_scaling="standard"
    ).fit(X, y)
    save_model(model, tmp_path / "model.pdl")
    loaded = load_model(tmp_path / "model.pdl")
    assert loaded.estimator_.alpha == model.best_params_["alpha"] == 0.01
    pd.testing.assert_frame_equal(loaded.predict_table(X), model.predict_table(X), check_exact=True)
    pd.testing.assert_frame_equal(loaded.held_out_table(), model.held_out_table())


@pytest.mark.parametrize(
    ("method", "n_anchors", "uniform"),
    [
        ("pdr", 30, True),
        ("pdr-InverseError", 21, False),
        ("pdr-InverseError-cv", 30, False),
        ("pdr-local", 30, True),
    ],
)
def test_each_method_trains_on_its_rows_whatever_the_unit(method, n_anchors, uniform):
    X, y = table(30)
    arm = named_arm("Ridge", method)
    small, large = (arm.regressor(0, 1).fit(X, unit * y) for unit in (2.0**-20, 1))
    weights = large.estimator_.anchor_weights_
    assert (len(weights), np.ptp(weights) < 1e-12) == (n_anchors, uniform)
    assert_allclose(small.predict(X) * 2**20, large.predict(X))


def test_a_regressor_saved_from_python_takes_tables_too():
    X, y = table(30)
    dnnr = DNNRegressor(random_state=0).fit(X, y)
    with pytest.warns(InputNotice, match="no intervals"):
        rows = for_tables(dnnr).predict_table(X[["b", "a"]].astype(str))
    assert_allclose(rows["prediction"], dnnr.predict(X))
    with pytest.raises(InputError, match="'b' has a missing value"):
        for_tables(dnnr).predict_table({"a": 1, "b": None})
