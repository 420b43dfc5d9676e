"""Comparing one dataset x model with the store: what is done, what another experiment has, and what is left."""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from pdl_core.data import DataSpec
from pdl_core.errors import InputError
from pdl_core.evaluation.cost import FoldShape, fold_bytes, fold_seconds, kept_bytes, weighting_seconds
from pdl_core.evaluation.fold import FoldTask
from pdl_tasks.redaction import redact
from pdl_tasks.store import DatasetModel, Experiment
from pdl_tasks.store.anchors import AnchorStore
from pdl_tasks.store.folds import FoldStore, succeeded
from pdl_tasks.versions import changed_libraries


@dataclass(frozen=True)
class FoldJob:
    """Missing methods of one fold."""

    task: FoldTask
    seconds: float
    bytes: int
    is_retry: bool = False
    """Whether each of its methods has failed here before."""


@dataclass(frozen=True)
class ReusedFold:
    """Results of one fold that another experiment has computed."""

    store: FoldStore
    repeat: int
    fold: int
    n_results: int


@dataclass
class PendingFolds:
    """One dataset x model: what is left to compute, and what is there already."""

    dataset_model: DatasetModel
    spec: DataSpec
    shape: FoldShape
    n_folds: int
    jobs: list[FoldJob] = field(default_factory=list)
    """Those that fit a model."""
    rescoring: list[FoldJob] = field(default_factory=list)
    """Those that only weigh kept per-anchor predictions; each is served by one kept file."""
    reused: list[ReusedFold] = field(default_factory=list)
    outdated: Counter[str] = field(default_factory=Counter)
    """The number of results to compute again, by the change in a library's version."""
    rank: int = 0
    """Its place in the order in which a run sends batches to Dask."""
    spent_seconds: float = 0.0
    """Measured, on the folds that are done."""
    spent_estimate: float = 0.0
    """Estimated, for the same folds."""
    _costs: dict[tuple[str, ...], tuple[float, int]] = field(default_factory=dict, repr=False)

    @property
    def title(self) -> str:
        return redact(f"{self.dataset_model.dataset} x {self.dataset_model.model}")

    @property
    def seconds(self) -> float:
        return sum(job.seconds for job in self.jobs)

    @property
    def n_due(self) -> int:
        """The folds with anything left to do."""
        return len({(job.task.repeat, job.task.fold) for job in self.jobs + self.rescoring})

    def fitting(self, task: FoldTask) -> FoldJob:
        names = tuple(method.name for method in task.methods)
        if names not in self._costs:
            self._costs[names] = fold_seconds(task, self.shape), fold_bytes(task, self.shape)
        return FoldJob(task, *self._costs[names])

    def refit(self, job: FoldJob) -> None:
        """Fit for a job whose kept predictions turned out to be of no use."""
        self.rescoring.remove(job)
        self.jobs.append(self.fitting(job.task))


def find_jobs(
    folds: PendingFolds, whole: FoldTask, splits: list[tuple[int, int]], experiment: Experiment
) -> None:
    """Fill ``folds``. ``whole`` is the task of any one fold with every method."""
    entry, anchors = folds.dataset_model, AnchorStore(experiment.folder)
    others = experiment.folds.of_other_experiments(entry)
    for repeat, fold in splits:
        stored = experiment.folds.read(entry, repeat, fold)
        done = set(succeeded(stored))
        if len(done) == len(whole.methods):
            folds.spent_seconds += stored.seconds
            folds.spent_estimate += folds.fitting(whole).seconds
            continue
        for other in others:
            with contextlib.suppress(InputError):  # a later release wrote it
                if found := succeeded(other.read(entry, repeat, fold)).keys() - done:
                    folds.reused.append(ReusedFold(other, repeat, fold, len(found)))
                    done |= found
        missing = [method for method in whole.methods if method.name not in done]
        for name, old in succeeded(experiment.folds.read(entry, repeat, fold, outdated=True)).items():
            if name not in done:
                now = entry.versions_of(name)
                library = changed_libraries(old.versions, now)[0]
                folds.outdated[f"{library} changed from {old.versions[library]} to {now[library]}"] += 1
        task = replace(whole, repeat=repeat, fold=fold)
        by_fit = {entry.methods[method.name].fit: method.name for method in missing}
        kept = [fit for fit, name in by_fit.items() if anchors.find(entry, name, repeat, fold)]
        for fit in kept:
            part = replace(task, methods=[m for m in missing if entry.methods[m.name].fit == fit])
            folds.rescoring.append(
                FoldJob(part, weighting_seconds(part, folds.shape), kept_bytes(part, folds.shape))
            )
        if unfitted := [method for method in missing if entry.methods[method.name].fit not in kept]:
            is_retry = all(method.name in stored.methods for method in unfitted)
            folds.jobs.append(replace(folds.fitting(replace(task, methods=unfitted)), is_retry=is_retry))


def copy_reused(folds: PendingFolds, experiment: Experiment, *, with_anchors: bool) -> None:
    """Copy what other experiments have into this one's store, so that removing those cannot harm it."""
    entry, anchors = folds.dataset_model, AnchorStore(experiment.folder)
    for one in folds.reused:
        theirs = one.store.read(entry, one.repeat, one.fold)
        experiment.folds.add(entry, one.repeat, one.fold, replace(theirs, methods=succeeded(theirs)))
    if with_anchors:
        places = {(one.repeat, one.fold) for one in folds.reused}
        for repeat, fold in places | {(job.task.repeat, job.task.fold) for job in folds.rescoring}:
            anchors.adopt(entry, repeat, fold)


def breadth_first(pending: Iterable[PendingFolds]) -> Iterator[PendingFolds]:
    """The jobs in batches of one repeat: all first repeats before any second, and in each the cheap datasets first.

    Folds that failed before come last, so that they cannot take every run's time. No score affects the order.
    """
    batches: dict[tuple[bool, int, str], list[PendingFolds]] = defaultdict(list)
    for folds in pending:
        for turn in {(job.is_retry, job.task.repeat) for job in folds.jobs}:
            jobs = [job for job in folds.jobs if (job.is_retry, job.task.repeat) == turn]
            batches[*turn, folds.dataset_model.dataset].append(replace(folds, jobs=jobs))
    for key in sorted(batches, key=lambda key: (*key[:2], sum(one.seconds for one in batches[key]), key[2])):
        yield from batches[key]
