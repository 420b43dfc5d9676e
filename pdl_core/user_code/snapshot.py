"""A user's modules as they were when a run began. Every process of the run imports this one copy."""

import pkgutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.abc import ExecutionLoader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import spec_from_loader
from pathlib import Path
from typing import Any, Self

from pdl_core.errors import InputError, error_line, unknown_name
from pdl_core.user_code.dependencies import Dependencies
from pdl_core.user_code.modules import Locator, Module, with_parents
from pdl_core.user_code.places import is_library_file, place_of

KNOWN_LIBRARIES = {"sklearn", "catboost", "lightgbm", "xgboost"}
"""Their classes are named in results' keys, and their source is not."""


@dataclass(frozen=True)
class UserCode:
    modules: Mapping[str, Module] = field(default_factory=dict)
    """Those that are not installed, with all the others of that kind that they import."""
    folders: tuple[str, ...] = ()
    fingerprints: Mapping[str, str | None] = field(default_factory=dict)
    """By ``module:name``: a hash of the source that it depends on."""

    @classmethod
    def load(cls, references: Sequence[str], folders: Sequence[str], recorded: Mapping[str, str]) -> Self:
        """Read and import what the references, each ``module:name``, need."""
        if not references:
            return cls()
        _importer.search(())  # An earlier config's folders must not lend this one a module.
        # Twice, since importing a module may extend the search path for its helpers.
        for _ in range(2):
            code = cls._read(references, folders, recorded)
            code.activate()
            for reference in references:
                resolve(reference)
        return code

    @classmethod
    def _read(cls, references: Sequence[str], folders: Sequence[str], recorded: Mapping[str, str]) -> Self:
        names = [reference.partition(":")[0] for reference in references]
        installed = [top for name in names if (top := name.split(".")[0]) not in KNOWN_LIBRARIES]
        locate = Locator(folders, recorded, installed)
        modules = _import_closure(names, locate)
        reach = Dependencies(locate)
        fingerprints = {reference: reach.fingerprint(reference.replace(":", ".")) for reference in references}
        return cls(modules, tuple(folders), fingerprints)

    def activate(self) -> None:
        """Make this process import these sources, in place of any file or earlier import of their names."""
        if self.modules:
            _importer.switch_to(self)


def _import_closure(names: Iterable[str], locate: Locator) -> dict[str, Module]:
    modules: dict[str, Module] = {}
    waiting = list(names)
    while waiting:
        for name in with_parents(waiting.pop()):
            if name not in modules and (module := locate(name)) and not is_library_file(module.file):
                modules[name] = module
                waiting += module.imported(module.parse())
    return modules


class _Importer(MetaPathFinder, ExecutionLoader):
    def __init__(self) -> None:
        self._modules: Mapping[str, Module] = {}
        self._added_folders: list[str] = []

    def switch_to(self, code: UserCode) -> None:
        self.search(code.folders)
        if code.modules == self._modules:
            return
        for name in {*self._modules, *code.modules}:
            sys.modules.pop(name, None)
        self._modules = code.modules
        if self not in sys.meta_path:
            sys.meta_path.insert(0, self)

    def search(self, folders: Sequence[str]) -> None:
        """Put them last, so that a user's file shadows no library. The processes that a model starts look there."""
        sys.path[:] = [folder for folder in sys.path if folder not in self._added_folders]
        self._added_folders = [folder for folder in folders if folder not in sys.path]
        sys.path += self._added_folders

    def also_search(self, folder: str) -> None:
        if folder not in sys.path:
            self.search([*self._added_folders, folder])

    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if fullname not in self._modules:
            return None
        spec = spec_from_loader(fullname, self)
        if spec and spec.submodule_search_locations and (here := PathFinder.find_spec(fullname, path)):
            spec.submodule_search_locations += here.submodule_search_locations or ()  # its compiled parts
        return spec

    def get_source(self, fullname: str) -> str:
        return self._module(fullname).source

    def get_filename(self, fullname: str) -> str:
        return self._module(fullname).file

    def is_package(self, fullname: str) -> bool:
        return self._module(fullname).is_package

    def _module(self, name: str) -> Module:
        if name not in self._modules:
            raise ImportError(f"{name} is no longer among the run's modules", name=name)
        return self._modules[name]


_importer = _Importer()


def resolve(reference: str) -> Any:
    """The object ``module:name``, or an ``InputError``. The working folder is searched last."""
    _importer.also_search(str(Path.cwd()))
    module_name, _, name = reference.partition(":")
    try:
        module = pkgutil.resolve_name(f"{module_name}:")
    except (Exception, SystemExit) as error:
        where = f"{place}: " if (place := place_of(error)) else ""
        raise InputError(f"{reference!r} cannot be imported: {where}{error_line(error)}") from error
    try:
        return pkgutil.resolve_name(reference)
    except (AttributeError, ValueError):
        if is_library_file(getattr(module, "__file__", None) or "<frozen>"):
            raise InputError(
                f"{reference!r} cannot be imported: the library {module_name} has no {name!r} "
                "(a file of yours cannot have a library's name)"
            ) from None
        defined = [key for key, value in vars(module).items() if callable(value)]
        raise unknown_name(f"name in {module_name}", name, defined) from None
