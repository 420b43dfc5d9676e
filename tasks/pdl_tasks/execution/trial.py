"""Trying the user's weightings on a toy table, in a child process, before a run starts."""

import contextlib
import pickle
import re

from pdl_conf import Config
from pdl_core.errors import InputError
from pdl_core.evaluation.trial import TrialTask
from pdl_tasks.execution.child import Failure, FoldProcess
from pdl_tasks.planning.plan import Plan
from pdl_tasks.redaction import redact_output

TRIAL_SECONDS = 5
_passed: set[str] = set()
"""The command and then the flow try them, so the keys of the methods that passed are kept."""


def try_weightings(config: Config, plan: Plan) -> None:
    """Raise ``InputError`` for a weighting that is due and raises, or gives unusable weights.

    One that hangs or crashes is not refused: it fails in its folds, alone.
    """
    due = {
        folds.dataset_model.methods[method.name].key: method
        for folds in plan.pending
        for job in folds.jobs + folds.rescoring
        for method in job.task.methods
        if method.own
    }
    if due.keys() <= _passed:
        return
    width = max(folds.shape.n_features for folds in plan.pending)  # a function may index a column
    task = pickle.dumps(TrialTask(list(due.values()), config.code))
    with contextlib.closing(FoldProcess(TrialTask.__module__, lambda: False)) as process:
        outcome = process.compute(pickle.dumps(width), task, TRIAL_SECONDS, float("inf"))
    if not isinstance(outcome, Failure):
        result = pickle.loads(outcome)
        for name in result.tracebacks:  # a hang or a crash has none
            reason = re.sub(r"^\w+Error: ", "", result.methods[name].error)
            raise InputError(redact_output(f"{name}: {reason}"))
    _passed.update(due)
