"""The splits that a model makes of its own training rows, to tune itself and to measure its errors."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold, KFold
from sklearn.utils.validation import has_fit_parameter

from pdl_core.arrays import IntArray
from pdl_core.errors import InputError

N_FOLDS = 5

InnerSplit = tuple[IntArray, IntArray]
"""The positions of the training rows, and of the held-out rows."""


def inner_splits(
    n_rows: int, seed: int, *, groups: Any = None, times: Any = None, n_folds: int = N_FOLDS, gap: float = 0.0
) -> Iterator[InnerSplit]:
    """Up to ``n_folds`` splits, in none of which a group is on both sides.

    Without ``times`` they are shuffled folds. With them, the distinct times are cut into ``n_folds + 1``
    stretches, and each but the first is predicted from the rows before it. The latest stretch comes first.
    ``gap`` is the share of a stretch that is skipped between the two sides.

    Examples
    --------
    >>> list(inner_splits(3, 0, times=[2020, 2022, 2021]))
    [(array([0, 2]), array([1])), (array([0]), array([2]))]
    """
    groups, times = number_groups(groups), rank_times(times)
    if times is not None:
        return iter(_forward(times, groups, n_folds, gap))
    n_units = n_rows if groups is None else int(groups.max()) + 1
    if n_units < 2:
        unit = "rows" if groups is None else "groups"
        raise InputError(f"cross-fitting needs at least 2 {unit}, got n_samples={n_units}")
    splitter = (KFold if groups is None else GroupKFold)(
        min(n_folds, n_units), shuffle=True, random_state=seed
    )
    return splitter.split(np.arange(n_rows), groups=groups)


def split_arguments(estimator: Any, groups: Any, times: Any, rows: Any = slice(None)) -> dict[str, Any]:
    """The ``groups`` and ``times`` of ``rows`` as arguments, as far as ``estimator.fit`` takes them."""
    return {
        name: np.asarray(values)[rows]
        for name, values in (("groups", groups), ("times", times))
        if values is not None and has_fit_parameter(estimator, name)
    }


def number_groups(groups: Any) -> IntArray | None:
    """Labels as numbers from 0."""
    if groups is None:
        return None
    numbers = pd.factorize(np.ravel(groups), sort=True)[0]
    if (numbers < 0).any():
        raise InputError(f"the group at position {numbers.argmin()} is missing; every row needs one")
    return numbers


def rank_times(times: Any) -> IntArray | None:
    """Numbers or dates as their ranks from 0. Equal times have one rank."""
    if times is None:
        return None
    values = pd.Series(np.ravel(times)).infer_objects()
    if pd.api.types.infer_dtype(values) == "date":
        values = pd.to_datetime(values)
    if values.dtype.kind not in "iufmM" or values.isna().any():
        raise InputError("times must be numbers or dates, with none missing; pandas.to_datetime reads text")
    return pd.factorize(values, sort=True)[0]


def _forward(times: IntArray, groups: IntArray | None, n_folds: int, gap: float) -> list[InnerSplit]:
    stretches = np.array_split(np.arange(times.max() + 1), min(n_folds, times.max()) + 1)
    splits: list[InnerSplit] = []
    for stretch in stretches[:0:-1]:
        end = stretch[0] - int(gap * len(stretch))
        before, held = times < end, (times >= stretch[0]) & (times <= stretch[-1])
        if groups is not None:
            before &= ~np.isin(groups, groups[held])
        if end >= len(stretch) and before.any():
            splits.append((np.flatnonzero(before), np.flatnonzero(held)))
    if not splits:
        other = "" if groups is None else " of another group; give either the groups or the times"
        raise InputError(
            f"the rows cannot be split by time, since no stretch of them has earlier rows{other}"
        )
    return splits
