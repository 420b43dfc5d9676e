"""Each compiled learner against scikit-learn's, fitted on the explicit pair matrix."""

import numpy as np
import pytest
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.base import clone
from sklearn.ensemble import (
    BaggingRegressor,
    ExtraTreesRegressor,
    GradientBoostingRegressor,
    HistGradientBoostingRegressor,
    RandomForestRegressor,
)
from sklearn.tree import DecisionTreeRegressor, ExtraTreeRegressor

from pdl_core.trees import NativePairModel
from pdl_core.trees.histogram import HistogramGrower
from pdl_core.trees.prediction import sum_row_by_row
from pdl_core.trees.spec import read_spec

bins_as_ours = pytest.mark.skipif(
    tuple(map(int, sklearn.__version__.split(".")[:2])) < (1, 9), reason="the bins follow scikit-learn 1.9"
)


def pair_matrix(A, B):
    return np.hstack([A, B, A - B])


def problem(seed, n=40, d=5, n_pairs=900):
    """Sampled pairs: among all pairs, every split ties with its mirror image."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    X[:, -1] = rng.integers(5, size=n) * 0.7 - 1.1  # equal differences that float32 subtraction would part
    y = np.sin(2 * X[:, 0]) + X[:, -1] + 0.3 * rng.normal(size=n)
    return X, y, *np.divmod(rng.choice(n * n, n_pairs, replace=False), n)


def assert_same_fit(estimator, X, y, i, j):
    matrix = pair_matrix(X[i], X[j])
    expected = clone(estimator).set_params(random_state=0).fit(matrix, y[i] - y[j]).predict(matrix)
    model = NativePairModel(estimator).fit(X, y, (i, j))
    np.testing.assert_allclose(model.paired_differences(X[i], X[j]), expected, atol=1e-7)


@pytest.mark.parametrize(
    "estimator",
    [
        DecisionTreeRegressor(max_depth=5),
        DecisionTreeRegressor(min_samples_leaf=0.02),
        DecisionTreeRegressor(min_samples_split=0.05),
        ExtraTreeRegressor(splitter="best", max_depth=3),
        RandomForestRegressor(2, bootstrap=False, max_depth=4),
        BaggingRegressor(DecisionTreeRegressor(max_depth=4), 2, bootstrap=False),
        GradientBoostingRegressor(n_estimators=25),
        GradientBoostingRegressor(n_estimators=8, max_depth=6, min_samples_leaf=7, learning_rate=0.4),
        pytest.param(HistGradientBoostingRegressor(max_iter=10), marks=bins_as_ours),
        pytest.param(
            HistGradientBoostingRegressor(
                max_iter=10,
                max_leaf_nodes=6,
                max_depth=3,
                min_samples_leaf=5,
                l2_regularization=9,
                max_bins=16,
            ),
            marks=bins_as_ours,
        ),
        pytest.param(
            HistGradientBoostingRegressor(
                max_leaf_nodes=4, early_stopping=True, validation_fraction=None, n_iter_no_change=3, tol=0.05
            ),
            marks=bins_as_ours,
        ),
    ],
    ids=lambda e: " ".join(repr(e).split()),
)
@pytest.mark.parametrize(("seed", "d"), [(0, 5), (1, 2), (2, 11)])
def test_deterministic_learners_match_on_the_training_pairs(estimator, seed, d):
    assert_same_fit(estimator, *problem(seed, d=d))


@pytest.mark.parametrize(
    "estimator", [DecisionTreeRegressor(max_depth=4), GradientBoostingRegressor(n_estimators=5)], ids=repr
)
def test_all_pairs_match_up_to_the_mirror_image(estimator):
    X, y, _, _ = problem(3)
    i, j = np.divmod(np.arange(len(X) ** 2), len(X))
    matrix = pair_matrix(X[i], X[j])
    expected = clone(estimator).fit(matrix, y[i] - y[j]).predict(matrix).reshape(len(X), -1)
    forward, backward = NativePairModel(estimator).fit_differences(X, y, X)
    np.testing.assert_allclose(forward - backward, expected - expected.T, atol=1e-9)


@given(seed=st.integers(0, 10**6), n_pairs=st.integers(2, 70), min_leaf=st.integers(1, 4))
def test_a_stump_leaves_the_least_squared_error(seed, n_pairs, min_leaf):
    """Small and large nodes search differently; the error is the same even where splits tie."""
    X, y, i, j = problem(seed, n=9, d=3, n_pairs=n_pairs)
    stump, matrix = DecisionTreeRegressor(max_depth=1, min_samples_leaf=min_leaf), pair_matrix(X[i], X[j])
    ours = NativePairModel(stump).fit(X, y, (i, j)).paired_differences(X[i], X[j])
    theirs = stump.fit(matrix, y[i] - y[j]).predict(matrix)
    assert np.sum((ours - y[i] + y[j]) ** 2) == pytest.approx(np.sum((theirs - y[i] + y[j]) ** 2), rel=1e-5)


@pytest.mark.parametrize("n_pairs", [15, 900])
def test_thresholds_lie_midway_as_scikit_learns_do(n_pairs):
    X, y, i, j = problem(4, d=2, n_pairs=n_pairs)
    A, B = np.random.default_rng(0).normal(size=(2, 5000, 2))
    tree = DecisionTreeRegressor(max_depth=1 if n_pairs < 100 else 2)
    ours = NativePairModel(tree).fit(X, y, (i, j)).paired_differences(A, B)
    np.testing.assert_allclose(
        ours, tree.fit(pair_matrix(X[i], X[j]), y[i] - y[j]).predict(pair_matrix(A, B))
    )


def test_large_features_keep_their_small_differences():
    X, y, i, j = problem(5)
    X, tree = np.round(X * 1024) / 1024, DecisionTreeRegressor(max_depth=4)
    matrix, far = pair_matrix(X[i], X[j]), X + 1e9
    model = NativePairModel(tree).fit(far, y, (i, j))
    expected = tree.fit(matrix, y[i] - y[j]).predict(matrix)
    np.testing.assert_allclose(model.paired_differences(far[i], far[j]), expected, atol=1e-7)


@pytest.mark.parametrize(
    "estimator",
    [
        ExtraTreeRegressor(),
        ExtraTreeRegressor(max_features=2, min_samples_leaf=4),
        ExtraTreesRegressor(1, bootstrap=True, max_samples=0.7, min_samples_leaf=2),
        DecisionTreeRegressor(max_features="sqrt", min_samples_split=5),
        RandomForestRegressor(1),
        RandomForestRegressor(1, min_samples_leaf=3, max_samples=90),
        BaggingRegressor(n_estimators=1, max_features=0.4, max_samples=0.5, bootstrap=False),
        GradientBoostingRegressor(n_estimators=3, subsample=0.4, max_features=2, learning_rate=0.5),
    ],
    ids=lambda e: " ".join(repr(e).split()),
)
def test_randomised_learners_have_the_same_distribution(estimator):
    """Compare, over many seeds, the training error, the error on new pairs and the number of leaves."""
    X, y, i, j = problem(6, n=60, d=3, n_pairs=3600)
    X[:, 1] = X[:, 1] > 1  # constant in many nodes
    A, B, target, seen = X[i], X[j], y[i] - y[j], slice(150)
    matrix = pair_matrix(A, B)

    def describe(predicted):
        errors = np.abs(predicted - target).round(9)
        return errors[seen].mean(), errors.mean(), len(np.unique(predicted.round(9)))

    ours, theirs = [], []
    for seed in range(150):
        model = NativePairModel(estimator, seed=seed).fit(X, y, (i[seen], j[seen]))
        ours.append(describe(model.paired_differences(A, B)))
        peer = clone(estimator).set_params(random_state=seed).fit(matrix[seen], target[seen])
        theirs.append(describe(peer.predict(matrix)))
    for a, b in zip(np.transpose(ours), np.transpose(theirs), strict=True):
        assert np.array_equal(a, b) or stats.mannwhitneyu(a, b).pvalue > 0.001


@pytest.mark.parametrize(
    "estimator", [ExtraTreeRegressor(max_depth=1), DecisionTreeRegressor(max_depth=1)], ids=repr
)
@pytest.mark.parametrize("n_pairs", [2, 10, 60])
def test_tied_columns_are_chosen_evenly(estimator, n_pairs):
    """x_i and x_i - x_j split these pairs alike in each of five identical features."""
    X, y = np.repeat([[0.0], [1.0]], 5, axis=1), np.array([0.0, 1.0])
    pairs = np.arange(n_pairs) % 2, np.zeros(n_pairs, int)
    A, B = np.vstack([np.eye(5), np.zeros((5, 5))]), np.vstack([np.eye(5), -np.eye(5)])  # one column is 1
    wins = sum(
        NativePairModel(estimator, seed=s).fit(X, y, pairs).paired_differences(A, B) for s in range(300)
    )
    assert wins.sum() == pytest.approx(300)
    assert stats.chisquare(wins.round()).pvalue > 0.001


def test_histogram_boosting_stops_early_only_above_ten_thousand_pairs():
    X, y, _, _ = problem(7, n=101, d=2)
    estimator = HistGradientBoostingRegressor(max_iter=30, max_leaf_nodes=3, n_iter_no_change=4, tol=10)
    for n_rows, n_trees in ((100, 30), (101, 4)):
        state = NativePairModel(estimator).fit(X[:n_rows], y[:n_rows]).get_state()
        assert np.count_nonzero(state["n_splits"]) == n_trees


def test_histogram_boosting_with_held_out_pairs_and_sampled_bins_is_as_accurate():
    X, y, _, _ = problem(8, n=450, d=2)
    i, j = np.divmod(np.arange(len(X) ** 2), len(X))
    matrix, target = pair_matrix(X[i], X[j]), y[i] - y[j]
    estimator = HistGradientBoostingRegressor(max_iter=15, random_state=0)
    ours = NativePairModel(estimator).fit_differences(X, y, X)[0].ravel()
    theirs = estimator.fit(matrix, target).predict(matrix)
    assert np.abs(ours - target).mean() == pytest.approx(np.abs(theirs - target).mean(), rel=0.02)


@bins_as_ours
@pytest.mark.parametrize("d", [3, 8, 9, 16, 21])
def test_histogram_boosting_matches_at_any_width(d):
    assert_same_fit(HistGradientBoostingRegressor(max_iter=4), *problem(11, n=150, d=d, n_pairs=1501))


@bins_as_ours
def test_histogram_boosting_matches_with_more_leaves_than_a_byte_counts():
    estimator = HistGradientBoostingRegressor(max_iter=2, max_leaf_nodes=300, min_samples_leaf=15)
    X, y, i, j = problem(12, n=400, d=3, n_pairs=9000)
    assert NativePairModel(estimator).fit(X, y, (i, j)).get_state()["n_splits"].max() == 299
    assert_same_fit(estimator, X, y, i, j)


def test_held_out_pairs_follow_each_tree_and_do_not_shape_it():
    X, y, i, j = problem(13)
    spec, targets = read_spec(HistGradientBoostingRegressor()), y[i] - y[j]
    residuals, rng = targets.copy(), np.random.default_rng(0)
    grower = HistogramGrower(X, i, j, residuals, 700, spec, rng)
    alone = HistogramGrower(X, i[:700], j[:700], targets[:700].copy(), 700, spec, rng)
    trees = [grower.grow() for _ in range(5)]
    for tree in trees:
        np.testing.assert_array_equal(tree.leaves, alone.grow().leaves)
    np.testing.assert_allclose(residuals, targets - sum_row_by_row(trees, X[i], X[j], 1, map), atol=1e-12)


@pytest.mark.parametrize("max_leaf_nodes", [2, 31, 64, 65])
def test_histogram_trees_give_a_grid_of_pairs_what_they_give_each_pair(max_leaf_nodes):
    X, y, i, j = problem(9)
    estimator = HistGradientBoostingRegressor(max_iter=4, max_leaf_nodes=max_leaf_nodes, min_samples_leaf=2)
    model, (q, a) = NativePairModel(estimator).fit(X, y, (i, j)), np.divmod(np.arange(7 * 40), 40)
    forward, backward = model.differences(X[:7], X)
    np.testing.assert_array_equal(forward.ravel(), model.paired_differences(X[q], X[a]))
    np.testing.assert_array_equal(backward.ravel(), model.paired_differences(X[a], X[q]))


@bins_as_ours
def test_histogram_boosting_follows_residuals_that_shrink_a_millionfold():
    X, y, i, j = problem(10, n=150, d=2, n_pairs=10_500)
    estimator = HistGradientBoostingRegressor(max_iter=30, learning_rate=0.7, early_stopping=False)
    assert_same_fit(estimator, X, y + 1e6 * (X[:, 0] > 0), i, j)
