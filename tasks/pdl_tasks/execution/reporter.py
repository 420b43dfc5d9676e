"""The report from a process of its own, so that it does not share an interpreter with MLflow's logging."""

import pickle
from dataclasses import dataclass

from pdl_tasks.execution.child import Failure, FoldProcess
from pdl_tasks.reporting import Outcome, report_experiment
from pdl_tasks.store import Experiment
from pdl_tasks.store.tables import Tables


@dataclass(frozen=True)
class _Report:
    experiment: Experiment

    def evaluate(self, tables: Tables) -> Outcome:
        return report_experiment(self.experiment, {}, tables=tables)


class Reporter:
    """Make it early: it imports its libraries in the background."""

    def __init__(self, experiment: Experiment) -> None:
        self._task = _Report(experiment)
        self._process = FoldProcess("pdl_tasks.report.page", is_cancelled=lambda: False)

    def report(self, tables: Tables) -> Outcome:
        outcome = self._process.compute(pickle.dumps(tables), pickle.dumps(self._task), None, float("inf"))
        # Done here, a report that fails raises its own error.
        return self._task.evaluate(tables) if isinstance(outcome, Failure) else pickle.loads(outcome)

    def close(self) -> None:
        self._process.stop()
