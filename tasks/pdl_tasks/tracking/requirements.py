"""What a logged model needs installed. pdlab is on no package index, so the model carries it as a wheel."""

from collections.abc import Iterable
from importlib import metadata, resources
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

from pdl_core import __version__
from pdl_core.data import Schema

WHEEL = f"wheels/pdlab-{__version__}-py3-none-any.whl"
_PACKAGES = ("pdl_core", "pdl_conf", "pdl_tasks", "pdl_flows")
_DECIDE_THE_NUMBERS = ("mlflow", "numba", "numpy", "pandas", "pyarrow", "scikit-learn", "scipy", "skops")


def pinned(modules: Iterable[str], schema: Schema) -> list[str]:
    """Today's versions of the libraries that decide the numbers. The wheel asks for pdlab's others."""
    names = set(_DECIDE_THE_NUMBERS)
    for module in modules:
        names.update(metadata.packages_distributions().get(module, ()))
    return [f"{name}=={metadata.version(name)}" for name in sorted(names)] + schema.requires


def write_wheel(folder: Path) -> None:
    """Build the running pdlab into ``folder / WHEEL``."""
    project = {
        "name": "pdlab",
        "version": __version__,
        "requires-python": metadata.metadata("pdlab")["Requires-Python"],
        "dependencies": [line for line in metadata.requires("pdlab") or () if "extra ==" not in line],
    }
    packages = {str(resources.files(name)): name for name in _PACKAGES}
    config = {"project": project, "tool": {"hatch": {"build": {"force-include": packages}}}}
    builder = WheelBuilder(str(folder), config=config)
    list(builder.build(directory=str((folder / WHEEL).parent), versions=["standard"]))
