import numpy as np
import pandas as pd


def make_scores(
    n_datasets=8, models=("A",), methods=("x", "y", "z"), repeats=2, folds=3, step=0.02, noise=0.1
):
    """Result rows in which each later arm has ``step`` more MAE, relatively, than the one before."""
    random = np.random.default_rng(0)
    levels = [[f"d{i:02}" for i in range(n_datasets)], models, methods, range(repeats), range(folds)]
    rows = pd.MultiIndex.from_product(levels, names=["dataset", "model", "method", "repeat", "fold"])
    shape = (n_datasets, len(models) * len(methods), repeats * folds)
    difficulty = random.normal(size=(shape[0], 1, 1)) + random.normal(0, 0.2, (shape[0], 1, shape[2]))
    log_mae = difficulty + step * np.arange(shape[1])[:, None] + random.normal(0, noise, shape)
    return rows.to_frame(index=False).assign(mae=np.exp(log_mae).ravel())
