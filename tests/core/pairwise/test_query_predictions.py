"""Weightings that read each anchor's prediction of the query, and weightings that hold out no rows."""

import pickle

import numpy as np
import pytest
from sklearn.datasets import make_friedman1
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge

from pdl_core import InputError, load_model, save_model
from pdl_core import PairwiseDifferenceRegressor as PDR
from pdl_core.pairwise import needs_validation, try_weighting

ROWS, TARGETS = make_friedman1(60, 5, noise=0.5, random_state=0)
X, Y, Q = ROWS[:50], TARGETS[:50], ROWS[50:]


def short_steps(evidence, width=1.0):
    return lambda queries, predictions: np.exp(-abs(predictions - evidence.anchor_targets) / width)


def fitted(weighting=short_steps, **params):
    return PDR(ExtraTreesRegressor(4), weighting, random_state=0, **params).fit(X, Y)


class NeverFitted(Ridge):
    def fit(self, X, y):
        raise AssertionError("the pair model was fitted")


def test_with_no_validation_all_rows_are_anchors_and_the_weights_follow_the_formula():
    model = fitted(validation=None, weighting_params={"width": 2.0})
    votes = fitted(None).predict_per_anchor(Q)
    weights = np.exp(-abs(votes - Y) / 2)
    weights /= weights.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(model.predict(Q), (weights * votes).sum(axis=1))
    shown = model.explain(Q).pivot(index="query", columns="anchor", values="weight")
    np.testing.assert_allclose(shown, weights)
    later = fitted(None).learn_anchor_weights(method=short_steps, width=2.0)
    np.testing.assert_array_equal(later.predict(Q), model.predict(Q))


@pytest.mark.parametrize(
    "params",
    [
        {"validation": 0.3},
        {"validation": "cv", "n_anchors": 20},
        {"validation": None, "n_anchors": 5, "anchor_selection": "nearest"},
        {"validation": None, "pairs": "local"},
    ],
)
def test_it_works_with_every_choice_of_anchors_and_is_saved(tmp_path, params):
    model = fitted(**params)
    predicted, table = model.predict(Q), model.explain(Q)
    np.testing.assert_allclose((table.weight * table.prediction).groupby(table["query"]).sum(), predicted)
    assert model.anchor_weights_.sum() == pytest.approx(1)
    save_model(model, tmp_path / "m.pdl", trust=["tests"])
    for copy in (load_model(tmp_path / "m.pdl", trust=["tests"]), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.predict(Q), predicted)


def test_each_inner_fold_is_given_the_predictions_of_its_own_anchors():
    def by_prediction(evidence):
        return lambda queries, predictions: np.exp(predictions - predictions.max(axis=1, keepdims=True))

    def by_residual(evidence):  # A linear model's predictions are a constant plus each anchor's residual.
        residuals = evidence.anchor_targets - evidence.anchors @ slopes
        return np.exp(residuals - residuals.max())

    slopes = Ridge(1e-9).fit(X, Y).coef_
    a, b = (
        PDR(Ridge(1e-9), w, "cv", n_anchors=20, random_state=0).fit(X, Y)
        for w in (by_prediction, by_residual)
    )
    np.testing.assert_allclose(a.predict(Q), b.predict(Q), rtol=1e-6)


def test_a_second_argument_with_a_default_is_not_taken_for_the_predictions():
    def mine(evidence):
        return lambda queries, column=1: np.exp(-abs(queries[:, [column]] - evidence.anchors[:, column]))

    assert fitted(mine).predict(Q).shape == (10,)


@pytest.mark.parametrize("weighting", ["L2", lambda evidence: 1 / evidence.errors])
def test_a_weighting_that_needs_validation_rows_is_refused_before_the_fit(weighting):
    with pytest.raises(InputError, match="needs validation rows"):
        PDR(NeverFitted(), weighting, validation=None).fit(X, Y)


@pytest.mark.parametrize(
    ("weighting", "expected"),
    [
        ("OrderedVoting", True),
        ("KMeansClusterCenters", False),
        ("Adaptive", False),
        (short_steps, False),
        (lambda evidence: np.ones(len(evidence.anchors)), False),
        (lambda evidence: 1 / evidence.residuals.std(axis=0), True),
        (lambda evidence: np.exp(-np.square(evidence.residuals).sum(axis=0)), True),
        (lambda evidence: lambda queries: np.tile(evidence.errors, (len(queries), 1)), True),
    ],
)
def test_a_trial_tells_who_needs_validation_rows(weighting, expected):
    assert needs_validation(weighting, {}) == expected
    try_weighting(weighting, {})
    if expected:
        with pytest.raises(InputError, match="needs validation rows"):
            try_weighting(weighting, {}, validation=False)
    else:
        try_weighting(weighting, {}, validation=False)


@pytest.mark.parametrize("validation", [True, False])
def test_a_trial_names_the_line_of_a_fault(validation):
    def mine(evidence):
        return lambda queries, predictions: predictions.T**2

    with pytest.raises(InputError, match=r"test_query_predictions.py, line \d+: .*the shape \(70, 9\)"):
        try_weighting(mine, {}, validation=validation)
