"""The defaults on awkward tables."""

import numpy as np
import pytest
from sklearn.datasets import make_friedman1
from sklearn.metrics import mean_squared_error

from pdl_core import DNNRegressor
from pdl_core.dnnr.tuning import make_folds


def friedman_error(X, y, change=lambda X: X, **settings):
    queries, truth = make_friedman1(500, random_state=99)
    model = DNNRegressor(random_state=0, **settings).fit(change(X), y)
    return mean_squared_error(truth, model.predict(change(queries)))


@pytest.fixture(scope="module")
def friedman():
    X, y = make_friedman1(300, noise=1, random_state=0)
    return X, y, friedman_error(X, y)


@pytest.mark.parametrize(("jitter", "noise"), [(1e-3, 1), (0, 1)])
def test_three_twins_of_each_row_do_no_harm(friedman, jitter, noise):
    X, y, error = friedman
    rng = np.random.default_rng(1)
    twins = np.tile(X, (3, 1)) + jitter * rng.normal(size=(900, 10))
    fresh = np.tile(make_friedman1(300, random_state=0)[1], 3) + noise * rng.normal(size=900)
    assert friedman_error(np.vstack([X, twins]), np.concatenate([y, fresh])) <= 1.2 * error


CHANGES = {
    "wild scales": lambda X: X * np.logspace(-100, 100, 10),
    "far from zero": lambda X: X + 1e9,
    "constant": lambda X: np.column_stack([np.full(len(X), 0.1), X]),
    "collinear": lambda X: np.column_stack([X, 2 * X[:, 0], X[:, 3] + X[:, 4]]),
    "one-hot": lambda X: np.column_stack([X[:, :9], np.eye(12)[(X[:, 9] * 12).astype(int)]]),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_awkward_columns_cost_little(friedman, change):
    X, y, error = friedman
    assert friedman_error(X, y, change) < 1.5 * error


@pytest.mark.parametrize("clip", [True, False])
@pytest.mark.parametrize("order", [1, "2diag", 2, "3diag"])
def test_more_features_than_rows(order, clip):
    X = np.random.default_rng(0).normal(size=(230, 60))
    y = 3 * X[:, 0] + X[:, 1]
    assert (
        DNNRegressor(order=order, clip=clip, random_state=0).fit(X[:30], y[:30]).score(X[30:], y[30:]) > 0.4
    )


def test_a_query_averages_its_replicates():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 4, (600, 2)).astype(float)
    predicted = DNNRegressor(random_state=0).fit(X, 9 * X.prod(axis=1) + rng.normal(size=600)).predict(X)
    assert mean_squared_error(9 * X.prod(axis=1), predicted) < 0.3


def test_a_neighbourhood_of_near_duplicates_has_no_wild_gradient():
    rng = np.random.default_rng(0)
    X = np.repeat(rng.normal(size=(8, 2)), 30, axis=0) + 1e-7 * rng.normal(size=(240, 2))
    y = X.sum(axis=1) + 0.1 * rng.normal(size=240)
    predicted = DNNRegressor(clip=False, random_state=0).fit(X, y).predict(rng.normal(size=(50, 2)))
    assert np.abs(predicted).max() < 2 * np.abs(y).max()


def test_noise_calls_for_more_neighbours():
    rng = np.random.default_rng(0)
    X = rng.uniform(-3, 3, (400, 2))
    y = np.sin(2 * X).sum(axis=1)
    clean, noisy = (DNNRegressor(random_state=0).fit(X, y + s * rng.normal(size=400)) for s in (0, 2))
    assert noisy.n_neighbors_ > clean.n_neighbors_
    assert (noisy.n_derivative_neighbors_, noisy.ridge_) > (clean.n_derivative_neighbors_, clean.ridge_)


@pytest.mark.parametrize("n", [2, 3, 5, 6, 11])
@pytest.mark.parametrize("order", [1, 2])
def test_tiny_tables(n, order):
    X = np.random.default_rng(n).normal(size=(n, 3))
    predicted = DNNRegressor(order=order, random_state=0).fit(X, X[:, 0]).predict(2 * X)
    assert X[:, 0].min() <= predicted.min() < predicted.max() <= X[:, 0].max()


def test_degenerate_tables():
    rng = np.random.default_rng(0)
    X, y, model = rng.normal(size=(60, 2)), rng.normal(size=60), DNNRegressor(clip=False, random_state=0)
    np.testing.assert_allclose(model.fit(X, np.full(60, 7.0)).predict(X + 1), 7)
    assert np.abs(model.fit(np.ones((60, 2)), y).predict(X) - y.mean()).max() < 0.5
    binary = (X > 0) * 1.0
    np.testing.assert_allclose(model.fit(binary, binary @ [1, 2]).predict(binary), binary @ [1, 2], atol=1e-3)
    assert np.isfinite(model.fit(X, y).predict([[1e300, -1e300]])).all()


def test_folds_keep_groups_together_and_hold_out_a_bounded_number():
    rng = np.random.default_rng(0)
    for n in (60, 90_000):
        groups = np.arange(n) // 3
        folds = make_folds(groups, None, n, rng)
        assert all(not set(groups[fold.train]) & set(groups[fold.held_out]) for fold in folds)
        assert sum(len(fold.held_out) for fold in folds) == min(n, 600)
