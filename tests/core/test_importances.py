import numpy as np
from sklearn.datasets import make_friedman1
from sklearn.ensemble import ExtraTreesRegressor

from pdl_core.importances import forest_importances


def test_they_are_scikit_learns():
    X, y = make_friedman1(60, random_state=0)
    weights = np.arange(1.0, 61)
    forest = ExtraTreesRegressor(7, min_samples_leaf=3, random_state=5).fit(X, y, weights)
    ours = forest_importances(X, y, weights, n_trees=7, seed=5, min_samples_leaf=3)
    np.testing.assert_allclose(ours, forest.feature_importances_)


def test_a_constant_target_gives_zeros():
    assert not forest_importances(np.eye(4), np.ones(4), n_trees=2, seed=0).any()
