"""From a preset or a YAML file, and the command line's flags, to a checked config."""

import dataclasses
import typing
from collections.abc import Callable, Iterator, Sequence
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from pdl_conf.schema import Config, RangeConfig
from pdl_conf.weightings import own_methods
from pdl_conf.yaml_text import read_yaml
from pdl_core.data.spec import OPTION_MARK
from pdl_core.errors import InputError, unknown_name

PRESETS = Path(__file__).parent / "presets"
DEFAULT_PRESET = "demo"


def preset_names() -> list[str]:
    """The presets that ``pdlab run`` takes by name.

    Examples
    --------
    >>> preset_names()[:2]
    ['demo', 'dnnr-base']
    """
    return sorted(path.stem for path in PRESETS.glob("*.yaml"))


def load_config(
    config: str | Path | None = None,
    *,
    data: Sequence[str] | None = None,
    target: str | None = None,
    models: Sequence[str] | None = None,
    methods: Sequence[str] | None = None,
    folds: int | None = None,
    repeats: int | None = None,
    seed: int | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    name: str | None = None,
    budget: str | float | None = None,
    on_read: Callable[[Config], None] | None = None,
) -> Config:
    """Read a preset or a config file and apply the flags of ``pdlab run``. Bad input raises ``InputError``.

    ``on_read`` is called with the config before any of the code that it names is run.

    Examples
    --------
    >>> config = load_config("wpdl-paper", models=["Ridge"], repeats=1)
    >>> config.models[0].name, config.protocol.folds, config.protocol.repeats
    ('Ridge', 5, 1)
    """
    raw = _read(str(config or DEFAULT_PRESET), Path(), seen=())
    _files_as_modules(raw)
    if config is None and (data or models):
        raw.pop("methods", None)  # the demo has a list of its own; other data and models get the defaults
    flags: dict[str, Any] = _given(
        name=name, target=target, budget=budget, data=data or None, methods=methods or None
    )
    flags["protocol"] = _given(folds=folds, repeats=repeats, seed=seed)
    if folds is not None:
        flags["protocol"]["holdout"] = None
    if workers is not None and scheduler is not None:
        raise InputError("give --workers or --scheduler, not both")
    if workers is not None:
        flags["cluster"] = {"workers": workers, "scheduler": None, "tls": None, "adapt": None}
    if scheduler is not None:
        flags["cluster"] = dict.fromkeys(("workers", "memory", "type", "adapt"))
        flags["cluster"] |= {"scheduler": scheduler, "args": {}}
    if models:  # a model that the config describes keeps its parameters
        described = {m.get("label") or m.get("name"): m for m in _entries(raw, "models")}
        flags["models"] = [described.get(model, model) for model in models]
    raw = _merge(raw, flags)
    if methods:
        for model in _entries(raw, "models"):
            model.pop("methods", None)
    if target is not None:
        for source in _entries(raw, "data"):
            source.pop("target", None)
    try:
        checked = Config.model_validate(raw)
    except ValidationError as error:
        raise _explain(error) from None
    if on_read:
        on_read(checked)
    checked.check_names()
    return checked


def _given(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


def _entries(raw: dict[str, Any], key: str) -> list[dict[str, Any]]:
    """The mappings in one of the config's lists."""
    entries = raw.get(key)
    return [entry for entry in entries if isinstance(entry, dict)] if isinstance(entries, list) else []


def _merge(base: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """Sections merge key by key; lists and values are replaced."""
    merged = dict(base)
    for key, value in over.items():
        if isinstance(value, dict) and isinstance(base.get(key), dict):
            merged[key] = base[key] | value
        elif value != {}:
            merged[key] = value
    return merged


def _read(config: str, folder: Path, seen: tuple[Path, ...]) -> dict[str, Any]:
    """The mapping in a preset or a file, over the one that it extends."""
    path = PRESETS / f"{config}.yaml" if config in preset_names() else folder / Path(config).expanduser()
    if not path.is_file():
        if path.suffix or len(Path(config).parts) > 1:
            raise InputError(f"config file {config} does not exist")
        raise unknown_name("preset", config, preset_names())
    if path.resolve() in seen:
        raise InputError(f"{config} extends itself")
    raw = read_yaml(path, config)
    if not isinstance(raw, dict):
        raise InputError(
            f"{config} is not a config: expected keys such as data and models (use --data for a table)"
        )
    raw.setdefault("name", path.stem)
    for key in ("data", "models", "methods"):
        if isinstance(raw.get(key), str):
            raw[key] = [raw[key]]
    if isinstance(raw.get("data"), list):
        recorded = raw["recorded"] if isinstance(raw.get("recorded"), dict) else {}
        folders = [path.parent, path.parent / str(recorded.get("folder", "."))]
        raw["data"] = [_beside(entry, folders) for entry in raw["data"]]
    base = _read(str(raw.pop("extends")), path.parent, (*seen, path.resolve())) if "extends" in raw else {}
    if path.parent != PRESETS:
        raw["module_folders"] = _module_folders(raw, path.parent) + base.get("module_folders", [])
    if isinstance(base.get("methods"), list) and "methods" not in raw:
        raw["methods"] = base["methods"] + own_methods(raw.get("weightings"))
    return _merge(base, raw) if base else raw


def _module_folders(raw: dict[str, Any], folder: Path) -> list[str]:
    """Those that the config lists, those of its weightings' files, whose paths become absolute, then its own."""
    listed = raw.get("module_folders") or []
    folders = [str(name) for name in (listed if isinstance(listed, list) else [listed])]
    for name, entry, file, function in _named_by_file(raw):
        folders.append(str(file.parent))
        raw["weightings"][name] = entry | {"use": f"{(folder / file).absolute()}:{function}"}
    return [str((folder / Path(name).expanduser()).resolve()) for name in [*folders, "."]]


def _named_by_file(raw: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any], Path, str]]:
    """Each weighting like ``use: lab/mine.py:f``: its name, its settings, the file and the function."""
    weightings = raw["weightings"] if isinstance(raw.get("weightings"), dict) else {}
    for name, settings in weightings.items():
        entry = {"use": settings} if isinstance(settings, str) else settings
        if isinstance(entry, dict) and ".py:" in str(entry.get("use")):
            file, _, function = str(entry["use"]).rpartition(":")
            yield name, entry, Path(file).expanduser(), function


def _files_as_modules(raw: dict[str, Any]) -> None:
    """``lab/mine.py:f`` becomes ``mine:f``, provided that importing ``mine`` finds that very file."""
    for name, entry, file, function in _named_by_file(raw):
        if not file.is_file():
            raise InputError(f"weightings.{name}: {file} does not exist")
        found = PathFinder.find_spec(file.stem, raw["module_folders"])
        if found and found.origin and not file.samefile(found.origin):
            raise InputError(
                f"weightings.{name}: {file} and {found.origin} would both be the module {file.stem}; "
                "rename one"
            )
        raw["weightings"][name] = entry | {"use": f"{file.stem}:{function}"}


def _beside(entry: Any, folders: Sequence[Path]) -> Any:
    """Paths in a config are looked for in ``folders`` first, then in the working folder."""
    if isinstance(entry, str):
        entry = {"source": entry}
    if isinstance(entry, dict):
        for key in ("source", "folder"):
            if isinstance(entry.get(key), str):
                path, mark, options = entry[key].partition(OPTION_MARK)
                if path and (found := [folder / path for folder in folders if (folder / path).exists()]):
                    entry[key] = f"{found[0]}{mark}{options}"
    return entry


def _explain(error: ValidationError) -> InputError:
    """The first problem as one line. A misspelt key comes first, since it also makes a key seem missing."""
    problems = error.errors(include_input=False)
    for problem in problems:
        if problem["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
            *parents, key = problem["loc"]
            if "space" in parents:
                return unknown_name(f"key in {_dotted(parents[:-1])}", key, RangeConfig.model_fields)
            where = f" in {_dotted(parents)}" if parents else ""
            if parents == ["alerts"] and not str(key).isidentifier():  # an address, by a slip of the brackets
                return InputError("alerts: put the addresses in a list, as in notify: [ADDRESS, ADDRESS]")
            return unknown_name(f"config key{where}", key, _keys_at(parents))
    problem = problems[0]
    message = problem["msg"].removeprefix("Value error, ").replace("Field required", "is missing")
    if problem["loc"][:1] == ("max_pairs",):
        return InputError("max_pairs: should be a positive whole number, auto or null")
    return InputError(f"{_dotted(problem['loc'])}: {message[:1].lower()}{message[1:]}")


def _dotted(location: Sequence[int | str]) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location).lstrip(".")


def _keys_at(location: Sequence[int | str]) -> list[str]:
    fields = _fields(Config) | ({} if location else {"extends": str})
    for part in location:
        if isinstance(part, str):
            fields = _fields(next(_sections_in(fields[part])))
    return list(fields)


def _fields(section: Any) -> dict[str, Any]:
    if issubclass(section, BaseModel):
        return {name: field.annotation for name, field in section.model_fields.items()}
    return {field.name: field.type for field in dataclasses.fields(section)}


def _sections_in(annotation: Any) -> Iterator[type]:
    if typing.get_origin(annotation) is not None:
        for argument in typing.get_args(annotation):
            yield from _sections_in(argument)
    elif isinstance(annotation, type) and (
        issubclass(annotation, BaseModel) or dataclasses.is_dataclass(annotation)
    ):
        yield annotation
