import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.ensemble import (
    BaggingRegressor,
    ExtraTreesRegressor,
    GradientBoostingRegressor,
    HistGradientBoostingRegressor,
    RandomForestRegressor,
)
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeRegressor, ExtraTreeRegressor

from pdl_core.errors import InputError
from pdl_core.trees import NativePairModel, unsupported_reason

X = np.arange(12.0).reshape(6, 2)


class MyTree(DecisionTreeRegressor):
    pass


@pytest.mark.parametrize(
    "estimator",
    [
        BaggingRegressor(n_jobs=2, random_state=np.random.RandomState(0)),
        DecisionTreeRegressor(ccp_alpha=0),
        ExtraTreeRegressor(max_depth=np.int64(10**12), min_samples_leaf=10**30),
        ExtraTreesRegressor(verbose=1),
        GradientBoostingRegressor(criterion="friedman_mse"),
        HistGradientBoostingRegressor(),
        RandomForestRegressor(max_features=99),
    ],
    ids=lambda e: type(e).__name__,
)
def test_the_seven_learners_are_supported(estimator):
    assert unsupported_reason(estimator, X) is None
    assert np.isfinite(NativePairModel(estimator).fit_differences(X, X[:, 0], X)).all()


@pytest.mark.parametrize(
    ("estimator", "named"),
    [
        (Ridge(), "Ridge"),
        (MyTree(), "MyTree"),
        (DecisionTreeRegressor(criterion="absolute_error"), "criterion"),
        (DecisionTreeRegressor(monotonic_cst=np.zeros(6)), "monotonic_cst"),
        (ExtraTreesRegressor(max_leaf_nodes=5), "max_leaf_nodes"),
        (RandomForestRegressor(ccp_alpha=0.1), "ccp_alpha"),
        (RandomForestRegressor(oob_score=True), "oob_score"),
        (BaggingRegressor(Ridge()), "Ridge"),
        (BaggingRegressor(DecisionTreeRegressor(min_impurity_decrease=1)), "min_impurity_decrease"),
        (BaggingRegressor(bootstrap_features=True), "bootstrap_features"),
        (GradientBoostingRegressor(loss="huber"), "loss"),
        (GradientBoostingRegressor(n_iter_no_change=3), "n_iter_no_change"),
        (HistGradientBoostingRegressor(scoring="r2"), "scoring"),
        (HistGradientBoostingRegressor(max_leaf_nodes=None), "max_leaf_nodes"),
    ],
)
def test_anything_else_is_refused_by_name(estimator, named):
    assert named in unsupported_reason(estimator, X)
    with pytest.raises(InputError, match=named):
        NativePairModel(estimator).fit(X, X[:, 0])


@pytest.mark.parametrize(
    ("data", "named"),
    [
        ([[1.0, np.nan]], "NaN"),
        ([[-np.inf]], "infinity"),
        ([["a"]], "numeric"),
        (sparse.csr_array(X), "sparse"),
    ],
)
def test_unsupported_data_is_named(data, named):
    assert named in unsupported_reason(ExtraTreesRegressor(), data)


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (DecisionTreeRegressor, "max_depth", 0),
        (DecisionTreeRegressor, "max_depth", 2.5),
        (DecisionTreeRegressor, "min_samples_split", 1),
        (DecisionTreeRegressor, "min_samples_leaf", 1.0),
        (DecisionTreeRegressor, "max_features", "auto"),
        (DecisionTreeRegressor, "splitter", "worst"),
        (ExtraTreesRegressor, "n_estimators", 0),
        (ExtraTreesRegressor, "max_samples", 0.5),
        (RandomForestRegressor, "bootstrap", "yes"),
        (BaggingRegressor, "max_features", 7),
        (GradientBoostingRegressor, "learning_rate", float("nan")),
        (GradientBoostingRegressor, "subsample", 0),
        (HistGradientBoostingRegressor, "max_bins", 256),
        (HistGradientBoostingRegressor, "l2_regularization", -1),
    ],
)
def test_values_that_scikit_learn_refuses_are_refused(kind, name, value):
    estimator = kind(**{name: value})
    with pytest.raises(ValueError):
        clone(estimator).fit(np.tile(X, 3), X[:, 0])
    with pytest.raises(InputError, match=name):
        NativePairModel(estimator).fit(X, X[:, 0])
