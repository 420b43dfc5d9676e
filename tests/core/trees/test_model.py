"""The seam: repeatability, hard data, bad input and saved state."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.ensemble import (
    BaggingRegressor,
    ExtraTreesRegressor,
    GradientBoostingRegressor,
    HistGradientBoostingRegressor,
    RandomForestRegressor,
)
from sklearn.exceptions import NotFittedError
from sklearn.tree import DecisionTreeRegressor, ExtraTreeRegressor

from pdl_core.errors import InputError
from pdl_core.trees import NativePairModel

FULLY_GROWN = [DecisionTreeRegressor(), ExtraTreeRegressor(), ExtraTreesRegressor(3, max_features=2)]
LEARNERS = [
    *FULLY_GROWN,
    RandomForestRegressor(5),
    BaggingRegressor(ExtraTreeRegressor(), 3, max_features=0.5),
    GradientBoostingRegressor(n_estimators=5, subsample=0.5, max_features="sqrt"),
    HistGradientBoostingRegressor(max_iter=5, min_samples_leaf=2, max_features=0.5),
]
each_learner = pytest.mark.parametrize("estimator", LEARNERS, ids=lambda e: type(e).__name__)


def problem(n=25, d=4, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    return X, X[:, 0] + rng.normal(size=n), rng.normal(size=(7, d))


@st.composite
def awkward_tables(draw):
    """Constant, duplicate, one-hot and coarse columns; tied, shifted, huge and tiny targets; two rows."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n = draw(st.sampled_from([2, 3, 5, 12, 24]))
    smooth = rng.normal(size=(n, 1))
    kinds = {
        "smooth": smooth,
        "duplicate": np.hstack([smooth, smooth]),
        "constant": np.full((n, 1), 3.3),
        "one-hot": np.eye(6)[rng.integers(6, size=n)],
        "coarse": rng.integers(4, size=(n, 2)) * 0.7 - 0.3,
    }
    X = np.hstack(
        [kinds[kind] for kind in draw(st.lists(st.sampled_from(list(kinds)), min_size=1, max_size=4))]
    )
    y = rng.integers(3, size=n).astype(float) if draw(st.booleans()) else rng.normal(size=n)
    scale, shift = draw(st.sampled_from([(1, 0), (1e9, 0), (1e-9, 0), (1, 1e9), (1e-12, 1e-9)]))
    return X, y * scale + shift


@pytest.mark.parametrize("estimator", FULLY_GROWN, ids=lambda e: type(e).__name__)
@given(awkward_tables())
def test_full_trees_give_the_mean_difference_of_identical_rows(estimator, table):
    X, y = table
    group = np.unique(X, axis=0, return_inverse=True)[1].ravel()
    means = (np.bincount(group, y - y[0]) / np.bincount(group))[group]
    forward, backward = NativePairModel(estimator).fit_differences(X, y, X)
    np.testing.assert_allclose(forward, means[:, None] - means, rtol=0, atol=1e-6 * np.ptp(y))
    np.testing.assert_array_equal(backward, forward.T)


@each_learner
@given(awkward_tables())
def test_predictions_are_bounded_and_scale_with_the_target(estimator, table):
    X, y = table
    Q = X + 0.3
    forward, _ = NativePairModel(estimator).fit_differences(X, y, Q)
    assert np.abs(forward).max() <= np.ptp(y) * (1 + 1e-9)
    halved, _ = NativePairModel(estimator).fit_differences(X, y / 2, Q)
    np.testing.assert_array_equal(halved, forward / 2)


@each_learner
@pytest.mark.parametrize("scale", [2.0**-30, 2.0**30, 2.0**600])
def test_the_unit_of_the_target_does_not_matter(estimator, scale):
    X, y, Q = problem()
    model = NativePairModel(estimator)
    np.testing.assert_array_equal(
        model.fit_differences(X, y * scale, Q)[0], model.fit_differences(X, y, Q)[0] * scale
    )


@each_learner
def test_every_route_and_thread_count_gives_the_same_numbers(estimator):
    X, y, Q = problem()
    model = NativePairModel(estimator, seed=5).fit(X, y)
    forward, backward = model.differences(Q, X)
    threaded = NativePairModel(estimator, n_jobs=3, seed=5)
    np.testing.assert_array_equal(threaded.fit_differences(X, y, Q), (forward, backward))
    np.testing.assert_array_equal(
        threaded.fit(X, y).differences(Q, X[3:9]), (forward[:, 3:9], backward[:, 3:9])
    )
    np.testing.assert_array_equal(threaded.paired_differences(Q, X[:7]), forward.diagonal())
    np.testing.assert_array_equal(model.paired_differences(X[:7], Q), backward.diagonal())
    for copy in (pickle.loads(pickle.dumps(model)), NativePairModel.from_state(model.get_state())):
        np.testing.assert_array_equal(copy.differences(Q, X), (forward, backward))
    assert not np.array_equal(NativePairModel(estimator, seed=6).fit_differences(X, y, Q)[0], forward)


@each_learner
def test_one_row_and_no_queries(estimator):
    model = NativePairModel(estimator).fit([[1.0]], [4.0])
    assert model.differences([[0.0]], [[1.0]])[0].tolist() == [[0.0]]
    assert model.differences(np.empty((0, 1)), [[1.0]])[0].shape == (0, 1)
    assert model.differences([[1.0]], np.empty((0, 1)))[0].shape == (1, 0)
    assert model.paired_differences(np.empty((0, 1)), np.empty((0, 1))).shape == (0,)


@each_learner
def test_any_array_layout_works_and_nothing_given_is_changed(estimator):
    X, y, Q = problem()
    expected = NativePairModel(estimator).fit_differences(X, y, Q)
    X, Q, given_estimator = np.asfortranarray(X), np.asfortranarray(Q), clone(estimator)
    for array in (X, y, Q):
        array.flags.writeable = False
    np.testing.assert_array_equal(NativePairModel(given_estimator).fit_differences(X, y, Q), expected)
    assert vars(given_estimator).keys() == vars(clone(estimator)).keys()


@pytest.mark.parametrize("estimator", FULLY_GROWN, ids=lambda e: type(e).__name__)
def test_a_few_pairs_of_very_many_rows(estimator):
    X, y, _ = problem(n=100_000, d=2)
    i, j = np.random.default_rng(0).integers(len(X), size=(2, 3000))
    model = NativePairModel(estimator).fit(X, y, (i, j))
    np.testing.assert_allclose(model.paired_differences(X[i], X[j]), y[i] - y[j], atol=1e-7)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": np.full((25, 4), np.nan)}, "NaN"),
        ({"X": np.full((25, 4), 1e39)}, "too large"),
        ({"X": np.zeros(25)}, "matrix"),
        ({"X": np.zeros((0, 4)), "y": []}, "rows"),
        ({"y": np.zeros(24)}, "25 rows"),
        ({"y": np.full(25, np.inf)}, "y contains"),
        ({"Q": np.zeros((2, 5))}, "4 features"),
        ({"pairs": ([0, 25], [0, 1])}, "below 25"),
        ({"pairs": ([0, -1], [0, 1])}, "below 25"),
        ({"pairs": ([0, 1], [0])}, "equally long"),
        ({"pairs": ([0.5], [1.0])}, "row numbers"),
        ({"pairs": ([], [])}, "pairs"),
        ({"X": np.zeros((30_000, 4)), "y": np.zeros(30_000)}, "max_pairs"),
    ],
)
def test_bad_data_is_refused(change, message):
    arguments = dict(zip(("X", "y", "Q"), problem(), strict=True)) | change
    with pytest.raises(InputError, match=message):
        NativePairModel(ExtraTreeRegressor()).fit_differences(**arguments)


def test_bad_use_is_refused():
    X, y, Q = problem()
    with pytest.raises(NotFittedError):
        pickle.loads(pickle.dumps(NativePairModel(ExtraTreeRegressor()))).differences(Q, X)
    with pytest.raises(InputError, match="n_jobs"):
        NativePairModel(ExtraTreeRegressor(), n_jobs=0).fit(X, y)
    with pytest.raises(InputError, match="seed"):
        NativePairModel(ExtraTreeRegressor(), seed=-1).fit(X, y)
    with pytest.raises(InputError, match="must match"):
        NativePairModel(ExtraTreeRegressor()).fit(X, y).paired_differences(Q, X)


@pytest.mark.parametrize("kind", [GradientBoostingRegressor, HistGradientBoostingRegressor])
def test_diverging_boosting_is_stopped(kind):
    with pytest.raises(InputError, match="learning_rate=50"):
        NativePairModel(kind(learning_rate=50)).fit(*problem()[:2])
