"""Score weightings from kept per-anchor predictions, on this machine and without a cluster.

A user's function may crash or hang, so it runs in child processes, as folds do.
"""

import contextlib
import pickle
import threading
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

import joblib

from pdl_core.evaluation.scoring import RescoreTask
from pdl_tasks.errors import RunAbortedError
from pdl_tasks.execution.child import Failure, FoldProcess
from pdl_tasks.execution.outcomes import OnFold, store_outcome
from pdl_tasks.planning.jobs import FoldJob, PendingFolds
from pdl_tasks.planning.plan import Plan
from pdl_tasks.store import Experiment
from pdl_tasks.store.anchors import AnchorStore


def rescore_folds(
    experiment: Experiment, plan: Plan, fold_timeout: float | None, workers: int | None, on_fold: OnFold
) -> list[str | None]:
    """Do ``plan.rescoring``, and give each job's error or ``None``. One whose file is damaged joins ``plan.jobs``."""
    jobs = [(folds, job) for folds in plan.pending for job in folds.rescoring]
    waiting = deque(sorted(jobs, key=lambda item: (item[1].task.repeat, item[1].seconds)))
    anchors, stopped = AnchorStore(experiment.folder), threading.Event()
    errors: list[str | None] = []
    damaged: list[tuple[PendingFolds, FoldJob]] = []

    def score(folds: PendingFolds, job: FoldJob, process: FoldProcess) -> None:
        task = job.task
        kept = anchors.read(folds.dataset_model, task.methods[0].name, task.repeat, task.fold)
        if kept is None:
            return damaged.append((folds, job))
        rescoring = pickle.dumps(RescoreTask(task.methods, task.code))
        outcome = process.compute(pickle.dumps(kept), rescoring, fold_timeout, float("inf"))
        if not stopped.is_set():
            result = outcome if isinstance(outcome, Failure) else pickle.loads(outcome)
            failed = store_outcome(experiment, folds.dataset_model, task, result, process.output)
            errors.append(next(iter(failed.values()), None))
            on_fold(job.seconds, len(task.methods), len(failed))

    def keep_a_child_busy() -> None:
        while waiting and not stopped.is_set():
            with contextlib.closing(FoldProcess(RescoreTask.__module__, stopped.is_set)) as process:
                while not stopped.is_set():
                    try:
                        folds, job = waiting.popleft()
                    except IndexError:
                        return
                    score(folds, job, process)
                    if not process.alive:
                        break

    n_threads = max(1, min(workers or joblib.cpu_count(), len(waiting)))
    with ThreadPoolExecutor(n_threads) as pool, plan.within_budget(stopped.set):
        try:
            for thread in [pool.submit(copy_context().run, keep_a_child_busy) for _ in range(n_threads)]:
                thread.result()
        except OSError as error:
            raise RunAbortedError.resumable(
                f"cannot write to {experiment.folder}: {error.strerror}"
            ) from error
        finally:
            stopped.set()
    for folds, job in damaged:
        folds.refit(job)
    return errors
