"""Pair features, sample weights and weighting functions."""

import pickle

import numpy as np
import pdll
import pytest
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.datasets import make_friedman1
from sklearn.ensemble import (
    ExtraTreesRegressor,
    GradientBoostingRegressor,
    HistGradientBoostingRegressor,
    RandomForestRegressor,
)
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

from pdl_core import InputError
from pdl_core import PairwiseDifferenceRegressor as PDR
from pdl_core.pairwise import EngineFallbackWarning
from pdl_core.trees import NativePairModel

ALL_X, ALL_Y = make_friedman1(70, 5, noise=0.5, random_state=0)
X, Y, VALIDATION, Q = ALL_X[:40], ALL_Y[:40], (ALL_X[40:60], ALL_Y[40:60]), ALL_X[60:]
FIRST, SECOND = np.divmod(np.random.default_rng(0).choice(1600, 900, replace=False), 40)  # no mirror ties
FEATURES = {"difference": np.subtract, "concatenation": lambda A, B: np.hstack([A, B])}
DETERMINISTIC = [DecisionTreeRegressor(max_depth=4), GradientBoostingRegressor(n_estimators=10)]
either_pairs = pytest.mark.parametrize("pairs", ["all", "local"])


def forest(**params):
    return PDR(ExtraTreesRegressor(8), random_state=0, **params)


@pytest.mark.parametrize("estimator", [*DETERMINISTIC, HistGradientBoostingRegressor(max_iter=5)])
@pytest.mark.parametrize(("name", "blocks"), [("difference", (2,)), ("concatenation", (0, 1))])
def test_compiled_pair_features_give_scikit_learns_fit_on_that_matrix(estimator, name, blocks):
    rows = np.round(X * 32)  # fewer values than bins, whose placing depends on scikit-learn's version
    matrix = FEATURES[name](rows[FIRST], rows[SECOND])
    expected = clone(estimator).fit(matrix, Y[FIRST] - Y[SECOND]).predict(matrix)
    model = NativePairModel(estimator, blocks=blocks).fit(rows, Y, (FIRST, SECOND))
    np.testing.assert_allclose(model.paired_differences(rows[FIRST], rows[SECOND]), expected, atol=1e-6)


@either_pairs
@pytest.mark.parametrize(("name", "blocks"), [("difference", {2}), ("concatenation", {0, 1})])
def test_a_forest_splits_on_the_chosen_features_alone(pairs, name, blocks):
    model = forest(pairs=pairs, pair_features=name, engine="native").fit(X, Y)
    assert set(model._model.get_state()["splits"] // 4 // model._model.n_features) == blocks


@either_pairs
@pytest.mark.parametrize("name", FEATURES)
def test_a_function_that_restates_named_features_gives_their_predictions(pairs, name):
    named, own = (
        PDR(KNeighborsRegressor(), pairs=pairs, pair_features=features, random_state=0).fit(X, Y)
        for features in (name, FEATURES[name])
    )
    np.testing.assert_allclose(own.predict(Q), named.predict(Q))


def test_a_function_needs_the_scikit_learn_engine():
    with pytest.warns(EngineFallbackWarning, match="pair_features"):
        forest(pair_features=np.subtract).fit(X[:9], Y[:9])
    with pytest.raises(InputError, match="pair_features"):
        forest(pair_features=np.subtract, engine="native").fit(X, Y)


@pytest.mark.parametrize(
    ("features", "message"),
    [
        ("diference", "did you mean 'difference'"),
        (lambda A, B: A[:, 0], r"test_own_ideas.py, line \d+.*not shape \(1600,\)"),
        (lambda A, B: A[:, 9], "IndexError"),
        (lambda A, B: A * np.nan, "NaN"),
    ],
)
def test_bad_pair_features_are_named(features, message):
    with pytest.raises(InputError, match=message):
        PDR(Ridge(), pair_features=features).fit(X, Y)


@pytest.mark.filterwarnings("ignore:PDL is not compatible")
def test_sample_weights_match_pdll():
    weights = np.random.default_rng(0).random(40) * (np.arange(40) % 7 > 0)
    ours = PDR(Ridge(50)).fit(X, Y, sample_weight=weights)
    theirs = pdll.PairwiseDifferenceRegressor(Ridge(50)).fit(X, Y, sample_weight=weights)
    np.testing.assert_allclose(ours.predict(Q), theirs.predict(Q))
    np.testing.assert_array_equal(ours.anchor_indices_, np.flatnonzero(weights))


@pytest.mark.parametrize("estimator", DETERMINISTIC)
@pytest.mark.parametrize("unit", [1, 0.25, 1e9])
def test_compiled_sample_weights_give_scikit_learns_fit(estimator, unit):
    weights = unit * np.random.default_rng(0).integers(1, 5, size=40)
    matrix, products = (
        np.hstack([X[FIRST], X[SECOND], X[FIRST] - X[SECOND]]),
        weights[FIRST] * weights[SECOND],
    )
    expected = clone(estimator).fit(matrix, Y[FIRST] - Y[SECOND], products).predict(matrix)
    model = NativePairModel(estimator).fit(X, Y, (FIRST, SECOND), weights.astype(float))
    np.testing.assert_allclose(model.paired_differences(X[FIRST], X[SECOND]), expected, atol=1e-7)


@either_pairs
@pytest.mark.parametrize("estimator", [ExtraTreesRegressor(8, max_depth=3), RandomForestRegressor(8)])
def test_light_rows_barely_count(pairs, estimator):
    is_spoiled = np.arange(40) % 2 == 0
    spoiled, model = Y + 30 * is_spoiled, PDR(estimator, pairs=pairs, random_state=0)
    equal = model.fit(X, spoiled).predict(Q)
    weighted = model.fit(X, spoiled, sample_weight=np.where(is_spoiled, 0.01, 1)).predict(Q)
    assert np.abs(weighted - ALL_Y[60:]).mean() < 0.5 * np.abs(equal - ALL_Y[60:]).mean()


@pytest.mark.parametrize(
    ("weights", "message"),
    [(-np.ones(40), "at least 0"), (np.ones(39), "shape"), (np.zeros(40), "zero"), (["a"] * 40, "numbers")],
)
def test_bad_sample_weights_are_named(weights, message):
    with pytest.raises(InputError, match=message):
        forest().fit(X, Y, sample_weight=weights)


def test_a_learner_that_cannot_take_weights_says_so():
    with pytest.raises(InputError, match="KNeighborsRegressor takes no sample_weight"):
        PDR(KNeighborsRegressor()).fit(X, Y, sample_weight=Y)
    with pytest.raises(InputError, match="sample_weight is not compiled"):
        PDR(HistGradientBoostingRegressor(), engine="native").fit(X, Y, sample_weight=Y)


def inverse_error(evidence, epsilon):
    return 1 / (evidence.errors + epsilon)


def closeness(evidence):
    return lambda queries: np.exp(-10 * cdist(queries, evidence.anchors))


def only_the_farthest(evidence):
    return lambda queries: np.eye(len(evidence.anchors))[cdist(queries, evidence.anchors).argmax(axis=1)]


@either_pairs
@pytest.mark.parametrize("validation", [0.3, "cv"])
def test_a_function_that_restates_a_weighting_gives_its_predictions(pairs, validation):
    own, named = (
        forest(weighting=weighting, weighting_params={"epsilon": 0.5}, validation=validation, pairs=pairs)
        for weighting in (inverse_error, "InverseError")
    )
    np.testing.assert_allclose(own.fit(X, Y).predict(Q), named.fit(X, Y).predict(Q))


def test_weights_may_depend_on_the_query():
    model = forest().fit(X, Y).learn_anchor_weights(*VALIDATION, method=closeness)
    expected = np.average(model.predict_per_anchor(Q), axis=1, weights=np.exp(-10 * cdist(Q, X)))
    np.testing.assert_allclose(model.predict(Q), expected)
    np.testing.assert_allclose(pickle.loads(pickle.dumps(model)).predict(Q), expected)
    assert model.anchor_weights_.sum() == pytest.approx(1)
    model.learn_anchor_weights(*VALIDATION, method="L2")
    np.testing.assert_allclose(model.predict(Q), model.predict_per_anchor(Q) @ model.anchor_weights_)


@pytest.mark.parametrize("params", [{"pairs": "local"}, {"n_anchors": 3, "anchor_selection": "nearest"}])
def test_near_anchors_are_chosen_among_those_that_count_for_the_query(params):
    model = forest(**params).fit(X, Y).learn_anchor_weights(*VALIDATION, method=only_the_farthest)
    np.testing.assert_array_equal(model.explain(Q)["anchor"], cdist(Q, X).argmax(axis=1))
