"""How much each feature tells a forest."""

import numpy as np
from sklearn import config_context
from sklearn.tree import ExtraTreeRegressor

from pdl_core.arrays import FloatArray


def forest_importances(
    X: FloatArray, y: FloatArray, weights: FloatArray | None = None, *, n_trees: int, seed: int, **rules: int
) -> FloatArray:
    """The ``feature_importances_`` of `ExtraTreesRegressor` with these ``rules``, for finite input.

    That class resets the warning filters for each tree, which is unsafe on threads, and on a small table
    its checks take several times as long as the trees.
    """
    X32, total = np.asfortranarray(X, np.float32), np.zeros(X.shape[1])
    with config_context(skip_parameter_validation=True, assume_finite=True):
        for own in np.random.RandomState(seed).randint(np.iinfo(np.int32).max, size=n_trees):
            tree = ExtraTreeRegressor(random_state=own, **rules).fit(X32, y, weights, check_input=False)
            total += tree.tree_.compute_feature_importances()
    return np.maximum(np.nan_to_num(total / (total.sum() or 1.0)), 0)
