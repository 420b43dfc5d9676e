"""The figure of a run's anchor weights."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure


def weights_picture(title: str, weights: pd.DataFrame) -> Figure:
    """Each row's mean weight over the folds, as a multiple of the uniform weight.

    ``weights`` has the columns ``repeat``, ``fold``, ``row`` and ``weight``.
    """
    folds = weights.groupby(["repeat", "fold"])["weight"]
    by_row = (weights["weight"] * folds.transform("size")).groupby(weights["row"]).mean()
    effective = np.mean([1 / (fold @ fold) for _, fold in folds])
    figure = Figure(figsize=(8, 3.5))
    axes = figure.add_axes(
        (0.08, 0.14, 0.9, 0.7), xlabel="Row of the dataset", ylabel="Weight (1 is uniform)"
    )
    axes.plot(by_row.index, by_row, ".")
    axes.axhline(1, color="grey", linestyle="--")
    axes.locator_params(nbins=3)  # ticks take most of the time to draw
    counts = f"{effective:.0f} effective anchors of {folds.size().mean():.0f}"
    axes.set_title(f"{title}\n{counts}", y=1, parse_math=False)
    return figure
