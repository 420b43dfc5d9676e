"""Choosing a model's parameters by cross-validation on its training rows."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from pdl_core.arrays import FloatArray
from pdl_core.errors import InputError, error_line

SEARCH_FOLDS = 3
Point = dict[str, Any]
"""A value for each searched parameter."""


@dataclass(frozen=True)
class Range:
    """The numbers from ``low`` to ``high``, with ``log`` on a logarithmic scale.

    Two whole bounds, other than 0 and 1, stand for whole numbers.
    """

    low: float
    high: float
    log: bool = False

    @property
    def whole(self) -> bool:
        return isinstance(self.low, int) and isinstance(self.high, int) and (self.low, self.high) != (0, 1)

    def __contains__(self, value: object) -> bool:
        return isinstance(value, int if self.whole else Real) and self.low <= value <= self.high  # type: ignore[operator]


Space = Mapping[str, Range | Sequence[Any]]
"""For each parameter, a range or a list of choices."""


@dataclass(frozen=True)
class ParameterSearch:
    """A search for the parameters with the lowest mean error over three inner folds.

    A space of lists with at most ``trials`` combinations is tried in full. Otherwise Optuna's seeded TPE
    sampler proposes the trials, of which the first ten are random. The very first keeps each of the
    estimator's own values that lies in the space. A trial that raises is passed over.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> X = np.arange(12.0).reshape(-1, 1)
    >>> ParameterSearch({"alpha": [100, 0.1]}).tune(Ridge(), X, 2 * X[:, 0], seed=0)
    {'alpha': 0.1}
    """

    space: Space
    trials: int | None = None
    """None, for a space of lists, means every combination."""
    loss: str = "absolute_error"
    """Or ``squared_error``."""
    prefix: str = ""
    """What the estimator puts before the parameters' names, such as ``estimator__``."""

    @property
    def n_trials(self) -> int:
        return int(min(self._n_points, self.trials or math.inf))

    @property
    def _n_points(self) -> float:
        return math.prod(math.inf if isinstance(one, Range) else len(one) for one in self.space.values())

    def tune(
        self, estimator: Any, X: Any, y: FloatArray, seed: int, groups: Any = None, times: Any = None
    ) -> Point:
        """Give the unfitted ``estimator`` the best parameters, the first of equally good ones, and return them."""
        from sklearn.model_selection import ParameterGrid

        from pdl_core.inner_splits import inner_splits

        splits = list(inner_splits(len(y), seed, groups=groups, times=times, n_folds=SEARCH_FOLDS))
        scored: list[tuple[float, Point]] = []
        failures: list[Exception] = []

        def score(point: Point) -> float:
            try:
                errors = [self._error(estimator, point, X, y, groups, times, *split) for split in splits]
            except Exception as error:
                failures.append(error)
                return math.inf
            scored.append((float(np.mean(errors)), point))
            return scored[-1][0]

        if self.n_trials == self._n_points:
            for point in ParameterGrid(dict(self.space)):
                score(point)
        else:
            self._sample(score, estimator.get_params(), seed)
        if not scored:
            raise InputError(
                f"no trial of the search could be scored: {error_line(failures[0])}"
            ) from failures[0]
        best = min(scored, key=lambda trial: trial[0])[1]
        self._apply(estimator, best)
        return best

    def _apply(self, estimator: Any, point: Point) -> None:
        estimator.set_params(**{self.prefix + name: value for name, value in point.items()})

    def _error(
        self,
        estimator: Any,
        point: Point,
        X: Any,
        y: FloatArray,
        groups: Any,
        times: Any,
        train: Any,
        held: Any,
    ) -> float:
        from sklearn.base import clone

        from pdl_core.inner_splits import split_arguments

        model, rows = clone(estimator), getattr(X, "iloc", X)
        self._apply(model, point)
        model.fit(rows[train], y[train], **split_arguments(model, groups, times, train))
        errors = np.abs(np.reshape(model.predict(rows[held]), len(held)) - y[held])
        if not np.isfinite(errors).all():
            raise ValueError("the model predicted NaN or infinity")
        return float(np.mean(errors**2 if self.loss == "squared_error" else errors))

    def _sample(self, score: Callable[[Point], float], own: Point, seed: int) -> None:
        import optuna

        def objective(trial: optuna.Trial) -> float:
            return score({name: _suggest(trial, name, self.space[name]) for name in sorted(self.space)})

        optuna.logging.set_verbosity(optuna.logging.WARNING)
        study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
        study.enqueue_trial(
            {
                name: value if isinstance(values, Range) else values.index(value)
                for name, values in self.space.items()
                if (value := own.get(self.prefix + name)) in values
            }
        )
        study.optimize(objective, n_trials=self.n_trials)


def _suggest(trial: Any, name: str, values: Range | Sequence[Any]) -> Any:
    if isinstance(values, Range):
        suggest = trial.suggest_int if values.whole else trial.suggest_float
        return suggest(name, values.low, values.high, log=values.log)
    return values[trial.suggest_categorical(name, range(len(values)))]  # Optuna takes no list as a choice
