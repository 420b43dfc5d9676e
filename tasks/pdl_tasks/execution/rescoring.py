"""Score weightings from kept per-anchor predictions, on this machine and without a cluster.

A user's function may crash or hang, so it runs in child processes, as folds do.
"""

import pickle
import queue
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import joblib

from pdl_core.evaluation.scoring import RescoreTask
from pdl_tasks.errors import RunAbortedError
from pdl_tasks.execution.child import Failure, FoldProcess
from pdl_tasks.execution.outcomes import store_outcome
from pdl_tasks.plan import FoldJob, PendingFolds, Plan
from pdl_tasks.store import Experiment
from pdl_tasks.store.anchors import AnchorStore


def rescore(
    experiment: Experiment,
    plan: Plan,
    fold_timeout: float | None,
    workers: int | None = None,
    on_fold: Callable[[FoldJob, bool], None] = lambda job, ok: None,
) -> None:
    """Do ``plan.rescoring``. A job whose kept file cannot be used becomes one of ``plan.jobs``."""
    rescorer = _Rescorer(experiment, plan, fold_timeout, on_fold)
    n_threads = max(1, min(workers or joblib.cpu_count(), len(plan.rescoring)))
    with ThreadPoolExecutor(n_threads) as pool:
        try:
            for thread in [pool.submit(rescorer.serve) for _ in range(n_threads)]:
                thread.result()
        except OSError as error:
            raise RunAbortedError.resumable(
                f"cannot write to {experiment.folder}: {error.strerror}"
            ) from error
        finally:
            rescorer.stopped.set()
    for work, job in rescorer.unusable:
        work.refit(job)


class _Rescorer:
    def __init__(
        self,
        experiment: Experiment,
        plan: Plan,
        seconds: float | None,
        on_fold: Callable[[FoldJob, bool], None],
    ) -> None:
        self._experiment, self._seconds, self._on_fold = experiment, seconds, on_fold
        self._anchors = AnchorStore(experiment.folder)
        self._waiting: queue.SimpleQueue[tuple[PendingFolds, FoldJob]] = queue.SimpleQueue()
        for work in plan.work:
            for job in work.rescoring:
                self._waiting.put((work, job))
        self.stopped = threading.Event()
        self.unusable: list[tuple[PendingFolds, FoldJob]] = []

    def serve(self) -> None:
        """Keep one child busy until no job is left."""
        process = self._new_process()
        try:
            while not self.stopped.is_set():
                work, job = self._waiting.get_nowait()
                if isinstance(self._do(work, job, process), Failure):
                    process.stop()
                    process = self._new_process()
        except queue.Empty:
            pass
        finally:
            process.stop()

    def _new_process(self) -> FoldProcess:
        return FoldProcess(RescoreTask.__module__, self.stopped.is_set)

    def _do(self, work: PendingFolds, job: FoldJob, process: FoldProcess) -> bytes | Failure | None:
        task = job.task
        kept = self._anchors.read(work.unit, task.methods[0].name, task.repeat, task.fold)
        if kept is None:
            self.unusable.append((work, job))
            return None
        reweighing = RescoreTask(task.methods, task.code)
        outcome = process.compute(pickle.dumps(kept), pickle.dumps(reweighing), self._seconds, float("inf"))
        if not self.stopped.is_set():
            result = outcome if isinstance(outcome, Failure) else pickle.loads(outcome)
            self._on_fold(job, store_outcome(self._experiment, work.unit, task, result))
        return outcome
