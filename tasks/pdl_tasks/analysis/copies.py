"""Datasets that are copies of another, and so no further evidence."""

import numpy as np
import pandas as pd

from pdl_core.arrays import FloatArray
from pdl_tasks.analysis.grid import Grid

_TELLING_DIGITS = 8
_MOST_READ = 12


def find_copies(grid: Grid, described: pd.DataFrame) -> dict[str, str]:
    """For each copy, the dataset that counts in its place: that with most scores, and then the first by name.

    Two datasets are copies if they have one ``content_hash`` (or else ``fingerprint``) and training size.
    They are also copies if their scores are equal or proportional throughout, unless chance or round factors
    could explain it: the numbers that agree must have 8 significant digits beyond those of the longest.
    """
    splits = np.split(grid.scores, np.flatnonzero(np.diff(grid.dataset_of_split)) + 1)
    scores = dict(zip(grid.datasets, splits, strict=False))
    content = described["content_hash"].mask(described["content_hash"] == "", described["fingerprint"])
    by_content: dict[tuple[str, str], str] = {}
    by_shape: dict[bytes, list[str]] = {}
    copies: dict[str, str] = {}
    for name in sorted(scores, key=lambda name: (-np.isfinite(scores[name]).sum(), name)):
        original, own = name, np.nan_to_num(scores[name])
        if content[name]:
            original = by_content.setdefault((content[name], str(described.loc[name, "train_size"])), name)
        if original == name and own.any():
            alike = by_shape.setdefault((own / np.abs(own).max()).astype(np.float32).tobytes(), [])
            original = next((other for other in alike if _is_no_chance(scores[other], scores[name])), name)
            alike.append(name)
        if original != name:
            copies[name] = copies.get(original, original)
    return copies


def _is_no_chance(first: FloatArray, second: FloatArray) -> bool:
    """Whether two proportional arrays of scores agree in enough digits."""
    values = np.unique(first[np.abs(first) > 0])[:_MOST_READ]
    units = [1.0] if np.array_equal(first, second, equal_nan=True) else [1.0, *values]
    return all(_digits(values / unit) >= _TELLING_DIGITS for unit in units)


def _digits(values: FloatArray) -> int:
    """The significant digits of all values but the longest, up to 12 for each."""
    lengths = [len(f"{abs(value):.11e}".partition("e")[0].replace(".", "").rstrip("0")) for value in values]
    return sum(lengths) - max(lengths)
