"""Which pairs are trained on, and their features (equation 3 of the weighted-PDL paper)."""

import numpy as np

from pdl_core.arguments import is_count
from pdl_core.arrays import FloatArray, IntArray
from pdl_core.errors import InputError

Pairs = tuple[IntArray, IntArray]
MaxPairs = int | str | None

AUTO_MAX_PAIRS = 1500**2


class PairSamplingWarning(UserWarning):
    """``max_pairs="auto"`` trained on a sample of the pairs."""


def pair_count(n_rows: int, max_pairs: MaxPairs) -> int:
    """The number of ordered pairs that ``n_rows`` training rows are fitted on."""
    if max_pairs is None:
        return n_rows**2
    if max_pairs == "auto":
        return min(n_rows**2, AUTO_MAX_PAIRS)
    if not is_count(max_pairs):
        raise InputError(f"max_pairs must be 'auto', None or a whole number above 0, not {max_pairs!r}")
    return min(n_rows**2, int(max_pairs))


def sample_pairs(n_rows: int, n_pairs: int, seed: int) -> Pairs | None:
    """Draw ``n_pairs`` distinct ordered pairs uniformly; None stands for all of them."""
    if n_pairs >= n_rows**2:
        return None
    chosen = np.random.default_rng(seed).choice(n_rows**2, n_pairs, replace=False, shuffle=False)
    return np.divmod(np.sort(chosen), n_rows)


def all_pairs(n_left: int, n_right: int) -> Pairs:
    """Every (i, j), with j running fastest."""
    return np.divmod(np.arange(n_left * n_right), n_right)


def pair_features(left: FloatArray, right: FloatArray, pairs: Pairs) -> FloatArray:
    """The rows ``[left[i], right[j], left[i] - right[j]]``, of shape (n_pairs, 3 * n_features)."""
    i, j = pairs
    d = left.shape[1]
    features = np.empty((3 * d, len(i)))
    for column in range(d):  # Column by column, so that no temporary is as large as the result.
        features[column] = left[i, column]
        features[d + column] = right[j, column]
        np.subtract(features[column], features[d + column], out=features[2 * d + column])
    return features.T
