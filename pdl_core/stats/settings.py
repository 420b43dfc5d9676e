"""What is compared, in which direction, and how strictly."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from pdl_core.errors import InputError, unknown_name

ArmT = TypeVar("ArmT", bound=tuple[str, str])

NEVER_NEGATIVE = (
    *("mae", "mae_std", "nmae", "mse", "rmse", "mape", "error_rate", "log_loss"),
    *("fit_seconds", "predict_seconds", "interval_width", "antisymmetry_error"),
)
HIGHER_IS_BETTER = ("r2", "accuracy", "balanced_accuracy", "auc", "roc_auc", "f1")
KNOWN_METRICS = (*NEVER_NEGATIVE, "loss", *HIGHER_IS_BETTER)


@dataclass(frozen=True)
class AnalysisSettings:
    """The choices behind every table, figure and sentence of a report.

    Parameters
    ----------
    metric : str
        The column of scores that is ranked and tested.
    higher_is_better : bool or None
        The metric's direction. None takes it from the name of a well-known metric.
    alpha : float
        A p-value below this is significant. Intervals have level ``1 - alpha``.
    tie_tolerance : float
        Two scores tie when they differ by at most this share of the larger one. The default only
        absorbs rounding error.
    folds : int or None
        Folds per repeat, for the corrected t-test. None counts them in each dataset's rows.
    all_pairs : bool
        Write every pair of arms to ``per_dataset.csv``, however large the file becomes.
    compare : list of str
        The arms in question, the main one first. Each is ``METHOD``, ``MODEL`` or ``"MODEL METHOD"``. By
        default, your own methods, or else the weightings.
    against : str or None
        The arm that they are compared with. By default, ``pdr-full`` and then ``pdr``.
    margin : float
        A change within this counts as none: a share of an error, or a difference of a score such as R².

    Examples
    --------
    >>> AnalysisSettings(metric="r2", alpha=0.01).maximise
    True
    """

    metric: str = "mae"
    higher_is_better: bool | None = None
    alpha: float = 0.05
    tie_tolerance: float = 1e-12
    folds: int | None = None
    all_pairs: bool = False
    compare: list[str] | tuple[str, ...] | str = ()
    against: str | None = None
    margin: float = 0.01

    def __post_init__(self) -> None:
        names = [self.compare] if isinstance(self.compare, str) else self.compare
        object.__setattr__(self, "compare", tuple(dict.fromkeys(names)))
        if self.against in self.compare:
            raise InputError(f"{self.against!r} cannot be compared against itself")
        if not 0 <= self.margin < 1:
            raise InputError(f"margin must be a share below 1, such as 0.01 for 1%, not {self.margin!r}")
        if not 0 < self.alpha < 1:
            raise InputError(f"alpha must lie between 0 and 1, not {self.alpha!r}")
        if not 0 <= self.tie_tolerance < 1:
            raise InputError(f"tie_tolerance must be at least 0 and below 1, not {self.tie_tolerance!r}")
        if self.folds is not None and self.folds < 1:
            raise InputError(f"folds must be at least 1, not {self.folds!r}")
        if self.higher_is_better is None and self.metric.lower() not in KNOWN_METRICS:
            raise InputError(
                f"{unknown_name('metric', self.metric, KNOWN_METRICS)} "
                "(for a metric of your own, say whether higher is better)"
            )

    @property
    def maximise(self) -> bool:
        """Whether a higher score is better."""
        if self.higher_is_better is None:
            return self.metric.lower() in HIGHER_IS_BETTER
        return self.higher_is_better

    def check_arms(self, arms: Iterable[tuple[str, str]]) -> None:
        """Raise ``InputError`` if ``compare`` or ``against`` names none of these (model, method) pairs."""
        arms = list(arms)
        for name in filter(None, [*self.compare, self.against]):
            if not arms_named(name, arms):
                methods, models = [arm[1] for arm in arms], [arm[0] for arm in arms]
                raise unknown_name("model or method", name, [*methods, *models, *map(" ".join, arms)])


def arms_named(name: str, arms: Sequence[ArmT]) -> list[ArmT]:
    """The (model, method) pairs that ``name`` stands for: as a method, or else as a model or as both."""
    with_method = [arm for arm in arms if arm[1] == name]
    return with_method or [arm for arm in arms if name in (arm[0], " ".join(arm))]
