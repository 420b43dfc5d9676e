import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

from pdl_core import AutoDifferenceRegressor, ConformalRegressor, InputError, load_model, save_model
from pdl_core.data import InputNotice
from pdl_core.decisions.suggestion import best_so_far

pytestmark = pytest.mark.filterwarnings("ignore::pdl_core.data.InputNotice")


def truth(rows):
    return 10 - 20 * (rows["a"] - 0.7) ** 2 - 10 * (rows["b"] - 0.3) ** 2 + 2 * (rows["metal"] == "Pd")


def recipes(n, seed):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(rng.uniform(size=(n, 2)).round(3), columns=["a", "b"])
    return rows.assign(metal=rng.choice(["Cu", "Ni", "Pd"], n))


DONE, POOL = recipes(40, 0), recipes(600, 1).set_axis([f"c{i}" for i in range(600)])


@pytest.fixture(scope="module")
def model():
    noise = np.random.default_rng(2).normal(0, 0.2, len(DONE))
    return AutoDifferenceRegressor(random_state=0).fit(DONE, truth(DONE) + noise)


@pytest.mark.parametrize("maximize", [True, False])
def test_the_batch_is_among_the_truly_best_and_comes_best_first(model, maximize):
    chosen = model.suggest(POOL, maximize=maximize)
    pd.testing.assert_frame_equal(chosen[list(POOL)], POOL.loc[chosen.index])
    assert truth(POOL).rank(ascending=not maximize, pct=True)[chosen.index].max() < 0.1
    assert chosen["prediction"].tolist() == sorted(chosen["prediction"], reverse=maximize)
    pd.testing.assert_frame_equal(chosen[["prediction", "lower", "upper"]], model.predict_table(chosen))


def test_the_chance_agrees_with_the_interval(model):
    best = model.fitted_.training.y.max()
    chosen = model.suggest(POOL, n=300, coverage=0.8)
    assert chosen["p_better"][chosen["upper"] < best].max() < 0.13
    assert chosen["p_better"][chosen["upper"] > best].min() > 0.07
    assert ((chosen["prediction"] > best) == (chosen["p_better"] > 0.5)).all()


def test_no_finished_experiment_and_no_copy_is_suggested(model):
    peak = pd.DataFrame({"a": 0.7 + np.arange(20) / 1e4, "b": 0.3, "metal": "Pd"})
    chosen = model.suggest(pd.concat([DONE, peak, peak, POOL], ignore_index=True))
    assert chosen.index.min() >= len(DONE)
    assert (chosen.index < len(DONE) + 40).sum() <= 1


def test_too_few_new_candidates(model):
    with pytest.warns(InputNotice, match="Only 2 experiments of the 5"):
        assert list(model.suggest(pd.concat([DONE, POOL[:2], POOL[:2]])).index.sort_values()) == ["c0", "c1"]
    with pytest.raises(InputError, match="repeats a finished experiment"):
        model.suggest(DONE.assign(metal=DONE["metal"].str.upper()))


@pytest.mark.parametrize("bad", [{"n": 0}, {"n": 2.5}, {"n": 10**6}, {"maximize": "min"}, {"coverage": 90}])
def test_a_bad_request_is_named(model, bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        model.suggest(POOL, **bad)


def test_a_loaded_model_and_an_array_give_the_same_batch(model, tmp_path):
    save_model(model, tmp_path / "m.pdl")
    chosen = model.suggest(POOL)
    pd.testing.assert_frame_equal(load_model(tmp_path / "m.pdl").suggest(POOL), chosen)
    assert list(POOL.index[model.suggest(POOL.to_numpy()).index]) == list(chosen.index)


@pytest.mark.parametrize("seed", range(3))
def test_an_optimum_among_the_small_values_of_a_wide_column_is_found(seed):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame({"dose": 10 ** rng.uniform(-4, 2, 340), "heat": rng.uniform(20, 80, 340).round()})
    y = -((np.log10(rows["dose"]) + 2.5) ** 2) + rows["heat"] / 60 + rng.normal(0, 0.1, 340)
    model = AutoDifferenceRegressor(random_state=0).fit(rows[:40], y[:40])
    for chosen in (model.suggest(rows[40:], 3), model.suggest(n=3)):
        assert np.log10(chosen["dose"]).between(-4, -1).all()
        assert abs(np.log10(chosen["dose"]) + 2.5).min() < 0.5


@pytest.mark.parametrize(("seed", "sign"), [(0, 1), (1, -1)])
def test_a_screens_one_hit_is_the_best_result_and_suggestions_lie_near_it(seed, sign):
    rng = np.random.default_rng(seed)
    rows, y = recipes(30, seed).assign(c=rng.random(30).round(2)), rng.uniform(1, 6, 30)
    rows.loc[7], y[7] = [0.2, 0.8, "Ni", 0.5], 80
    model = AutoDifferenceRegressor(random_state=0).fit(rows, sign * y)
    assert best_so_far(model.fitted_, sign > 0) == sign * 80
    for candidates in (None, POOL.assign(c=rng.random(600))):
        chosen = model.suggest(candidates, maximize=sign > 0)
        assert (chosen[["a", "b", "c"]] - [0.2, 0.8, 0.5]).abs().max(axis=None) < 0.35
        assert set(chosen["metal"]) == {"Ni"} and chosen["p_better"].max() < 0.5


def test_rows_that_await_their_result_are_not_suggested_again_unless_there_are_no_others(model, tmp_path):
    pending = pd.concat([model.suggest(POOL), model.suggest()])[list(POOL)]
    waiting = AutoDifferenceRegressor(random_state=0).fit(DONE, model.fitted_.training.y, pending=pending)
    save_model(waiting, tmp_path / "m.pdl")
    for candidates in (POOL, None):
        chosen = load_model(tmp_path / "m.pdl").suggest(candidates)
        assert len(chosen) == 5 and chosen.merge(pending).empty
    with pytest.warns(InputNotice, match="without a result"):
        assert len(waiting.suggest(pd.concat([DONE, pending]), 3).merge(pending)) == 3


def test_an_error_names_no_flag(model):
    for bad in ({"vary": {"a": (2, 1)}}, {"fix": {"a": "much"}}, {"fix": {"a": None}}):
        with pytest.raises(InputError, match="'a'") as error:
            model.suggest(**bad)
        assert "--" not in str(error.value)


def test_a_table_of_levels_alone_is_searched():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({name: rng.choice([f"{name}{n}" for n in "xyz"], 15) for name in "abc"})
    chosen = ConformalRegressor(Ridge(), 0).fit(rows, (rows == rows.iloc[0]).sum(axis=1)).suggest()
    assert len(chosen) == 5 and chosen.merge(rows).empty


def test_recipes_keep_their_total_and_ingredient_count_beside_dates_and_gaps():
    rng, amounts = np.random.default_rng(1), np.zeros((30, 5))
    for row, share in zip(amounts, rng.uniform(0.1, 0.9, 30).round(2), strict=True):
        row[rng.choice(5, 2, replace=False)] = share, round(1 - share, 2)
    rows = pd.DataFrame(amounts).add_prefix("s")
    rows = rows.assign(day=pd.date_range("2024-01-01", periods=30), heat=[np.nan, *rng.integers(20, 90, 29)])
    chosen = (
        ConformalRegressor(Ridge(), 0).fit(rows, np.sqrt(amounts).sum(axis=1) + amounts[:, 0]).suggest(n=20)
    )
    assert ((chosen.iloc[:, :5] > 0).sum(axis=1) == 2).all() and set(chosen["day"]) == {rows["day"].max()}
    np.testing.assert_allclose(chosen.iloc[:, :5].sum(axis=1), 1)
