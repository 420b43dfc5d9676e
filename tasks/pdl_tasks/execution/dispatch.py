"""Send folds to the cluster and write what comes back to the store."""

import contextlib
import pickle
import queue
import threading
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError

from distributed import Client, Future, KilledWorker

from pdl_core.data import load
from pdl_core.errors import error_line
from pdl_core.evaluation.results import FoldResult
from pdl_tasks.errors import RunAbortedError
from pdl_tasks.execution import dataset_cache
from pdl_tasks.execution.child import Failure
from pdl_tasks.execution.outcomes import store_outcome
from pdl_tasks.execution.worker import Limits, run_fold, stop_idle_processes
from pdl_tasks.plan import FoldJob, PendingFolds, Plan
from pdl_tasks.redaction import redact
from pdl_tasks.store import Experiment

WHOLE_WORKER = 2**62
"""A memory estimate that makes a fold run alone."""


class Dispatcher:
    """Shared by the threads that each run one dataset x model."""

    def __init__(
        self,
        client: Client,
        experiment: Experiment,
        plan: Plan,
        fold_timeout: float | None,
        on_fold: Callable[[FoldJob, bool], None],
    ) -> None:
        self._client, self._experiment, self._plan = client, experiment, plan
        self._fold_timeout, self._on_fold = fold_timeout, on_fold
        self._run = client.id
        self._stopped = threading.Event()
        self._changed = threading.Condition()
        self._outstanding = 0
        self._sending = threading.Lock()
        self._datasets: dict[str, str] = {}
        self._readers = Counter(self._fingerprint(work) for work in plan.work if work.jobs)
        self._rank = {id(work): rank for rank, work in enumerate(plan.work)}
        self.error: RunAbortedError | None = None
        self.to_retry: list[tuple[PendingFolds, FoldJob]] = []
        """Folds whose worker was lost."""

    def reserve(self, work: PendingFolds, room: Callable[[], int]) -> bool:
        """Wait until fewer than ``room()`` folds are outstanding. False when the run has stopped."""
        while not self._stopped.is_set():
            limit = room()
            with self._changed:
                if self._outstanding < limit:
                    self._outstanding += len(work.jobs)
                    return True
                self._changed.wait(0.5)
        return False

    def run(self, work: PendingFolds) -> int:
        """Compute and store the reserved folds of ``work``; return how many of them failed."""
        failed = 0
        for job, outcome in self._compute(work, work.jobs, alone=False):
            if isinstance(outcome, Failure) and outcome.transient:
                self.to_retry.append((work, job))
            ok = self._store(work, job, outcome)
            failed += not ok
            with self._changed:
                self._outstanding -= 1
                self._changed.notify()
            self._on_fold(job, ok)
        with self._sending:
            self._readers[self._fingerprint(work)] -= 1
            last_reader = not self._readers[self._fingerprint(work)] and not self._stopped.is_set()
            if last_reader and (key := self._datasets.pop(self._fingerprint(work), None)):
                with contextlib.suppress(OSError):
                    dataset_cache.drop(self._client, key)
        return failed

    def retry(self, work: PendingFolds, job: FoldJob) -> None:
        """Try a lost fold again, alone, so that a fold which kills its worker takes no other with it."""
        for _, outcome in self._compute(work, [job], alone=True):
            self._store(work, job, outcome)

    def abort(self, reason: str) -> None:
        if not self._stopped.is_set():
            self.error = RunAbortedError.resumable(redact(reason))
            self._stopped.set()

    def close(self) -> None:
        self._stopped.set()
        self._datasets.clear()
        if self._client.status == "running":
            with contextlib.suppress(OSError):
                self._client.run(stop_idle_processes, on_error="ignore", callback_timeout=2)

    def _fingerprint(self, work: PendingFolds) -> str:
        return str(self._plan.manifest.datasets[work.unit.dataset].fingerprint)

    def _send_dataset(self, work: PendingFolds) -> str:
        """Put a dataset on the scheduler's shelf, once."""
        fingerprint = self._fingerprint(work)
        with self._sending:
            if fingerprint not in self._datasets:
                dataset = load(work.spec, self._experiment.home.data_cache)
                if dataset.fingerprint != fingerprint:
                    raise ValueError(f"{dataset.name} changed while the experiment ran; run it again")
                self._datasets[fingerprint] = dataset_cache.put(self._client, pickle.dumps(dataset))
            return self._datasets[fingerprint]

    def _compute(
        self, work: PendingFolds, jobs: list[FoldJob], alone: bool
    ) -> Iterator[tuple[FoldJob, FoldResult | Failure]]:
        """Yield each job's outcome as it ends, until all have or the run stops."""
        try:
            dataset = self._send_dataset(work)
        except Exception as error:
            if self._is_connected():
                yield from ((job, Failure(error_line(error))) for job in jobs)
            return
        keys = [f"fold-{uuid.uuid4().hex}" for _ in jobs]
        waiting = dict(zip(keys, jobs, strict=True))
        ended: queue.SimpleQueue[Future] = queue.SimpleQueue()
        futures = self._client.map(
            run_fold,
            [dataset] * len(jobs),
            [pickle.dumps(job.task) for job in jobs],
            [Limits(self._run, self._fold_timeout, WHOLE_WORKER if alone else job.bytes) for job in jobs],
            key=keys,
            priority=-self._rank[id(work)],
        )
        for future in futures:
            future.add_done_callback(ended.put)
        try:
            while waiting and not self._stopped.is_set() and self._is_connected():
                with contextlib.suppress(queue.Empty):
                    future = ended.get(timeout=0.2)
                    outcome = self._outcome(future)
                    if outcome is not None:
                        future.release()  # or a worker that dies would have it computed again
                        yield waiting.pop(str(future.key)), outcome
                    elif self._is_connected():
                        future.add_done_callback(ended.put)
        finally:
            for future in futures:
                future.release()

    def _outcome(self, future: Future) -> FoldResult | Failure | None:
        """``None`` while the result is being computed again, after its worker was lost."""
        try:
            outcome = future.result(timeout=1)
        except KilledWorker:
            return Failure("its Dask worker died each time that it ran (KilledWorker)", transient=True)
        except TimeoutError:
            return None
        except (Exception, CancelledError) as error:
            transient = isinstance(error, OSError | CancelledError)
            return Failure(error_line(error), transient) if self._is_connected() else None
        return outcome if isinstance(outcome, Failure) else pickle.loads(outcome)

    def _is_connected(self) -> bool:
        if self._client.status != "running":
            self.abort("the connection to the Dask scheduler was lost")
        return self._client.status == "running"

    def _store(self, work: PendingFolds, job: FoldJob, outcome: FoldResult | Failure) -> bool:
        """Write the fold; say whether every method succeeded."""
        try:
            return store_outcome(self._experiment, work.unit, job.task, outcome)
        except OSError as error:
            self.abort(f"cannot write to {self._experiment.folder}: {error.strerror}")
            return False
