import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pdl_core import DNNRegressor, InputError

PLAIN = {"scaling": None, "ridge": 0, "clip": False}


def sines(X):
    """The gradient's length is at most 1, and the Hessian's norm too."""
    return np.sin(X).sum(axis=1) / np.sqrt(X.shape[1])


def paraboloid(X):
    """The Hessian is the identity everywhere, and the gradient is shorter than 1 within the unit ball."""
    return np.square(X).sum(axis=1) / 2


@settings(max_examples=16)
@given(
    st.integers(0, 999),
    st.integers(1, 4),
    st.sampled_from([(sines, 3), (paraboloid, 0.5)]),
    st.sampled_from([PLAIN, PLAIN | {"derivative_weights": "distance"}, {"ridge": 50}, {"order": 2}]),
)
def test_the_bounds_hold(seed, d, problem, options):
    f, reach = problem
    X, queries = np.split(np.random.default_rng(seed).uniform(-reach, reach, (200, d)), [150])
    model = DNNRegressor(3, 12, random_state=0, **options).fit(X, f(X))
    bounds = model.error_bounds(queries, theta=1)
    assert np.isfinite(bounds.dnnr).all()
    assert (np.abs(model.predict(queries) - f(queries)) <= bounds.dnnr).all()
    assert (np.abs(bounds.knn_predictions - f(queries)) <= bounds.knn).all()


def test_a_case_worked_by_hand():
    # The origin's directions are (1, 0), (0, 1) and (-1, 0): Σ‖ν‖₁² = 3, and the singular values are √2 and 1.
    X = np.array([[0, 0], [1, 0], [0, 2], [-1.5, 0]])
    model = DNNRegressor(1, 3, derivative_weights="distance", **PLAIN).fit(X, paraboloid(X))
    bounds = model.error_bounds([[0.3, 0.4]], theta=5)
    np.testing.assert_allclose([bounds.tau, bounds.h_knn, bounds.h_dnnr], [[np.sqrt(3)], [0.5], [2]])
    np.testing.assert_allclose([bounds.dnnr, bounds.knn], [[4 * 5 * (1 + np.sqrt(3))], [2 * 5 * 0.5]])


def test_dnnr_has_the_lower_bound_among_dense_rows_and_the_plot_shows_it():
    X, queries = np.split(np.random.default_rng(0).uniform(-1, 1, (5050, 2)), [5000])
    bounds = DNNRegressor(5, 8, **PLAIN).fit(X, sines(X)).error_bounds(queries)
    assert np.median(bounds.dnnr / bounds.knn) < 0.5
    lines = {line.get_label(): line.get_ydata() for line in bounds.plot(sines(queries)).axes[0].lines}
    np.testing.assert_array_equal(lines["DNNR bound"], np.sort(bounds.dnnr))
    assert (lines["KNN error"] < lines["KNN bound"]).all()
    with pytest.raises(InputError, match="50 queries"):
        bounds.plot([1, 2])


def test_there_is_no_bound_along_a_direction_that_the_rows_do_not_span():
    t = np.linspace(0, 1, 20)
    collinear = DNNRegressor(2, 5, **PLAIN).fit(np.column_stack([t, 2 * t]), t)
    assert np.isinf(collinear.error_bounds([[0.5, 0.5]]).dnnr).all()
    constant = DNNRegressor(2, 5, **PLAIN).fit(np.column_stack([t, 0 * t]), t)
    assert list(np.isinf(constant.error_bounds([[0.5, 0], [0.5, 1]]).dnnr)) == [False, True]
    with pytest.raises(InputError, match="theta"):
        constant.error_bounds([[0.5, 0]], theta=0)
