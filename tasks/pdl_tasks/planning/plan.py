"""Expand a config into dataset x model x fold, and find what the store still lacks."""

import dataclasses
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from pdl_conf import Config
from pdl_conf.schema import ModelConfig
from pdl_core import __version__
from pdl_core.data import DataSpec
from pdl_core.errors import InputError
from pdl_core.evaluation.cost import FoldShape, fold_bytes, fold_seconds, kept_bytes, weighting_seconds
from pdl_core.evaluation.fold import FoldTask
from pdl_core.files import atomic_path
from pdl_core.phrases import count, listing
from pdl_tasks.planning.changes import is_unrelated, why_again
from pdl_tasks.planning.datasets import dataset_specs, relate_copies, splitter_of, versions_of
from pdl_tasks.planning.keys import dataset_model_of, method_specs
from pdl_tasks.record import RECORD, departures, earlier_folder, keep_earlier, resolved_config
from pdl_tasks.redaction import redact, remember_secrets_in
from pdl_tasks.store import DatasetModel, Experiment, Manifest
from pdl_tasks.store.anchors import AnchorStore


@dataclass(frozen=True)
class FoldJob:
    """Missing methods of one fold."""

    task: FoldTask
    seconds: float
    bytes: int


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


@dataclass(frozen=True)
class Plan:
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


def _size(n_bytes: int) -> str:
    return (
        f"{n_bytes / 1e9:,.1f} GB" if n_bytes >= 1e9 else f"{n_bytes / 1e6:.{1 if n_bytes > 1e5 else 2}f} MB"
    )


def make_plan(config: Config, experiment: Experiment) -> Plan:
    """Load every dataset once, and compare the config with the store. Fits nothing, writes no result."""
    experiment.check_format()
    config.code.activate()
    manifest = Manifest(
        pdlab_version=__version__,
        folds=splitter_of(config).folds_per_repeat,
        repeats=config.protocol.repeats,
        protocol=config.protocol.model_dump(exclude={"train_sizes"}),
        analysis=dataclasses.asdict(config.analysis),
        tracking=config.tracking.model_dump(),
        datasets={},
        units=[],
    )
    notices = list(_unused(config))
    by_dataset = _fill(manifest, config, experiment, notices)
    by_dataset.sort(key=lambda group: -max((folds.seconds for folds in group), default=0))
    pending = [folds for group in by_dataset for folds in sorted(group, key=lambda folds: -folds.seconds)]
    notices += departures(config, manifest)
    folder = None
    if (earlier := _earlier_manifest(experiment)) and is_unrelated(earlier, manifest):
        folder = earlier_folder(experiment)
        notices.append(
            f"This run replaces the experiment {experiment.name!r}, which is about other data "
            f"({listing(earlier.datasets)}); its report is kept in {folder}. Use --name to have both"
        )
    elif earlier:
        notices += why_again(earlier, manifest, ((one.dataset_model, _due_by_method(one)) for one in pending))
    notices += _on_kept(pending, config)
    kept = AnchorStore(experiment.folder).size() if config.keep_per_anchor else None
    return Plan(manifest, pending, notices, resolved_config(config, manifest), folder, kept)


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
) -> list[list[PendingFolds]]:
    """Enter each dataset and dataset x model in ``manifest``, and give each dataset's pending folds."""
    titled: dict[str, ModelConfig] = {model.title: model for model in config.models}
    for model in titled.values():
        remember_secrets_in(model.params)
    remember_secrets_in(list(config.weightings.values()))
    models = [
        (model, methods, method_specs(model, config))
        for _, model in sorted(titled.items())
        if (methods := config.methods_of(model))
    ]
    options = {name: getattr(config, name) for name in ("engine", "max_pairs", "code", "keep_per_anchor")}
    by_dataset: list[list[PendingFolds]] = []
    contents: dict[str, str] = {}
    for spec in dataset_specs(config, experiment):
        by_dataset.append([])
        for record, splitter, shape in versions_of(spec, config, experiment, notices, contents):
            manifest.datasets[record.dataset] = record
            splits = manifest.splits_of(record.dataset)
            for model, methods, specs in models:
                manifest.units.append(entry := dataset_model_of(record, model, specs, splitter, config))
                if shape is not None:
                    by_dataset[-1].append(folds := PendingFolds(entry, spec, shape, len(splits)))
                    _find_jobs(folds, FoldTask(model.model, methods, splitter, **options), splits, experiment)
    notices += relate_copies(manifest.datasets, contents)
    return by_dataset


def _find_jobs(
    folds: PendingFolds, whole: FoldTask, splits: list[tuple[int, int]], experiment: Experiment
) -> None:
    anchors = AnchorStore(experiment.folder)
    for repeat, fold in splits:
        stored = experiment.folds.read(folds.dataset_model, repeat, fold)
        done = {name for name, result in stored.methods.items() if not result.error}
        missing = [method for method in whole.methods if method.name not in done]
        if not missing:
            folds.spent_seconds += stored.seconds
            folds.spent_estimate += folds.fitting(whole).seconds
            continue
        task = replace(whole, repeat=repeat, fold=fold)
        kept = [method for method in missing if anchors.has(folds.dataset_model, method.name, repeat, fold)]
        for full in sorted({method.full for method in kept}):
            part = replace(task, methods=[method for method in kept if method.full == full])
            folds.rescoring.append(
                FoldJob(part, weighting_seconds(part, folds.shape), kept_bytes(part, folds.shape))
            )
        if len(kept) < len(missing):
            folds.jobs.append(folds.fitting(replace(task, methods=[m for m in missing if m not in kept])))


def _earlier_manifest(experiment: Experiment) -> Manifest | None:
    try:
        return experiment.manifest()
    except InputError:  # there is none, or it is damaged and this run restores it
        return None


def _due_by_method(folds: PendingFolds) -> Counter[str]:
    return Counter(method.name for job in folds.jobs + folds.rescoring for method in job.task.methods)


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
