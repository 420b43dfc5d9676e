"""A config's datasets: listing them, checking them against the protocol, and describing them for the plan."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace

from pdl_conf import Config
from pdl_core.data import Dataset, DataSpec, TableEncoder, expand, is_user_file, load
from pdl_core.errors import InputError, error_line
from pdl_core.evaluation.cost import FoldShape
from pdl_core.evaluation.splits import Splitter
from pdl_tasks.redaction import redact
from pdl_tasks.store import DatasetRecord, Experiment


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


def splitter_of(config: Config) -> Splitter:
    return Splitter(**config.protocol.model_dump(exclude={"repeats", "train_sizes"}))


def _load_checked(spec: DataSpec, config: Config, experiment: Experiment) -> Dataset:
    dataset = load(spec, experiment.home.data_cache)
    try:
        splitter_of(config).check_dataset(dataset)
    except InputError as error:
        raise InputError(f"{dataset.name}: {error}") from error
    return dataset


def _encoded_width(dataset: Dataset) -> int:
    """For the estimates. Describing molecules is slow, and a few give the same width as all."""
    has_molecules = any(column.role == "molecule" for column in dataset.schema.features)
    rows = dataset.X.iloc[: 20 if has_molecules else None]
    return TableEncoder().fit(rows).transform(rows.iloc[:1]).shape[1]


def versions_of(
    spec: DataSpec, config: Config, experiment: Experiment, notices: list[str], contents: dict[str, str]
) -> Iterator[tuple[DatasetRecord, Splitter, FoldShape | None]]:
    """The dataset, once for each training size of a sweep; without a shape when it is unusable.

    It adds to ``notices``, and to ``contents`` a hash by name that leaves the dataset's own splits aside.
    """
    name, splitter = str(spec.name), splitter_of(config)
    try:
        dataset = _load_checked(spec, config, experiment)
        n_features = _encoded_width(dataset)
        schedule = splitter.schedule(dataset, config.protocol.repeats)
        own = dataset.split_kind != "random"
        available = min(len(splitter.rows(dataset, *place).full) for place in schedule[: None if own else 1])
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
        split = sized.check_dataset(dataset)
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
            target=dataset.target,
            stand_in=dataset.stand_in,
            split_kind=dataset.split_kind,
            own_folds=list(Counter(repeat for repeat, _ in schedule).values()) if own else None,
        )
        contents[record.dataset] = dataset.content_fingerprint
        yield record, sized, FoldShape(len(split.train), len(split.full), len(split.test), n_features)


def relate_copies(records: Mapping[str, DatasetRecord], contents: Mapping[str, str]) -> list[str]:
    """Give datasets with the same content one family, so that they are no independent evidence."""
    originals: dict[str, DatasetRecord] = {}
    notices = []
    for name, content in contents.items():
        record = records[name]
        original = originals.setdefault(content, record)
        if record.family != original.family:
            notices.append(f"{record.dataset} has the same data as {original.dataset}; they are one family")
            record.family = original.family
    return notices
