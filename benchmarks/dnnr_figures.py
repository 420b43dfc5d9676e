"""Draw the two pictures of docs/dnnr.md: python benchmarks/dnnr_figures.py"""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.datasets import make_friedman1

from pdl_core import DNNRegressor

IMAGES = Path(__file__).resolve().parents[1] / "docs" / "images"


def failure() -> Figure:
    X, y = make_friedman1(700, n_features=7, noise=0.3, random_state=0)
    X = pd.DataFrame(X).add_prefix("x")
    explanation = DNNRegressor(random_state=0).fit(X[:500], y[:500]).explain(X[500:])
    worst = np.abs(explanation.predictions - y[500:]).argmax()
    return explanation.plot(worst, y_true=y[500:][worst])


def bounds() -> Figure:
    X = np.random.default_rng(0).uniform(-1, 1, (20_200, 2))
    y = np.sin(X).sum(axis=1) / np.sqrt(2)  # so ϑ = 1
    model = DNNRegressor(5, 10, scaling=None, ridge=0, clip=False, derivative_weights="distance")
    return model.fit(X[:-200], y[:-200]).error_bounds(X[-200:], theta=1).plot(y[-200:])


if __name__ == "__main__":
    IMAGES.mkdir(exist_ok=True)
    failure().savefig(IMAGES / "dnnr-failure.png", dpi=90)
    bounds().savefig(IMAGES / "dnnr-bounds.png", dpi=90)
