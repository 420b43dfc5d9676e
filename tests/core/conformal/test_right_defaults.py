"""Time, wild cells, codes, totals and names: the right result of each, with default settings."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor

from pdl_core import AutoDifferenceRegressor as Auto
from pdl_core import (
    ConformalRegressor,
    DNNRegressor,
    InputError,
    PairwiseDifferenceRegressor,
    load_model,
    save_model,
)
from pdl_core.conformal.replicates import find_replicates
from pdl_core.evaluation.search import ParameterSearch
from pdl_core.outliers import WildCellWarning

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def line(n, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(size=(n, 3)), columns=["a", "b", "c"])
    return X, 10 + 3 * X["a"] + rng.normal(0, 0.1, n)


def wrapped(estimator=None, **settings):
    return ConformalRegressor(estimator or LinearRegression(), 0, **settings)


def reloaded(model):
    return type(model).from_state(*model.get_state())


NEW, TRUTH = line(500, 1)


def test_with_times_the_errors_and_intervals_are_those_of_later_rows():
    found = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X, y = np.split(rng.normal(size=(260, 4)).cumsum(axis=0), [3], axis=1)
        order = rng.permutation(200)
        model = wrapped(KNeighborsRegressor()).fit(X[order], y[order, 0] + 99, times=order)
        assert all(order[train].max() < order[held].min() for train, held in model.cv_splits_)
        table, truth = model.predict_table(X[200:]), y[200:, 0] + 99
        ratio = model.cv_scores_["mae"].iloc[0] / np.abs(table["prediction"] - truth).mean()
        found.append([np.mean((table["lower"] <= truth) & (truth <= table["upper"])), np.log(ratio)])
    covered, log_ratio = np.mean(found, axis=0)
    assert covered > 0.85 and abs(log_ratio) < np.log(1.5)


def test_times_reach_an_estimator_that_takes_them():
    seen = []

    class Spy(Ridge):
        def fit(self, X, y, times=None):
            seen.append(times)
            return super().fit(X, y)

    wrapped(Spy()).fit(*line(12), times=pd.date_range("2020", periods=12)[::-1])
    assert seen[-1].tolist() == list(range(11, -1, -1)) and seen[0].max() == 8


def test_the_errors_interval_holds_the_error_on_new_rows():
    models = [wrapped(KNeighborsRegressor()).fit(*line(60, seed)) for seed in range(2, 32)]
    low, high = np.array([model.cv_interval_ for model in models]).T
    errors = [np.abs(model.predict(NEW) - TRUTH).mean() for model in models]
    assert np.mean((low < errors) & (errors < high)) > 0.85 and np.median(high / low) < 2


def test_repeated_folds_change_the_scores_and_no_prediction():
    X, y = line(40)
    once, repeated = (wrapped().fit(X, y, repeat_folds=choice) for choice in (False, True))
    pd.testing.assert_frame_equal(once.predict_table(NEW), repeated.predict_table(NEW))
    errors = [
        LinearRegression().fit(X.iloc[train], y[train]).predict(X.iloc[held]) - y[held]
        for train, held in repeated.cv_splits_
    ]
    assert len(errors) == 20 and reloaded(repeated).cv_interval_ == repeated.cv_interval_
    assert repeated.cv_scores_["mae"].iloc[0] == pytest.approx(pd.concat(errors).abs().mean())


@pytest.mark.parametrize("model", [Auto(random_state=0), wrapped(DNNRegressor())], ids=["Auto", "DNNR"])
def test_the_one_hit_of_a_screen_stays_and_is_named(model):
    X, y = line(30)[0].assign(sample=[f"S{i}" for i in range(30)]), np.random.default_rng(1).uniform(1, 6, 30)
    X.loc[7, ["a", "b", "c"]], y[7] = [0.85, 0.85, 0.5], 91.1
    with pytest.warns(WildCellWarning, match=r"Kept 1 row .* position 7 \(sample S7\): the target is 91.1"):
        model = reloaded(model.fit(X, y))
    nearest = model.explain(X[7:8]).iloc[0]
    assert nearest[["anchor", "row", "target"]].tolist() == [7, "position 7 (sample S7)", 91.1]
    assert model.predict(X).max() < 12 and model.cv_scores_["mae"].iloc[0] < 2
    assert model.suggest(n=3)["p_better"].max() < 0.01


@pytest.mark.parametrize("column", ["a", "y"])
def test_a_typing_error_is_bounded_dropped_or_believed(column):
    X, y = line(60)
    table = X.assign(y=y)
    table.loc[3, column] = 99999
    models = [wrapped(drop_wild=how).fit(table[X.columns], table["y"]) for how in ("auto", True, False)]
    bounded, dropped, believed = (np.abs(model.predict(NEW) - TRUTH).mean() for model in models)
    assert bounded != dropped and bounded < 1.1 * dropped < believed / 5
    assert [reloaded(model).fitted_.training.kept[3] for model in models] == [True, False, True]
    assert [model.outliers_[0].row for model in models] == [3] * 3
    pd.testing.assert_frame_equal(models[0].cv_scores_, models[1].cv_scores_)


@pytest.mark.parametrize("model", [wrapped(), DNNRegressor(random_state=0)], ids=["wrapped", "DNNR"])
def test_a_repeated_code_is_a_missing_value(model):
    X, y = line(100)
    X.loc[:19, "b"], y[85:] = -999, 9999
    with pytest.warns(WildCellWarning, match=r"-999 in 'b', 9999 in the target \(15 rows"):
        state = model.fit(X, y).get_state()
    model = model.from_state(*state) if isinstance(state, tuple) else model.from_state(state)
    assert np.abs(model.predict(NEW.assign(b=-999)) - TRUTH).mean() < 0.12


def test_auto_aims_at_the_mean_where_the_median_would_bias_the_total():
    rng = np.random.default_rng(3)
    X = rng.normal(size=(3000, 2))
    y = np.where(rng.random(3000) < 0.3, np.exp(5 + 0.5 * X[:, 0] + rng.normal(0, 0.3, 3000)), 0)
    chosen, median = (
        Auto(random_state=0, loss=loss).fit(X[:120], y[:120]) for loss in ("auto", "absolute_error")
    )
    assert (reloaded(chosen).loss_, median.loss_) == ("squared_error", "absolute_error")
    assert reloaded(chosen).predict(X).mean() == pytest.approx(y[:120].mean(), rel=0.15)
    assert median.predict(X).mean() < 0.7 * y[:120].mean()
    with pytest.raises(InputError, match="did you mean 'squared_error'"):
        Auto(loss="squared").fit(X[:9], y[:9])


def test_the_floor_and_clipping_move_no_prediction_without_a_flag():
    X, y = line(60)
    rows = NEW.assign(a=np.linspace(-0.15, 1.15, len(NEW)))
    floored, free = (
        wrapped(limits=how).fit(X, y - y.min()).predict_table(rows, flags=True) for how in ("auto", None)
    )
    assert 0 < (free["prediction"] < 0).sum() == floored["flag"].str.contains("limit, 0").sum()
    clipped = (
        wrapped(DNNRegressor(3, 20, ridge=0, scaling=None))
        .fit(X, 3 * X["a"] + 9)
        .predict_table(rows, flags=True)
    )
    moved = (clipped["prediction"] - 3 * rows["a"] - 9).abs() > 0.03
    assert moved.any() and clipped["flag"][moved].str.contains("capped").all()
    dnnr = DNNRegressor(random_state=0).fit(X, 3 * X["a"])
    with pytest.warns(UserWarning, match="Clipping held back DNNR's prediction in 1 of 2 rows"):
        dnnr.predict(X[:2].assign(a=[0.5, 2]))
    with warnings.catch_warnings(action="error"):
        dnnr.predict(X)


@pytest.mark.parametrize("levels", [["u", "v"] * 20, ["u"] * 35 + [*"vwxyz"]], ids=["common", "rare"])
def test_a_new_level_widens_the_interval_though_its_column_is_useless(levels):
    X, y = line(40)
    rows = X[:3].assign(a=0.5, b=0.5, c=0.5, lot=["u", "new", None])
    table = wrapped(Ridge()).fit(X.assign(lot=levels), y).predict_table(rows, flags=True)
    widths = table["upper"] - table["lower"]
    assert widths[1] > 1.2 * widths[0] and "never saw" in table["flag"][1] and "empty" in table["flag"][2]


def test_a_wrapped_model_flags_an_unseen_combination():
    x = np.linspace(0, 1, 40)
    table = wrapped().fit(np.c_[x, x**2], x + 1).predict_table([[0.5, 0.25], [0.05, 0.95]], flags=True)
    assert table["flag"].tolist() == ["", "far from every training row"]


def test_a_wrapped_model_explains_in_the_targets_units_and_the_given_positions():
    X, y = line(30)
    y[0] = 1e6
    pairs = PairwiseDifferenceRegressor(ExtraTreesRegressor(5))
    model = wrapped(pairs, target_scaling="standard", drop_wild=True).fit(X, y)
    table = model.explain(NEW[:1])
    assert (
        sorted(table["anchor"]) == list(range(1, 30))
        and (table["target"] == y.to_numpy()[table["anchor"]]).all()
    )
    assert table["weight"] @ table["prediction"] == pytest.approx(model.predict(NEW[:1])[0])
    with pytest.raises(InputError, match="no anchors"):
        wrapped().fit(X, y).explain(X)


@pytest.mark.parametrize("model", [wrapped(), DNNRegressor(random_state=0)], ids=["wrapped", "DNNR"])
def test_sparse_input_works_and_a_reordered_target_is_refused(model):
    X, y = line(30)
    assert model.fit(sparse.csr_array(X), y).score(sparse.csr_array(NEW), TRUTH) > 0.9
    with pytest.raises(InputError, match="another order"):
        model.fit(X, y.sort_values())


def test_dnnr_names_a_column_of_text():
    with pytest.raises(InputError, match="column 'metal' holds 'Pd'"):
        DNNRegressor().fit(NEW.assign(metal="Pd"), TRUTH)


def test_a_bad_smiles_is_flagged_and_left_empty():
    pytest.importorskip("rdkit")
    X = pd.DataFrame({"smiles": ["c1ccccc1" + "C" * n + tail for n in range(6) for tail in "ON"]})
    model, rows = wrapped(Ridge()).fit(X, np.arange(12.0)), pd.DataFrame({"smiles": ["c1ccccc1CO", "C1CC("]})
    table = model.predict_table(rows, flags=True)
    assert table.isna().sum(axis=1).tolist() == [0, 3] and "C1CC(" in table["flag"][1]
    assert model.predict_difference(X[:1], rows).isna().sum(axis=1).tolist() == [0, 4]


def test_pending_rows_are_saved_and_repeats_are_found_in_a_raw_table():
    X, y = line(30)
    model = reloaded(wrapped().fit(X, y, pending=NEW[:2]))
    np.testing.assert_allclose(model.fitted_.training.pending, model.encoder_.transform(NEW[:2]))
    assert find_replicates(pd.concat([X, X])).groups.tolist() == [*range(30)] * 2


def test_repeated_folds_change_neither_the_model_nor_the_reported_choice():
    X, y = line(30)
    y = y.where(y.index != 4, 900.0)
    search = ParameterSearch({"n_neighbors": [1, 2, 3, 4, 5, 6, 7]})
    for rows in (slice(None), slice(5, None)):  # with the wild row and without it
        once, often = (
            wrapped(KNeighborsRegressor(), search=search).fit(X[rows], y[rows], repeat_folds=repeat)
            for repeat in (False, True)
        )
        assert often.best_params_ == {"n_neighbors": often.estimator_.n_neighbors}
        assert np.array_equal(once.predict(X), often.predict(X))


def test_a_few_large_groups_are_all_held_out():
    X, y = line(8000)
    assert len(wrapped().fit(X, y, groups=np.arange(8000) % 5).cv_splits_) == 5
    assert len(wrapped().fit(X, y, groups=np.arange(8000) % 500).cv_splits_) == 1


def test_a_missing_group_is_refused():
    with pytest.raises(InputError, match="position 2 is missing"):
        wrapped().fit(*line(20), groups=["a", "b", None, "c"] * 5)


def test_a_finished_row_with_a_wild_cell_is_not_suggested_again():
    X, y = line(40)
    X.loc[7, "a"] = 500.0
    model = wrapped().fit(X, y)
    assert [cell.row for cell in model.outliers_] == [7]
    assert list(model.suggest(pd.concat([X, NEW.iloc[[100]]]), n=3, maximize=True).index) == [100]


def test_an_empty_cell_is_flagged_in_a_column_of_many_levels():
    X, y = line(400)
    model = wrapped().fit(X.assign(site=[f"site {k % 40}" for k in range(400)]), y)
    flags = model.predict_table(X[:2].assign(site=["site 39", None]), flags=True)["flag"]
    assert ["site is empty" in flag for flag in flags] == [False, True]


def test_a_wild_date_is_shown_as_a_date(tmp_path):
    X, y = line(30)
    days = pd.date_range("2024-03-01", periods=29).append(pd.to_datetime(["1924-03-07"]))
    with pytest.warns(
        WildCellWarning, match="1924-03-07 where the others lie between 2024-03-01 and 2024-03-29"
    ):
        model = wrapped().fit(X.assign(day=days), y)
    save_model(model, tmp_path / "model.pdl")
    assert "is 1924-03-07 where" in load_model(tmp_path / "model.pdl").wild_cells_[0].reason
