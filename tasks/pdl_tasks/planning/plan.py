"""Expand a config into dataset x model x fold, and find what the store still lacks."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path

from pdl_conf import Config
from pdl_core import __version__
from pdl_core.errors import InputError
from pdl_core.evaluation.cost import kept_bytes
from pdl_core.evaluation.fold import FoldTask
from pdl_core.files import atomic_path
from pdl_core.phrases import count, listing
from pdl_tasks.budget import Budget, after
from pdl_tasks.planning.changes import is_unrelated, why_again
from pdl_tasks.planning.datasets import dataset_specs, describe, notices_on, relate_copies, splitter_of
from pdl_tasks.planning.jobs import FoldJob, PendingFolds, breadth_first, copy_reused, find_jobs
from pdl_tasks.planning.keys import dataset_model_of, method_specs, model_versions
from pdl_tasks.planning.up_to_date import inputs_of, saved_outcome
from pdl_tasks.record import RECORD, departures, earlier_folder, keep_earlier, resolved_config
from pdl_tasks.redaction import remember_config
from pdl_tasks.reporting import Outcome
from pdl_tasks.store import Experiment, Manifest
from pdl_tasks.store.anchors import AnchorStore
from pdl_tasks.versions import versions_of


@dataclass(frozen=True)
class Plan:
    """What a run is to do."""

    manifest: Manifest
    pending: list[PendingFolds]
    """Costliest dataset first, so that no long fold is left for the end and few datasets are held at once."""
    notices: list[str]
    record: str = ""
    """The resolved config."""
    earlier: Path | None = None
    """Where the experiment's present report is to be kept, when this run's data is unrelated to it."""
    bytes_kept: int | None = None
    """What the per-anchor predictions take now, when the config keeps them."""
    inputs: str = ""
    """A hash of all that the run is given."""
    outcome: Outcome | None = None
    """The last run's, when nothing has changed since. There is then nothing to do."""
    budget: Budget = field(default_factory=Budget)

    @property
    def n_folds(self) -> int:
        return sum(folds.n_folds for folds in self.pending)

    @property
    def n_due(self) -> int:
        return sum(folds.n_due for folds in self.pending)

    @property
    def jobs(self) -> list[FoldJob]:
        return [job for folds in self.pending for job in folds.jobs]

    @property
    def rescoring(self) -> list[FoldJob]:
        return [job for folds in self.pending for job in folds.rescoring]

    @property
    def needs_fitting(self) -> bool:
        return any(folds.jobs for folds in self.pending)

    def batches(self) -> Iterable[PendingFolds]:
        """The jobs in the order in which they run. Under a budget that is `breadth_first`."""
        return self.pending if self.budget.seconds is None else breadth_first(self.pending)

    def seconds_for_folds(self) -> float | None:
        """What is left of the budget, less the time for the report."""
        return self.budget.seconds_for_folds(self.manifest.n_rows)

    def within_budget(self, stop: Callable[[], object]) -> AbstractContextManager[None]:
        """Call ``stop`` when the time for folds is up."""
        return after(self.seconds_for_folds(), stop)

    def describe(self) -> str:
        """Such as ``8 datasets x 1 model x 5 folds``."""
        datasets = count(len({folds.dataset_model.dataset for folds in self.pending}), "dataset")
        models = count(len({folds.dataset_model.model for folds in self.pending}), "model")
        sizes = [folds.n_folds for folds in self.pending] or [len(self.manifest.splits)]
        fewest = f"{min(sizes):,} to " if min(sizes) < max(sizes) else ""
        return f"{datasets} x {models} x {fewest}{count(max(sizes), 'fold')}"

    def disk_line(self) -> str | None:
        """What the per-anchor predictions take, when the config keeps them."""
        if self.bytes_kept is None:
            return None
        more = sum(kept_bytes(job.task, folds.shape) for folds in self.pending for job in folds.jobs)
        line = f"Disk for per-anchor predictions: {_size(self.bytes_kept)} now"
        return f"{line}, and about {_size(more)} more after this run." if more else f"{line}."

    def begin(self, experiment: Experiment) -> None:
        """Make this the experiment's plan."""
        if self.earlier:
            keep_earlier(experiment, self.earlier)
        with atomic_path(experiment.folder / RECORD) as scratch:
            scratch.write_text(self.record, encoding="utf-8")
        for leftover in AnchorStore(experiment.folder).folder.glob("*/.*.part"):
            leftover.unlink()
        experiment.begin_run(self.manifest)

    def reuse(self, experiment: Experiment) -> None:
        """Copy the results that other experiments have."""
        for folds in self.pending:
            copy_reused(folds, experiment, with_anchors=self.bytes_kept is not None)


def _size(n_bytes: int) -> str:
    return (
        f"{n_bytes / 1e9:,.1f} GB" if n_bytes >= 1e9 else f"{n_bytes / 1e6:.{1 if n_bytes > 1e5 else 2}f} MB"
    )


def make_plan(config: Config, experiment: Experiment, budget: Budget | None = None) -> Plan:
    """Compare the config with the store. Fits nothing, writes no result, and loads only new or changed data."""
    experiment.check_format()
    config.code.activate()
    remember_config(config)
    manifest = Manifest(
        pdlab_version=__version__,
        folds=splitter_of(config).folds_per_repeat,
        repeats=config.protocol.repeats,
        protocol=config.protocol.model_dump(exclude={"train_sizes", "replicates"}),
        analysis=dataclasses.asdict(config.analysis),
        tracking=config.tracking.model_dump(),
        datasets={},
        units=[],
        budget=config.budget,
    )
    notices = list(_unused(config))
    tasks = _fill(manifest, config, experiment, notices)
    notices += departures(config, manifest)
    record = resolved_config(config, manifest, experiment.folder)
    inputs = inputs_of(config, manifest, record)
    if (outcome := saved_outcome(experiment, inputs)) is None:
        for folds, whole in tasks:
            find_jobs(folds, whole, manifest.splits_of(folds.dataset_model.dataset), experiment)
    pending = _costliest_first([folds for folds, _ in tasks])
    folder = None
    if (earlier := _earlier_manifest(experiment)) and is_unrelated(earlier, manifest):
        folder = earlier_folder(experiment)
        notices.append(
            f"This run replaces the experiment {experiment.name!r}, which is about other data "
            f"({listing(earlier.datasets)}); its report is kept in {folder}. Use --name to have both"
        )
    elif earlier:
        notices += why_again(earlier, manifest, ((one.dataset_model, _due_by_method(one)) for one in pending))
    notices += [*_on_outdated(pending), *_on_reused(pending), *_on_kept(pending, config)]
    kept = AnchorStore(experiment.folder).size() if config.keep_per_anchor else None
    budget = budget or Budget(config.budget)
    return Plan(manifest, pending, notices, record, folder, kept, inputs, outcome, budget)


def _costliest_first(pending: list[PendingFolds]) -> list[PendingFolds]:
    longest: dict[str, float] = {}
    for folds in pending:
        longest[str(folds.spec.name)] = max(folds.seconds, longest.get(str(folds.spec.name), 0))
    return sorted(pending, key=lambda one: (-longest[str(one.spec.name)], one.spec.name, -one.seconds))


def _unused(config: Config) -> Iterator[str]:
    for title in dict.fromkeys(model.title for model in config.models if not config.methods_of(model)):
        yield f"{title} is left out: it takes no pair wrapper, so its methods are plain and plain-full"
    weighted = [method for model in config.models for method in config.methods_of(model) if method.weighting]
    used = {str(method.weighting).partition(":")[0] for method in weighted}
    for name in config.weightings:
        if name not in used and "use" in config.weightings[name]:
            yield f"No method uses the weighting {name}: add pdr-{name} to methods"


def _fill(
    manifest: Manifest, config: Config, experiment: Experiment, notices: list[str]
) -> list[tuple[PendingFolds, FoldTask]]:
    """Enter each dataset and dataset x model in ``manifest``. Gives each usable one, with the task of a fold."""
    models = [
        (model, methods, model_versions(model, config))
        for _, model in sorted({model.title: model for model in config.models}.items())
        if (methods := config.methods_of(model))
    ]
    specs = {
        (model.title, timed): method_specs(model, config, timed=timed)
        for model, *_ in models
        for timed in (False, True)
    }
    options = {name: getattr(config, name) for name in ("engine", "max_pairs", "code", "keep_per_anchor")}
    described = [
        (spec, describe(spec, config, experiment.home)) for spec in dataset_specs(config, experiment)
    ]
    tasks = []
    for spec, description in described:
        chemistry = versions_of(["rdkit"] if description.has_molecules else [])
        for record, shape in description.sizes:
            manifest.datasets[record.dataset] = record
            splitter = replace(
                splitter_of(config), train_size=record.train_size, replicates=record.replicates
            )
            for model, methods, versions in models:
                own = specs[model.title, record.has_times]
                entry = dataset_model_of(record, model, own, splitter, config, versions | chemistry)
                manifest.units.append(entry)
                if shape is not None:
                    folds = PendingFolds(entry, spec, shape, len(manifest.splits_of(record.dataset)))
                    tasks.append((folds, FoldTask(config.model_of(model), methods, splitter, **options)))
    notices += [*notices_on(described, config), *relate_copies(manifest.datasets.values())]
    return tasks


def _earlier_manifest(experiment: Experiment) -> Manifest | None:
    try:
        return experiment.manifest()
    except InputError:  # there is none, or it is damaged and this run restores it
        return None


def _due_by_method(folds: PendingFolds) -> Counter[str]:
    return Counter(method.name for job in folds.jobs + folds.rescoring for method in job.task.methods)


def _on_outdated(pending: list[PendingFolds]) -> Iterator[str]:
    for change, n_results in sorted(sum((folds.outdated for folds in pending), Counter[str]()).items()):
        models = sorted({folds.dataset_model.model for folds in pending if change in folds.outdated})
        yield f"Recomputing {count(n_results, 'result')} of {listing(models)}: {change}"


def _on_reused(pending: list[PendingFolds]) -> Iterator[str]:
    if reused := [one for folds in pending for one in folds.reused]:
        names = sorted({repr(one.store.folder.parent.name) for one in reused})
        yield f"Reusing {count(sum(one.n_results for one in reused), 'result')} from {listing(names)}"


def _on_kept(pending: list[PendingFolds], config: Config) -> Iterator[str]:
    """What kept predictions save, or would have saved."""
    if kept := Counter(
        method.name for folds in pending for job in folds.rescoring for method in job.task.methods
    ):
        results = count(kept.total(), "result")
        yield f"Scoring {results} of {listing(sorted(kept))} from the kept per-anchor predictions, with no fit"
    refits = (
        all(method.own for method in job.task.methods)
        and len(job.task.methods) < len(folds.dataset_model.methods)
        for folds in pending
        for job in folds.jobs
    )
    if not config.keep_per_anchor and any(refits):
        yield "With keep_per_anchor: true in the config, the next new or edited weighting would need no fit"
