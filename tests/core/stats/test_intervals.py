import numpy as np
import pytest
from scipy import stats

from pdl_core.stats.intervals import bootstrap_interval


def test_bootstrap_agrees_with_scipy_and_ignores_order():
    values = np.random.default_rng(0).normal(size=200)
    found = bootstrap_interval(values, np.median, 0.05)
    expected = stats.bootstrap((values,), np.median, method="percentile", random_state=1)
    assert found == pytest.approx((np.median(values), *expected.confidence_interval), abs=0.03)
    assert found == bootstrap_interval(values[::-1], np.median, 0.05)


def test_bootstrap_of_a_share_follows_the_binomial():
    found = bootstrap_interval((np.arange(119) < 80).astype(float), np.mean, 0.05)
    assert found[1:] == pytest.approx(stats.binom.ppf([0.025, 0.975], 119, 80 / 119) / 119, abs=0.01)
