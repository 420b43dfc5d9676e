"""Writing the report in a child process, so that it does not share an interpreter with MLflow's logging."""

import contextlib
import pickle
from dataclasses import dataclass
from typing import Any

from pdl_tasks.execution.child import Failure, FoldProcess
from pdl_tasks.reporting import Outcome, report_experiment
from pdl_tasks.store import Experiment
from pdl_tasks.store.tables import Tables


@dataclass(frozen=True)
class _ReportTask:
    experiment: Experiment
    analysis: dict[str, Any]

    def evaluate(self, tables: Tables, announce: object) -> Outcome:
        return report_experiment(self.experiment, self.analysis, tables=tables)


def report_in_child(experiment: Experiment, analysis: dict[str, Any], tables: Tables) -> Outcome | None:
    """``None`` if that fails: done in this process, the report then raises its own error."""
    task = _ReportTask(Experiment(experiment.home, experiment.name), analysis)  # without its cached folds
    with contextlib.closing(FoldProcess(__name__, is_cancelled=lambda: False)) as process:
        outcome = process.compute(pickle.dumps(tables), pickle.dumps(task), None, float("inf"))
    return None if isinstance(outcome, Failure) else pickle.loads(outcome)
