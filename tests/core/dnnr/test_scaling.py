import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime
from scipy.stats import pearsonr
from sklearn.datasets import make_friedman1

from pdl_core import DNNRegressor
from pdl_core.dnnr.scaling import kernel_objective, learn_distances, poster_objective, robust_spread
from pdl_core.dnnr.taylor import Scales


@given(st.integers(0, 999), st.integers(2, 6))
def test_the_posters_objective_and_its_gradient(seed, d):
    rng = np.random.default_rng(seed)
    offsets, errors, log_scales = rng.normal(size=(5, 12, d)), rng.random((5, 12)), rng.normal(size=d) / 2
    offsets[0, 0] = 0  # a replicate
    value, gradient = poster_objective(log_scales, offsets**2, errors)
    distances = np.linalg.norm(offsets * np.exp(log_scales), axis=2)
    assert value == pytest.approx(pearsonr(distances, errors, axis=1).statistic.mean())
    numeric = approx_fprime(log_scales, lambda at: poster_objective(at, offsets**2, errors)[0])
    np.testing.assert_allclose(gradient, numeric, atol=1e-6)


@given(st.integers(0, 999), st.integers(1, 6))
def test_the_kernel_objectives_gradient(seed, d):
    rng = np.random.default_rng(seed)
    data = rng.normal(size=(30, d)), rng.normal(size=30), np.arange(10), np.arange(30) // 2
    scales = rng.uniform(0.2, 1, d)
    numeric = approx_fprime(scales, lambda at: kernel_objective(at, *data)[0])
    np.testing.assert_allclose(kernel_objective(scales, *data)[1], numeric, atol=1e-5)


@pytest.mark.parametrize("n", [60, 600])
def test_the_posters_objective_stretches_the_curved_feature(n):
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (n, 3))
    scales = learn_distances(X, X[:, 0] ** 2 + 3 * X[:, 1], Scales(np.ones(3), np.ones(3)), rng)
    assert scales.distance[0] > 2 * scales.distance[1:].max()


def test_learned_scales_help_below_100_rows():
    X, y = make_friedman1(580, n_features=15, noise=0.5, random_state=0)
    learned, none = (DNNRegressor(scaling=s, random_state=0).fit(X[:80], y[:80]) for s in ("learned", None))
    assert 1 - learned.score(X[80:], y[80:]) < 0.8 * (1 - none.score(X[80:], y[80:]))
    assert learned.feature_scales_[:5].mean() > 3 * learned.feature_scales_[5:].mean()
    np.testing.assert_array_equal(none.feature_scales_, 1)


def test_a_scaling_that_hurts_on_held_out_rows_is_not_kept():
    # The kernel objective drops the weak features, which a linear fit can use.
    X = np.random.default_rng(0).normal(size=(300, 6))
    y = X @ [1, 1, 0.01, 0.01, 0.01, 0.01]
    model = DNNRegressor(clip=False, random_state=0).fit(X[:200], y[:200])
    assert (model.feature_scales_ > 0).all()
    assert np.abs(model.predict(X[200:]) - y[200:]).max() < 2e-3


def test_spread_ignores_outliers_and_the_rarity_of_a_level():
    X = np.zeros((1000, 3))
    X[:, 0] = np.random.default_rng(0).normal(size=1000)
    X[0] = 1e6, 1, 0
    np.testing.assert_allclose(robust_spread(X), [1, 0.5, 0], rtol=0.1)
