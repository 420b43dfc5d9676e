"""Numbers and names as the report words them."""

import math
from collections.abc import Callable, Sequence
from typing import Self

from pdl_core.phrases import count
from pdl_core.stats import AnalysisSettings
from pdl_tasks.analysis.compare import ALL_METHODS, ALL_MODELS, Comparison
from pdl_tasks.analysis.grid import Arm, Grid
from pdl_tasks.analysis.ranking import Ranking

BLANK = "–"
_METRICS = {
    "mae": "MAE",
    "mae_std": "standardised MAE",
    "nmae": "NMAE",
    "mse": "MSE",
    "rmse": "RMSE",
    "r2": "R²",
}


class EstimateText(str):
    """A value followed by its spread or interval, as text that still knows the two apart."""

    value: str
    spread: str

    def __new__(cls, value: str, spread: str = "") -> Self:
        text = super().__new__(cls, f"{value} {spread}" if spread else value)
        text.value, text.spread = value, spread
        return text


def metric_name(metric: str) -> str:
    """A metric as the papers write it."""
    return _METRICS.get(metric, metric)


def capitalised(text: str) -> str:
    """The text with a capital first letter, and the rest as it is."""
    return text[:1].upper() + text[1:]


def direction(settings: AnalysisSettings) -> str:
    """Which way the metric is better."""
    return f"{'higher' if settings.maximise else 'lower'} is better"


def level(settings: AnalysisSettings) -> str:
    """The confidence level of intervals, such as ``95%``."""
    return f"{100 * (1 - settings.alpha):g}%"


def rules(settings: AnalysisSettings) -> str:
    """The metric, its direction, α and the tie rule, for any output that may travel alone."""
    tie = f"within a relative {settings.tie_tolerance:g}" if settings.tie_tolerance else "that are equal"
    return (
        f"Metric: {metric_name(settings.metric)}, {direction(settings)}. α = {settings.alpha:g}. "
        f"Scores {tie} tie: they share their mean rank and count as no win."
    )


def test_name(comparison: Comparison, n_tests: int | None = None) -> str:
    """The test that decides a comparison, with its correction and its level."""
    test = "corrected t-test over the folds" if comparison.over_folds else "Wilcoxon's test across datasets"
    n_tests = comparison.n_tests if n_tests is None else n_tests
    family = f" with Holm's correction for {count(n_tests, 'pair')}" * (n_tests > 1)
    return f"{test}{family}, α = {comparison.grid.settings.alpha:g}"


def why_untestable(comparison: Comparison) -> str:
    """Why no test of this family can be significant; empty if one can."""
    if not comparison.untestable:
        return ""
    if comparison.over_folds:
        return "No test can be made: one dataset needs several folds, or repeated splits with their sizes."
    return f"No pair can differ significantly with fewer than {comparison.fewest_datasets} datasets."


def measure_header(ranking: Ranking) -> str:
    """The heading of a ranking's ``comparable_measure``."""
    name = metric_name(ranking.comparable_measure or "")
    return f"Mean {name}" if len(ranking.ranks) > 1 else capitalised(name)


def effect_meaning(grid: Grid) -> str:
    """How the effects of this grid are found."""
    kind = "ratio, less 1," if grid.uses_ratios else "difference"
    if grid.only_dataset:
        return (
            f"{effect_name(grid)} is the {kind} of two arms' means, with a {level(grid.settings)} interval."
        )
    return (
        f"{effect_name(grid)} is the typical {kind} over datasets (Hodges–Lehmann), with a "
        f"{level(grid.settings)} interval."
    )


def compared_measure(grid: Grid) -> str:
    """What an effect is a change in: the metric, or the error that it is the negative of."""
    return "error" if grid.uses_ratios and grid.settings.maximise else metric_name(grid.settings.metric)


def effect_name(grid: Grid) -> str:
    """What the effect sizes of this grid measure."""
    return f"{'Change' if grid.uses_ratios else 'Difference'} in {compared_measure(grid)}"


def size(grid: Grid, effect: float) -> str:
    """An effect without its sign: a percentage of an error, or a difference of scores. Only 0 reads as 0."""
    if not grid.uses_ratios:
        return number(abs(effect), 2) if abs(effect) > 1e-9 else "0"
    if 0 < abs(effect) < 5e-5:
        return "under 0.01%"
    if effect > 100:
        return "over 10,000%"
    return signed_percent(abs(effect)).lstrip("+")


def margin(grid: Grid) -> str:
    """The change that counts as none."""
    return f"{100 * grid.settings.margin:g}%" if grid.uses_ratios else f"{grid.settings.margin:g}"


def arm_name(arm: Arm | tuple[str, str]) -> str:
    """An arm's model and method."""
    return " ".join(part for part in arm if part not in ("", ALL_MODELS, ALL_METHODS))


def short_names(arms: Sequence[Arm]) -> list[str]:
    """The arms' names without the model, or the method, that all of them share."""
    if len(arms) > 1 and len({arm.model for arm in arms}) == 1:
        return [arm.method for arm in arms]
    if len({arm.method for arm in arms}) == 1:
        return [arm.model for arm in arms]
    return [arm_name(arm) for arm in arms]


def number(value: float, digits: int = 4) -> str:
    """A value to so many significant digits, in plain notation where that is short."""
    if not math.isfinite(value):
        return BLANK
    if value == 0:
        return "0"
    if not 1e-4 <= abs(value) < 1e7:
        return f"{value:.{max(digits - 2, 1)}e}".replace("-", "−")
    return f"{value:,.{max(0, digits - 1 - math.floor(math.log10(abs(value))))}f}".replace("-", "−")


def fixed(value: float, decimals: int = 2) -> str:
    """A value to so many decimals, unless it is huge."""
    return f"{value:,.{decimals}f}".replace("-", "−") if abs(value) < 1e9 else number(value)


def whole(value: float) -> str:
    """A count."""
    return fixed(value, 0)


def percent(share: float, decimals: int = 1) -> str:
    """A share as a percentage."""
    return f"{fixed(100 * share, decimals)}%" if math.isfinite(share) else BLANK


def signed_percent(share: float) -> str:
    """A change as a percentage."""
    return ("+" if share > 0 else "") + percent(share, 2 if 0 < abs(share) < 0.00095 else 1)


def p_value(p: float) -> str:
    """A p-value to three decimals, or to two digits if it is smaller."""
    if math.isnan(p):
        return BLANK
    if p < 1e-99:
        return "< 1e−99"
    return f"{p:.3f}" if p >= 0.001 else f"{p:.1e}".replace("-0", "-").replace("-", "−")


def p_phrase(p: float) -> str:
    """``p = 0.012``, for a sentence."""
    text = p_value(p)
    return f"p {text}" if text.startswith("<") else f"p = {text}"


def plus_minus(mean: float, spread: float, digits: int = 4) -> str:
    """A mean and its spread, to the same decimals where they are plain."""
    text = number(mean, digits)
    if not (math.isfinite(mean) and math.isfinite(spread)):
        return text
    if "e" in text or mean == 0:
        return EstimateText(text, f"± {number(spread, 2)}")
    return EstimateText(text, f"± {fixed(spread, len(text.partition('.')[2]))}")


def effect(grid: Grid, value: float, low: float = math.nan, high: float = math.nan) -> str:
    """A signed effect, with its interval if it has one. A tenfold change is given as a factor."""

    def signed(x: float) -> str:
        if grid.uses_ratios and (value >= 9 or 9 <= high < math.inf):
            return f"×{number(1 + x, 3)}"
        return signed_percent(x) if grid.uses_ratios else ("+" if x > 0 else "") + number(x, 3)

    return interval(signed, value, low, high)


def interval(form: Callable[[float], str], value: float, low: float, high: float) -> str:
    """A value in some form, followed by its interval if it has one."""
    has_interval = math.isfinite(low) and math.isfinite(high)
    return EstimateText(form(value), f"({form(low)} to {form(high)})" if has_interval else "")
