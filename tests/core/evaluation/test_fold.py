import sys
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import mean_absolute_error, mean_squared_error, r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pdl_core import PairwiseDifferenceRegressor
from pdl_core.data import DataSpec, TableEncoder, expand, load
from pdl_core.errors import InputError
from pdl_core.evaluation.fold import FoldTask, evaluate_fold
from pdl_core.evaluation.methods import default_methods, find_method
from pdl_core.evaluation.models import MODELS, Model
from pdl_core.evaluation.splits import Splitter

SMALL_FOREST = Model("ExtraTrees", {"n_estimators": 5})
SPLIT = Splitter().split(60, None, 0, 0)


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    (spec,) = expand(DataSpec("friedman1", rows=60))
    return load(spec, tmp_path_factory.mktemp("cache"))


def evaluate(dataset, model, *methods):
    return evaluate_fold(dataset, FoldTask(model, [find_method(name) for name in methods])).methods


def test_scores_match_scikit_learn(dataset):
    X, y = dataset.X, dataset.y
    for method, rows in (("plain", SPLIT.train), ("plain-full", SPLIT.full)):
        predicted = (
            make_pipeline(StandardScaler(), Ridge()).fit(X.iloc[rows], y[rows]).predict(X.iloc[SPLIT.test])
        )
        mae = mean_absolute_error(y[SPLIT.test], predicted)
        expected = {
            "mae": mae,
            "mae_std": mae / y.std(),
            "nmae": mae / (y.max() - y.min()),
            "mse": mean_squared_error(y[SPLIT.test], predicted),
            "r2": r2_score(y[SPLIT.test], predicted),
            "n_train": len(rows),
        }
        scores = evaluate(dataset, Model("Ridge"), method)[method].scores
        assert {name: scores[name] for name in expected} == pytest.approx(expected)


def test_a_weighted_method_matches_the_estimator_used_by_hand(dataset):
    X, y = TableEncoder().fit(dataset.X.iloc[SPLIT.train]).transform(dataset.X), dataset.y
    seed = FoldTask(SMALL_FOREST, []).seed
    model = PairwiseDifferenceRegressor(SMALL_FOREST.build(seed), random_state=seed)
    model.fit(X[SPLIT.train], y[SPLIT.train]).learn_anchor_weights(
        X[SPLIT.validation], y[SPLIT.validation], "L2"
    )
    ours = evaluate(dataset, SMALL_FOREST, "pdr-L2")["pdr-L2"]
    np.testing.assert_allclose(ours.arrays["predictions"], model.predict(X[SPLIT.test]), rtol=1e-5)


@pytest.mark.parametrize("model", [replace(SMALL_FOREST, grid={"max_depth": [2, 6]}), Model("DNNR")])
def test_test_rows_change_nothing_that_is_fitted(dataset, model):
    """Spoil every test row but one: the weights, the scales and that row's prediction must not move."""
    X = dataset.X.copy()
    X.iloc[::7, 0] = np.nan
    X["kind"] = np.where(np.arange(60) % 2, "odd", "even")
    spoilt_X, spoilt_y, spoilt = X.copy(), dataset.y.copy(), SPLIT.test[1:]
    spoilt_X.iloc[spoilt, :-1] = 1e4
    spoilt_X.iloc[spoilt, -1] = "unseen"
    spoilt_y[SPLIT.test] *= -1000
    methods = [*default_methods(), "pdr-L2-cv"] if model.entry.takes_pairs else ["plain", "plain-full"]
    before, after = (
        evaluate(replace(dataset, X=table.astype({"kind": "category"}), y=y), model, *methods)
        for table, y in ((X, dataset.y), (spoilt_X, spoilt_y))
    )
    for name in methods:
        assert before[name].error is None
        assert before[name].arrays["predictions"][0] == pytest.approx(
            after[name].arrays["predictions"][0], 1e-12
        )
        np.testing.assert_array_equal(before[name].arrays.get("weights"), after[name].arrays.get("weights"))
        assert (before[name].feature_scales, before[name].note) == (
            after[name].feature_scales,
            after[name].note,
        )
        assert before[name].scores["mae"] != after[name].scores["mae"]


def test_a_score_does_not_depend_on_the_other_methods(dataset):
    together = evaluate(dataset, SMALL_FOREST, *default_methods())
    for name in ("pdr", "pdr-KMeansClusterCenters", "pdr-full", "plain"):
        assert evaluate(dataset, SMALL_FOREST, name)[name].scores["mae"] == together[name].scores["mae"]


def test_a_grid_is_searched(dataset):
    searched = evaluate(dataset, Model("Ridge", grid={"alpha": [1e6, 1.0]}), "plain")["plain"]
    assert searched.note == "grid chose {'alpha': 1.0}"
    assert searched.scores["mae"] == evaluate(dataset, Model("Ridge"), "plain")["plain"].scores["mae"]


def test_a_method_that_raises_leaves_the_others(dataset):
    results = evaluate(dataset, Model("KNN", {"n_neighbors": 40}), "plain", "plain-full")
    assert "n_neighbors" in results["plain"].error
    assert results["plain-full"].error is None


def test_auto_has_intervals_and_dnnr_has_scales(dataset):
    auto = evaluate(dataset, Model("Auto"), "plain-full")["plain-full"]
    lower, upper, truth = auto.arrays["lower"], auto.arrays["upper"], dataset.y[SPLIT.test]
    assert auto.scores["coverage"] == np.mean((lower <= truth) & (truth <= upper))
    assert auto.scores["interval_width"] == pytest.approx(np.mean(upper - lower))
    assert list(evaluate(dataset, Model("DNNR"), "plain")["plain"].feature_scales) == list(dataset.X)


@pytest.mark.parametrize("name", [name for name in MODELS if name != "Auto"])
def test_every_model_in_the_table_runs(dataset, name):
    package = {"tabnet": "pytorch_tabnet"}.get(MODELS[name].extra, MODELS[name].extra)
    if package and not find_spec(package):
        pytest.skip(f"the optional extra {MODELS[name].extra} is not installed")
    result = evaluate(dataset, Model(name), "plain-full")["plain-full"]
    assert result.error is None
    assert result.scores["mae_std"] < 1.5


def test_a_missing_extra_is_named_with_its_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    with pytest.raises(InputError, match=r'pip install "\.\[lightgbm\]"'):
        Model("LightGBM").check()
