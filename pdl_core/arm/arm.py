"""From a model and a method to an estimator."""

from dataclasses import dataclass
from typing import Any

from pdl_core.arm.regressor import ArmRegressor
from pdl_core.auto import AutoDifferenceRegressor
from pdl_core.dnnr import DNNRegressor
from pdl_core.errors import InputError
from pdl_core.evaluation.methods import Method
from pdl_core.evaluation.models import Model
from pdl_core.pairwise import PairwiseDifferenceRegressor


@dataclass(frozen=True)
class Arm:
    """What an experiment compares, with the experiment's settings that bear on it."""

    label: str
    model: Model
    method: Method
    validation: float = 0.3
    engine: str = "auto"
    max_pairs: Any = "auto"

    @property
    def title(self) -> str:
        return f"{self.label}, {self.method.name}"

    def regressor(self, seed: int, n_jobs: int | None) -> AutoDifferenceRegressor | ArmRegressor:
        """Unfitted. It trains on every row, except those that a weighting holds out."""
        estimator, method, grid = self.model.build(seed), self.method, dict(self.model.grid)
        if isinstance(estimator, AutoDifferenceRegressor | DNNRegressor):
            estimator.set_params(n_jobs=n_jobs)
        if isinstance(estimator, AutoDifferenceRegressor):
            if grid:
                raise InputError(f"{self.label} has a grid, which only pdlab run searches for Auto")
            return estimator
        if method.pairs:
            grid = {f"estimator__{name}": values for name, values in grid.items()}
            estimator = PairwiseDifferenceRegressor(
                estimator,
                weighting=method.function,
                validation="cv" if method.cross_fitted else self.validation,
                engine=self.engine,
                max_pairs=self.max_pairs,
                n_jobs=n_jobs,
                random_state=seed,
                weighting_params=dict(method.params) or None,
                pairs="local" if method.local else "all",
                pair_features=self.model.pair_function,
            )
        # As in a fold, a weighting sees errors in standard deviations of the target.
        target = (
            "standard" if self.model.entry.standardise_target else "scaled" if method.weighting else "raw"
        )
        return ArmRegressor(estimator, seed, title=self.title, grid=grid or None, target=target)
