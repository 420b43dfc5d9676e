"""A batch of good rows that are not copies of each other."""

import numpy as np
from sklearn.metrics import pairwise_distances_argmin_min

from pdl_core.arrays import FloatArray, IntArray


def spread_out(
    scores: FloatArray, places: FloatArray, n: int, radius: float, taken: FloatArray | None = None
) -> IntArray:
    """The n best rows, of which no two are within ``radius`` in every column of ``places``.

    They keep as far from the places that are ``taken``. When no such row is left, the radius is halved.
    """
    chosen: list[int] = []
    gaps, left = np.full(len(scores), np.inf), np.ones(len(scores), dtype=bool)
    if taken is not None and len(taken):
        gaps = pairwise_distances_argmin_min(places, taken, metric="chebyshev")[1]
    for _ in range(min(n, len(scores))):
        while radius > gaps[left].max():
            radius = radius / 2 if gaps[left].any() else 0.0
        chosen.append(best := int(np.where(left & (gaps >= radius), scores, -np.inf).argmax()))
        left[best] = False
        gaps = np.minimum(gaps, np.abs(places - places[best]).max(axis=1))
    return np.array(chosen)
