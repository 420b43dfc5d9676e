"""An experiment's resolved config: one file without secrets, from which ``pdlab run`` repeats it."""

import ast
import dataclasses
import shutil
import time
from collections.abc import Iterator
from importlib.util import decode_source
from pathlib import Path
from typing import Any

from pdl_conf import Config
from pdl_conf.yaml_text import write_yaml
from pdl_core import __version__
from pdl_core.data import DataSpec
from pdl_core.data.spec import with_inline_options
from pdl_core.phrases import listing
from pdl_core.user_code.modules import Module
from pdl_tasks.redaction import is_secret_name, redact, remember_secrets_in, without_login
from pdl_tasks.store import Experiment, Manifest

RECORD = "config.yaml"
MAX_RECORDED_SOURCE = 1_000_000
"""Characters. The record of more names its folders only."""
_HEADING = "# The experiment as it was run, without secrets, cluster or alerts. Repeat it with: pdlab run THIS_FILE\n"


def resolved_config(config: Config, manifest: Manifest) -> str:
    """YAML with every default written out, absolute paths, and the source of the user's modules."""
    settings = config.model_dump(exclude={"data", "cluster", "alerts", "recorded", "module_folders"})
    settings = {"name": config.name, "data": [_source(spec) for spec in config.data]} | settings
    remember_secrets_in(list(config.weightings.values()))  # a weighting's own name marks no secret
    left_out = list(config.recorded.left_out) if config.recorded else []
    settings = _without_secrets(settings, "", left_out)
    modules = {module.path: module.source for module in config.code.modules.values()}
    for module in config.code.modules.values():
        if _holds_a_secret(module) or len(module.source) > MAX_RECORDED_SOURCE:
            left_out.append(module.path)
            del modules[module.path]
    settings["module_folders"] = sorted(
        {_folder_of(module) for module in config.code.modules.values()} - {"."}
    )
    settings["recorded"] = {
        "pdlab": __version__,
        "data": {
            name: record.fingerprint for name, record in manifest.datasets.items() if record.fingerprint
        },
        "left_out": sorted(set(left_out)),
        "modules": dict(sorted(modules.items())),
    }
    return _HEADING + write_yaml(settings)


def departures(config: Config, manifest: Manifest) -> Iterator[str]:
    """When the config is a record: whatever may keep this run from being the recorded one."""
    if (recorded := config.recorded) is None:
        return
    if recorded.pdlab != __version__:
        yield f"The record is of pdlab {recorded.pdlab}, and this is {__version__}"
    if recorded.left_out:
        yield f"The record leaves out {listing(recorded.left_out)}, which may hold secrets"
    now = {name: record.fingerprint for name, record in manifest.datasets.items() if record.fingerprint}
    if changed := [
        name for name, fingerprint in recorded.data.items() if now.get(name, fingerprint) != fingerprint
    ]:
        yield f"The data of {listing(changed)} is not what the record was made with"
    for module in config.code.modules.values():
        if module.path in recorded.modules and _differs_from_its_file(module):
            yield f"Using {module.path} as recorded; for today's {module.file}, delete it from recorded.modules"


def _differs_from_its_file(module: Module) -> bool:
    try:
        return decode_source(Path(module.file).read_bytes()) != module.source
    except (OSError, SyntaxError, ValueError):
        return False


def earlier_folder(experiment: Experiment) -> Path:
    """Where the experiment's present report goes when other data takes its name."""
    made = time.localtime((experiment.folder / "plan.json").stat().st_mtime)
    return experiment.folder / "earlier" / time.strftime("%Y-%m-%d-%H%M%S", made)


def keep_earlier(experiment: Experiment, folder: Path) -> None:
    """Copy the report, its tables and its record. The folds stay in the store in any case."""
    folder.mkdir(parents=True, exist_ok=True)
    if experiment.report.is_dir():
        shutil.copytree(experiment.report, folder / "report", dirs_exist_ok=True)
    for file in [*experiment.folder.glob("*.parquet"), *experiment.folder.glob(RECORD)]:
        shutil.copy2(file, folder)


def _source(written: DataSpec) -> dict[str, Any]:
    spec, blank = with_inline_options(written), DataSpec("")
    entry = {key: value for key, value in dataclasses.asdict(spec).items() if value != getattr(blank, key)}
    for key in entry.keys() & {"source", "folder"}:
        if (path := Path(entry[key]).expanduser()).exists():
            entry[key] = str(path.absolute())
    return {"source": entry.pop("source")} | entry


def _folder_of(module: Module) -> str:
    return str(Path(module.file.removesuffix(module.path)))


def _without_secrets(value: Any, where: str, left_out: list[str]) -> Any:
    """Leave out each setting that holds a secret, and the login of an address."""
    if isinstance(value, list | tuple):
        return [_without_secrets(item, f"{where}[{n}]", left_out) for n, item in enumerate(value)]
    if isinstance(value, str):
        return without_login(value)
    if not isinstance(value, dict):
        return value
    kept = {}
    for name, item in value.items():
        place = f"{where}.{name}".lstrip(".")
        is_setting = where != "weightings" and not where.endswith(".ordinal")
        if is_setting and is_secret_name(name) and not _is_harmless(item):
            left_out.append(place)
            continue
        kept[name] = _without_secrets(item, place, left_out)
        if isinstance(item, str) and kept[name] != item:
            left_out.append(f"part of {place}")
    return kept


def _is_harmless(value: Any) -> bool:
    """A switch, a fraction or a small number is no secret, as in ``n_pass: 3`` or ``low_pass: [0.0005, 2]``."""
    if isinstance(value, list):
        return all(map(_is_harmless, value))
    return value is None or isinstance(value, float) or (isinstance(value, int) and len(str(value)) < 6)


def _holds_a_secret(module: Module) -> bool:
    """A secret that we know of, or text under a secret's name."""
    return redact(module.source) != module.source or any(
        is_secret_name(name) and isinstance(value, ast.Constant) and isinstance(value.value, str | bytes)
        for node in ast.walk(module.parse())
        for name, value in _named_values(node)
    )


def _named_values(node: ast.AST) -> Iterator[tuple[str, ast.AST | None]]:
    match node:
        case ast.Assign(targets=[target, *_], value=value) | ast.AnnAssign(target=target, value=value):
            yield ast.unparse(target).replace("['", ".").replace("']", ""), value
        case ast.keyword(arg=str(name), value=value):
            yield name, value
        case ast.Dict(keys=keys, values=values):
            yield from (
                (str(getattr(key, "value", "")), value) for key, value in zip(keys, values, strict=True)
            )
        case ast.arguments():
            positional = reversed([*node.posonlyargs, *node.args])
            yield from zip((a.arg for a in positional), reversed(node.defaults), strict=False)
            yield from zip((a.arg for a in node.kwonlyargs), node.kw_defaults, strict=True)
