"""How a plan differs from the experiment's last one: what is computed again and why, and whether it is replaced."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from pdl_core.phrases import count, listing
from pdl_tasks.store import DatasetModel, DatasetRecord, Manifest
from pdl_tasks.store.manifest import FORMAT_VERSION


def is_unrelated(earlier: Manifest, manifest: Manifest) -> bool:
    """Whether no dataset goes on, be it under another name or with other rows."""
    contents = {record.fingerprint for record in earlier.datasets.values()} - {None}
    before = {_name(record): record for record in earlier.datasets.values()}
    return bool(contents) and not any(
        record.fingerprint in contents
        or (_name(record) in before and _goes_on(before[_name(record)], record))
        for record in manifest.datasets.values()
    )


def _name(record: DatasetRecord) -> str:
    return record.dataset.removesuffix(f"@{record.train_size}")


def _goes_on(old: DatasetRecord, new: DatasetRecord) -> bool:
    if old.target and new.target and old.target != new.target:
        return False
    return old.source == new.source or len({old.n_features, new.n_features} - {None}) < 2


def why_again(
    earlier: Manifest, manifest: Manifest, due: Iterable[tuple[DatasetModel, Counter[str]]]
) -> list[str]:
    """A line for each cause, given each dataset x model's number of folds to do by method. New arms need no line."""
    before = {(old.dataset, old.model): old for old in earlier.units if old.key}
    causes: dict[str, Counter[str]] = defaultdict(Counter)
    for new, folds in due:
        if (old := before.get((new.dataset, new.model))) is None:
            continue
        for method in sorted(folds.keys() & old.methods.keys()):
            if old.key != new.key:
                what, why = _model_change(earlier, manifest, old, new)
            elif old.methods[method].key != new.methods[method].key:
                what, why = method, _method_change(earlier, old, new, method)
            else:
                continue
            causes[why][what] += folds[method]
    return [
        f"Recomputing {count(results.total(), 'result')} of {listing(sorted(results))}: {why}"
        for why, results in sorted(causes.items())
    ]


_RELEASE = "this release of pdlab gives other scores"


def _model_change(
    earlier: Manifest, manifest: Manifest, old: DatasetModel, new: DatasetModel
) -> tuple[str, str]:
    if earlier.datasets[old.dataset].fingerprint != manifest.datasets[new.dataset].fingerprint:
        return new.dataset, "the data changed"
    if earlier.datasets[old.dataset].replicates != (now := manifest.datasets[new.dataset].replicates):
        return new.dataset, f"rows with equal features are now held out {now} (protocol.replicates)"
    if changed := _differing(earlier.protocol | {"repeats": 0}, manifest.protocol | {"repeats": 0}):
        return new.model, f"protocol.{changed} changed"
    if changed := _differing(old.params, new.params):
        return new.model, f"{changed} changed"
    if old.source != new.source:
        return (
            new.model,
            "the model's source changed" if old.source else "the model's source was not on record",
        )
    return new.model, _RELEASE if old.revision != new.revision or _is_upgrade(
        earlier
    ) else "the model's settings changed"


def _method_change(earlier: Manifest, old: DatasetModel, new: DatasetModel, method: str) -> str:
    before, now = old.methods[method], new.methods[method]
    if before.use != now.use:
        return f"it now uses {now.use}"
    if before.source != now.source and before.params.get("pair_features") == now.params.get("pair_features"):
        edited = now.use if now.use and before.fit == now.fit else now.params.get("pair_features")
        return f"the source of {edited} changed"
    if changed := _differing(before.params, now.params):
        return f"{changed} changed"
    return _RELEASE if before.revision != now.revision or _is_upgrade(earlier) else "its settings changed"


def _is_upgrade(earlier: Manifest) -> bool:
    return earlier.format_version < FORMAT_VERSION


def _differing(old: Mapping[str, object], new: Mapping[str, object]) -> str:
    return listing(name for name in sorted(old.keys() | new.keys()) if old.get(name) != new.get(name))
