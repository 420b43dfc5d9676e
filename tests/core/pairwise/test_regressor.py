import pickle
import re

import numpy as np
import pandas as pd
import pdll
import pytest
from sklearn.datasets import load_diabetes, make_friedman1
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from pdl_core import InputError
from pdl_core import PairwiseDifferenceRegressor as PDR
from pdl_core.pairwise import (
    EngineFallbackWarning,
    PairSamplingWarning,
    pair_count,
    pair_memory_bytes,
    predict_once,
)

X, y = make_friedman1(70, 5, noise=0.5, random_state=0)
TRAIN, VALIDATION, QUERIES = (X[:40], y[:40]), (X[40:60], y[40:60]), X[60:]
HELD_OUT_COPIES = {
    f"check_sample_weight_equivalence_on_{kind}_data": "a weighting sees the copies of a row, not its weight"
    for kind in ("dense", "sparse")
}


def forest(**params):
    return ExtraTreesRegressor(n_estimators=4, **params)


class CountingRidge(Ridge):
    rows_predicted = 0

    def predict(self, X):
        CountingRidge.rows_predicted += len(X)
        return super().predict(X)


@pytest.mark.filterwarnings("ignore::pdl_core.pairwise.EngineFallbackWarning")
@parametrize_with_checks(
    [
        PDR(forest(), max_pairs=2000),
        PDR(Ridge(), weighting="L2"),
        PDR(Ridge(), weighting="Adaptive", max_pairs=2000),
        PDR(Ridge(), "InverseError", "cv", max_pairs=2000),
    ],
    expected_failed_checks=lambda model: HELD_OUT_COPIES if model.weighting else {},
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("base", [DecisionTreeRegressor(random_state=0), KNeighborsRegressor(), Ridge()])
@pytest.mark.parametrize("method", [None, "InverseError", "NegativeError", "OrderedVoting"])
@pytest.mark.filterwarnings("ignore:PDL is not compatible")
def test_matches_pdll(base, method):
    X, y = load_diabetes(return_X_y=True)
    y = y + np.random.default_rng(0).random(len(y))  # No tied errors: pdll orders those arbitrarily.
    ours = PDR(base, engine="sklearn").fit(X[:40], y[:40])
    theirs = pdll.PairwiseDifferenceRegressor(base).fit(X[:40], y[:40])
    if method:
        ours.learn_anchor_weights(X[40:90], y[40:90], method=method)
        theirs.learn_anchor_weights(X[40:90], y[40:90], method=method, enable_warnings=False)
        np.testing.assert_allclose(ours.anchor_weights_, theirs.sample_weight_, atol=1e-9)
    np.testing.assert_allclose(ours.predict(X[90:110]), theirs.predict(X[90:110]), rtol=0, atol=1e-6)


def test_a_linear_base_gives_each_anchors_residual_plus_the_linear_fit():
    linear = LinearRegression().fit(*TRAIN)
    expected = linear.predict(QUERIES)[:, None] + TRAIN[1] - linear.predict(TRAIN[0])
    model = PDR(LinearRegression()).fit(*TRAIN)
    np.testing.assert_allclose(model.predict_per_anchor(QUERIES), expected)
    np.testing.assert_allclose(model.predict(QUERIES, return_std=True), [expected.mean(1), expected.std(1)])


@pytest.mark.parametrize("engine", ["native", "sklearn"])
@pytest.mark.parametrize("validation", [0.3, "cv"])
def test_repeats_exactly_for_any_n_jobs_and_leaves_the_estimator_alone(engine, validation):
    base = forest()
    before = pickle.dumps(base)
    one, two, other = (
        PDR(base, "L2", validation, engine, n_jobs=n_jobs, random_state=seed).fit(*TRAIN)
        for n_jobs, seed in [(1, 0), (2, 0), (1, 1)]
    )
    assert one.engine_ == engine
    assert len(one.anchor_weights_) == (40 if validation == "cv" else 28)
    np.testing.assert_array_equal(one.predict(QUERIES), two.predict(QUERIES))
    np.testing.assert_allclose(one.predict(QUERIES), one.predict_per_anchor(QUERIES) @ one.anchor_weights_)
    assert not np.array_equal(one.predict(QUERIES), other.predict(QUERIES))
    assert pickle.dumps(base) == before


def test_grid_search_reaches_weightings_on_a_data_frame():
    frame = pd.DataFrame(X, columns=list("abcde"), index=np.arange(70)[::-1])
    grid = {"weighting_params": [{"l2": 0.01}, {"l2": 10.0}]}
    search = GridSearchCV(PDR(forest(), "L2", random_state=0), grid, cv=2).fit(
        frame, pd.Series(y, frame.index)
    )
    assert len(set(search.cv_results_["mean_test_score"])) == 2


def test_groups_stay_on_one_side_of_the_hold_out():
    groups = np.arange(40) // 4
    model = PDR(Ridge(), "L2", random_state=0).fit(*TRAIN, groups=groups)
    assert set(np.bincount(groups[model.anchor_indices_])) == {0, 4}


def test_anchors_of_zero_weight_are_not_evaluated():
    model = PDR(CountingRidge()).fit(*TRAIN).learn_anchor_weights(method="KMeansClusterCenters")
    CountingRidge.rows_predicted = 0
    model.predict(QUERIES)
    assert CountingRidge.rows_predicted == 2 * len(QUERIES) * 4


def test_validation_rows_are_predicted_again_only_when_they_or_the_fit_change():
    model, counts = PDR(CountingRidge()).fit(*TRAIN), []
    for step in (
        lambda: model.learn_anchor_weights(*VALIDATION),
        lambda: model.learn_anchor_weights(*VALIDATION, method="KLD"),
        lambda: model.learn_anchor_weights(X[50:], y[50:]),
        lambda: model.fit(*TRAIN).learn_anchor_weights(X[50:], y[50:]),
    ):
        CountingRidge.rows_predicted = 0
        step()
        counts.append(CountingRidge.rows_predicted)
    assert counts == [1600, 0, 1600, 1600]


def test_random_anchors_are_a_subset_of_one_full_model():
    full, few = (PDR(forest(), n_anchors=k, random_state=0).fit(*TRAIN) for k in (None, 7))
    assert len(few.anchor_indices_) == 7
    expected = full.predict_per_anchor(QUERIES)[:, few.anchor_indices_].mean(axis=1)
    np.testing.assert_allclose(few.predict(QUERIES), expected)


@pytest.mark.parametrize("engine", ["native", "sklearn"])
def test_nearest_anchors(engine):
    model = PDR(forest(), engine=engine, n_anchors=5, anchor_selection="nearest").fit(*TRAIN)
    nearest = KNeighborsRegressor(5).fit(*TRAIN).kneighbors(QUERIES, return_distance=False)
    expected = np.take_along_axis(model.predict_per_anchor(QUERIES), nearest, axis=1).mean(axis=1)
    np.testing.assert_allclose(model.predict(QUERIES), expected)


def test_prediction_in_blocks_equals_prediction_at_once():
    model = PDR(Ridge()).fit(*TRAIN)
    np.testing.assert_allclose(
        model.predict(np.tile(QUERIES, (1400, 1))), np.tile(model.predict(QUERIES), 1400)
    )


def test_fallback_is_visible_and_native_refuses_by_name():
    base = forest(ccp_alpha=0.1)
    with pytest.warns(EngineFallbackWarning, match="ccp_alpha"):
        model = PDR(base).fit(X[:10], y[:10])
    assert model.engine_ == "sklearn"
    assert "ccp_alpha" in model.fallback_reason_
    with pytest.raises(InputError, match="ccp_alpha"):
        PDR(base, engine="native").fit(*TRAIN)


def test_missing_values_fall_back_at_fit_and_are_refused_after_a_native_fit():
    holed = np.where(X > 0.9, np.nan, X)
    with pytest.warns(EngineFallbackWarning, match="NaN"):
        model = PDR(forest(), "KMeansClusterCenters").fit(holed[:40], y[:40])
    assert np.isfinite(model.predict(holed)).all()
    with pytest.raises(InputError, match="NaN"):
        PDR(forest()).fit(*TRAIN).predict(holed)


def test_max_pairs():
    assert [pair_count(1500, "auto"), pair_count(9000, None), pair_count(3, 50)] == [1500**2, 9000**2, 9]
    line = np.arange(1501.0)[:, None]
    with pytest.warns(PairSamplingWarning, match="2,250,000 of the 2,253,001"):
        model = PDR(Ridge(), random_state=0).fit(line, 2 * line[:, 0])
    np.testing.assert_allclose(model.predict([[10.0]]), 20, rtol=1e-6)


@pytest.mark.parametrize("engine", ["native", "sklearn"])
def test_too_large_for_memory_names_a_max_pairs_that_needs_less(engine):
    rows = np.random.default_rng(0).normal(size=(60_000, 20))
    with pytest.raises(InputError, match=r"GB of memory.*max_pairs=\d+") as error:
        PDR(ExtraTreesRegressor(), engine=engine, max_pairs=None).fit(rows, rows[:, 0])
    free, advised = re.search(r"([\d,.]+) GB is free; set max_pairs=(\d+)", str(error.value)).groups()
    needed = pair_memory_bytes(
        ExtraTreesRegressor(), 60_000, 20, engine=engine, max_pairs=int(advised), keep_model=True
    )
    assert 0.3 < needed / (1e9 * float(free.replace(",", ""))) < 1


@pytest.mark.parametrize(
    "params",
    [{"engine": "numba"}, {"validation": 1.0}, {"max_pairs": 0}, {"n_anchors": 0.5}, {"estimator": Ridge}],
)
def test_bad_parameters_are_named(params):
    with pytest.raises(InputError, match=next(iter(params))):
        PDR(**params).fit(*TRAIN)


@pytest.mark.parametrize("engine", ["native", "sklearn"])
def test_one_pass_equals_the_regressor(engine):
    options = {"engine": engine, "max_pairs": 900, "random_state": 3}
    once = predict_once(forest(), *TRAIN, QUERIES, **options)
    np.testing.assert_allclose(
        once.per_anchor, PDR(forest(), **options).fit(*TRAIN).predict_per_anchor(QUERIES)
    )
    assert (once.engine, once.n_pairs) == (engine, 900)
    assert once.antisymmetry_error > 0
