"""The best arm on one dataset."""

from typing import NamedTuple

import pandas as pd

from pdl_core.errors import InputError
from pdl_core.stats import AnalysisSettings
from pdl_tasks.analysis.result import analyse


class BestArm(NamedTuple):
    """``significant`` says that it beats every other arm; ``sentence`` says so, or what stands against it."""

    model: str
    method: str
    significant: bool
    sentence: str


def best_on_dataset(
    results: pd.DataFrame,
    dataset: str,
    settings: AnalysisSettings,
    datasets: pd.DataFrame | None = None,
    expected_rows: int | None = None,
) -> BestArm:
    """Rank the arms on this dataset alone, and test the first one's lead over its folds.

    With fewer than ``expected_rows`` of this dataset, no lead is significant yet.
    """
    rows = results[results["dataset"] == dataset]
    described = None if datasets is None else datasets[datasets["dataset"] == dataset]
    analysis = analyse(rows, settings, datasets=described, expected_rows=expected_rows, methods={})
    if not (arms := analysis.ranking.arms):
        raise InputError(f"dataset {dataset!r} has no scores to choose an arm by")
    best = next((arm for arm in arms if not analysis.beaten_by[arm]), arms[0])
    verdict = analysis.judgement
    return BestArm(*best, verdict.settled, " ".join([verdict.headline, verdict.certainty, *verdict.caveats]))
