"""Writing what came back for a fold to the store and to the log."""

import re
from collections.abc import Callable, Sequence

from pdl_core.evaluation.fold import FoldTask
from pdl_core.evaluation.results import FoldResult, MethodResult
from pdl_core.user_code.places import is_library_file, place
from pdl_tasks.errors import EvaluationError
from pdl_tasks.execution.child import Failure
from pdl_tasks.log import fold_log
from pdl_tasks.redaction import redact_output
from pdl_tasks.store import DatasetModel, Experiment
from pdl_tasks.store.anchors import AnchorStore

OnFold = Callable[[float, int, int], None]
"""Is told of each finished fold: its estimated seconds, its number of methods, and how many of them failed."""


def store_outcome(
    experiment: Experiment,
    entry: DatasetModel,
    task: FoldTask,
    outcome: FoldResult | Failure,
    output: str = "",
) -> dict[str, str]:
    """Store a fold, and log its ``output`` and its errors. Returns a line for each method that failed."""
    if isinstance(outcome, Failure):
        outcome = FoldResult({method.name: MethodResult(error=outcome.reason) for method in task.methods})
    fold = f"{entry.dataset} x {entry.model}, repeat {task.repeat}, fold {task.fold}"
    if output:
        fold_log.info(f"{fold} printed:\n{output}")
    failed: dict[str, str] = {}
    errors: dict[str, str] = {}  # methods that share a fit share its traceback
    for name, result in outcome.methods.items():
        result.versions = entry.versions_of(name)
        result.note = result.note and redact_output(result.note)
        if result.error:
            result.error, trace = redact_output(result.error), outcome.tracebacks.get(name, "")
            failed[name] = f"{fold}, {name}: {result.error}{_users_line(trace)}"
            errors.setdefault(trace or result.error, failed[name])
    for details, line in errors.items():
        fold_log.error(line if details in line else f"{line}\n{details}")
    # The predictions first: a fold that counts as done would never be asked for them again.
    AnchorStore(experiment.folder).add(entry, task.repeat, task.fold, outcome.kept)
    experiment.folds.add(entry, task.repeat, task.fold, outcome)
    return failed


def raise_failures(errors: Sequence[str | None]) -> None:
    """Given each fold's error or ``None``, raise ``EvaluationError`` with the first error."""
    if failed := [error for error in errors if error]:
        raise EvaluationError(f"{len(failed)} of {len(errors)} folds failed. {failed[0]}")


def _users_line(trace: str) -> str:
    frames = re.findall(r'^  File "(.+)", line (\d+)', trace, re.MULTILINE)
    own = [place(file, int(line)) for file, line in frames if not is_library_file(file)]
    return f" ({own[-1]})" if own else ""
