"""Searching a grid of parameters."""

from typing import Any

from pdl_core.evaluation.search import ParameterSearch


def search_grid(estimator: Any, grid: Any, X: Any, y: Any, groups: Any, seed: int) -> dict[str, Any]:
    """The grid's point with the lowest cross-validated MAE."""
    search = grid if isinstance(grid, ParameterSearch) else ParameterSearch(grid)
    return {search.prefix + name: value for name, value in search.tune(estimator, X, y, seed, groups).items()}
