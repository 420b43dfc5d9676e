"""A batch of good rows that are not copies of each other."""

import numpy as np

from pdl_core.arrays import FloatArray, IntArray


def spread_out(scores: FloatArray, places: FloatArray, n: int, radius: float) -> IntArray:
    """The n best rows, of which no two are within ``radius`` in every column of ``places``.

    When no such row is left, the radius is halved.
    """
    chosen: list[int] = []
    gaps, left = np.full(len(scores), np.inf), np.ones(len(scores), dtype=bool)
    for _ in range(min(n, len(scores))):
        while radius > gaps[left].max():
            radius = radius / 2 if gaps[left].any() else 0.0
        chosen.append(best := int(np.where(left & (gaps >= radius), scores, -np.inf).argmax()))
        left[best] = False
        gaps = np.minimum(gaps, np.abs(places - places[best]).max(axis=1))
    return np.array(chosen)
