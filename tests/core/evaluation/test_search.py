from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score

from pdl_conf import load_config
from pdl_core import PairwiseDifferenceRegressor
from pdl_core.data import Dataset
from pdl_core.errors import InputError
from pdl_core.evaluation.cost import FoldShape, fold_seconds, fold_trials
from pdl_core.evaluation.fold import FoldTask
from pdl_core.evaluation.methods import find_method
from pdl_core.evaluation.models import MODELS, Model
from pdl_core.evaluation.search import ParameterSearch, Range
from pdl_core.evaluation.splits import Splitter

ALPHAS = {"alpha": Range(0.01, 1000.0, log=True)}


class SpyRidge(RegressorMixin, BaseEstimator):
    """Notes the alpha and the targets of every fit, and the number of rows that it then predicts."""

    fits: ClassVar[list] = []

    def __init__(self, alpha=1.0):
        self.alpha = alpha

    def fit(self, X, y):
        self.fits.append((self.alpha, y))
        self.ridge_ = Ridge(self.alpha).fit(X, y)
        return self

    def predict(self, X):
        return self.ridge_.predict(X)


def table(n=60, **splitting):
    rng = np.random.default_rng(1)
    X = pd.DataFrame(rng.normal(size=(n, 8)), columns=list("abcdefgh"))
    return Dataset("t", X, X["a"].to_numpy() + rng.standard_t(2, n), **splitting)


def evaluate(dataset, model, method="plain-full"):
    SpyRidge.fits.clear()
    task = FoldTask(model, [find_method(method)], Splitter(folds=3), fold=1)
    result = task.evaluate(dataset).methods[method]
    assert result.error is None
    return task, task.splitter.rows(dataset, 0, 1), result


def standardised(dataset, split):
    X = dataset.X.to_numpy()
    return (X - X[split.full].mean(axis=0)) / X[split.full].std(axis=0)


@pytest.mark.parametrize("loss", ["absolute_error", "squared_error"])
def test_a_tuned_fold_equals_nested_cross_validation_by_hand(loss):
    dataset, model = table(), Model(f"{__name__}:SpyRidge", trials=12, space=ALPHAS, loss=loss)
    task, split, result = evaluate(dataset, model)
    X, y = standardised(dataset, split), dataset.y
    assert len(SpyRidge.fits) == 12 * 3 + 1
    assert not any(np.isin(targets, y[split.test]).any() for _, targets in SpyRidge.fits)

    tried, folds = (
        [alpha for alpha, _ in SpyRidge.fits[:-1:3]],
        KFold(3, shuffle=True, random_state=task.seed),
    )
    scores = [
        cross_val_score(
            Ridge(alpha), X[split.full], y[split.full], cv=folds, scoring=f"neg_mean_{loss}"
        ).mean()
        for alpha in tried
    ]
    best = tried[np.argmax(scores)]
    by_hand = Ridge(best).fit(X[split.full], y[split.full]).predict(X[split.test])
    assert (tried[0], len(set(tried)), result.params) == (1.0, 12, {"alpha": best})
    assert result.scores["mae"] == pytest.approx(np.abs(by_hand - y[split.test]).mean(), rel=1e-9)


def test_test_rows_do_not_sway_the_choice():
    dataset, model = table(), Model("SVR", trials=12)
    _, split, result = evaluate(dataset, model)
    dataset.y[split.test] += 100
    dataset.X.iloc[split.test] *= 3
    assert evaluate(dataset, model)[2].params == result.params != {}


def test_inner_folds_follow_groups_and_time():
    model, order = (
        Model(f"{__name__}:SpyRidge", grid={"alpha": [1, 2]}),
        np.random.default_rng(0).permutation(60),
    )
    dataset = table(groups=order // 4)
    evaluate(dataset, model)
    for _, targets in SpyRidge.fits:
        assert set(np.bincount(dataset.groups[np.isin(dataset.y, targets)])) <= {0, 4}
    dataset = table(times=order.astype(float))
    evaluate(dataset, model)
    for _, targets in SpyRidge.fits:
        assert sorted(order[np.isin(dataset.y, targets)]) == list(range(len(targets)))


def test_a_grid_under_pdr_chooses_as_scikit_learn_does():
    dataset, alphas = table(), [1, 300, 3000, 1e5]
    task, split, result = evaluate(dataset, Model("Ridge", grid={"alpha": alphas}), "pdr-full")
    search = GridSearchCV(
        PairwiseDifferenceRegressor(Ridge()),
        {"estimator__alpha": alphas},
        scoring="neg_mean_absolute_error",
        cv=KFold(3, shuffle=True, random_state=task.seed),
    ).fit(standardised(dataset, split)[split.full], dataset.y[split.full])
    assert result.params == {"alpha": search.best_params_["estimator__alpha"]}


def test_a_trial_that_raises_is_passed_over_unless_all_do():
    X, y = table().X.to_numpy(), table().y
    assert ParameterSearch({"alpha": [-1, 2]}).tune(Ridge(), X, y, 0) == {"alpha": 2}
    with pytest.raises(InputError, match=r"no trial .* 'alpha' parameter"):
        ParameterSearch({"alpha": Range(-2.0, -1.0)}, 12).tune(Ridge(), X, y, 0)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("name", [name for name, entry in MODELS.items() if not entry.extra])
def test_a_ready_made_space_holds_only_usable_values(name):
    model, dataset = Model(name), table(60)
    assert model.entry.description
    for end in (0, -1):
        point = {
            key: (values.low, values.high)[end] if isinstance(values, Range) else values[end]
            for key, values in model.entry.space.items()
        }
        estimator = model.build().set_params(
            **point | dict.fromkeys({"n_estimators", "max_iter"} & {*point}, 2)
        )
        if name != "Auto":
            assert np.isfinite(estimator.fit(dataset.X, dataset.y).predict(dataset.X)).all()


def test_the_gaussian_process_finds_the_one_feature_that_matters():
    X = np.random.default_rng(0).normal(size=(160, 6))
    y = 500 + 40 * np.sin(2 * X[:, 0])
    predicted = Model("GaussianProcess").build().fit(X[:120], y[:120]).predict(X[120:])
    assert np.abs(predicted - y[120:]).mean() < 0.02 * y.std()


def test_the_config_decides_space_loss_and_cost(tmp_path):
    (tmp_path / "c.yaml").write_text(
        "data: [friedman1]\nmethods: [plain, pdr, pdr-L2]\nanalysis: {metric: r2}\nmodels:\n- Auto\n"
        "- {name: SVR, params: {C: 3}, tune: {trials: 7}}\n"
        "- {name: Ridge, tune: {space: {alpha: {low: 0, high: 1}, solver: [svd, lsqr]}}}"
    )
    config = load_config(tmp_path / "c.yaml")
    auto, svr, ridge = map(config.model_of, config.models)
    assert auto.build().loss == svr.search.loss == "squared_error"
    assert set(svr.search.space) == {"gamma", "epsilon"}
    assert not ridge.search.space["alpha"].whole
    methods, shape = config.methods_of(config.models[1]), FoldShape(70, 100, 25, 10)
    assert fold_trials(FoldTask(svr, methods)) == 2 * 7
    assert fold_seconds(FoldTask(svr, methods), shape) > 5 * fold_seconds(
        FoldTask(Model("SVR"), methods), shape
    )


def test_svr_by_its_path_keeps_its_raw_target():
    assert Model("SVR").entry.standardise_target
    assert not Model("sklearn.svm:SVR").entry.standardise_target
