"""Replicates, typing errors, limits and unusual rows."""

import warnings

import numpy as np
import pandas as pd
import pytest

from pdl_core import AutoDifferenceRegressor as Auto
from pdl_core import InputError
from pdl_core.conformal.flags import UnusualRowsWarning
from pdl_core.conformal.replicates import Replicates
from pdl_core.outliers import WildCellWarning

pytestmark = pytest.mark.filterwarnings("ignore::pdl_core.data.InputNotice")


def recipes(n, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {"a": rng.uniform(0, 10, n), "pct": rng.uniform(5, 95, n), "oven": rng.choice([*"uv"], n)}
    )
    return X, (3 * X["a"] + X["pct"] / 20 + rng.normal(0, 0.1, n)).to_numpy()


X, y = recipes(50, 0)
NEW, TRUTH = recipes(200, 1)


@pytest.fixture(scope="module")
def model():
    return Auto(random_state=0).fit(X, y)


def reloaded(model):
    return Auto.from_state(*model.get_state())


def test_repeats_are_held_out_together_unless_told_otherwise():
    rng = np.random.default_rng(0)
    rows = np.repeat(np.arange(15), 3)
    features, target = rng.normal(size=(15, 3))[rows], rng.normal(size=15)[rows] + rng.normal(0, 0.1, 45)
    honest, apart = (Auto(random_state=0, replicates=how).fit(features, target) for how in ("auto", "apart"))
    assert honest.cv_scores_.loc["auto", "r2"] < 0.3 < 0.6 < apart.cv_scores_.loc["auto", "r2"]
    assert "15 distinct recipes. Repeats were held out together" in reloaded(honest).notices_[0]
    assert reloaded(honest).noise_floor_ == pytest.approx(0.1 * np.sqrt(2 / np.pi), rel=0.3)


@pytest.mark.parametrize("size", [2, 5])
def test_the_noise_floor_is_the_mean_absolute_noise(size):
    rows = np.repeat(np.arange(3000), size)
    target = rows + np.random.default_rng(0).normal(size=len(rows))
    assert Replicates(rows, True).noise(target) == pytest.approx(np.sqrt(2 / np.pi), rel=0.03)


@pytest.mark.parametrize(
    ("tested", "repeats", "numbers", "together"),
    [
        (24, 2, False, False),
        (12, 3, False, True),
        (24, 3, True, True),
        (24, 8, True, False),
        (6, 3, True, False),
    ],
    ids=["every combination", "half of them", "a factorial in triplicate", "coded categories", "six recipes"],
)
def test_repeats_stay_apart_where_a_new_row_is_a_repeat_too(tested, repeats, numbers, together):
    cells = np.repeat(np.random.default_rng(0).permutation(24)[:tested], repeats)
    if numbers:
        table, sources = np.column_stack([cells % 4, cells // 4]).astype(float), ["a", "b"]
    else:
        table, sources = np.hstack([np.eye(4)[cells % 4], np.eye(6)[cells // 4]]), [*"aaaabbbbbb"]
    assert Replicates.find(table, sources, 2 * numbers, "auto").together == together
    assert Replicates.find(table, sources, 2 * numbers, "together").together


def test_a_value_between_repeated_ones_has_a_sane_interval():
    dose = np.repeat([1.0, 2, 3, 4], 20)[:, None]
    model = Auto(random_state=0).fit(dose, dose[:, 0] + np.random.default_rng(0).normal(0, 0.1, 80))
    lower, upper = model.predict_interval([[2.5]])[0]
    assert 1.5 < lower < 2.5 < upper < 3.5


@pytest.mark.parametrize("column", ["a", "target"])
def test_a_typing_error_is_named_and_does_no_harm(model, column):
    table = X.assign(target=y)
    table.loc[4, column] = -1e30
    with pytest.warns(WildCellWarning, match=rf"line 6: .*{column}.* is -1e\+30"):
        typed = Auto(random_state=0).fit(
            table[X.columns], table["target"], name_row=lambda i: f"line {i + 2}"
        )
    typed = reloaded(typed)
    clean, harmed = (np.median(np.abs(one.predict(NEW) - TRUTH)) for one in (model, typed))
    assert harmed < 1.3 * clean
    assert (typed.limits_[0], [cell.row for cell in typed.wild_cells_]) == (0, [4])
    assert typed.explain(X[5:9]).groupby("query")["anchor"].first().tolist() == [5, 6, 7, 8]
    held_out = typed.held_out_table()
    assert held_out.index.tolist() == [row for row in range(50) if row != 4]
    np.testing.assert_array_equal(held_out["prediction"], np.delete(typed.cv_predictions_, 4))
    assert (
        0.85
        < pd.Series(np.delete(y, 4), held_out.index).between(held_out["lower"], held_out["upper"]).mean()
        < 1
    )


def test_limits_are_kept_declared_and_lifted(model):
    below, above = X[:1].assign(a=-2.0, pct=10.0), X[:1].assign(a=12.0)
    table = model.predict_table(below, flags=True).iloc[0]
    assert table["lower"] == table["prediction"] == 0 < table["upper"]
    assert "capped at the target's limit, 0" in table["flag"]
    assert model.fitted_.estimate(model.encoder_.parse(below))[0].chance_above(-1e-9) == 1
    declared = reloaded(Auto(random_state=0, limits=(None, 35)).fit(X[:20], y[:20]))
    assert declared.predict_interval(above)[0, 1] == 35
    assert declared.predict(below) < 0
    assert (declared.limits, declared.limits_) == ((None, 35), (-np.inf, 35))
    assert Auto(random_state=0, limits=None).fit(X[:12], y[:12]).predict(below) < 0


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"limits": (0, 5)}, "at position 0, outside the limits 0 to 5"),
        ({"limits": (5, 0)}, "below the upper"),
        ({"limits": (np.nan, 1)}, "below the upper"),
        ({"limits": "09"}, "limits must be"),
        ({"limits": 0}, "limits must be"),
        ({"replicates": "togeter"}, "did you mean 'together'"),
    ],
)
def test_bad_settings_are_refused(parameters, message):
    with pytest.raises(InputError, match=message):
        Auto(**parameters).fit(X, y)


def test_ordinary_rows_are_not_flagged(model):
    assert list(model.predict_table(NEW)) == ["prediction", "lower", "upper"]
    assert (model.predict_table(NEW, flags=True)["flag"] != "").mean() < 0.05
    with warnings.catch_warnings(action="error"):
        model.predict(X)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"pct": 4500.0}, "pct is 4500, and ran from"),
        ({"pct": 0.45}, "pct is 0.45, perhaps a fraction"),
        ({"a": 1000.0}, "capped: the trend"),
        ({"a": np.nan}, "a is missing"),
        ({"oven": "w"}, "oven is a level"),
    ],
)
def test_an_unusual_row_is_counted_and_has_its_reason(model, change, reason):
    rows = pd.concat([X[:2], X[2:3].assign(**change)])
    with pytest.warns(UnusualRowsWarning, match="Of 3 rows, 1 is unlike the training rows"):
        flags = reloaded(model).predict_table(rows, flags=True)["flag"]
    assert flags[0] == flags[1] == ""
    assert reason in flags[2]


def test_an_unknown_cell_widens_the_interval_by_what_its_column_explains():
    shift = 10 * (X["oven"] == "u")
    model = Auto(random_state=0).fit(X, y + shift)
    for change in ({"a": np.nan}, {"oven": "w"}):
        table, truth = model.predict_table(NEW.assign(**change)), TRUTH + 10 * (NEW["oven"] == "u")
        assert truth.between(table["lower"], table["upper"]).mean() > 0.8


def test_an_unseen_combination_of_seen_values_is_flagged():
    line = np.linspace(0, 1, 40)
    model = Auto(random_state=0).fit(np.column_stack([line, line**2]), line)
    flags = model.predict_table([[0.5, 0.25], [0.05, 0.95]], flags=True)["flag"]
    assert flags.tolist() == ["", "far from every training row"]


def test_intervals_grow_with_the_distance_and_hold_a_line_that_goes_on(model):
    rows = pd.DataFrame({"a": [9.0, 15, 30, 50, 1000], "pct": 50.0, "oven": "u"})
    lower, upper = model.predict_interval(rows).T
    assert (np.diff(upper - lower) > 0).all()
    assert (lower <= 3 * rows["a"] + 2.5).all()
    assert (upper >= 3 * rows["a"] + 2.5).all()


def test_progress_is_reported_to_the_end():
    steps = []
    model = Auto(2, 0).fit(X[:10], y[:10], progress=lambda *step: steps.append(step))
    assert steps == [(done + 1, len(steps)) for done in range(len(steps))]
    model.predict_table(X, 0.5, progress=lambda *step: steps.append(step))
    assert steps[-1] == (50, 50)
