import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.spatial.distance import cdist
from sklearn.datasets import make_friedman1
from sklearn.ensemble import (
    BaggingRegressor,
    ExtraTreesRegressor,
    GradientBoostingRegressor,
    HistGradientBoostingRegressor,
    RandomForestRegressor,
)
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from pdl_core import InputError
from pdl_core import PairwiseDifferenceRegressor as PDR
from pdl_core.pairwise import WEIGHTINGS, EngineFallbackWarning, pair_memory_bytes
from pdl_core.pairwise.local import LocalPairs, trend
from pdl_core.pairwise.local.votes import MIDDLE, middle_mean
from pdl_core.trees import LocalDraws, NativePairModel

ALL_X, ALL_Y = make_friedman1(300, 6, noise=0.1, random_state=0)
X, Y, Q, TRUTH = ALL_X[:120], ALL_Y[:120], ALL_X[120:], ALL_Y[120:]
LEARNERS = [
    ExtraTreesRegressor(20),
    RandomForestRegressor(10),
    BaggingRegressor(max_features=0.8),
    DecisionTreeRegressor(),
    GradientBoostingRegressor(n_estimators=40),
    HistGradientBoostingRegressor(max_iter=30),
    Ridge(),
    KNeighborsRegressor(),
]


def local(estimator=None, **params):
    estimator = ExtraTreesRegressor(20) if estimator is None else estimator
    return PDR(estimator, **{"pairs": "local", "random_state": 0} | params)


def error(model):
    return np.abs(model.predict(Q) - TRUTH).mean()


@pytest.fixture(scope="module")
def fitted():
    return local().fit(X, Y)


@pytest.mark.filterwarnings("ignore::pdl_core.pairwise.EngineFallbackWarning")
@parametrize_with_checks([local(ExtraTreesRegressor(4))])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_beats_all_pairs_and_the_plain_forest_on_clean_data(fitted):
    assert error(fitted) < error(local(pairs="all").fit(X, Y))
    assert error(fitted) < 0.9 * error(ExtraTreesRegressor(random_state=0).fit(X, Y))


@pytest.mark.parametrize("estimator", LEARNERS, ids=lambda e: type(e).__name__)
def test_each_learner_learns_whatever_the_threads_the_batch_or_the_copy(estimator):
    model = local(estimator).fit(X, Y)
    expected = model.predict(Q)
    assert error(model) < 0.6 * np.abs(TRUTH - Y.mean()).mean()
    np.testing.assert_array_equal(local(estimator, n_jobs=2).fit(X, Y).predict(Q), expected)
    np.testing.assert_allclose([model.predict(Q[[row]])[0] for row in (0, 99)], expected[[0, 99]], rtol=1e-12)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(Q), expected)


def test_a_long_batch_gives_each_row_its_own_prediction(fitted):
    np.testing.assert_array_equal(fitted.predict(np.tile(Q, (25, 1))), np.tile(fitted.predict(Q), 25))


def test_a_table_too_large_to_scan_beats_a_plain_forest():
    X, y = make_friedman1(3000, 5, random_state=0)
    ours, plain = local(ExtraTreesRegressor(5), max_pairs=20_000), ExtraTreesRegressor(5, random_state=0)
    ours, plain = (
        np.abs(model.fit(X[:2500], y[:2500]).predict(X[2500:]) - y[2500:]) for model in (ours, plain)
    )
    assert ours.mean() < 0.7 * plain.mean()


def test_the_order_of_the_rows_and_the_units_do_not_matter(fitted):
    np.testing.assert_array_equal(local().fit(X[::-1], Y[::-1]).predict(Q), fitted.predict(Q))
    np.testing.assert_allclose(local().fit(X * 64, Y / 2**30).predict(Q * 64) * 2**30, fitted.predict(Q))


def test_pairs_are_mirrored_near_and_drawn_by_weight():
    neighbors = (np.arange(50)[:, None] + [1, 2]) % 50
    weights = np.tile([1.0, 3.0, 1.0, 3.0, 0.0], 10)
    i, j = LocalDraws.among(neighbors, weights, 0.7, 16_000, np.ones(1)).pairs(np.random.default_rng(0))
    (i, mirrored_j), (j, mirrored_i) = np.split(i, 2), np.split(j, 2)
    np.testing.assert_array_equal([i, j], [mirrored_i, mirrored_j])
    np.testing.assert_allclose(np.bincount(i, minlength=50), 100 * weights, atol=1)
    assert weights[j].all()
    steps = (j - i)[i % 5 == 0] % 50  # from a row whose two neighbours weigh 3 and 1, of 80 in all
    assert np.mean(steps == 1) == pytest.approx(0.7 * 3 / 4 + 0.3 * 3 / 80, abs=0.05)
    assert np.mean(steps == 2) == pytest.approx(0.7 * 1 / 4 + 0.3 * 1 / 80, abs=0.04)


def test_the_trees_votes_average_to_the_forests_difference():
    forest, nearest = NativePairModel(ExtraTreesRegressor(5)).fit(X, Y), np.tile([7, 3], (len(Q), 1))
    by_tree = forest.differences_by_tree(Q, X, nearest, np.tile([1, 0], (forest.n_trees, 1)))
    forward, backward = forest.differences(Q, X[[3, 7]])
    np.testing.assert_allclose(by_tree.mean(axis=1), (forward - backward) / 2, atol=1e-12)


def test_the_middle_mean_is_a_trimmed_mean_that_counts_weights_as_copies():
    rng = np.random.default_rng(0)
    votes, copies = rng.standard_cauchy(size=(3, 20)), rng.multinomial(200, np.full(20, 0.05))
    expected = stats.trim_mean(np.repeat(votes, copies, axis=1), (1 - MIDDLE) / 2 + 1e-9, axis=1)
    np.testing.assert_allclose(middle_mean(votes, np.tile(copies / 200, (3, 1))), expected)


def test_clean_tables_get_nearer_anchors_than_noise():
    X, y = make_friedman1(500, 5, random_state=0)
    noise = np.random.default_rng(0).normal(size=500)
    assert LocalPairs.fit(X, y, 0, n_trees=1).n_anchors < LocalPairs.fit(X, noise, 0, n_trees=1).n_anchors


def test_a_training_rows_trend_is_fitted_without_its_group():
    rows, groups = X - X.mean(axis=0), np.arange(120) // 3
    before, after = (trend.fit_trend(rows, y, np.ones(120), groups)[1] for y in (Y, Y + 0.5 * (groups == 0)))
    np.testing.assert_allclose(before[:3], after[:3])
    assert not np.allclose(before[3:6], after[3:6])
    assert np.corrcoef(before, Y)[0, 1] > 0.7


def test_the_trend_does_not_mislead_on_a_designed_grid():
    rng = np.random.default_rng(0)
    grid = np.column_stack([np.repeat(np.linspace(0, 1, 12), 20), np.tile(rng.random((20, 3)), (12, 1))])
    grid = rng.permutation(grid)
    y = np.exp(6 * grid[:, 0]) * (1 + 0.1 * grid[:, 1])
    with_it, without = (
        LocalPairs.fit(grid[:180], y[:180], 0, n_trees=20, trend=each) for each in (True, False)
    )
    assert (
        np.abs(with_it.predict(grid[180:]) - y[180:]).mean()
        < 1.5 * np.abs(without.predict(grid[180:]) - y[180:]).mean()
    )


def test_the_trend_of_a_wide_table_of_noise_does_not_give_the_targets_away():
    noise = np.random.default_rng(0).normal(size=(100, 401))
    model = LocalPairs.fit(noise[:, 1:], noise[:, 0], 0, n_trees=1, tune=False)
    assert abs(np.corrcoef(model.X[:, -1], model.anchors.y)[0, 1]) < 0.4


def test_a_linear_learner_recovers_a_plane():
    slopes = np.arange(6.0)
    np.testing.assert_allclose(local(LinearRegression()).fit(X, X @ slopes).predict(Q), Q @ slopes)


def test_a_wide_table_finds_the_two_columns_that_matter():
    wide = np.random.default_rng(0).normal(size=(200, 600))
    y = 2 * wide[:, 17] + wide[:, 555]
    model = LocalPairs.fit(wide[:120], y[:120], 0, n_trees=20, tune=False)
    assert set(np.argsort(model.metric.relevance)[-2:]) == {17, 555}
    assert np.abs(model.predict(wide[120:]) - y[120:]).mean() < 0.3 * y.std()


def test_a_metric_of_the_callers_chooses_the_anchors():
    def city_block(A, B):
        return cdist(A, B, "cityblock")

    model = LocalPairs.fit(X, Y, 0, n_trees=10, metric=city_block)
    distances, rows, _ = model.consult(Q, 3)
    expected = KNeighborsRegressor(3, p=1).fit(X, Y).kneighbors(Q)
    np.testing.assert_allclose(distances, expected[0])
    np.testing.assert_array_equal(rows, expected[1])
    loaded = LocalPairs.from_state(model.get_state(), 6, city_block)
    np.testing.assert_array_equal(loaded.predict(Q), model.predict(Q))


def test_autos_first_format_predicts_the_median_of_the_eight_nearest_anchors():
    forest = NativePairModel(ExtraTreesRegressor(2)).fit(X[:30], Y[:30])
    state = {"X": X[:30], "y": Y[:30], "rows": np.arange(30)}
    state |= {f"trees/{name}": array for name, array in forest.get_state().items()}
    forward, backward = forest.differences(Q, X[:30])
    nearest = KNeighborsRegressor(8).fit(X[:30], Y[:30]).kneighbors(Q, return_distance=False)
    expected = np.median(np.take_along_axis(Y[:30] + (forward - backward) / 2, nearest, axis=1), axis=1)
    saved_again = LocalPairs.from_state(state, 6).get_state()
    np.testing.assert_array_equal(LocalPairs.from_state(saved_again, 6).predict(Q), expected)


@pytest.mark.parametrize("name", WEIGHTINGS)
def test_only_anchors_that_a_weighting_keeps_are_asked(fitted, name):
    model = pickle.loads(pickle.dumps(fitted)).learn_anchor_weights(Q[:20], TRUTH[:20], name)
    assert not np.array_equal(model.predict(Q[20:30]), fitted.predict(Q[20:30]))
    assert model.anchor_weights_[model.explain(Q[20:30])["anchor"]].all()


@pytest.mark.parametrize(("validation", "n_anchors"), [(0.3, 84), ("cv", 120)])
def test_weights_are_learned_inside_fit(fitted, validation, n_anchors):
    model = local(weighting="InverseError", validation=validation).fit(X, Y)
    assert model.anchor_weights_.shape == (n_anchors,)
    assert np.ptp(model.anchor_weights_) > 0
    assert error(model) < 1.4 * error(fitted)


@pytest.mark.parametrize("validation", [0.3, "cv"])
def test_a_weighting_that_would_cost_as_much_as_all_pairs_is_refused(validation):
    with pytest.raises(InputError, match="validate on fewer rows"):
        local(weighting="L2", validation=validation).fit(np.tile(X, (100, 1)), np.tile(Y, 100))


def test_an_explanation_adds_up_to_the_prediction_from_near_rows(fitted):
    table = fitted.explain(Q)
    sums = (table["weight"] * (table["target"] + table["difference"])).groupby(table["query"]).sum()
    np.testing.assert_allclose(sums, fitted.predict(Q))
    np.testing.assert_array_equal(table["target"], Y[table["anchor"]])
    first = table.groupby("query")["anchor"].first()
    assert np.linalg.norm(X[first] - Q, axis=1).mean() < 0.6 * cdist(Q, X).mean()


def test_missing_values_need_the_scikit_learn_engine(fitted):
    holed = np.where(ALL_X > 0.97, np.nan, ALL_X)
    with pytest.warns(EngineFallbackWarning, match="NaN"):
        model = local(ExtraTreesRegressor(5)).fit(holed[:120], Y)
    assert np.abs(model.predict(holed[120:]) - TRUTH).mean() < 0.6 * np.abs(TRUTH - Y.mean()).mean()
    with pytest.raises(InputError, match="NaN"):
        fitted.predict(holed)


@pytest.mark.parametrize("n_rows", [1, 2, 3, 25])
def test_tiny_constant_and_repeated_tables(n_rows):
    np.testing.assert_allclose(local().fit(X[:n_rows], np.full(n_rows, 4.0)).predict(Q), 4)
    same = pd.DataFrame(np.ones((n_rows, 2)))
    assert (
        Y[:n_rows].min() - 1e-9 <= local().fit(same, Y[:n_rows]).predict(same)[0] <= Y[:n_rows].max() + 1e-9
    )


def test_sizes_grow_with_the_rows_and_obey_max_pairs():
    assert pair_memory_bytes(ExtraTreesRegressor(), 100_000, 10, pairs="local") < 2e9
    assert local(max_pairs=300).fit(X, Y).n_pairs_ == 300


@pytest.mark.parametrize(
    ("params", "message"), [({"pairs": "near"}, "pairs"), ({"n_anchors": 5}, "n_anchors")]
)
def test_bad_parameters_are_named(params, message):
    with pytest.raises(InputError, match=message):
        local(**params).fit(X, Y)


def test_one_pass_gives_the_prediction_the_votes_spread_and_the_distance(fitted):
    predicted, spread, distance = fitted._local.predict_with_spread(Q, 3)
    np.testing.assert_allclose([predicted, spread], fitted.predict(Q, return_std=True))
    np.testing.assert_allclose(distance, fitted._local.consult(Q, 3)[0].mean(axis=1))
