"""Writing what came back for a fold to the store."""

from pdl_core.evaluation.fold import FoldTask
from pdl_core.evaluation.results import FoldResult, MethodResult
from pdl_tasks.execution.child import Failure
from pdl_tasks.redaction import redact
from pdl_tasks.store import DatasetModel, Experiment
from pdl_tasks.store.anchors import AnchorStore


def store_outcome(
    experiment: Experiment, unit: DatasetModel, task: FoldTask, outcome: FoldResult | Failure
) -> bool:
    """Say whether every method succeeded."""
    if isinstance(outcome, Failure):
        outcome = FoldResult({method.name: MethodResult(error=outcome.reason) for method in task.methods})
    errors = [result for result in outcome.methods.values() if result.error]
    for result in errors:
        result.error = redact(str(result.error))
    # The predictions first: a fold that counts as done would never be asked for them again.
    AnchorStore(experiment.folder).add(unit, task.repeat, task.fold, outcome.kept)
    experiment.folds.add(unit, task.repeat, task.fold, outcome)
    return not errors
