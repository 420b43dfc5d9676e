"""An experiment's resolved config: one file without secrets, from which ``pdlab run`` repeats it."""

import ast
import dataclasses
import os
import platform
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from importlib import metadata
from importlib.util import decode_source
from pathlib import Path
from typing import Any

import yaml

from pdl_conf import Config
from pdl_conf.yaml_text import write_yaml
from pdl_core import __version__
from pdl_core.data import DataSpec
from pdl_core.data.spec import with_inline_options
from pdl_core.phrases import listing
from pdl_core.user_code.modules import Module
from pdl_tasks.redaction import (
    PARAMETER_KEYS,
    is_harmless,
    public_source,
    secrets_in,
    secrets_in_module,
    without_login,
)
from pdl_tasks.store import Experiment, Manifest

RECORD = "config.yaml"
MAX_RECORDED_SOURCE = 1_000_000
"""Characters. The record of more names its folders only."""
_NUMERICAL = {name: name for name in ("numba", "numpy", "pandas", "scipy")} | {"sklearn": "scikit-learn"}
_HEADING = "# The experiment as it was run, without secrets. Repeat it with: pdlab run THIS_FILE\n"


def resolved_config(config: Config, manifest: Manifest, folder: Path) -> str:
    """The record to keep in ``folder``: YAML with every default written out, and the user's modules.

    Its paths are relative, and whatever holds a recognisable secret is left out.
    """
    data = [_source(spec) for spec in config.data]
    start = _make_relative(data)
    settings = config.model_dump(
        exclude={"data", "cluster", "alerts", "budget", "recorded", "module_folders"}
    )
    modules = config.code.modules.values()
    folders = {Path(module.file.removesuffix(module.path)) for module in modules} - {Path()}
    record = {"name": config.name, "data": data, **settings}
    record["module_folders"] = sorted(os.path.relpath(one, folder) for one in folders)
    record["recorded"] = {
        "pdlab": __version__,
        "libraries": _libraries(config),
        "folder": os.path.relpath(start, folder),
        "data": _fingerprints(manifest),
        "left_out": list(config.recorded.left_out) if config.recorded else [],
        "modules": dict(sorted((module.path, module.source) for module in modules)),
    }
    return _filtered(
        record, without_login, lambda name, value: not any(secrets_in(value, name)), _unless_secret
    )


def public_record(text: str) -> str:
    """A record as it may leave the home: without the parameters and modules that hold free text."""

    def is_public(name: str, value: Any) -> bool:
        return is_harmless(value) and not any(secrets_in(value, name))

    return _filtered(yaml.safe_load(text), public_source, is_public, _code_alone)


def _filtered(
    record: dict[str, Any],
    address: Callable[[str], str],
    keeps: Callable[[str, Any], bool],
    module: Callable[[str], str | None],
) -> str:
    """Pass the addresses, parameters and modules through these functions, and list what they leave out."""
    left_out, modules = set(record["recorded"]["left_out"]), record["recorded"]["modules"]
    for n, entry in enumerate(record["data"]):
        for key in entry.keys() & {"source", "server"}:
            if (kept := address(entry[key])) != entry[key]:
                entry[key] = kept
                left_out.add(f"part of data[{n}].{key}")
    sections = {f"weightings.{name}": settings for name, settings in record["weightings"].items()}
    for n, model in enumerate(record["models"]):
        sections |= {f"models[{n}].{key}": model.get(key) or {} for key in PARAMETER_KEYS}
    for place, settings in sections.items():
        for name, value in list(settings.items()):
            names_a_function = name == "use" and place.startswith("weightings")
            if not (names_a_function or keeps(name, value)):
                del settings[name]
                left_out.add(f"{place}.{name}")
    kept_modules = {path: code for path, source in modules.items() if (code := module(source)) is not None}
    left_out |= modules.keys() - kept_modules.keys()
    record["recorded"] |= {"left_out": sorted(left_out), "modules": kept_modules}
    return _HEADING + write_yaml(record)


def _unless_secret(source: str) -> str | None:
    return None if len(source) > MAX_RECORDED_SOURCE or secrets_in_module(source) else source


def _code_alone(source: str) -> str | None:
    """A module without its comments and docstrings; None if other free text remains."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [one for one in body if not _is_docstring(one)] or (
                [] if node is tree else [ast.Pass()]
            )
    texts = [
        node.value for node in ast.walk(tree) if isinstance(node, ast.Constant) and node.value is not ...
    ]
    return f"{ast.unparse(tree)}\n" if is_harmless([text for text in texts if text != "__main__"]) else None


def _is_docstring(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(getattr(node.value, "value", None), str)


def _libraries(config: Config) -> dict[str, str]:
    """The versions of Python, the numerical libraries, and those that the models and the user's modules import."""
    imported = {model.model.entry.path.partition(":")[0] for model in config.models}
    imported.update(
        name for module in config.code.modules.values() for name in module.imported(module.parse())
    )
    others = {name.partition(".")[0] for name in imported} - _NUMERICAL.keys() - sys.stdlib_module_names
    others -= {"pdl_core", *config.code.modules}
    provided = metadata.packages_distributions() if others else {}  # which takes a second
    names = {*_NUMERICAL.values(), *(name for module in others for name in provided.get(module, ()))}
    return {"python": platform.python_version()} | {name: metadata.version(name) for name in sorted(names)}


def _fingerprints(manifest: Manifest) -> dict[str, str]:
    return {name: record.fingerprint for name, record in manifest.datasets.items() if record.fingerprint}


def departures(config: Config, manifest: Manifest) -> Iterator[str]:
    """When the config is a record: whatever may keep this run from being the recorded one."""
    if (recorded := config.recorded) is None:
        return
    if recorded.pdlab != __version__:
        yield f"The record is of pdlab {recorded.pdlab}, and this is {__version__}"
    for name, version in _libraries(config).items():
        if recorded.libraries.get(name, version) != version:
            yield f"The record was made with {name} {recorded.libraries[name]}, and this is {version}"
    if recorded.left_out:
        yield f"The record leaves out {listing(recorded.left_out)}, which may hold secrets"
    now = _fingerprints(manifest)
    if changed := [
        name for name, fingerprint in recorded.data.items() if now.get(name, fingerprint) != fingerprint
    ]:
        yield f"The data of {listing(changed)} is not what the record was made with"
    for module in config.code.modules.values():
        if module.path in recorded.modules and _differs_from_its_file(module):
            yield f"Using {module.path} as recorded; for today's {module.file}, delete it from recorded.modules"


def _differs_from_its_file(module: Module) -> bool:
    try:
        today = decode_source(Path(module.file).read_bytes())
        return module.source not in (today, _code_alone(today))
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
    return {"source": entry.pop("source")} | entry


def _make_relative(data: list[dict[str, Any]]) -> Path:
    """Let the paths start from the working folder if they all lie in it, else from their common one. Return it."""
    places = [(entry, key) for entry in data for key in entry.keys() & {"source", "folder"}]
    paths = [(entry, key, Path(entry[key]).expanduser().absolute()) for entry, key in places]
    paths = [(entry, key, Path(os.path.normpath(path))) for entry, key, path in paths if path.exists()]
    start = Path.cwd()
    if not all(path.is_relative_to(start) for *_, path in paths):
        start = Path(os.path.commonpath([path.parent for *_, path in paths]))
    for entry, key, path in paths:
        entry[key] = path.relative_to(start).as_posix()
    return start
