"""Send folds to the cluster and write what comes back to the store."""

import contextlib
import itertools
import pickle
import queue
import threading
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from dataclasses import replace

from distributed import Client, Future, KilledWorker

from pdl_conf import Config
from pdl_core.data import load
from pdl_core.errors import error_line
from pdl_core.evaluation.results import FoldResult
from pdl_core.phrases import count
from pdl_tasks.errors import RunAbortedError
from pdl_tasks.execution import dataset_cache
from pdl_tasks.execution.child import Failure
from pdl_tasks.execution.outcomes import OnFold, store_outcome
from pdl_tasks.execution.worker import FoldOptions, run_fold, stop_idle_processes
from pdl_tasks.log import log
from pdl_tasks.planning.jobs import FoldJob, PendingFolds
from pdl_tasks.planning.plan import Plan
from pdl_tasks.redaction import redact
from pdl_tasks.store import DatasetModel, Experiment

WHOLE_WORKER = 2**62
"""A memory estimate that makes a fold run alone."""
ORDER_SECONDS = 10
"""The longest that a batch waits for an earlier one to be sent."""


class Dispatcher:
    """Sends a plan's folds to Dask. The Prefect tasks share it, each from its own thread."""

    def __init__(
        self,
        client: Client,
        config: Config,
        experiment: Experiment,
        plan: Plan,
        on_fold: OnFold,
        on_stored: Callable[[list[DatasetModel]], None],
    ) -> None:
        self._client, self._config, self._experiment, self._plan = client, config, experiment, plan
        self._on_fold, self._on_stored = on_fold, on_stored
        self._stopped = threading.Event()
        self._changed = threading.Condition()
        self._outstanding = 0
        self._sending = threading.Lock()
        self._datasets: dict[str, str] = {}
        self._batches: Counter[str] = Counter()
        """By dataset, those that have begun and not ended."""
        self._ranks = itertools.count()
        self._n_sent = 0
        self._lost: list[PendingFolds] = []
        self.error: RunAbortedError | None = None
        """Why the run cannot go on."""

    def in_turn(self, batches: Iterable[PendingFolds]) -> Iterator[PendingFolds]:
        """Yield each batch when the cluster is short of folds: no worker waits, and an adaptive cluster grows."""
        cluster = self._config.cluster
        expected = cluster.adapt.maximum if cluster.adapt else cluster.workers or 1
        threads, asked = 0, -float("inf")
        for folds in (folds for folds in batches if folds.jobs):
            if time.monotonic() - asked > 5:  # workers come and go
                asked = time.monotonic()
                with contextlib.suppress(Exception):  # the tasks report a lost scheduler
                    threads = sum(self._client.nthreads(callback_timeout=10).values())
            if self._reserve(folds, 30 + 3 * max(threads, expected)):
                yield replace(folds, rank=next(self._ranks))

    def lost_folds(self) -> Iterator[PendingFolds]:
        """Yield each fold that lost its worker, to run alone: one that kills its worker then takes no other."""
        if self._lost and not self._stopped.is_set():
            log.warning(f"{count(len(self._lost), 'fold')} lost a worker; trying each again, alone")
        yield from (folds for folds in list(self._lost) if self._reserve(folds, 1))

    def _reserve(self, folds: PendingFolds, limit: int) -> bool:
        """Wait until fewer than ``limit`` folds are outstanding. False when the run has stopped."""
        with self._changed:
            while self._outstanding >= limit and not self._stopped.is_set():
                self._changed.wait(0.5)
            self._outstanding += len(folds.jobs)
        with self._sending:
            self._batches[self._fingerprint(folds)] += 1
        return not self._stopped.is_set()

    def run(self, folds: PendingFolds) -> list[str | None]:
        """Compute and store ``folds.jobs``. Gives the error, or ``None``, of each that ended before the run did."""
        errors = []
        try:
            for job, outcome, output in self._compute(folds):
                failed = store_outcome(self._experiment, folds.dataset_model, job.task, outcome, output)
                errors.append(next(iter(failed.values()), None))
                if isinstance(outcome, Failure) and outcome.transient:
                    self._lost.append(replace(folds, jobs=[replace(job, bytes=WHOLE_WORKER)]))
                if job.bytes != WHOLE_WORKER:  # or it was counted at its first try
                    self._on_fold(job.seconds, len(job.task.methods), len(failed))
                with self._changed:
                    self._outstanding -= 1
                    self._changed.notify_all()
        except Exception as error:
            unwritten = isinstance(error, OSError) and self._is_connected()
            self.abort(
                f"cannot write to {self._experiment.folder}: {error}" if unwritten else error_line(error)
            )
            raise
        self._on_stored([folds.dataset_model])
        self._release_dataset(folds)
        return errors

    def stop(self) -> None:
        """Give up on the folds that have not ended. The run goes on to its report."""
        self._stopped.set()

    def abort(self, reason: str) -> None:
        """`stop`, and set ``error``, which ends the run."""
        if not self._stopped.is_set():
            self.error = RunAbortedError.resumable(redact(reason))
            self._stopped.set()

    def close(self) -> None:
        self._stopped.set()
        self._datasets.clear()
        if self._client.status == "running":
            with contextlib.suppress(OSError):
                self._client.run(stop_idle_processes, on_error="ignore", callback_timeout=2)

    def _fingerprint(self, folds: PendingFolds) -> str:
        return str(self._plan.manifest.datasets[folds.dataset_model.dataset].fingerprint)

    def _send_dataset(self, folds: PendingFolds) -> str:
        """Put a dataset in the scheduler's cache, once, and give its key."""
        fingerprint = self._fingerprint(folds)
        with self._sending:
            if fingerprint not in self._datasets:
                dataset = load(folds.spec, self._experiment.home.data_cache)
                if dataset.fingerprint != fingerprint:
                    raise ValueError(f"{dataset.name} changed while the experiment ran; run it again")
                self._datasets[fingerprint] = dataset_cache.put(self._client, pickle.dumps(dataset))
            return self._datasets[fingerprint]

    def _release_dataset(self, folds: PendingFolds) -> None:
        """Drop a dataset from the scheduler when no batch needs it."""
        fingerprint = self._fingerprint(folds)
        with self._sending, contextlib.suppress(OSError):
            self._batches[fingerprint] -= 1
            unused = not self._batches[fingerprint] and not self._stopped.is_set()
            if unused and (key := self._datasets.pop(fingerprint, None)):
                dataset_cache.drop(self._client, key)

    def _compute(self, folds: PendingFolds) -> Iterator[tuple[FoldJob, FoldResult | Failure, str]]:
        """Yield each job with its outcome and its output as it ends, until all have or the run stops."""
        jobs, token = folds.jobs, uuid.uuid4().hex[:8]
        keys = [
            f"{folds.title}-repeat{job.task.repeat}-fold{job.task.fold}-{token}{n}"
            for n, job in enumerate(jobs)
        ]
        try:
            with self._in_order(folds.rank):
                futures = [] if self._stopped.is_set() else self._submit(folds, keys)
        except Exception as error:
            if self._is_connected():
                yield from ((job, Failure(error_line(error)), "") for job in jobs)
            return
        waiting = dict(zip(keys, jobs, strict=True))
        ended: queue.SimpleQueue[Future] = queue.SimpleQueue()
        for future in futures:
            future.add_done_callback(ended.put)
        try:
            while waiting and not self._stopped.is_set() and self._is_connected():
                with contextlib.suppress(queue.Empty):
                    future = ended.get(timeout=0.2)
                    outcome = self._outcome(future)
                    if outcome is not None:
                        future.release()  # or a worker that dies would have it computed again
                        yield waiting.pop(str(future.key)), *outcome
                    elif self._is_connected():
                        future.add_done_callback(ended.put)
        finally:
            for future in futures:
                future.release()

    @contextlib.contextmanager
    def _in_order(self, rank: int) -> Iterator[None]:
        """Let the earlier batches be sent first, or an idle worker would begin a fold out of turn."""
        with self._changed:
            self._changed.wait_for(lambda: self._n_sent >= rank or self._stopped.is_set(), ORDER_SECONDS)
        try:
            yield
        finally:
            with self._changed:
                self._n_sent = max(self._n_sent, rank + 1)
                self._changed.notify_all()

    def _submit(self, folds: PendingFolds, keys: list[str]) -> list[Future]:
        entry, timeout = folds.dataset_model, self._config.fold_timeout
        libraries = tuple(entry.versions_of(*entry.methods).items())
        return self._client.map(
            run_fold,
            [self._send_dataset(folds)] * len(keys),
            [pickle.dumps(job.task) for job in folds.jobs],
            [FoldOptions(self._client.id, timeout, job.bytes, libraries) for job in folds.jobs],
            key=keys,
            priority=-folds.rank,
        )

    def _outcome(self, future: Future) -> tuple[FoldResult | Failure, str] | None:
        """``None`` while the result is being computed again, after its worker was lost."""
        try:
            outcome, output = future.result(timeout=1)
        except KilledWorker:
            return Failure("its Dask worker died each time that it ran (KilledWorker)", transient=True), ""
        except TimeoutError:
            return None
        except RunAbortedError as error:
            self.abort(str(error))
            return None
        except (Exception, CancelledError) as error:
            transient = isinstance(error, OSError | CancelledError)
            return (Failure(error_line(error), transient), "") if self._is_connected() else None
        return outcome if isinstance(outcome, Failure) else pickle.loads(outcome), output

    def _is_connected(self) -> bool:
        if self._client.status != "running":
            self.abort("the connection to the Dask scheduler was lost")
        return self._client.status == "running"
