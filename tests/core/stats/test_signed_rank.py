import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from pdl_core.stats.signed_rank import datasets_needed, fewest_datasets, signed_rank


@pytest.mark.parametrize("n", [1, 2, 5, 9, 14, 50, 51, 231])
@pytest.mark.parametrize("kind", ["distinct", "tied", "one zero"])
def test_the_p_value_is_scipys_on_each_of_its_distributions(n, kind):
    d = np.random.default_rng(n).normal(0.4, 1, n)
    if kind == "tied":
        d = np.sign(d) * np.ceil(2 * np.abs(d))
    if kind == "one zero" and n > 1:
        d[0] = 0
    assert signed_rank(d, 0.05).p_value == pytest.approx(stats.wilcoxon(d).pvalue, rel=1e-9)


@pytest.mark.parametrize("n", [13, 14])
def test_enumeration_ends_where_scipys_does(n):
    d = np.r_[1.0, -1.0, np.arange(2, n)]
    signs = (np.arange(2**n)[:, None] >> np.arange(n)) & 1
    enumerated = 2 * np.mean(signs @ stats.rankdata(np.abs(d)) <= 1.5)
    assert signed_rank(d, 0.05).p_value == pytest.approx(enumerated if n == 13 else stats.wilcoxon(d).pvalue)


@pytest.mark.parametrize(("n", "alpha"), [(6, 0.05), (17, 0.05), (30, 0.01), (80, 0.1)])
def test_the_interval_ends_where_scipys_test_of_a_shifted_sample_turns(n, alpha):
    d = np.random.default_rng(n).standard_t(3, n)
    found = signed_rank(d, alpha)
    assert found.estimate == pytest.approx(np.median([(a + b) / 2 for i, a in enumerate(d) for b in d[i:]]))
    shifts = [found.low - 1e-9, found.low + 1e-9, found.high - 1e-9, found.high + 1e-9]
    assert [stats.wilcoxon(d - shift).pvalue < alpha for shift in shifts] == [True, False, False, True]


@given(
    st.lists(st.integers(-3, 6), min_size=1, max_size=70),
    st.integers(0, 40),
    st.sampled_from([0.01, 0.05, 0.3]),
)
def test_with_any_ties_and_zeros_the_interval_excludes_0_exactly_when_p_is_below_alpha(values, zeros, alpha):
    found = signed_rank(np.array(values + [0] * zeros, float), alpha)
    assert (found.low > 0 or found.high < 0) == (found.p_value < alpha)
    assert found.low <= found.estimate <= found.high


def test_too_few_differences_bound_nothing_and_absent_ones_are_skipped():
    assert signed_rank(np.array([1, 2, np.nan, 3]), 0.05) == (2 / 8, 2, -np.inf, np.inf, 1)
    assert signed_rank(np.zeros(6), 0.05) == (1, 0, 0, 0, 0)
    assert np.isnan(signed_rank(np.full(3, np.nan), 0.05)).all()


def test_a_very_large_sample_has_the_interval_that_theory_gives():
    found = signed_rank(stats.norm.ppf((np.arange(20_000) + 0.5) / 20_000) + 1, 0.05)
    reach = 1.96 * np.sqrt(np.pi / 3 / 20_000)
    assert (found.low, found.high) == pytest.approx((1 - reach, 1 + reach), abs=1e-3)


def test_differences_that_are_equal_but_for_rounding_share_a_rank():
    a, b = np.array([[94, 84, 88, 83, 76, 63, 71], [91, 81, 91, 80, 73, 60, 64]])
    exact = stats.wilcoxon(a - b).pvalue
    assert signed_rank(a / 100 - b / 100, 0.05).p_value != pytest.approx(exact)
    assert signed_rank(a / 100 - b / 100, 0.05, 1e-13).p_value == pytest.approx(exact)


@pytest.mark.parametrize(("n_tests", "alpha"), [(1, 0.05), (45, 0.05), (4753, 0.01), (1, 0.0625)])
def test_the_fewest_datasets_are_where_a_clean_sweep_first_passes(n_tests, alpha):
    n = fewest_datasets(n_tests, alpha)
    enough, fewer = (n_tests * stats.wilcoxon(np.arange(1, size + 1)).pvalue for size in (n, n - 1))
    assert enough < alpha <= fewer


@pytest.mark.parametrize(
    ("shape", "change", "n_tests"),
    [
        (stats.norm(), 0.02, 1),
        (stats.norm(), 0.035, 1),
        (stats.norm(), 0.025, 20),
        (stats.norm(), 0.0, 1),
        (stats.norm(), 0.007, 4),
        (stats.t(3), 0.03, 1),
        (stats.laplace(), 0.02, 1),
    ],
)
def test_the_datasets_needed_decide_70_to_90_percent_of_studies(shape, change, n_tests):
    pilot = change + 0.04 * shape.ppf((np.arange(12) + 0.5) / 12)
    n = int(datasets_needed(pilot, 0.01, 0.05, n_tests))
    studies = change + 0.04 * shape.rvs((500, n), random_state=0)
    found = (signed_rank(study, 0.05) for study in studies)
    power = np.mean([one.p_value < 0.05 / n_tests or -0.01 <= one.low <= one.high <= 0.01 for one in found])
    print(f"{n} datasets decide {power:.0%}")
    assert 0.7 <= power <= 0.9
