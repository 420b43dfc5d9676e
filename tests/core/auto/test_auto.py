import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_friedman1
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from pdl_core import AutoDifferenceRegressor as Auto
from pdl_core import InputError
from pdl_core.auto import pairs
from pdl_core.conformal import folds

pytestmark = pytest.mark.filterwarnings("ignore::pdl_core.data.InputNotice")

X, y = make_friedman1(600, 6, noise=0.5, random_state=0)


@pytest.fixture(scope="module")
def model():
    return Auto(random_state=0).fit(X[:100], y[:100])


@parametrize_with_checks([Auto()])
def test_estimator_checks(estimator, check, monkeypatch):
    # The settings of a large table: few trees, and few inner folds.
    monkeypatch.setattr(pairs, "N_TREES", 2)
    monkeypatch.setattr(folds, "ENOUGH_HELD_OUT", 2)
    check(estimator)


def test_beats_extra_trees_and_knows_its_own_error(model):
    error = np.abs(model.predict(X[100:]) - y[100:]).mean()
    trees = ExtraTreesRegressor(30, random_state=0).fit(X[:100], y[:100])
    assert error < 0.7 * np.abs(trees.predict(X[100:]) - y[100:]).mean()
    assert model.cv_scores_.loc["auto", "mae"] == pytest.approx(error, rel=0.4)
    assert model.cv_scores_.loc["auto", "mae"] == pytest.approx(
        np.abs(model.cv_predictions_ - y[:100]).mean()
    )
    assert sum(model.member_weights_.values()) == pytest.approx(1)


def test_threads_and_pickling_change_nothing(model):
    threaded = pickle.loads(pickle.dumps(Auto(n_jobs=2, random_state=0).fit(X[:100], y[:100])))
    pd.testing.assert_frame_equal(threaded.predict_table(X), model.predict_table(X), check_exact=True)


def test_intervals_cover_and_are_wider_where_the_noise_is():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 1, (2250, 1))
    target = 10 * x[:, 0] + rng.normal(size=2250) * (0.1 + 2 * x[:, 0])
    model = Auto(random_state=0).fit(x[:250], target[:250])
    for coverage in (0.5, 0.9):
        lower, upper = model.predict_interval(x[250:], coverage).T
        assert np.mean((lower <= target[250:]) & (target[250:] <= upper)) == pytest.approx(coverage, abs=0.06)
    width = upper - lower
    assert width[x[250:, 0] > 0.8].mean() > 2 * width[x[250:, 0] < 0.2].mean()


def test_intervals_widen_far_from_the_training_rows(model):
    near, far = (np.diff(model.predict_interval(X[100:150] + shift)).mean() for shift in (0, 3))
    assert far > 2 * near


def test_a_coverage_beyond_the_rows_warns_and_a_bad_one_is_refused(model):
    with pytest.warns(UserWarning, match="at most 99.0%"):
        widest = model.predict_interval(X[:3], 0.999)
    assert (np.diff(widest) > np.diff(model.predict_interval(X[:3], 0.99))).all()
    with pytest.raises(InputError, match="between 0 and 1"):
        model.predict_interval(X, 90)


def test_effects_and_anchors(model):
    effects = model.feature_effects()
    assert set(effects.index[:3]) == {"x0", "x1", "x3"}
    assert effects["x5"] < 0.3 * effects.drop("x5").min()
    anchors = model.explain(X[[7, 30]])
    assert anchors.groupby("query")["anchor"].first().tolist() == [7, 30]
    np.testing.assert_allclose(anchors["target"], y[anchors["anchor"]])
    assert model.anchor_scores_["uses"].sum() == 100 * 8


def test_grades_are_predicted_as_grades_unless_that_is_switched_off():
    slips = (X[:, 5] > 0.9) * 1 - (X[:, 5] < 0.1)  # A fifth of the grades are one off.
    grades = np.clip(np.round(4 * X[:, 0]) + slips, 0, 4) / 10
    snapped, free = (Auto(random_state=0, snap=snap).fit(X[:120, :2], grades[:120]) for snap in (True, False))
    table = snapped.predict_table(X[120:, :2], coverage=0.1)
    assert set(table["prediction"]) == set(grades)
    assert table["prediction"].between(table["lower"], table["upper"]).all()
    assert (
        np.abs(table["prediction"] - grades[120:]).mean()
        < np.abs(free.predict(X[120:, :2]) - grades[120:]).mean()
    )


def test_groups_keep_near_copies_from_flattering_the_error():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(15), 4)
    features, noise = rng.normal(size=(15, 3))[groups], rng.normal(size=15)[groups]
    features += 1e-3 * rng.normal(size=features.shape)
    leaky, honest = (Auto(random_state=0).fit(features, noise, g).cv_scores_ for g in (None, groups))
    assert leaky.loc["auto", "r2"] > 0.8
    assert honest.loc["auto", "r2"] < 0.3


def test_a_raw_table_with_new_levels_and_shuffled_columns():
    frame = pd.DataFrame(
        {
            "size": np.where(np.arange(40) % 9, X[:40, 0], np.nan),
            "town": ["north", "south"] * 20,
            "day": pd.date_range("2024-01-01", periods=40),
            "flag": X[:40, 1] > 0.5,
        }
    )
    model = Auto(random_state=0).fit(frame, 10 * (frame["town"] == "north") + X[:40, 0])
    new = frame.head(3).assign(town=["north", "south", "west"], extra=1).iloc[:, ::-1]
    north, south, west = model.predict(new)
    assert north - south == pytest.approx(10, abs=1)
    assert np.isfinite(west)
    with pytest.raises(InputError, match="'town'"):
        model.predict(frame.drop(columns="town"))


@pytest.mark.filterwarnings("error", "ignore:4 held-out errors", "ignore::pdl_core.data.InputNotice")
@pytest.mark.parametrize(
    ("features", "target"),
    [
        (X[:10], y[:10]),
        (X[[0, 0, 1, 2]], y[:4]),
        (X[:12], np.full(12, 3.0)),
        (np.ones((12, 2)), y[:12]),
        (X[:12], np.eye(12)[0]),
        (np.random.default_rng(0).normal(size=(12, 200)), y[:12]),
        (X[:12] * 1e200, y[:12] * 1e200),
        (X[:12] * 1e-200, y[:12] * 1e-200),
    ],
    ids=[
        "ten rows",
        "a repeat among four",
        "constant target",
        "constant features",
        "one outlier",
        "wide",
        "huge",
        "tiny",
    ],
)
def test_awkward_tables(features, target):
    table = Auto(random_state=0).fit(features, target).predict_table(features)
    assert np.isfinite(table).all(axis=None)
    assert (table["lower"] <= table["prediction"]).all()
    assert np.abs(table["prediction"] - target).mean() <= np.ptp(target) / 2 + 1e-9 * np.abs(target).max()


def test_too_few_rows_or_groups():
    with pytest.raises(InputError, match="at least 4 rows"):
        Auto().fit(X[:3], y[:3])
    with pytest.raises(InputError, match="at least 2 groups"):
        Auto().fit(X[:10], y[:10], groups=np.zeros(10))
