"""What a logged model needs installed. pdlab is on no package index, so the model carries it as a wheel."""

import base64
import hashlib
import zipfile
from collections.abc import Iterable, Iterator
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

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


def write_wheel(path: Path) -> None:
    """The running pdlab, in the format of PEP 427."""
    info = f"pdlab-{__version__}.dist-info"
    fields = ["Metadata-Version: 2.1", "Name: pdlab", f"Version: {__version__}"]
    fields += [
        f"Requires-Dist: {line}" for line in metadata.requires("pdlab") or () if "extra ==" not in line
    ]
    files = dict(_package_files()) | {
        f"{info}/METADATA": "\n".join([*fields, ""]).encode(),
        f"{info}/WHEEL": b"Wheel-Version: 1.0\nGenerator: pdlab\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    record = [f"{name},sha256={_digest(content)},{len(content)}" for name, content in files.items()]
    files[f"{info}/RECORD"] = "\n".join([*record, f"{info}/RECORD,,", ""]).encode()
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as wheel:
        for name, content in files.items():
            wheel.writestr(name, content)


def _package_files() -> Iterator[tuple[str, bytes]]:
    for package in _PACKAGES:
        spec = find_spec(package)  # which does not import it
        assert spec is not None and spec.origin is not None
        root = Path(spec.origin).parent
        for file in sorted(root.rglob("*")):
            inside = file.relative_to(root)
            if file.is_file() and not any(part.startswith((".", "__pycache__")) for part in inside.parts):
                yield f"{package}/{inside.as_posix()}", file.read_bytes()


def _digest(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
