"""The keys under which results are stored. Whatever decides a score is in them, and nothing else.

A part that a later release added is hashed only where it applies, so that earlier results keep their keys.
"""

import dataclasses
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


def method_specs(model: ModelConfig, config: Config) -> dict[str, MethodSpec]:
    return {method.name: _method_spec(method, model, config) for method in config.methods_of(model)}


def dataset_model_of(
    record: DatasetRecord,
    model: ModelConfig,
    specs: dict[str, MethodSpec],
    splitter: Splitter,
    config: Config,
) -> DatasetModel:
    entry = model.model.entry
    params = {**entry.defaults, **model.params}
    source = config.code.fingerprints.get(model.name)
    parts = [
        ALGORITHM_VERSION,
        record.fingerprint,
        model.name,
        params,
        model.grid,
        dataclasses.asdict(splitter),
    ]
    key = digest(*parts, *_given(entry.revision > 1 and entry.revision, source))
    return DatasetModel(
        dataset=record.dataset,
        model=model.title,
        key=key if record.fingerprint else None,
        params=redact_params(params | {f"grid.{name}": values for name, values in model.grid.items()}),
        methods=specs,
        source=source,
        revision=entry.revision,
    )


def _method_spec(method: Method, model: ModelConfig, config: Config) -> MethodSpec:
    fit: dict[str, Any] = {}
    fit_source = None
    if method.pairs:
        fit = {"engine": config.engine, "max_pairs": config.max_pairs}
        if model.pair_features != "all":
            fit["pair_features"] = model.pair_features
            fit_source = config.code.fingerprints.get(model.pair_features)
    # What a weighting is called changes no score.
    name = f"pdr-{method.use}{'-cv' * method.full}" if method.weighting else method.name
    settings = [fit, method.params] if method.own else [fit | dict(method.params)]
    sources = _given(fit_source, config.code.fingerprints.get(str(method.use)))
    use = {"use": method.use} if method.use != method.weighting else {}
    return MethodSpec(
        key=digest(name, *settings, *_given(METHOD_REVISIONS.get(name)), *sources),
        weighting=method.weighting,
        params=redact_params(fit | use | method.effective_params),
        pairs=method.pairs,
        full=method.full,
        local=method.local,
        use=method.use,
        source="+".join(sources) or None,
        revision=METHOD_REVISIONS.get(name, 1),
        fit=digest(fit, fit_source, method.cross_fitted) if method.reweighs else None,
    )


def _given(*parts: Any) -> list[Any]:
    return [part for part in parts if part]
