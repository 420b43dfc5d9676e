"""Which pairs are trained on, and their features (equation 3 of the weighted-PDL paper)."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pdl_core.arguments import is_count
from pdl_core.arrays import FloatArray, IntArray
from pdl_core.errors import InputError, error_line, unknown_name

Pairs = tuple[IntArray, IntArray]
MaxPairs = int | str | None
PairFeatures = str | Callable[[FloatArray, FloatArray], Any]

# The blocks of columns behind each name: 0 is x_i, 1 is x_j and 2 is x_i - x_j.
PAIR_FEATURES = {"all": (0, 1, 2), "difference": (2,), "concatenation": (0, 1)}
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


def check_pair_features(kind: object) -> None:
    if not callable(kind) and not (isinstance(kind, str) and kind in PAIR_FEATURES):
        raise unknown_name("pair_features", kind, PAIR_FEATURES)


def pair_features(
    left: FloatArray, right: FloatArray, pairs: Pairs, kind: PairFeatures = "all"
) -> FloatArray:
    """A row for each pair: by default ``[left[i], right[j], left[i] - right[j]]``."""
    i, j = pairs
    if callable(kind):
        return _user_features(kind, left[i], right[j])
    blocks = PAIR_FEATURES[kind]
    features = np.empty((len(blocks), left.shape[1], len(i)))
    for column in range(left.shape[1]):  # Column by column, so that no temporary is as large as the result.
        first, second = left[i, column], right[j, column]
        for place, block in enumerate(blocks):
            features[place, column] = first - second if block == 2 else (first, second)[block]
    return features.reshape(len(blocks) * left.shape[1], len(i)).T


def _user_features(function: Callable[..., Any], A: FloatArray, B: FloatArray) -> FloatArray:
    """Call a user's function, and say where it is when it fails."""
    name = getattr(function, "__name__", repr(function))
    if code := getattr(function, "__code__", None):
        name += f" ({code.co_filename}, line {code.co_firstlineno})"
    try:
        features = np.asarray(function(A, B), dtype=np.float64)
    except MemoryError:
        raise
    except Exception as error:
        raise InputError(f"the pair_features function {name} failed: {error_line(error)}") from error
    if features.ndim != 2 or len(features) != len(A) or not features.shape[1]:
        raise InputError(
            f"the pair_features function {name} must give a matrix with a row for each of the {len(A)} pairs, "
            f"not shape {features.shape}"
        )
    if not np.isfinite(features).all() and np.isfinite(A).all() and np.isfinite(B).all():
        raise InputError(f"the pair_features function {name} gave NaN or infinity for finite rows")
    return features
