"""Importing a package's names on first use."""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def lazy_getattr(package: str, **modules: str) -> Callable[[str], Any]:
    """The ``__getattr__`` of ``package``, given the submodule that defines each name."""

    def find(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f"{package}.{modules[name]}"), name)

    return find
