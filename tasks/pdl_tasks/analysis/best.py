"""The best arm on one dataset."""

from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from pdl_core.errors import InputError
from pdl_core.stats import AnalysisSettings
from pdl_tasks.analysis.result import analyse


class BestArm(NamedTuple):
    """``significant`` says that it beats every other arm; ``sentence`` sets it against the next."""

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
    settings = replace(settings, compare=(), against=None)
    analysis = analyse(rows, settings, datasets=described, expected_rows=expected_rows, methods={})
    ranking = analysis.ranking
    if not ranking.arms:
        raise InputError(f"dataset {dataset!r} has no scores to choose an arm by")
    is_whole = len(rows) >= (expected_rows or 0) and len(ranking.arms) > 1 and not ranking.unranked
    beats_all = bool((ranking.outcomes()[0, 1:] > 0).all())
    return BestArm(*ranking.arms[0], is_whole and beats_all, " ".join([*analysis.verdict, *analysis.remarks]))
