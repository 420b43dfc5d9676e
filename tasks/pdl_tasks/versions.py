"""The versions of the libraries that decide a score. Reading them imports none of those libraries."""

import contextlib
import importlib.metadata
import sys
from collections.abc import Iterable, Mapping
from functools import cache

_OURS = {"pdl_core", "pdl_conf", "pdl_tasks", "pdl_flows"}
_packages_distributions = cache(importlib.metadata.packages_distributions)


def installed_version(distribution: str) -> str | None:
    with contextlib.suppress(importlib.metadata.PackageNotFoundError, ValueError):
        return importlib.metadata.version(distribution)
    return None


def versions_of(modules: Iterable[str]) -> dict[str, str]:
    """By distribution, such as ``scikit-learn``, the version of each installed library among ``modules``."""
    packages = {module.partition(".")[0] for module in modules} - _OURS - sys.stdlib_module_names
    versions = {}
    for package in sorted(packages):
        name = "scikit-learn" if package == "sklearn" else package
        # Searching all distributions takes up to a second, so it is the second try.
        for distribution in [name] if installed_version(name) else _packages_distributions().get(package, []):
            if version := installed_version(distribution):
                versions[distribution] = version
    return versions


def changed_libraries(then: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    """Those that have another version now. A library that only one side records counts as unchanged."""
    return sorted(name for name in then.keys() & now.keys() if then[name] != now[name])
