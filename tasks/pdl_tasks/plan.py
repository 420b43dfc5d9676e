"""Expand a config into dataset x model x fold, and find what the store still lacks."""

import dataclasses
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from pdl_conf import Config
from pdl_conf.schema import ModelConfig
from pdl_core import __version__
from pdl_core.data import Dataset, DataSpec, TableEncoder, expand, is_user_file, load
from pdl_core.errors import InputError, error_line
from pdl_core.evaluation.cost import FoldShape, fold_bytes, fold_seconds
from pdl_core.evaluation.fold import FoldTask
from pdl_core.evaluation.results import ALGORITHM_VERSION
from pdl_core.evaluation.splits import Splitter
from pdl_core.phrases import count
from pdl_tasks.digest import digest
from pdl_tasks.redaction import redact, redact_params, remember_secrets_in
from pdl_tasks.store import DatasetRecord, Experiment, Manifest, Unit
from pdl_tasks.store.manifest import Variant


@dataclass(frozen=True)
class Job:
    """The missing methods of one fold."""

    task: FoldTask
    seconds: float
    bytes: int


@dataclass
class Work:
    """One dataset x model: what is left to compute, and what is there already."""

    unit: Unit
    spec: DataSpec
    jobs: list[Job] = field(default_factory=list)
    spent_seconds: float = 0.0
    """Measured, on the folds that are done."""
    spent_estimate: float = 0.0
    """Estimated, for the same folds."""

    @property
    def seconds(self) -> float:
        return sum(job.seconds for job in self.jobs)


@dataclass(frozen=True)
class Plan:
    manifest: Manifest
    work: list[Work]
    """Costliest dataset first, so that no long fold is left for the end and few datasets are held at once."""
    notices: list[str]

    @property
    def n_folds(self) -> int:
        return len(self.work) * len(self.manifest.splits)

    @property
    def jobs(self) -> list[Job]:
        return [job for work in self.work for job in work.jobs]

    def describe(self) -> str:
        """Such as ``8 datasets x 1 model x 5 folds``."""
        sizes = {
            "dataset": len({work.unit.dataset for work in self.work}),
            "model": len({work.unit.model for work in self.work}),
            "fold": len(self.manifest.splits),
        }
        return " x ".join(count(n, noun) for noun, n in sizes.items())


def dataset_specs(config: Config, experiment: Experiment) -> list[DataSpec]:
    """The config's single datasets, each once, in order of name."""
    by_name: dict[str, DataSpec] = {}
    for entry in config.data:
        for spec in expand(replace(entry, target=entry.target or config.target), experiment.home.data_cache):
            first = by_name.setdefault(str(spec.name), spec)
            if first != spec:
                raise InputError(
                    f"two datasets are called {spec.name!r} ({first.source} and {spec.source}); "
                    "give one a name in the config"
                )
    return [by_name[name] for name in sorted(by_name)]


def check_user_files(config: Config, experiment: Experiment) -> None:
    """Raise ``InputError`` for a bad source, or a file of the user's that cannot be used."""
    for spec in filter(is_user_file, dataset_specs(config, experiment)):
        _load_checked(spec, config, experiment)


def make_plan(config: Config, experiment: Experiment) -> Plan:
    """Load every dataset once, and compare the config with the store. Fits nothing, writes no result."""
    experiment.check_format()
    models = {model.title: model for model in config.models}
    notices = [
        f"{title} is left out: it takes no pair wrapper, so its methods are plain and plain-full"
        for title, model in models.items()
        if not config.methods_of(model)
    ]
    models = {title: model for title, model in sorted(models.items()) if config.methods_of(model)}
    for model in models.values():
        remember_secrets_in(model.params)
    manifest = Manifest(
        pdlab_version=__version__,
        folds=_splitter(config).folds_per_repeat,
        repeats=config.protocol.repeats,
        protocol=config.protocol.model_dump(exclude={"train_sizes"}),
        analysis=dataclasses.asdict(config.analysis),
        tracking=config.tracking.model_dump(),
        datasets={},
        units=[],
    )
    by_dataset: list[list[Work]] = []
    for spec in dataset_specs(config, experiment):
        by_dataset.append([])
        for record, splitter, shape in _variants(spec, config, experiment, notices):
            manifest.datasets[record.dataset] = record
            for model in models.values():
                unit = _unit(record, model, splitter, config)
                manifest.units.append(unit)
                if shape is not None:
                    methods = config.methods_of(model)
                    task = FoldTask(model.model, methods, splitter, 0, 0, config.engine, config.max_pairs)
                    by_dataset[-1].append(_find_work(Work(unit, spec), task, shape, manifest, experiment))
    notices.extend(_relate_copies(manifest.datasets.values()))
    by_dataset.sort(key=lambda works: -max((work.seconds for work in works), default=0))
    ordered = [work for works in by_dataset for work in sorted(works, key=lambda work: -work.seconds)]
    return Plan(manifest, ordered, notices)


def _splitter(config: Config) -> Splitter:
    return Splitter(**config.protocol.model_dump(exclude={"repeats", "train_sizes"}))


def _load_checked(spec: DataSpec, config: Config, experiment: Experiment) -> Dataset:
    dataset = load(spec, experiment.home.data_cache)
    try:
        _splitter(config).check(len(dataset.y), dataset.groups)
    except InputError as error:
        raise InputError(f"{dataset.name}: {error}") from error
    return dataset


def _variants(
    spec: DataSpec, config: Config, experiment: Experiment, notices: list[str]
) -> Iterator[tuple[DatasetRecord, Splitter, FoldShape | None]]:
    """The dataset, once for each training size of a sweep; without a shape when it is unusable."""
    name, splitter = str(spec.name), _splitter(config)
    try:
        dataset = _load_checked(spec, config, experiment)
        n_features = TableEncoder().fit(dataset.X).transform(dataset.X.iloc[:1]).shape[1]
        available = len(splitter.check(len(dataset.y), dataset.groups).full)
        sizes = sorted({size for size in config.protocol.train_sizes if size <= available})
        if config.protocol.train_sizes and not sizes:
            raise InputError(
                f"{name}: its {available} training rows are fewer than every size in train_sizes"
            )
    except Exception as error:
        if is_user_file(spec):
            raise
        reason = redact(str(error) if isinstance(error, InputError) else error_line(error))
        notices.append(f"skipped {name}: {reason.removeprefix(name + ': ')}")
        source = redact(spec.source)
        failed = DatasetRecord(
            dataset=name, family=name, problem=name, source=source, status="failed", error=reason
        )
        yield failed, splitter, None
        return
    if len(sizes) < len(set(config.protocol.train_sizes)):
        notices.append(f"{name}: sizes above its {available} training rows are left out")
    if is_user_file(spec):
        notices.extend(f"{name}: {notice}" for notice in dataset.notices)
    for size in sizes or [None]:  # type: ignore[list-item]
        sized = replace(splitter, train_size=size)
        split = sized.check(len(dataset.y), dataset.groups)
        record = DatasetRecord(
            dataset=name if size is None else f"{name}@{size}",
            family=dataset.family,
            problem=dataset.problem,
            source=redact(dataset.source),
            fingerprint=dataset.fingerprint,
            n_rows=len(dataset.y),
            n_features=dataset.X.shape[1],
            n_nominal=int((dataset.X.dtypes == "category").sum()),
            noise=dataset.noise,
            train_size=size,
            notices="; ".join(dataset.notices),
        )
        yield record, sized, FoldShape(len(split.train), len(split.full), len(split.test), n_features)


def _relate_copies(records: Iterable[DatasetRecord]) -> list[str]:
    """Give datasets with the same content one family, so that they are no independent evidence."""
    originals: dict[str, DatasetRecord] = {}
    notices = []
    for record in records:
        original = originals.setdefault(record.fingerprint, record) if record.fingerprint else record
        if record.family != original.family:
            notices.append(f"{record.dataset} has the same data as {original.dataset}; they are one family")
            record.family = original.family
    return notices


def _unit(record: DatasetRecord, model: ModelConfig, splitter: Splitter, config: Config) -> Unit:
    params = {**model.model.entry.defaults, **model.params}
    key = digest(
        ALGORITHM_VERSION, record.fingerprint, model.name, params, model.grid, dataclasses.asdict(splitter)
    )
    variants = {}
    for method in config.methods_of(model):
        settings = {"engine": config.engine, "max_pairs": config.max_pairs} if method.pairs else {}
        settings |= method.params
        variants[method.name] = Variant(
            key=digest(method.name, settings), weighting=method.weighting, params=redact_params(settings)
        )
    return Unit(
        dataset=record.dataset,
        model=model.title,
        key=key if record.fingerprint else None,
        params=redact_params(params | {f"grid.{name}": values for name, values in model.grid.items()}),
        methods=variants,
    )


def _find_work(
    work: Work, whole: FoldTask, shape: FoldShape, manifest: Manifest, experiment: Experiment
) -> Work:
    costs: dict[tuple[str, ...], tuple[float, int]] = {}

    def cost(task: FoldTask) -> tuple[float, int]:
        names = tuple(method.name for method in task.methods)
        if names not in costs:
            costs[names] = fold_seconds(task, shape), fold_bytes(task, shape)
        return costs[names]

    for repeat, fold in manifest.splits:
        stored = experiment.folds.read(work.unit, repeat, fold)
        done = {name for name, result in stored.methods.items() if not result.error}
        missing = [method for method in whole.methods if method.name not in done]
        if missing:
            task = replace(whole, methods=missing, repeat=repeat, fold=fold)
            work.jobs.append(Job(task, *cost(task)))
        else:
            work.spent_seconds += stored.seconds
            work.spent_estimate += cost(whole)[0]
    return work
