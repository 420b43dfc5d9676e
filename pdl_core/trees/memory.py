"""How much memory a native fit takes, from its sizes alone."""

from math import expm1
from typing import Any

from .growers import padded_width
from .recipe import Recipe, read_recipe

_LEAF_BYTES = 24  # a leaf and its split


def estimate_bytes(
    estimator: Any, n_pairs: int, n_features: int, *, keep_model: bool, n_jobs: int = 1
) -> int:
    """Estimate the peak memory of a native fit, without compiling or fitting anything.

    Parameters
    ----------
    estimator : scikit-learn regressor
        One for which `unsupported_reason` gives None.
    n_pairs, n_features : int
        The number of training pairs, and of columns in X.
    keep_model : bool
        True for `NativePairModel.fit`; False for `NativePairModel.fit_differences`, which drops each tree.
    n_jobs : int
        The number of threads.

    Returns
    -------
    int
        Bytes, taking every tree to be as large as its parameters allow. Copies of X and the
        predictions are not counted.
    """
    recipe, n_pairs = read_recipe(estimator), int(n_pairs)
    n_growers = 1 if recipe.learning_rate is not None else min(n_jobs, recipe.n_trees)
    if recipe.random_splits:
        shared, each = 8, 48 if recipe.bootstrap else 24
    else:
        shared, each = 32 + 4 * n_features, 72 + 4 * padded_width(n_features)
    n_trees = n_growers + (recipe.n_trees if keep_model else 2 * n_growers)
    return n_pairs * (shared + n_growers * each) + n_trees * _most_leaves(recipe, n_pairs) * _LEAF_BYTES


def _most_leaves(recipe: Recipe, n_pairs: int) -> int:
    if n_pairs == 0:
        return 0
    distinct = drawn = recipe.n_drawn(n_pairs)
    if recipe.bootstrap:
        distinct = int(-expm1(-drawn / n_pairs) * n_pairs)
    min_leaf = recipe.node_sizes(n_pairs)[1]
    return max(1, min(distinct // min_leaf, 2 ** min(recipe.max_depth or 64, 64)))
