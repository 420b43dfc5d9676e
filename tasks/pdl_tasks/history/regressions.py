"""Which scores are worse than their baseline, by enough and beyond the folds' noise."""

import math
from collections.abc import Set
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pdl_tasks.history.summaries import CELL, Cell

if TYPE_CHECKING:
    from pdl_core.stats import AnalysisSettings

EXACT_NMAE = 1e-9
"""Below this, an error is rounding."""
SQUARED_METRICS = ("mse", "r2")
PRIOR_FOLDS = 4
"""The weight of the typical variance, as degrees of freedom. A few folds alone say little about their spread."""
TYPICAL_VARIANCE = {"absolute": 0.7, "squared": 3.0}
"""Of one row's error, relative to the squared mean error. Normal errors have 0.57 and 2."""
SAME_ROWS_VARIANCE = {"absolute": 0.85, "squared": 1.0}
"""The share of the variance that is left when both runs test every row. Set by ``benchmarks/false_alarms.py``."""
MOST_VARIANCE_GROWTH = 25
"""One wild row widens today's spread as much as it raises the mean, and must not hide itself."""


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
    """Adjusted for the number of scores in the run. NaN where nothing measures the noise."""
    baseline_run: int

    def describe(self) -> str:
        size = f" ({self.change:.0%} worse)" if self.change < 100 else ""
        return (
            f"{self.model} / {self.method} on {self.dataset}: "
            f"{self.metric} went from {self.baseline:.4g} to {self.score:.4g}{size}"
        )


def find_regressions(
    cells: pd.DataFrame,
    settings: "AnalysisSettings",
    accepted: int,
    worse_by: float,
    awaited: Set[Cell] = frozenset(),
) -> list[Regression]:
    """Compare the latest score of each cell of the last run with its baseline; the worst first.

    The ``awaited`` cells count too: a run that stopped at its budget has not mended what it did not reach.

    ``cells`` has the summaries' rows in order of ``run``, with ``score`` and ``fold_scores``. A baseline is
    the last score up to the run ``accepted``, or else the first one after it, for the same target column.
    A regression is worse by ``worse_by``, with a p-value below ``settings.alpha`` after Holm's adjustment over
    all the run's scores, so that ``alpha`` bounds the chance of any false alarm in a run.
    """
    latest = cells.drop_duplicates(CELL, keep="last")
    is_awaited = [cell in awaited for cell in latest[CELL].itertuples(index=False, name=None)]
    current = latest.loc[(latest["run"] == cells["run"].max()) | np.array(is_awaited), [*CELL, "target"]]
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
    if not worse.any():
        return []
    from pdl_core.stats.paired import holm

    kind = "squared" if settings.metric in SQUARED_METRICS else "absolute"
    pairs["scale"], pairs["p_value"] = scale, 1.0
    pairs.loc[worse, "p_value"] = [_p_value(pair, kind) for pair in pairs[worse].to_dict("records")]
    pairs["p_value"] = holm(pairs["p_value"].to_numpy())
    found = pairs[worse & ~(pairs["p_value"] >= settings.alpha)].assign(metric=settings.metric)
    columns = [*CELL, "metric", "score_then", "score", "change", "p_value", "run_then"]
    ordered = found.sort_values("change", ascending=False, kind="stable")[columns]
    return [Regression(*row) for row in ordered.itertuples(index=False)]


def _p_value(pair: dict[Any, Any], kind: str) -> float:
    """One-sided, by a t-test on the logarithm of the ratio of the two errors.

    A fold's variance is pooled from both runs and the variance that is typical for its number of test rows.
    On other rows, repeats are no new evidence, and a mean counts as that of one repeat. Runs on the same folds
    are also compared fold by fold, and the smaller p-value is doubled.
    """
    if not pair["scale"]:  # the baseline had no error at all
        return 0.0
    gap = math.log1p(pair["change"])
    then = pair["fold_scores_then"] / pair["scale"]
    now = pair["fold_scores"] / (pair["scale"] * (1 + pair["change"]))
    typical = (TYPICAL_VARIANCE[kind] / pair["n_test"], PRIOR_FOLDS) if pair["n_test"] > 0 else (0.0, 0)
    before, today = _variance(then), _variance(now)
    today = (min(today[0], MOST_VARIANCE_GROWTH * max(before[0], typical[0])), today[1])
    if _same_rows(pair):
        share = (1 / len(then) + 1 / len(now)) * (SAME_ROWS_VARIANCE[kind] if pair["folds"] > 1 else 1)
    else:
        share = 1 / pair["folds_then"] + 1 / pair["folds"]
    p_value = _t_test(gap, share, before, today, typical)
    if pair["splits"] and pair["splits"] == pair["splits_then"] and len(now) == len(then) > 1:
        return 2 * float(np.fmin(p_value, _t_test(gap, 1 / pair["folds"], _variance(now - then))))
    return p_value


def _same_rows(pair: dict[Any, Any]) -> bool:
    """By the hash that ignores their order, or by the fingerprint with which ``splits`` begins."""
    hashes = [
        (pair[name].partition("-")[0], pair[f"{name}_then"].partition("-")[0]) for name in ("rows", "splits")
    ]
    return any(now and now == then for now, then in hashes)


def _variance(sample: np.ndarray) -> tuple[float, int]:
    """With its degrees of freedom."""
    sample = sample[np.isfinite(sample)]
    return (float(sample.var(ddof=1)), len(sample) - 1) if len(sample) > 1 else (0.0, 0)


def _t_test(gap: float, share: float, *variances: tuple[float, int]) -> float:
    """The gap's variance is ``share`` of the pooled ``variances``."""
    from scipy.special import stdtr

    if not (freedom := sum(n for _, n in variances)):
        return math.nan
    error = math.sqrt(share * sum(variance * n for variance, n in variances) / freedom)
    return float(stdtr(freedom, -gap / error)) if error else 0.0
