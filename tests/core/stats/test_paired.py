import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests

from pdl_core.stats.paired import difference, holm, paired_t


def t_test(differences, test_to_train=0.0):
    d = np.atleast_2d(differences)
    return paired_t(d.mean(axis=1), d.var(axis=1, ddof=1), np.full(len(d), d.shape[1]), test_to_train)


def test_paired_t_matches_scipy():
    a, b = np.random.default_rng(0).normal(size=(2, 50, 25))
    np.testing.assert_allclose(t_test(a - b), stats.ttest_rel(a, b, axis=1).pvalue, rtol=1e-10)


def test_corrected_t_worked_by_hand():
    # Mean 2 and variance 1 in three folds: t^2 = 4 / (1/3 + 1/2) = 4.8, and with two degrees of freedom
    # p = 1 - t / sqrt(2 + t^2).
    assert t_test([1.0, 2.0, 3.0], 1 / 2) == pytest.approx(1 - np.sqrt(4.8 / 6.8))


def test_t_without_spread_or_without_a_second_fold():
    assert t_test([0.0, 0.0]) == 1
    assert t_test([1.0, 1.0]) == 0
    assert np.isnan(paired_t(np.array([1.0]), np.array([np.nan]), np.array([1])))
    assert np.isnan(t_test([0.0, 0.0], np.nan))


def test_corrected_test_keeps_its_level_for_equally_good_models():
    """Two lines, each on one of two equally informative features, under 5 x 5 cross-validation."""
    random = np.random.default_rng(0)
    n_trials, n_rows = 2000, 100
    X = random.normal(size=(2, n_trials, n_rows))
    y = X.sum(axis=0) + random.normal(size=(n_trials, n_rows))
    differences = []
    for _ in range(5):
        for test in random.permutation(n_rows).reshape(5, -1):
            train = np.setdiff1d(np.arange(n_rows), test)
            centred = X - X[..., train].mean(axis=-1, keepdims=True)
            slope = (centred * y)[..., train].sum(axis=-1) / np.square(centred[..., train]).sum(axis=-1)
            predicted = y[:, train].mean(axis=-1, keepdims=True) + slope[..., None] * centred[..., test]
            mae = np.abs(predicted - y[:, test]).mean(axis=-1)
            differences.append(mae[0] - mae[1])
    differences = np.transpose(differences)
    paper, corrected = ((t_test(differences, ratio) < 0.05).mean() for ratio in (0, 1 / 4))
    print(f"false rejections at 0.05: paper's test {paper:.1%}, corrected test {corrected:.1%}")
    assert paper > 0.3
    assert 0.01 < corrected <= 0.05


@given(st.lists(st.floats(0, 1), min_size=1, max_size=30))
def test_holm_is_at_least_p_and_at_most_bonferroni(values):
    p = np.array(values)
    assert (p <= holm(p)).all()
    assert (holm(p) <= np.minimum(1, len(p) * p)).all()


def test_holm_matches_statsmodels_and_leaves_nan_out_of_the_family():
    p = np.random.default_rng(0).uniform(size=40).round(2) ** 4
    expected = multipletests(p, method="holm")[1]
    np.testing.assert_allclose(holm(np.r_[np.nan, p]), np.r_[np.nan, expected])


def test_rounding_error_is_a_tie_but_small_scores_are_not():
    gap = difference(np.array([0.1 + 0.2, 2e-20]), np.array([0.3, 1e-20]), 1e-12)
    assert gap.tolist() == [0, 1e-20]
