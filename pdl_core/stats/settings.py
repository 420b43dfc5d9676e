"""What is compared, in which direction, and how strictly."""

from dataclasses import dataclass

from pdl_core.errors import InputError, unknown_name

_LOWER_IS_BETTER = (
    *("mae", "mae_std", "nmae", "mse", "rmse", "mape", "error_rate", "loss", "log_loss"),
    *("fit_seconds", "predict_seconds", "interval_width", "antisymmetry_error"),
)
_HIGHER_IS_BETTER = ("r2", "accuracy", "balanced_accuracy", "auc", "roc_auc", "f1")
KNOWN_METRICS = _LOWER_IS_BETTER + _HIGHER_IS_BETTER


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

    def __post_init__(self) -> None:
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
            return self.metric.lower() in _HIGHER_IS_BETTER
        return self.higher_is_better
