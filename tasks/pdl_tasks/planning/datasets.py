"""A config's datasets: listing them, checking them against the protocol, and describing them for the plan."""

import copy
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter

from pdl_conf import Config
from pdl_core.data import Dataset, DataSpec, TableEncoder, expand, is_user_file, load, source_stamp
from pdl_core.data.spec import with_inline_options
from pdl_core.errors import InputError, error_line
from pdl_core.evaluation.cost import FoldShape
from pdl_core.evaluation.splits import Splitter
from pdl_core.phrases import listing
from pdl_tasks.digest import digest
from pdl_tasks.home import Home
from pdl_tasks.planning.cache import read_cached, write_cached
from pdl_tasks.redaction import public_source, redact_output
from pdl_tasks.store import DatasetRecord, Experiment

T = TypeVar("T")
_NO_SIZE_LIMITS: dict[str, Any] = dict.fromkeys(("min_rows", "max_rows", "min_features", "max_features"))


@dataclass
class Description:
    """What planning needs to know of a dataset, so that it is loaded only when its source changes."""

    sizes: list[tuple[DatasetRecord, FoldShape | None]]
    """One for each training size of a sweep; without a shape when the dataset is unusable."""
    notices: list[str] = field(default_factory=list)
    has_molecules: bool = False
    has_replicates: bool = False


_DESCRIPTION, _NAMES = TypeAdapter(Description), TypeAdapter(list[str])
_unwritten: dict[tuple[Path, str | None], Any] = {}
"""Planning creates no home, so what it finds before there is one waits here."""


def _cached(
    home: Home, question: Any, specs: list[DataSpec], adapter: TypeAdapter[T], compute: Callable[[], T]
) -> T:
    """``compute()``, or what it gave for this ``question`` when the sources of ``specs`` had today's bytes."""

    def stamp() -> str | None:
        stamps = [source_stamp(spec, home.data_cache) for spec in specs]
        return None if None in stamps else digest(list(map(asdict, specs)), stamps)

    path, before = home.data_cache / "described" / digest(question), stamp()
    if before and (value := read_cached(path, before, adapter)) is not None:
        return value
    value = _unwritten.pop((path, before), None) or compute()
    if (now := stamp()) and before in (
        None,
        now,
    ):  # there is none before a download, and another after an edit
        if home.root.exists():
            write_cached(path, now, adapter, value)
        else:
            _unwritten[path, now] = copy.deepcopy(value)
    return value


def dataset_specs(config: Config, experiment: Experiment) -> list[DataSpec]:
    """The config's single datasets, each once, in order of name."""
    by_name: dict[str, DataSpec] = {}
    for entry in config.data:
        for spec in _members(replace(entry, target=entry.target or config.target), experiment.home):
            first = by_name.setdefault(str(spec.name), spec)
            if first != spec:
                raise InputError(
                    f"two datasets are called {spec.name!r} ({first.source} and {spec.source}); "
                    "give one a name in the config"
                )
    return [by_name[name] for name in sorted(by_name)]


def _members(entry: DataSpec, home: Home) -> list[DataSpec]:
    """`expand`. To filter a folder by size it loads each file, so the files that pass are cached."""
    entry = with_inline_options(entry)
    unlimited = replace(entry, **_NO_SIZE_LIMITS)
    if entry == unlimited or not os.path.isdir(Path(entry.source).expanduser()):  # noqa: PTH112  # never raises
        return expand(entry, home.data_cache)
    members = expand(unlimited, home.data_cache)
    passed = _cached(home, asdict(entry), members, _NAMES, lambda: [one.source for one in expand(entry)])
    return [member for member in members if member.source in passed]


def check_user_files(config: Config, experiment: Experiment) -> None:
    """Raise ``InputError`` for a bad source, or a file of the user's that cannot be used."""
    for spec in filter(is_user_file, dataset_specs(config, experiment)):
        describe(spec, config, experiment.home)


def splitter_of(config: Config) -> Splitter:
    return Splitter(**config.protocol.model_dump(exclude={"repeats", "train_sizes"}))


def describe(spec: DataSpec, config: Config, home: Home) -> Description:
    """An unusable dataset is described as failed; if the user named its file, the error is raised."""
    try:
        return _cached(
            home,
            [asdict(spec), config.protocol.model_dump()],
            [spec],
            _DESCRIPTION,
            lambda: _describe(load(spec, home.data_cache), config),
        )
    except Exception as error:
        if is_user_file(spec):
            raise
        name, source = str(spec.name), public_source(spec.source)
        reason = redact_output(str(error) if isinstance(error, InputError) else error_line(error))
        failed = DatasetRecord(
            dataset=name, family=name, problem=name, source=source, status="failed", error=reason
        )
        return Description([(failed, None)])


def _describe(dataset: Dataset, config: Config) -> Description:
    name, splitter = dataset.name, splitter_of(config).for_dataset(dataset)
    try:
        splitter.check_dataset(dataset)
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    has_molecules = any(column.role == "molecule" for column in dataset.schema.features)
    # Describing molecules is slow, and a few give the same width as all.
    n_features = len(TableEncoder().fit(dataset.X.iloc[: 20 if has_molecules else None]).feature_sources_)
    schedule = splitter.schedule(dataset, config.protocol.repeats)
    own = dataset.split_kind != "random"
    available = min(len(splitter.rows(dataset, *place).full) for place in schedule[: None if own else 1])
    sizes = sorted({size for size in config.protocol.train_sizes if size <= available})
    if config.protocol.train_sizes and not sizes:
        raise InputError(f"{name}: its {available} training rows are fewer than every size in train_sizes")
    description = Description(
        [], list(dataset.notices), has_molecules, splitter_of(config).has_replicates(dataset)
    )
    for size in sizes or [None]:  # type: ignore[list-item]
        split = replace(splitter, train_size=size).check_dataset(dataset)
        record = DatasetRecord(
            dataset=name if size is None else f"{name}@{size}",
            family=dataset.family,
            problem=dataset.problem,
            source=public_source(dataset.source),
            fingerprint=dataset.fingerprint,
            content_hash=dataset.content_hash,
            n_rows=len(dataset.y),
            n_features=dataset.X.shape[1],
            n_nominal=int((dataset.X.dtypes == "category").sum()),
            noise=dataset.noise,
            train_size=size,
            notices="; ".join(dataset.notices),
            target=dataset.target,
            has_groups=splitter.groups(dataset) is not None,
            has_times=dataset.times is not None,
            replicates=splitter.replicates,
            stand_in=dataset.stand_in,
            split_kind=dataset.split_kind,
            own_folds=list(Counter(repeat for repeat, _ in schedule).values()) if own else None,
        )
        shape = FoldShape(len(split.train), len(split.full), len(split.test), n_features)
        description.sizes.append((record, shape))
    return description


def notices_on(described: list[tuple[DataSpec, Description]], config: Config) -> Iterator[str]:
    """What was skipped, left out or assumed. Datasets with the same reason share a line."""
    names: dict[tuple[str, str], list[str]] = defaultdict(list)
    for spec, description in described:
        name, (record, _) = str(spec.name), description.sizes[-1]
        if record.error:
            names["Skipped ", record.error.removeprefix(f"{name}: ")].append(name)
        elif len(description.sizes) < len(set(config.protocol.train_sizes)):
            names["", f"too few rows, so train sizes above {record.train_size} are left out"].append(name)
        for notice in description.notices if is_user_file(spec) else []:
            names["", notice].append(name)
    yield from (f"{opening}{listing(those)}: {text}" for (opening, text), those in names.items())
    if replicated := [str(spec.name) for spec, description in described if description.has_replicates]:
        yield splitter_of(config).replicates_notice(replicated)


def relate_copies(records: Iterable[DatasetRecord]) -> list[str]:
    """Give datasets with the same content one family, so that they are no independent evidence."""
    originals: dict[str, DatasetRecord] = {}
    copies = defaultdict(list)
    for record in records:
        original = originals.setdefault(record.content_hash or record.dataset, record)
        if record.family != original.family:
            copies[original.dataset].append(record.dataset)
            record.family = original.family
    return [
        f"{listing([name, *others])} hold the same data, so the statistics count them once"
        for name, others in copies.items()
    ]
