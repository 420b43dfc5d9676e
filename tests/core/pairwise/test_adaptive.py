import pickle
import tracemalloc

import numpy as np
import pytest
from scipy.stats import rankdata, zscore
from sklearn.datasets import load_diabetes, make_friedman1
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import DotProduct, Matern
from sklearn.linear_model import Ridge
from sklearn.tree import ExtraTreeRegressor

from pdl_core import PairwiseDifferenceRegressor as PDR
from pdl_core import load_model, save_model
from pdl_core.pairwise import WEIGHTINGS, Evidence
from pdl_core.pairwise.scaling import RankScaler
from pdl_core.pairwise.weights import adaptive, weigh

ROWS, TARGETS = make_friedman1(160, 6, noise=0.5, random_state=0)
X, Y, Q = ROWS[:60], TARGETS[:60], ROWS[60:]


def awkward(seed):
    """Anchors, queries and predictions with ties, repeated rows, gaps, and binary and constant columns."""
    rng = np.random.default_rng(seed)
    n = rng.integers(5, 80)
    rows = np.c_[rng.lognormal(size=(n, 2)), rng.integers(4, size=n), rng.random(n) < 0.2, np.full(n, 0.1)]
    y = (rows[:, 0] + rows[:, 2] + rng.normal(size=n)).round()
    rows[1], rows[2, 0] = rows[0], np.nan
    queries = np.vstack([rows[:3], rows[:3] + 1])
    return rows, y, queries, (y + rng.normal(size=(6, n))).round(1)


def weights_of(rows, y, queries, predictions):
    return weigh("Adaptive", Evidence.of(rows, y), {})(queries, predictions)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("most_rows", [2000, 20])
def test_units_the_order_of_rows_and_other_queries_change_nothing(seed, most_rows, monkeypatch):
    monkeypatch.setattr(adaptive, "_MOST_ROWS", most_rows)
    rows, y, queries, predictions = awkward(seed)
    expected, order = weights_of(rows, y, queries, predictions), np.random.default_rng(0).permutation(len(y))
    assert np.ptp(expected, axis=1).all()
    units, zero = np.array([1e-150, 1e150, 1.8, 7, 3]), np.array([0, 0, 32, -1, 5])
    converted = rows * units + zero, 1e-9 * (y + 273), queries * units + zero, 1e-9 * (predictions + 273)
    np.testing.assert_allclose(weights_of(*converted), expected, atol=1e-7)
    shuffled = weights_of(rows[order], y[order], queries, predictions[:, order])
    np.testing.assert_allclose(shuffled, expected[:, order], atol=1e-7)
    np.testing.assert_allclose(weights_of(rows, y, queries[4:5], predictions[4:5]), expected[4:5], atol=1e-12)


def test_rank_scaling_follows_its_formula_and_is_undone():
    column = np.array([[3.0], [1], [1], [40], [7]])
    scaler, far = RankScaler.fit(column), np.array([[-50.0], [2], [900]])
    np.testing.assert_allclose(
        scaler.transform(column), zscore(zscore(column) + zscore(rankdata(column, axis=0)))
    )
    np.testing.assert_allclose(scaler.to_standardised(scaler.transform(far)), scaler.standardise(far))


def test_its_process_is_scikit_learns():
    weights = adaptive.AdaptiveWeights.fit(Evidence.of(X, Y))
    scales, (smooth, linear, noise) = weights.parameters[:-3], weights.parameters[-3:]
    kernel = smooth * Matern(1 / scales, nu=2.5) + linear / 6 * DotProduct(0, "fixed") + 1
    process = GaussianProcessRegressor(kernel, alpha=noise, optimizer=None)
    process.fit(weights.rows, weights.target.transform(np.sort(Y)[:, None]).ravel())
    np.testing.assert_allclose(weights.dual, process.alpha_, atol=1e-5)


@pytest.mark.parametrize(("rows", "y"), [(ROWS, TARGETS), load_diabetes(return_X_y=True)])
def test_it_beats_equal_weights_on_the_same_rows(rows, y):
    plain, weighted = (
        PDR(ExtraTreesRegressor(10), weighting, random_state=0).fit(rows[:60], y[:60])
        for weighting in (None, "Adaptive")
    )
    np.testing.assert_array_equal(weighted.predict_per_anchor(rows), plain.predict_per_anchor(rows))
    assert abs(weighted.predict(rows) - y)[60:].mean() < 0.99 * abs(plain.predict(rows) - y)[60:].mean()


def test_a_user_could_have_written_it():
    def mine(evidence):
        return WEIGHTINGS["Adaptive"].function(evidence)

    ours, theirs = (PDR(Ridge(), weighting, None).fit(X, Y).predict(Q) for weighting in ("Adaptive", mine))
    np.testing.assert_allclose(ours, theirs)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    ("rows", "y"), [(X[:1], Y[:1]), (X[:2], Y[:2]), (0 * X, Y), (X, 0 * Y + 3), (X, Y > 20), (X, 1e100 * Y)]
)
def test_degenerate_tables_and_far_queries_are_predicted_within_the_anchors_range(rows, y):
    model, queries = PDR(ExtraTreeRegressor(), "Adaptive").fit(rows, y), np.vstack([rows[:1], 1e25 * Q[:2]])
    votes, predicted = model.predict_per_anchor(queries), model.predict(queries)
    np.testing.assert_allclose(np.clip(predicted, votes.min(axis=1), votes.max(axis=1)), predicted)
    assert np.isfinite(predicted).all()


@pytest.mark.parametrize("pairs", ["all", "local"])
def test_a_saved_model_keeps_its_coefficients_and_needs_no_trust(tmp_path, monkeypatch, pairs):
    gappy = np.where(X < 0.05, np.nan, X)
    model = PDR(HistGradientBoostingRegressor(max_iter=3), "Adaptive", engine="sklearn", pairs=pairs).fit(
        gappy, Y
    )
    save_model(model, tmp_path / "m.pdl")
    monkeypatch.setitem(adaptive.COEFFICIENTS, "difference", 5.0)
    for copy in (load_model(tmp_path / "m.pdl"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.predict(gappy[:9]), model.predict(gappy[:9]))
    with pytest.raises(ValueError, match="shape"):
        PDR.from_state(model.get_state() | {"adaptive/dual": np.ones(3)})


def test_memory_does_not_grow_with_the_queries(monkeypatch):
    monkeypatch.setattr("pdl_core.pairwise.engines._BLOCK_PAIRS", 6000)
    model, queries = PDR(ExtraTreeRegressor(), "Adaptive").fit(X, Y), np.tile(Q, (100, 1))
    model.predict(Q)
    tracemalloc.start()
    model.predict(queries)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(queries) * len(X) / 2


def test_it_weighs_the_votes_of_local_pairs():
    plain, weighted = (
        PDR(ExtraTreesRegressor(20), weighting, pairs="local", random_state=0).fit(X, Y)
        for weighting in (None, "Adaptive")
    )
    predicted, table = weighted.predict(Q), weighted.explain(Q)
    assert abs(predicted - TARGETS[60:]).mean() < 0.95 * abs(plain.predict(Q) - TARGETS[60:]).mean()
    np.testing.assert_allclose((table.weight * table.prediction).groupby(table["query"]).sum(), predicted)
    np.testing.assert_allclose(weighted.predict(Q[7:8]), predicted[7:8])


def test_on_large_tables_the_weights_fade_towards_equal_ones(monkeypatch):
    case = awkward(0)
    full = weights_of(*case)
    monkeypatch.setattr(adaptive, "FULL_STRENGTH_ROWS", len(case[1]) / 2)
    np.testing.assert_allclose(weights_of(*case), np.sqrt(full) / np.sqrt(full).sum(axis=1, keepdims=True))


def test_replicates_do_not_make_it_overconfident_about_new_settings():
    ratios = []
    for rng in map(np.random.default_rng, range(6)):
        rows = rng.normal(size=(120, 3))
        truth = 2 * rows[:, 0] + rng.normal(0, 0.6, 120)
        model = PDR(Ridge()).fit(rows[:20].repeat(4, axis=0), truth[:20].repeat(4) + rng.normal(0, 0.1, 80))
        before = abs(model.predict(rows) - truth)[20:].mean()
        after = abs(model.learn_anchor_weights(method="Adaptive").predict(rows) - truth)[20:].mean()
        ratios.append(after / before)
    assert np.mean(ratios) < 1.06  # Ridge is the true model here, so there is nothing to gain.
