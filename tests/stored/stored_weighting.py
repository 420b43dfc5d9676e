"""The weighting that the sample names."""

import numpy as np


def near(evidence, width=1.0):
    def scores(queries):
        gaps = np.linalg.norm(queries[:, None] - evidence.anchors, axis=2)
        return np.exp(-gaps / width) / (np.abs(evidence.errors).mean(axis=0) + 0.1)

    return scores
