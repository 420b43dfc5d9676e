"""With everything fixed, the estimator is the poster's formula."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor

from pdl_core import DNNRegressor
from pdl_core.dnnr.taylor import solve_ridges

PLAIN = {"scaling": None, "ridge": 0, "clip": False}


def loop(X, y, queries, k, k_prime, by_distance=False):
    predictions = []
    for x in queries:
        local = []
        for m in np.argsort(np.linalg.norm(X - x, axis=1))[:k]:
            distances = np.linalg.norm(X - X[m], axis=1)
            near = np.argsort(distances)[1 : k_prime + 1]
            weights = 1 / distances[near] if by_distance else np.ones(k_prime)
            gamma = np.linalg.lstsq((X[near] - X[m]) * weights[:, None], (y[near] - y[m]) * weights)[0]
            local.append(y[m] + gamma @ (x - X[m]))
        predictions.append(np.mean(local))
    return predictions


@given(st.integers(0, 999), st.integers(1, 6), st.integers(1, 7), st.integers(8, 25))
def test_first_order_matches_a_loop(seed, d, k, k_prime):
    rng = np.random.default_rng(seed)
    X, queries = np.split(rng.normal(size=(70, d)) * rng.uniform(0.2, 5, d), [60])
    y = np.sin(X).sum(axis=1) + rng.normal(size=60)
    predicted = DNNRegressor(k, k_prime, **PLAIN).fit(X, y).predict(queries)
    np.testing.assert_allclose(predicted, loop(X, y, queries, k, k_prime), rtol=1e-8, atol=1e-8)


def test_distance_weights_match_a_loop():
    rng = np.random.default_rng(0)
    X, queries = np.split(rng.normal(size=(220, 6)), [200])
    y = np.sin(X).sum(axis=1)
    predicted = DNNRegressor(3, 20, derivative_weights="distance", **PLAIN).fit(X, y).predict(queries)
    np.testing.assert_allclose(predicted, loop(X, y, queries, 3, 20, by_distance=True), atol=1e-9)


POLYNOMIALS = {
    1: lambda X: 3 + X @ [1, -2, 0.5],
    "2diag": lambda X: X[:, 0] + X**2 @ [1, -2, 0.5],
    2: lambda X: X[:, 1] + X[:, 0] ** 2 - 3 * X[:, 0] * X[:, 2] + X[:, 1] * X[:, 2],
    "3diag": lambda X: X[:, 0] ** 2 + X**3 @ [1, -2, 0.5],
}


def polynomial_error(order, degree, **settings):
    X, queries = np.split(np.random.default_rng(0).normal(size=(250, 3)) * [1, 4, 0.3], [200])
    f = POLYNOMIALS[degree]
    model = DNNRegressor(order=order, random_state=0, **PLAIN, **settings).fit(X, f(X))
    return np.abs(model.predict(queries) - f(queries)).max()


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("order", POLYNOMIALS)
def test_each_order_is_exact_on_its_polynomial(order, weights):
    assert polynomial_error(order, order, derivative_weights=weights) < 1e-8


@pytest.mark.parametrize(("order", "degree"), [(1, "2diag"), ("2diag", 2), (2, "3diag")])
def test_an_order_has_no_terms_beyond_its_own(order, degree):
    assert polynomial_error(order, degree) > 0.01


def test_a_limited_hessian_covers_the_widest_features():
    X, queries = np.split(np.random.default_rng(0).normal(size=(250, 3)) * [0.5, 3, 2], [200])
    model = DNNRegressor(3, 30, order=2, max_hessian_features=2, **PLAIN)
    for (i, j), covered in [((1, 2), True), ((0, 1), False)]:
        predicted = model.fit(X, X[:, 0] + X[:, i] * X[:, j]).predict(queries)
        assert np.allclose(predicted, queries[:, 0] + queries[:, i] * queries[:, j]) == covered


@pytest.mark.parametrize("n_terms", [4, 15])
def test_ridge_solutions_match_scikit_learn(n_terms):
    rng = np.random.default_rng(0)
    terms, rise = rng.normal(size=(3, n_terms, 9)), rng.normal(size=(3, 9))
    solved = solve_ridges(terms, rise, [0.1, 0, 7.0])
    for i in range(3):
        for j, ridge in enumerate([0.1, 0, 7.0]):
            expected = Ridge(ridge, fit_intercept=False).fit(terms[i].T, rise[i]).coef_
            np.testing.assert_allclose(solved[i, :, j], expected)


def test_a_huge_ridge_gives_knn():
    rng = np.random.default_rng(0)
    X, y, queries = rng.normal(size=(80, 3)), rng.normal(size=80), rng.normal(size=(20, 3))
    predicted = DNNRegressor(5, 10, scaling=None, ridge=1e14).fit(X, y).predict(queries)
    np.testing.assert_allclose(predicted, KNeighborsRegressor(5).fit(X, y).predict(queries), atol=1e-9)


def test_clipping_stops_at_the_training_range_and_near_the_neighbourhood():
    X = np.array([[0.0], [1], [2], [100], [101], [102]])
    queries = [[-5], [3], [40], [200]]
    model = DNNRegressor(1, 2, scaling=None, ridge=0)
    np.testing.assert_allclose(model.fit(X, X[:, 0]).predict(queries), [0, 3, 4, 102])
    np.testing.assert_allclose(
        model.set_params(clip=False).fit(X, X[:, 0]).predict(queries), [-5, 3, 40, 200]
    )
