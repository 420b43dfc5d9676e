"""Which rows promise most, and a batch of them that are not copies of each other."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from pdl_core.arrays import FloatArray, IntArray
from pdl_core.auto.fitted import Fitted
from pdl_core.auto.members import PROCESSES, Member


@dataclass(frozen=True)
class Promise:
    """Predicts where a row would rank among the finished experiments, as a normal score.

    The blend aims at a small error everywhere, and a few dreadful results can take all its attention. To
    ranks, the step from good to best counts as much.
    """

    fitted: Fitted
    ranks: Member

    @classmethod
    def fit(cls, fitted: Fitted, maximize: bool) -> Self:
        panel, training = fitted.blend.panel, fitted.training
        scores = ndtri((rankdata(panel.y if maximize else -panel.y) - 0.5) / len(panel.y))
        name = panel.first_of(PROCESSES)
        X = panel.read_by(name, training.table[training.kept])
        return cls(fitted, type(panel.members[name]).fit(X, scores / (scores.std() or 1.0), 0))

    def __call__(self, table: FloatArray) -> FloatArray:
        panel = self.fitted.blend.panel
        return self.ranks.predict(panel.read_by(panel.first_of(PROCESSES), table))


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
