"""The keys under which results are stored. Whatever decides a score is in them, and nothing else.

A part that a later release added is hashed only where it applies, so that earlier results keep their keys.
"""

from typing import Any

from pdl_conf import Config
from pdl_conf.schema import ModelConfig
from pdl_core.evaluation.methods import Method
from pdl_core.evaluation.results import ALGORITHM_VERSION, METHOD_REVISIONS
from pdl_core.evaluation.splits import Splitter
from pdl_tasks.digest import digest
from pdl_tasks.redaction import redact_params
from pdl_tasks.store import DatasetModel, DatasetRecord
from pdl_tasks.store.manifest import MethodSpec
from pdl_tasks.versions import versions_of

_INNER_SPLITS = "inner splits follow groups and time"
"""Marks the keys whose scores differ from those of releases in which they did not."""


def method_specs(model: ModelConfig, config: Config, *, timed: bool) -> dict[str, MethodSpec]:
    """``timed`` is for datasets with times, which inner splits follow."""
    specs, scipy = {}, versions_of(["scipy"])
    for method in config.methods_of(model):
        specs[method.name] = spec = _method_spec(method, model, config, timed)
        if method.weighting:
            spec.versions = versions_of(_imported_by(str(method.use), config)) if method.own else scipy
    return specs


def model_versions(model: ModelConfig, config: Config) -> dict[str, str]:
    """scikit-learn splits the rows of every fold. SciPy's solvers decide the fits of pdlab's own models."""
    entry = model.model.entry
    modules = ["sklearn", *_imported_by(entry.path, config)]
    if ":" in model.pair_features:
        modules += _imported_by(model.pair_features, config)
    if entry.path.startswith("pdl_core"):
        modules += ["pytorch_tabnet", "torch"] if entry.extra == "tabnet" else ["scipy"]
    return versions_of(modules + ["optuna"] * bool(model.tune))


def _imported_by(reference: str, config: Config) -> set[str]:
    """The libraries behind ``module:name``: the module itself, or those that a user's module imports."""
    own, seen, waiting = config.code.modules, set(), [reference.partition(":")[0]]
    while waiting:
        if (name := waiting.pop()) not in seen and name in own:
            waiting += own[name].imported(own[name].parse())
        seen.add(name)
    return {name for name in seen if name.partition(".")[0] not in own}


def dataset_model_of(
    record: DatasetRecord,
    model: ModelConfig,
    specs: dict[str, MethodSpec],
    splitter: Splitter,
    config: Config,
    versions: dict[str, str],
) -> DatasetModel:
    built = config.model_of(model)
    entry, params = built.entry, built.effective_params
    source = config.code.fingerprints.get(model.name)
    parts = [
        ALGORITHM_VERSION,
        record.fingerprint,
        model.name,
        params,
        model.grid,
        splitter.key,
    ]
    has_new_splits = (record.has_times and model.grid) or (
        ":" in model.name and (record.has_groups or record.has_times) and built.takes_splits
    )
    parts += _given(entry.revision > 1 and entry.revision, source, built.search_key)
    key = digest(*parts, *_given(has_new_splits and _INNER_SPLITS))
    searched: dict[str, Any] = {f"grid.{name}": values for name, values in model.grid.items()}
    if model.tune:
        searched["tune"] = {name: value for name, value in (built.search_key or {}).items() if name != "loss"}
    return DatasetModel(
        dataset=record.dataset,
        model=model.title,
        key=key if record.fingerprint else None,
        params=redact_params(params | searched),
        methods=specs,
        source=source,
        revision=entry.revision,
        versions=versions,
    )


def _method_spec(method: Method, model: ModelConfig, config: Config, timed: bool) -> MethodSpec:
    fit: dict[str, Any] = {}
    fit_source = None
    if method.pairs:
        fit = {"engine": config.engine, "max_pairs": config.max_pairs}
        if model.pair_features != "all":
            fit["pair_features"] = model.pair_features
            fit_source = config.code.fingerprints.get(model.pair_features)
    name = method.key_name
    has_new_splits = (timed and (method.cross_fitted or method.local)) or (method.local and model.grid)
    splits = [_INNER_SPLITS] if has_new_splits else []
    settings = [fit, method.params] if method.own else [fit | dict(method.params)]
    sources = _given(fit_source, config.code.fingerprints.get(str(method.use)))
    use = {"use": method.use} if method.use != method.weighting else {}
    kind = "full" if method.shared_fit == "pdr-full" else method.cross_fitted
    return MethodSpec(
        key=digest(name, *settings, *_given(METHOD_REVISIONS.get(name)), *sources, *splits),
        weighting=method.weighting,
        params=redact_params(fit | use | method.effective_params),
        pairs=method.pairs,
        full=method.full,
        local=method.local,
        cross_fitted=method.cross_fitted,
        use=method.use,
        source="+".join(sources) or None,
        revision=METHOD_REVISIONS.get(name, 1),
        fit=digest(fit, fit_source, kind, *splits) if method.reweighs else None,
    )


def _given(*parts: Any) -> list[Any]:
    return [part for part in parts if part]
