"""The table in which a model explains its predictions."""

import numpy as np
import pandas as pd

from pdl_core.arrays import FloatArray, IntArray


def anchor_table(
    anchors: IntArray, targets: FloatArray, predictions: FloatArray, **more: FloatArray
) -> pd.DataFrame:
    """A row for each query and anchor, from arrays of shape (n_queries, k).

    The columns are ``query``, ``anchor``, ``target``, ``difference`` and ``prediction``, then ``more``.
    """
    columns = {"query": np.indices(anchors.shape)[0], "anchor": anchors, "target": targets}
    columns |= {"difference": predictions - targets, "prediction": predictions, **more}
    return pd.DataFrame({name: values.ravel() for name, values in columns.items()})
