"""From a model and a method to a scikit-learn estimator, for a fold and for ``pdlab fit``."""

from dataclasses import replace
from typing import Any

from pdl_core.evaluation.methods import Method
from pdl_core.evaluation.models import Model
from pdl_core.evaluation.search import ParameterSearch
from pdl_core.pairwise import PairwiseDifferenceRegressor


def build_estimator(
    model: Model, method: Method, seed: int, *, n_jobs: int | None = None, **pair_settings: Any
) -> tuple[Any, ParameterSearch | None]:
    """The unfitted estimator, and the search that tunes it if the model has ``grid`` or ``tune``.

    ``n_jobs`` goes to pdlab's own regressors. ``pair_settings``, such as ``engine``, ``max_pairs`` and
    ``validation``, go to `PairwiseDifferenceRegressor` if the method learns from pairs.
    """
    estimator, search = model.build(seed), model.search
    if not method.pairs:
        if n_jobs and type(estimator).__module__.startswith("pdl_core.") and hasattr(estimator, "n_jobs"):
            estimator.set_params(n_jobs=n_jobs)
        return estimator, search
    if method.full and method.weighting:
        pair_settings["validation"] = "cv" if method.cross_fitted else None
    pair_regressor = PairwiseDifferenceRegressor(
        estimator,
        weighting=method.function,
        weighting_params=dict(method.params) or None,
        pairs="local" if method.local else "all",
        pair_features=model.pair_function,
        n_jobs=n_jobs,
        random_state=seed,
        **pair_settings,
    )
    return pair_regressor, replace(search, prefix="estimator__") if search else None
