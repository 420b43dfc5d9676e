import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests

from pdl_core.stats.paired import datasets_needed, difference, holm, paired_t, wilcoxon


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


@pytest.mark.parametrize("n", [1, 2, 5, 9, 14, 50, 51, 231])
@pytest.mark.parametrize("kind", ["distinct", "tied", "one zero"])
def test_wilcoxon_matches_scipy_on_each_of_its_distributions(n, kind):
    d = np.random.default_rng(n).normal(0.4, 1, size=(3, n))
    if kind == "tied":
        d = np.sign(d) * np.ceil(2 * np.abs(d))
    if kind == "one zero" and n > 1:
        d[:, 0] = 0
    np.testing.assert_allclose(wilcoxon(d)[0], [stats.wilcoxon(row).pvalue for row in d], rtol=1e-9)


@pytest.mark.parametrize("n", [13, 14])
def test_wilcoxon_leaves_enumeration_where_scipy_does(n):
    d = np.r_[1.0, -1.0, np.arange(2, n)]
    signs = (np.arange(2**n)[:, None] >> np.arange(n)) & 1
    enumerated = 2 * np.mean(signs @ stats.rankdata(np.abs(d)) <= 1.5)
    assert wilcoxon(d[None])[0] == pytest.approx(enumerated if n == 13 else stats.wilcoxon(d).pvalue)


def test_wilcoxon_skips_absent_datasets_row_by_row():
    nan = np.nan
    p, rank_biserial = wilcoxon(np.array([[1, 2, nan, 3], [0, 0, 0, nan], [nan] * 4, [-1, -2, -3, 4]]))
    np.testing.assert_allclose(p, [2 / 8, 1, nan, 14 / 16])
    np.testing.assert_allclose(rank_biserial, [1, 0, nan, (4 - 6) / 10])


@given(st.lists(st.floats(0, 1), min_size=1, max_size=30))
def test_holm_is_at_least_p_and_at_most_bonferroni(values):
    p = np.array(values)
    assert (p <= holm(p)).all()
    assert (holm(p) <= np.minimum(1, len(p) * p)).all()


def test_holm_matches_statsmodels_and_leaves_nan_out_of_the_family():
    p = np.random.default_rng(0).uniform(size=40).round(2) ** 4
    expected = multipletests(p, method="holm")[1]
    np.testing.assert_allclose(holm(np.r_[np.nan, p]), np.r_[np.nan, expected])


@pytest.mark.parametrize(("n_tests", "alpha"), [(1, 0.05), (45, 0.05), (4753, 0.01), (1, 0.0625)])
def test_datasets_needed_is_where_a_clean_sweep_first_passes(n_tests, alpha):
    n = datasets_needed(n_tests, alpha)
    enough, fewer = (n_tests * stats.wilcoxon(np.arange(1, size + 1)).pvalue for size in (n, n - 1))
    assert enough < alpha <= fewer


def test_rounding_error_is_a_tie_but_small_scores_are_not():
    gap = difference(np.array([0.1 + 0.2, 2e-20]), np.array([0.3, 1e-20]), 1e-12)
    assert gap.tolist() == [0, 1e-20]


def test_differences_that_are_equal_but_for_rounding_share_a_rank():
    a, b = np.array([[94, 84, 88, 83, 76, 63, 71], [91, 81, 91, 80, 73, 60, 64]])
    exact = stats.wilcoxon(a - b).pvalue
    assert wilcoxon((a / 100 - b / 100)[None])[0] != pytest.approx(exact)
    assert wilcoxon((a / 100 - b / 100)[None], 1e-13)[0] == pytest.approx(exact)
