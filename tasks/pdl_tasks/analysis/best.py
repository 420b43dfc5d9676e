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
    results: pd.DataFrame, dataset: str, settings: AnalysisSettings, datasets: pd.DataFrame | None = None
) -> BestArm:
    """Rank the arms on this dataset alone, and test the first one's lead over its folds."""
    analysis = analyse(results[results["dataset"] == dataset], settings, datasets=datasets, methods={})
    if not (arms := analysis.ranking.arms):
        raise InputError(f"dataset {dataset!r} has no scores to choose an arm by")
    best = next((arm for arm in arms if not analysis.beaten_by[arm]), arms[0])
    return BestArm(*best, analysis.judgement.settled, " ".join(analysis.verdict[:2]))
