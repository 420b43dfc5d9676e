"""The one result object that every sentence, table and figure of a report is drawn from."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property

import pandas as pd

from pdl_core.arrays import FloatArray
from pdl_core.evaluation.methods import Method, method_table
from pdl_core.stats import AnalysisSettings
from pdl_tasks.analysis.statistics import Statistics, compute
from pdl_tasks.analysis.verdict import Verdict, judge
from pdl_tasks.history import History

_DEFAULTS = AnalysisSettings()


@dataclass(frozen=True)
class Analysis(Statistics):
    """The statistics of a table of scores, and the verdict on them.

    ``settings``, ``summary``, ``verdict``, ``pairwise`` and ``per_dataset`` are for callers; the other
    attributes serve the report's own pages and may change.
    """

    @cached_property
    def judgement(self) -> Verdict:
        """The verdict in its parts."""
        return judge(self)

    @property
    def verdict(self) -> list[str]:
        """The verdict as plain sentences, the most important first."""
        return self.judgement.sentences()


def analyse(
    results: pd.DataFrame,
    settings: AnalysisSettings = _DEFAULTS,
    *,
    datasets: pd.DataFrame | None = None,
    weights: Mapping[tuple[str, str], FloatArray] | None = None,
    previous: pd.DataFrame | None = None,
    expected_rows: int | None = None,
    methods: Mapping[str, Method] | None = None,
    history: History | None = None,
) -> Analysis:
    """Rank and test the arms of an experiment.

    Parameters
    ----------
    results : DataFrame
        A row per ``dataset``, ``model``, ``method``, ``repeat`` and ``fold``, with the metric. The other
        columns of ``results.parquet`` are used where present.
    settings : AnalysisSettings
    datasets : DataFrame, optional
        A row per ``dataset``, with any of ``family``, ``problem``, ``source``, ``n_rows``, ``n_features``,
        ``n_nominal``, ``noise``, ``train_size``, ``status``, ``error``, ``notices``, ``stand_in`` and
        ``own_splits``.
    weights : mapping from (model, method) to an array of shape (n,), optional
        A sample of anchor weights, each times the number of anchors.
    previous : DataFrame, optional
        The results of the run before, to say what changed.
    expected_rows : int, optional
        The number of rows in a finished run.
    methods : mapping from a method's name to its Method, optional
        What each method does; by default, the built-in table. A method that it lacks is ranked and tested,
        but takes no part in the planned comparisons.
    history : History, optional
        The experiment's earlier runs and open regressions.

    Raises
    ------
    InputError
        If a needed column is absent, or one fold of one arm has two different scores.

    Examples
    --------
    >>> scores = pd.DataFrame({"dataset": [*"aabb"], "model": ["Ridge", "KNN"] * 2, "mae": [1, 2, 30, 40]})
    >>> analyse(scores.assign(method="plain", repeat=0, fold=0)).verdict[0]
    'Ridge plain ranks first of 2 arms by MAE, with mean rank 1.00, and is best on 2 of 2 datasets.'
    """
    known = method_table() if methods is None else methods
    statistics = compute(results, settings, known, datasets, weights or {}, previous, history, expected_rows)
    return Analysis(*(getattr(statistics, field.name) for field in fields(statistics)))
