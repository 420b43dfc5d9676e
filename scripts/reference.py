"""Write the manual's reference pages from the docstrings, the config's schema and the command's help."""

import ast
import inspect
import re
import textwrap
import typing
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from typing import Any

import griffe
import typer
import yaml
from pydantic import BaseModel, TypeAdapter

from pdl_conf import Config, preset_names
from pdl_conf.loading import PRESETS
from pdl_core.evaluation.methods import METHOD_KINDS
from pdl_core.evaluation.models import MODELS
from pdl_core.evaluation.search import Range
from pdl_core.pairwise import WEIGHTINGS
from pdl_flows.cli import app

FOLDER = Path(__file__).resolve().parents[1] / "docs" / "reference"
PUBLIC = {
    "pdl_core": "PairwiseDifferenceRegressor DNNRegressor AutoDifferenceRegressor ConformalRegressor "
    "read_table save_model load_model InputError",
    "pdl_core.pairwise": "Evidence EngineFallbackWarning PairSamplingWarning",
    "pdl_core.auto": "UnusualRowsWarning",
    "pdl_core.dnnr": "Explanation ErrorBounds",
    "pdl_core.data": "DataSpec expand load keep_columns Dataset TableEncoder InputNotice",
    "pdl_core.stats": "AnalysisSettings",
    "pdl_conf": "load_config preset_names",
    "pdl_flows.benchmark": "benchmark_flow FoldsFailedError",
    "pdl_flows.aggregation": "aggregation_flow",
    "pdl_tasks.report": "analyse write_report",
    "pdl_tasks.tracking.pyfunc": "log_model",
}
INTERNAL_METHODS = {"get_state", "from_state"}


def plain(text: str) -> str:
    """Docstring text as Markdown."""
    return text.replace("``", "`").replace("::\n", ":\n")


def table(header: list[str], rows: list[list[str]]) -> str:
    def line(cells: list[str]) -> str:
        return "| " + " | ".join(" ".join(plain(cell).split()).replace("|", "\\|") for cell in cells) + " |"

    return "\n".join([line(header), "|---" * len(header) + "|", *map(line, rows)]) if rows else ""


def docstring(thing: Any) -> Iterator[str]:
    text = inspect.cleandoc(thing.__doc__ or "")
    style = griffe.Parser.google if "\nArgs:" in text else griffe.Parser.numpy
    for section in griffe.Docstring(text).parse(style, warnings=False):
        value = section.value
        if section.kind.value == "examples":
            yield from (
                plain(part) if kind.value == "text" else f"```pycon\n{part}\n```" for kind, part in value
            )
        elif isinstance(value, list):
            rows = [
                [
                    f"`{name}`" if (name := getattr(item, "name", "")) else "",
                    str(item.annotation or ""),
                    item.description,
                ]
                for item in value
            ]
            yield table([section.kind.value.capitalize(), "Type", "Meaning"], rows)
        else:
            yield plain(value if isinstance(value, str) else value.description)


def call(name: str, function: Any) -> str:
    """The signature, without annotations."""
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name not in ("self", "cls")]
    bare = inspect.Signature([p.replace(annotation=p.empty) for p in parameters])
    return f"```python\n{textwrap.fill(f'{name}{bare}', 100, subsequent_indent='    ')}\n```"


def own_methods(kind: type) -> Iterator[tuple[str, Any]]:
    for name, method in inspect.getmembers(kind, inspect.isfunction):
        is_public = not name.startswith("_") and name not in INTERNAL_METHODS
        if is_public and method.__module__.startswith("pdl_") and method.__doc__:
            yield name, method


def python_page() -> Iterator[str]:
    yield "# Python"
    yield "These names are public. Every other module is internal, and may change."
    for module, names in PUBLIC.items():
        yield f"## {module}"
        for name in names.split():
            thing = getattr(import_module(module), name)
            thing = getattr(thing, "fn", thing)  # a flow's function
            yield f"### {name}"
            if not (is_dataclass(thing) or (inspect.isclass(thing) and issubclass(thing, Exception))):
                yield call(name, thing)
            yield from docstring(thing)
            if inspect.isclass(thing) and hasattr(thing, "fit"):
                for method_name, method in own_methods(thing):
                    yield f"#### {name}.{method_name}"
                    yield call(method_name, method)
                    yield from docstring(method)


def field_docs(kind: type) -> dict[str, str]:
    """What the source says of each field: the string below it, or its entry in the class's docstring."""
    found = {}
    for base in reversed([base for base in kind.__mro__ if base.__module__.startswith("pdl_")]):
        for section in griffe.Docstring(base.__doc__ or "").parse(griffe.Parser.numpy, warnings=False):
            if section.kind.value in ("parameters", "attributes"):
                found |= {name: item.description for item in section.value for name in item.name.split(", ")}
        for field, below in pairwise(ast.parse(inspect.getsource(base)).body[0].body):
            if isinstance(field, ast.AnnAssign) and isinstance(below, ast.Expr):
                found[field.target.id] = below.value.value
    return found


def sections_in(annotation: Any) -> Iterator[type]:
    if inspect.isclass(annotation) and (issubclass(annotation, BaseModel) or is_dataclass(annotation)):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from sections_in(argument)


def config_section(kind: type, path: str) -> Iterator[str]:
    hints, docs = typing.get_type_hints(kind), field_docs(kind)
    schema = TypeAdapter(kind).json_schema()["properties"]
    names = [field.name for field in fields(kind)] if is_dataclass(kind) else list(kind.model_fields)
    inner = {name: next(sections_in(hints[name]), None) for name in names}
    rows = []
    for name in names:
        default = None if inner[name] else schema.get(name, {}).get("default")
        shown = yaml.safe_dump(default, default_flow_style=True).removesuffix("...\n").strip()
        rows.append([f"`{name}`", "" if default in (None, [], {}) else f"`{shown}`", docs[name]])
    yield f"## {path or 'Top level'}"
    yield table(["Key", "Default", "Meaning"], rows)
    for name, section in inner.items():
        if section:
            yield from config_section(section, f"{path}.{name}".lstrip("."))


def choices(values: Any) -> str:
    if isinstance(values, Range):
        return f"{values.low:g} to {values.high:g}{' (log)' if values.log else ''}"
    return " or ".join(map(str, values))


def names_section() -> Iterator[str]:
    yield "## Model names"
    rows = [
        [
            f"`{name}`",
            entry.description + (f" Needs the extra `{entry.extra}`." if entry.extra else ""),
            "yes" if entry.takes_pairs else "no",
            "; ".join(f"`{key}` {choices(values)}" for key, values in entry.space.items()),
        ]
        for name, entry in MODELS.items()
    ]
    yield table(["Model", "What it is", "`pdr` methods", "What `tune` searches"], rows)
    yield "## Method names"
    yield table(["Method", "What it is"], [[f"`{name}`", text] for name, text in METHOD_KINDS.items()])
    yield "## Weighting names"
    rows = [
        [
            f"`{name}`",
            entry.function.__doc__,
            ", ".join(f"`{key}={value}`" for key, value in entry.defaults.items()),
        ]
        for name, entry in WEIGHTINGS.items()
    ]
    yield table(["Weighting", "What it does", "Parameters"], rows)
    yield "## Presets"
    rows = [
        [f"`{name}`", " ".join(re.findall(r"^# (.*)", (PRESETS / f"{name}.yaml").read_text(), re.MULTILINE))]
        for name in preset_names()
    ]
    yield table(["Preset", "What it runs"], rows)


def config_page() -> Iterator[str]:
    yield "# Config keys"
    yield from docstring(Config)
    yield from config_section(Config, "")
    yield from names_section()


def command_section(command: Any, name: str) -> Iterator[str]:
    context = typer.Context(command, info_name=name)
    yield f"## {name}"
    yield f"```text\n{name} {' '.join(command.collect_usage_pieces(context))}\n```"
    yield inspect.cleandoc(command.help or "")
    records = [record for p in command.params if (record := p.get_help_record(context))]
    rows = [
        [f"`{flag.partition(' <')[0]}`", re.sub(r"\s*\[(.*)\]$", r" (\1)", text)] for flag, text in records
    ]
    yield table(["Argument", "Meaning"], rows)
    for sub_name, sub in getattr(command, "commands", {}).items():
        yield from command_section(sub, f"{name} {sub_name}")


def commands_page() -> Iterator[str]:
    yield "# Commands"
    yield from command_section(typer.main.get_command(app), "pdlab")


def pages() -> dict[Path, str]:
    """Each page's path and text."""
    made = {"python": python_page(), "config": config_page(), "commands": commands_page()}
    mark = "<!-- Generated by scripts/reference.py. Edit the source, then run `make docs`. -->"
    return {
        FOLDER / f"{name}.md": "\n\n".join([mark, *filter(None, parts)]) + "\n"
        for name, parts in made.items()
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
