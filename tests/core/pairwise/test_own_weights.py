"""What a user's function is given, and what is made of its answer."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest

from pdl_core.pairwise import Evidence
from pdl_core.pairwise.weights import UniformWeightsWarning, WeightingError, weigh
from pdl_core.pairwise.weights.crossed import InnerPredictions

EVIDENCE = Evidence.of([[0], [1], [2]], [0, 10, 20], [[0.5], [1.5]], [5, 15], [[6, 3, 9], [14, 13, 19]], 7)


def by_distance(evidence):
    return lambda queries: 1 / (1 + np.abs(queries - evidence.anchors.T))


@pytest.mark.parametrize("form", [list, np.array, pd.Series, lambda s: 4e307 * np.array(s)])
def test_scores_of_any_size_and_form_become_weights(form):
    weights = weigh(lambda evidence: form(evidence.errors), EVIDENCE, {})
    np.testing.assert_allclose(weights, [1 / 7, 2 / 7, 4 / 7])


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        (None, "None, not real numbers"),
        ([1j, 1, 1], "not real numbers"),
        (["1", "2", "3"], "not real numbers"),
        ([[1], [1, 2]], "not real numbers"),
        (1.0, r"shape \(\), not \(n_anchors\) = \(3,\)"),
        (np.ones((3, 1)), r"shape \(3, 1\)"),
        ([1, np.nan, 1], "NaN"),
        (np.ma.array([1, 2, 3], mask=[0, 1, 0]), "NaN"),
        ([1, np.inf, 1], "infinite"),
        ([1, -1e-30, 1], "negative"),
    ],
)
def test_what_cannot_be_weights_is_refused_with_the_functions_place(returned, message):
    def mine(evidence, unused):
        return returned

    place = f"test_own_weights.py, line {mine.__code__.co_firstlineno}: .*mine returned "
    with pytest.raises(WeightingError, match=f"{place}.*{message}"):
        weigh(partial(mine, unused=1), EVIDENCE, {})


def test_an_error_inside_a_library_is_placed_in_the_users_line():
    def mine(evidence):
        residuals = evidence.residuals
        return np.linalg.inv(residuals)

    with pytest.raises(WeightingError, match=f"line {mine.__code__.co_firstlineno + 2}: .*LinAlgError"):
        weigh(mine, EVIDENCE, {})


def test_scores_of_zero_give_uniform_weights_and_a_warning():
    with pytest.warns(UniformWeightsWarning):
        weights = weigh(lambda evidence: np.exp(-1e4 * evidence.errors), EVIDENCE, {})
    np.testing.assert_allclose(weights, 1 / 3)


def test_weights_by_query_are_normalised_checked_and_picklable():
    weights = pickle.loads(pickle.dumps(weigh(by_distance, EVIDENCE, {})))
    np.testing.assert_allclose(
        weights(np.array([[0.0], [1.0]])), [[6 / 11, 3 / 11, 2 / 11], [0.25, 0.5, 0.25]]
    )
    with pytest.raises(WeightingError, match=r"not \(n_queries, n_anchors\) = \(2, 3\)"):
        weigh(lambda evidence: lambda queries: evidence.errors, EVIDENCE, {})(np.zeros((2, 1)))


def test_cross_fitted_weights_by_query_are_the_mean_of_the_folds():
    rows = np.arange(3)
    folds = [(np.delete(rows, n), rows[[n]], np.zeros((1, 2))) for n in rows]
    weights = InnerPredictions(EVIDENCE.anchors, EVIDENCE.anchor_targets, folds, 0).weights(
        by_distance, {}, rows
    )
    by_fold = [[0, 3 / 5, 2 / 5], [3 / 4, 0, 1 / 4], [2 / 3, 1 / 3, 0]]
    np.testing.assert_allclose(weights(np.zeros((1, 1)))[0], np.mean(by_fold, axis=0))
