"""How much memory a native fit takes, from its sizes alone."""

from typing import Any

from .kernels.histogram_split import BINS
from .spec import HistogramSpec, read_spec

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
    spec, n_pairs, d = read_spec(estimator), max(int(n_pairs), 1), int(n_features)
    n_leaves = spec.most_leaves(n_pairs)
    n_growers = 1 if spec.learning_rate is not None else min(n_jobs, spec.n_trees)
    n_trees = 3 * n_growers + (spec.n_trees if keep_model else 1)
    if isinstance(spec, HistogramSpec):
        working = n_pairs * (96 + 4 * d) + n_leaves * 3 * d * BINS * 8
    elif spec.random_splits:
        working = n_pairs * (16 + n_growers * (44 if spec.bootstrap else 16))
    else:  # the sorted lists take 4 bytes a feature: once for the root, up to twice for each grower
        working = n_pairs * (40 + 4 * d + n_growers * (76 + 8 * d))
    return working + n_trees * n_leaves * _LEAF_BYTES
