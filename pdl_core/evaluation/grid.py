"""Searching a grid of parameters."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold

GRID_FOLDS = 3


def search_grid(
    estimator: Any, grid: Mapping[str, Sequence[Any]], X: Any, y: Any, groups: Any, seed: int
) -> dict[str, Any]:
    """The grid's point with the lowest cross-validated MAE."""
    inner = KFold if groups is None else GroupKFold
    search = GridSearchCV(
        estimator,
        {name: list(values) for name, values in grid.items()},
        scoring="neg_mean_absolute_error",
        cv=inner(GRID_FOLDS, shuffle=True, random_state=seed),
        refit=False,
    ).fit(X, y, groups=groups)
    if np.isnan(search.best_score_):
        raise ValueError("no point of the parameter grid could be scored")
    return dict(search.best_params_)
