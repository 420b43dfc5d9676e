"""Reading and writing a config's YAML."""

import re
from pathlib import Path
from typing import Any

import yaml

from pdl_core.errors import InputError

MAX_DEPTH = 50
MAX_ALIASED_VALUES = 100_000


class _Loader(yaml.SafeLoader):
    """YAML in which a repeated key is an error and ``1e-3`` is a number."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise _problem(f"{key.value!r} is given twice", key)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


class _Dumper(yaml.SafeDumper):
    """Writes what `_Loader` reads back, with text of several lines as a block."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


for _dialect in (_Loader, _Dumper):
    _dialect.add_implicit_resolver(
        "tag:yaml.org,2002:float", re.compile(r"^[-+]?\d+(\.\d*)?[eE][-+]?\d+$"), list("-+0123456789")
    )


def write_yaml(content: Any) -> str:
    return yaml.dump(content, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=110)


def read_yaml(path: Path, title: str) -> Any:
    """The file's content, or an ``InputError`` that starts with ``title``."""
    try:
        content = path.read_bytes()
        _check_expansion(content)
        return yaml.load(content, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{title}{line}: {error.problem}") from None
    except (yaml.YAMLError, OSError, ValueError) as error:
        raise InputError(f"{title} cannot be read as YAML: {' '.join(str(error).split())}") from None


def _check_expansion(content: bytes) -> None:
    """Refuse what would have no end, or grow out of all proportion, before anything is built from it."""
    sizes: dict[str, int] = {}
    unclosed: list[tuple[str | None, int]] = []
    aliased = 0
    for written, event in enumerate(yaml.parse(content, _Loader)):
        if isinstance(event, yaml.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in unclosed):
                raise _problem(f"the alias *{event.anchor} refers to itself", event)
            aliased += sizes.get(str(event.anchor), 1)
            if aliased > MAX_ALIASED_VALUES:
                raise _problem(f"nested aliases expand to more than {MAX_ALIASED_VALUES:,} values", event)
        elif isinstance(event, yaml.CollectionStartEvent):
            unclosed.append((event.anchor, written + aliased))
            if len(unclosed) > MAX_DEPTH:
                raise _problem(f"values are nested more than {MAX_DEPTH} deep", event)
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = unclosed.pop()
            if anchor:
                sizes[anchor] = written + aliased - before


def _problem(text: str, where: yaml.Node | yaml.Event) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=text, problem_mark=where.start_mark)  # type: ignore[arg-type]
