"""The inner folds, on which a model's errors are measured and its intervals calibrated."""

import numpy as np

from pdl_core.arrays import IntArray
from pdl_core.errors import InputError
from pdl_core.pairwise.one_pass import inner_folds

MIN_ROWS = 4
ENOUGH_HELD_OUT = 1500

InnerSplit = tuple[IntArray, IntArray]
"""The positions of the training rows, and of the held-out rows."""


def choose_splits(n_rows: int, groups: IntArray | None, seed: int) -> list[InnerSplit]:
    """Five shuffled folds, or as many of them as it takes to hold out 1,500 rows."""
    splits = list(inner_folds(n_rows, groups, seed))
    splits = splits[: 1 + np.searchsorted(np.cumsum([len(held) for _, held in splits]), ENOUGH_HELD_OUT)]
    if min(len(train) for train, _ in splits) < MIN_ROWS - 1:
        raise InputError(f"at least {MIN_ROWS - 1} rows must lie outside the largest group")
    return splits
