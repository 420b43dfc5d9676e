"""Reading an experiment's history, adding a run to it, and accepting its scores."""

import shlex
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property

import pandas as pd
from pydantic import TypeAdapter

from pdl_core.errors import InputError
from pdl_core.phrases import count
from pdl_core.stats import AnalysisSettings
from pdl_tasks.history.regressions import Regression, find_regressions
from pdl_tasks.history.state import changing_state, read_state
from pdl_tasks.history.summaries import CELL, Summary, read_summary, summarise, summary_files, write_summary
from pdl_tasks.store import Experiment

MOST_NAMED = 5
_DAMAGE = (OSError, ValueError, KeyError, TypeError)
_SCORES = ["run", "finished", *CELL, "score", "nmae"]


@dataclass(frozen=True)
class History:
    """Every distinct finished run of an experiment."""

    name: str
    metric: str
    scores: pd.DataFrame
    """``run``, ``finished``, ``dataset``, ``model``, ``method``, and the means ``score`` and ``nmae``."""
    regressions: list[Regression]
    accepted: int
    """The run whose scores are the baseline. With 0, each arm's first score is."""
    error: str | None
    """Why the latest run did not come to its end."""
    damaged: list[str]
    """Summaries that cannot be read."""

    @property
    def n_runs(self) -> int:
        return self.scores["run"].nunique()

    @cached_property
    def arms(self) -> pd.DataFrame:
        """A row per run and arm: ``score`` and ``nmae`` as means over its ``n_datasets`` datasets."""
        groups = self.scores.dropna(subset="score").groupby(["run", "finished", "model", "method"])
        means = groups.agg(score=("score", "mean"), nmae=("nmae", "mean"), n_datasets=("score", "size"))
        return means.reset_index()

    def warning(self) -> list[str]:
        """The regressions as sentences; none while all is well."""
        lines = [f"{path} is damaged, so that run is no baseline." for path in self.damaged]
        if self.regressions:
            lines.append(f"{count(len(self.regressions), 'regression')} against the accepted baseline:")
            lines += [f"{regression.describe()}." for regression in self.regressions[:MOST_NAMED]]
            if len(self.regressions) > MOST_NAMED:
                lines.append(f"The report lists {len(self.regressions) - MOST_NAMED:,} more.")
            lines.append(f"If this is expected: pdlab status {shlex.quote(self.name)} --accept")
        return lines


def read_history(experiment: Experiment) -> History:
    """Writes nothing."""
    manifest = experiment.manifest()
    settings = TypeAdapter(AnalysisSettings).validate_python(manifest.analysis)
    state, metric = read_state(experiment), settings.metric
    summaries, damaged = _summaries(experiment, metric)
    if not summaries:
        return History(experiment.name, metric, pd.DataFrame(columns=_SCORES), [], 0, state.error, damaged)
    cells = pd.concat([s.cells.assign(run=s.number, finished=s.finished) for s in summaries])
    cells = cells.assign(score=cells.get(metric, float("nan")), fold_scores=cells.get(f"fold_{metric}"))
    units = manifest.units if state.partial else []
    awaited = {(unit.dataset, unit.model, method) for unit in units for method in unit.methods}
    regressions = find_regressions(cells, settings, state.accepted, state.worse_by, awaited)
    scores = cells[_SCORES].reset_index(drop=True)
    return History(experiment.name, metric, scores, regressions, state.accepted, state.error, damaged)


def record_run(
    experiment: Experiment, results: pd.DataFrame, worse_by: float, out_of_budget: bool = False
) -> None:
    """Add a finished run, unless its scores are those of the run before. Budgeted runs that add up count as one."""
    manifest = experiment.manifest()
    metric = manifest.analysis["metric"]
    with changing_state(experiment) as state:
        state.worse_by, state.error = worse_by, None
        if results.empty:  # its budget ended before any repeat was whole
            return
        last = max(summary_files(experiment.history), default=0)
        summary = summarise(results, manifest, metric, last + 1, datetime.now(UTC))
        before = _read_or_none(experiment, last, metric) if last else None
        if before is None or before.digest != summary.digest:
            # Adding to an accepted run would accept scores that nobody has seen.
            adds_up = before and state.partial == last != state.accepted and summary.continues(before, metric)
            last = last if adds_up else summary.number
            write_summary(replace(summary, number=last), experiment.history)
        state.partial = last if out_of_budget else 0


def adopt_earlier_runs(experiment: Experiment) -> None:
    """Summarise the two runs that a home without summaries has, before a new run displaces one."""
    read_state(experiment)  # a later release's history is refused before anything changes
    if not summary_files(experiment.history):
        for summary in _from_results(experiment):
            write_summary(summary, experiment.history)


def accept(experiment: Experiment) -> None:
    """Make the last finished run's scores the baseline."""
    if not experiment.writable:
        raise InputError(f"cannot accept the scores: {experiment.folder} is read-only")
    adopt_earlier_runs(experiment)
    if not (files := summary_files(experiment.history)):
        raise InputError(f"experiment {experiment.name!r} has no finished run to accept")
    with changing_state(experiment) as state:
        state.accepted = max(files)


def _summaries(experiment: Experiment, metric: str) -> tuple[list[Summary], list[str]]:
    files = summary_files(experiment.history)
    if not files:
        return _from_results(experiment), []
    found = {path: _read_or_none(experiment, number, metric) for number, path in files.items()}
    return [s for s in found.values() if s], [str(path) for path, s in found.items() if s is None]


def _read_or_none(experiment: Experiment, number: int, metric: str) -> Summary | None:
    try:
        return read_summary(experiment.history, number, metric)
    except InputError:
        raise
    except _DAMAGE:
        return None


def _from_results(experiment: Experiment) -> list[Summary]:
    """The last two finished runs, whose whole results are kept."""
    try:
        latest = experiment.manifest()
    except InputError:
        latest = None
    metric = latest.analysis["metric"] if latest else "mae"
    summaries: list[Summary] = []
    for path, manifest in ((experiment.previous, None), (experiment.finished, latest)):
        try:
            finished = datetime.fromtimestamp(path.stat().st_mtime, UTC)
            summary = summarise(pd.read_parquet(path), manifest, metric, len(summaries) + 1, finished)
        except _DAMAGE:
            continue
        if summaries and summaries[0].digest == summary.digest:
            summaries[0] = replace(summaries[0], cells=summary.cells)
        else:
            summaries.append(summary)
    return summaries
