"""Finding a user's modules and reading their imports, without running them."""

import ast
import importlib
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import decode_source, resolve_name
from pathlib import Path, PurePosixPath

from pdl_core.errors import InputError
from pdl_core.user_code.places import is_library_file

_OURS = {"pdl_core", "pdl_conf", "pdl_tasks", "pdl_flows"}
_NUMERICAL = {"numba", "numpy", "pandas", "scipy", "sklearn"}


@dataclass(frozen=True)
class Module:
    name: str
    source: str
    file: str
    """For a package, its ``__init__.py``, which need not exist."""

    @property
    def is_package(self) -> bool:
        return Path(self.file).name == "__init__.py"

    @property
    def path(self) -> str:
        """Its place below a folder of modules, such as ``lab/weights.py``."""
        return self.name.replace(".", "/") + ("/__init__.py" if self.is_package else ".py")

    def parse(self) -> ast.Module:
        try:
            return ast.parse(self.source, self.file)
        except (SyntaxError, ValueError) as error:
            line = getattr(error, "lineno", None) or 1
            raise InputError(f"{self.path}, line {line}: {getattr(error, 'msg', error)}") from None

    def absolute(self, statement: ast.ImportFrom) -> str:
        """The module that ``statement`` imports from."""
        package = self.name if self.is_package else self.name.rpartition(".")[0]
        try:
            return resolve_name("." * statement.level + (statement.module or ""), package)
        except ImportError:
            return ""

    def imported(self, tree: ast.AST) -> Iterator[str]:
        """Every name that may be a module which ``tree`` imports."""
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and (base := self.absolute(node)):
                yield from (base, *(f"{base}.{alias.name}" for alias in node.names))
            elif name := imported_by_call(node):
                yield name


def imported_by_call(node: ast.AST) -> str | None:
    """The module of ``import_module("name")``."""
    match node:
        case ast.Call(
            func=ast.Name(id="import_module" | "__import__") | ast.Attribute(attr="import_module"),
            args=[ast.Constant(value=str(name)), *_],
        ):
            return name
    return None


def with_parents(name: str) -> list[str]:
    """``a`` and ``a.b`` for ``a.b``."""
    parts = name.split(".")
    return [".".join(parts[: n + 1]) for n in range(len(parts))]


class Locator:
    """Finds modules by name, each once. A library comes before a file in ``folders``, so none is shadowed.

    ``recorded`` holds sources by `Module.path`, which are taken in place of the files. Installed packages
    are passed over, but for those in ``installed``.
    """

    def __init__(
        self, folders: Sequence[str], recorded: Mapping[str, str], installed: Sequence[str] = ()
    ) -> None:
        importlib.invalidate_caches()
        self._folders, self._recorded, self._installed = list(folders), recorded, installed
        self._found: dict[str, Module | None] = {}

    def __call__(self, name: str) -> Module | None:
        if name not in self._found:
            self._found[name] = self._locate(name) if all(map(str.isidentifier, name.split("."))) else None
        return self._found[name]

    def _locate(self, name: str) -> Module | None:
        parent, _, last = name.rpartition(".")
        if parent:
            package = self(parent)
            if package is None or not package.is_package:
                return None
            spec = PathFinder.find_spec(last, [str(Path(package.file).parent)])
        elif name in sys.stdlib_module_names or name in _OURS:
            return None
        else:
            spec = elsewhere = _ordinary_spec(name)
            if not (spec and _is_installed(spec, self._folders)):
                spec = PathFinder.find_spec(name, self._folders)
                if spec is None or (not spec.origin and elsewhere):  # a bare folder is a last resort
                    spec = elsewhere
            elif name not in self._installed:
                return None
        return self._read(name, _file(spec) if spec else None)

    def _read(self, name: str, file: str | None) -> Module | None:
        stem = PurePosixPath(*name.split("."))
        for path in (f"{stem}.py", f"{stem}/__init__.py"):
            if path in self._recorded:
                return Module(name, self._recorded[path], file if file and file.endswith(path) else path)
        if file is None or not file.endswith(".py"):
            return None
        try:
            source = decode_source(Path(file).read_bytes()) if Path(file).exists() else ""
        except (OSError, SyntaxError, ValueError) as error:
            raise InputError(f"{file} cannot be read: {error}") from None
        return Module(name, source, file)


def _ordinary_spec(name: str) -> ModuleSpec | None:
    """Where Python itself would find it now, whatever was imported under this name before."""
    finders = (finder for finder in sys.meta_path if not type(finder).__module__.startswith(__package__))
    return next(filter(None, (finder.find_spec(name, None) for finder in finders)), None)


def _is_installed(spec: ModuleSpec, own_folders: Sequence[str]) -> bool:
    """Also by ``pip install --target``; and a development copy of a library that pdlab has loaded itself."""
    file = Path(_file(spec))
    root = file.parents[file.name == "__init__.py"]
    by_pip = str(root) not in own_folders and any(root.glob("*.dist-info"))
    return is_library_file(str(file)) or spec.name in _NUMERICAL or by_pip


def _file(spec: ModuleSpec) -> str:
    folder = next(iter(spec.submodule_search_locations or [""]))
    return str(Path(spec.origin or Path(folder, "__init__.py")).absolute())
