"""From a model and a method to a scikit-learn estimator, for a fold and for ``pdlab fit``."""

from collections.abc import Sequence
from typing import Any

from pdl_core.evaluation.methods import Method
from pdl_core.evaluation.models import Model
from pdl_core.pairwise import PairwiseDifferenceRegressor


def build_estimator(
    model: Model, method: Method, seed: int, *, n_jobs: int | None = None, **pair_settings: Any
) -> tuple[Any, dict[str, Sequence[Any]]]:
    """The unfitted estimator, and the model's grid under that estimator's parameter names.

    ``n_jobs`` goes to pdlab's own regressors. ``pair_settings``, such as ``engine``, ``max_pairs`` and
    ``validation``, go to `PairwiseDifferenceRegressor` if the method learns from pairs.
    """
    estimator = model.build(seed)
    if not method.pairs:
        if n_jobs and type(estimator).__module__.startswith("pdl_core.") and hasattr(estimator, "n_jobs"):
            estimator.set_params(n_jobs=n_jobs)
        return estimator, dict(model.grid)
    pair_regressor = PairwiseDifferenceRegressor(
        estimator,
        weighting=method.function,
        weighting_params=dict(method.params) or None,
        pairs="local" if method.local else "all",
        pair_features=model.pair_function,
        n_jobs=n_jobs,
        random_state=seed,
        **pair_settings | ({"validation": "cv"} if method.cross_fitted else {}),
    )
    return pair_regressor, {f"estimator__{name}": values for name, values in model.grid.items()}
