from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from pdl_core.stats.ranks import friedman, indistinct_groups, mean_ranks, rank


@given(st.integers(0, 1000), st.integers(2, 20), st.integers(3, 8))
def test_ranks_and_friedman_match_scipy_with_ties(seed, n_datasets, n_arms):
    losses = np.random.default_rng(seed).integers(0, 5, (n_datasets, n_arms)).astype(float)
    losses[0, 0] = 5
    ranks = rank(losses)
    np.testing.assert_array_equal(ranks, stats.rankdata(losses, axis=1))
    expected, found = stats.friedmanchisquare(*losses.T), friedman(ranks)
    assert (found.statistic, found.p_value) == pytest.approx(tuple(expected), abs=1e-6)


def test_scores_within_the_tolerance_share_a_rank():
    assert rank(np.array([[2.0, 1.001, 1.0]]), 0.01).tolist() == [[3, 1.5, 1.5]]


def test_friedman_at_its_extremes():
    assert friedman(rank(np.ones((5, 3)))).p_value == 1
    assert friedman(np.tile([1.0, 2, 3, 4], (6, 1))).statistic == pytest.approx(6 * 3)
    assert friedman(np.array([[1.0, 2, 3]])) is None


def differing(n, pairs):
    differs = np.zeros((n, n), bool)
    for a, b in pairs:
        differs[a, b] = differs[b, a] = True
    return differs


def test_groups_overlap():
    assert indistinct_groups(differing(4, [(0, 2), (0, 3), (1, 3)])) == [(0, 1), (1, 2), (2, 3)]


def test_a_group_skips_an_arm_that_differs_from_a_member():
    assert indistinct_groups(differing(3, [(0, 1)])) == [(0, 2), (1, 2)]


@given(st.integers(0, 1000), st.integers(1, 12), st.floats(0, 1))
def test_two_arms_share_a_group_exactly_when_they_do_not_differ(seed, n, density):
    random, pairs = np.random.default_rng(seed), set(combinations(range(n), 2))
    apart = {pair for pair in sorted(pairs) if random.uniform() < density}
    differs = differing(n, apart)
    groups = indistinct_groups(differs)
    assert {pair for group in groups for pair in combinations(group, 2)} == pairs - apart
    for group in groups:
        assert all(differs[arm, list(group)].any() for arm in range(n) if arm not in group)


def test_skillings_mack_gives_the_value_of_bradys_metronome_data():
    """The worked example of Hollander and Wolfe's Nonparametric Statistical Methods."""
    rhythmic, arrhythmic = [3, 1, 5, 2, 0, 0, 0, 0], [5, 3, 4, np.nan, 2, 2, 3, 2]
    found = friedman(rank(np.column_stack([rhythmic, arrhythmic, [15, 18, 21, 6, 17, 10, 8, 13]])))
    assert found == pytest.approx((13.28, 2, 0.0013), rel=0.005)


def test_skillings_mack_keeps_its_level_with_gaps_and_ties():
    random = np.random.default_rng(0)
    losses = np.where(random.random((600, 25, 5)) < 0.3, np.nan, random.integers(0, 4, (600, 25, 5)))
    assert 0.025 < np.mean([friedman(rank(table)).p_value < 0.05 for table in losses]) < 0.075


@given(st.integers(0, 1000), st.integers(1, 12), st.integers(1, 7), st.sampled_from([0, 0.3, 0.7]))
def test_mean_ranks_are_plain_means_without_gaps_and_stay_on_that_scale_with_them(seed, n, k, gaps):
    random = np.random.default_rng(seed)
    ranks = rank(np.where(random.random((n, k)) < gaps, np.nan, random.integers(0, 5, (n, k))))
    means = mean_ranks(ranks)
    if not gaps:
        np.testing.assert_allclose(means, ranks.mean(axis=0))
    means = means[~np.isnan(means)]
    assert means.sum() == pytest.approx(len(means) * (len(means) + 1) / 2)
    assert ((means >= 1) & (means <= len(means))).all()


def test_meeting_only_weak_rivals_earns_no_better_rank():
    gap = np.nan
    losses = np.array([[gap, gap, 3, 4]] * 9 + [[1, 2, gap, gap]] * 9 + [[1, 2, 3, 4]])
    assert mean_ranks(rank(losses)).tolist() == [1, 2, 3, 4]
