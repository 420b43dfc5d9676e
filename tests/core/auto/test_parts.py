import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.optimize import approx_fprime
from sklearn.datasets import make_friedman1
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import DotProduct, Matern, WhiteKernel

from pdl_core import gaussian_process
from pdl_core.auto import kernel
from pdl_core.auto.blend import blend_weights
from pdl_core.auto.members import LinearMember
from pdl_core.auto.warp import LogWarp
from pdl_core.conformal.calibration import Calibration
from pdl_core.conformal.folds import Splitting

X, y = (stats.zscore(array) for array in make_friedman1(300, 6, noise=0.5, random_state=0))


def test_the_gaussian_process_equals_scikit_learns():
    ours = kernel.KernelMember.fit(X[:60], y[:60], Splitting(0))
    scales, (smooth, linear, noise) = ours.parameters[:-3], ours.parameters[-3:]
    covariance = smooth * Matern(1 / scales, nu=2.5) + linear / 6 * DotProduct(0.0) + 1 + WhiteKernel(noise)
    theirs = GaussianProcessRegressor(covariance, optimizer=None)
    with np.errstate(divide="ignore"):
        theirs.fit(X[:60], y[:60])
    np.testing.assert_allclose(ours.predict(X[60:]), theirs.predict(X[60:]), atol=1e-5)
    value = gaussian_process.negative_log_likelihood(np.log(ours.parameters), X[:60], y[:60])[0]
    assert -value - 30 * np.log(2 * np.pi) == pytest.approx(theirs.log_marginal_likelihood_value_)
    assert scales[5] < 0.2 * scales[:3].min()


def test_the_likelihoods_gradient():
    logs = np.random.default_rng(0).normal(-1, 0.5, 9)
    numeric = approx_fprime(
        logs, lambda t: gaussian_process.negative_log_likelihood(t, X[:40], y[:40])[0], 1e-6
    )
    np.testing.assert_allclose(
        gaussian_process.negative_log_likelihood(logs, X[:40], y[:40])[1], numeric, atol=1e-3
    )


def test_the_projection_for_large_tables_is_close_to_the_exact_process(monkeypatch):
    exact = kernel.KernelMember.fit(X[:200], y[:200], Splitting(0))
    monkeypatch.setattr(kernel.KernelMember, "exact_rows", 100)
    monkeypatch.setattr(kernel.KernelMember, "n_centres", 100)
    projected = kernel.KernelMember.fit(X[:200], y[:200], Splitting(0))
    assert len(projected.centres) == 100
    assert np.abs(projected.predict(X[200:]) - exact.predict(X[200:])).mean() < 0.05


@given(seed=st.integers(0, 999), sign=st.sampled_from([-1, 1]))
def test_a_warp_removes_skew_and_inverts(seed, sign):
    column = stats.zscore(sign * np.random.default_rng(seed).lognormal(size=(200, 1)))
    warp = LogWarp.fit(column, np.geomspace(0.003, 3, 13), min_skew=0.5)
    assert abs(stats.skew(warp.forward(column)[:, 0])) < 0.5
    np.testing.assert_allclose(warp.inverse(warp.forward(column)), column, atol=1e-9)
    assert (sign * np.diff(warp.forward(np.linspace(-50, 50, 999)[:, None])[:, 0]) > 0).all()


def test_the_linear_member_ignores_an_outlier():
    target = X[:, 0] - 2 * X[:, 1]
    target[0] += 30
    np.testing.assert_allclose(
        LinearMember.fit(X, target, Splitting(0)).coefficients, [1, -2, 0, 0, 0, 0, 0], atol=0.05
    )


def test_blend_weights_cancel_opposite_errors_and_drop_a_bad_member():
    noise = np.random.default_rng(0).normal(size=(2, 300))
    predictions = np.column_stack([y + noise[0], y - 3 * noise[0], y + 5 * noise[1]])
    np.testing.assert_allclose(blend_weights(predictions, y), [0.75, 0.25, 0], atol=1e-6)


def test_the_half_width_is_the_conformal_order_statistic():
    calibration = Calibration(mix=np.array([1.0, 2.0]), ratios=np.arange(1.0, 20))
    np.testing.assert_allclose(calibration.expected_error(np.array([[0.0], [1.0]])), [1, 3])
    assert (calibration.quantile(0.9), calibration.quantile(0.91)) == (18, 19)


@pytest.mark.filterwarnings("ignore:19 held-out errors")
@pytest.mark.parametrize("coverage", [0.5, 0.9, 0.999])
def test_chances_agree_with_intervals(coverage):
    calibration = Calibration(mix=np.ones(2), ratios=np.arange(1.0, 20) ** 2)
    chances = calibration.chance_below(np.array([-1, 0, 1]) * calibration.quantile(coverage))
    np.testing.assert_allclose(chances, [(1 - coverage) / 2, 0.5, (1 + coverage) / 2])


def test_one_length_scale_is_tuned_on_the_products_as_it_would_be_on_the_columns():
    wide = np.hstack([X[:30], np.random.default_rng(0).normal(size=(30, 60))])
    tuned = kernel.BroadKernelMember.fit(wide, y[:30], Splitting(0)).parameters
    np.testing.assert_allclose(tuned[-4:], gaussian_process.most_likely(wide, y[:30], 1, 66), rtol=1e-3)
    logs = np.array([-2.0, 0.3, -1.0, -1.0])
    numeric = approx_fprime(
        logs, lambda t: gaussian_process.negative_log_likelihood(t, wide, y[:30])[0], 1e-6
    )
    np.testing.assert_allclose(
        gaussian_process.negative_log_likelihood(logs, wide, y[:30])[1], numeric, atol=1e-3
    )


def test_the_quick_kernel_is_scikit_learns_at_every_distance():
    points, origin = np.linspace(0, 30, 5001)[:, None], np.zeros((1, 1))
    quick = gaussian_process.posterior_mean(points, origin, np.array([1.0, 1, 0, 0]), np.ones(1)) - 1
    np.testing.assert_allclose(quick, Matern(nu=2.5)(points, origin)[:, 0], rtol=0, atol=1e-13)
