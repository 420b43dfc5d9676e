"""Which arms are worse than their baseline, by enough and beyond the folds' noise."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pdl_tasks.history.summaries import CELL

if TYPE_CHECKING:
    from pdl_core.stats import AnalysisSettings

EXACT_NMAE = 1e-9
"""Below this, an error is rounding."""


@dataclass(frozen=True)
class Regression:
    """One arm on one dataset."""

    dataset: str
    model: str
    method: str
    metric: str
    baseline: float
    score: float
    change: float
    """How much worse, as a share of the baseline; for R², of what the baseline leaves unexplained."""
    p_value: float
    """NaN where the baseline has a single fold, and so no measure of noise."""
    baseline_run: int

    def describe(self) -> str:
        size = f" ({self.change:.0%} worse)" if self.change < 100 else ""
        return (
            f"{self.model} / {self.method} on {self.dataset}: "
            f"{self.metric} went from {self.baseline:.4g} to {self.score:.4g}{size}"
        )


def find_regressions(
    cells: pd.DataFrame, settings: "AnalysisSettings", accepted: int, worse_by: float
) -> list[Regression]:
    """Compare the latest score of each cell of the last run with its baseline; the worst first.

    ``cells`` has the summaries' rows in order of ``run``, with ``score`` and ``fold_scores``. A baseline is
    the last score up to the run ``accepted``, or else the first one after it, for the same target column.
    """
    current = cells.loc[cells["run"] == cells["run"].max(), [*CELL, "target"]]
    scored = cells[cells["score"].notna()].merge(current, on=CELL, suffixes=("", "_now"))
    unknown = (scored[["target", "target_now"]] == "").any(axis=1)
    scored = scored[unknown | (scored["target"] == scored["target_now"])].sort_values("run", kind="stable")
    until_accepted = scored[scored["run"] <= accepted].drop_duplicates(CELL, keep="last")
    baselines = pd.concat([until_accepted, scored]).drop_duplicates(CELL)
    pairs = scored.drop_duplicates(CELL, keep="last").merge(baselines, on=CELL, suffixes=("", "_then"))
    sign = -1 if settings.maximise else 1
    scale = 1 - pairs["score_then"] if settings.metric == "r2" else pairs["score_then"].abs()
    pairs["change"] = sign * (pairs["score"] - pairs["score_then"]) / scale
    worse = (pairs["change"] > 0) & (pairs["change"] >= worse_by) & ~(pairs["nmae"] < EXACT_NMAE)
    found = []
    for pair in pairs[worse].sort_values("change", ascending=False, kind="stable").to_dict("records"):
        p_value = _p_value(pair)
        if math.isnan(p_value) or p_value < settings.alpha:
            dataset, model, method = (pair[name] for name in CELL)
            figures = (pair["score_then"], pair["score"], pair["change"], p_value, pair["run_then"])
            found.append(Regression(dataset, model, method, settings.metric, *figures))
    return found


def _p_value(pair: dict[Any, Any]) -> float:
    """One-sided, of a gap this large by chance.

    The noise is the spread of the baseline's folds alone: one wild row in today's data widens today's spread
    as much as it raises the mean, and would hide itself. Runs on the same rows and folds are also compared
    fold by fold, which is keener. Repeats reuse the same rows, so a mean counts as that of one repeat's folds.
    """
    gap, now, then = abs(pair["score"] - pair["score_then"]), pair["fold_scores"], pair["fold_scores_then"]
    p_value = _t_test(gap, then, 1 / pair["folds"] + 1 / pair["folds_then"])
    if pair["splits"] and pair["splits"] == pair["splits_then"] and len(now) == len(then):
        return float(np.fmin(p_value, _t_test(gap, now - then, 1 / pair["folds"])))
    return p_value


def _t_test(gap: float, sample: np.ndarray, variance_share: float) -> float:
    from scipy.special import stdtr

    sample = sample[np.isfinite(sample)]
    if len(sample) < 2:
        return math.nan
    error = math.sqrt(variance_share * sample.var(ddof=1))
    return float(stdtr(len(sample) - 1, -gap / error)) if error else 0.0
