"""The saved model: a zip of one JSON manifest and NumPy arrays. Loading it runs no code from the file."""

import json
import zipfile
import zlib
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from pdl_core import __version__
from pdl_core.auto.regressor import AutoDifferenceRegressor
from pdl_core.data import Schema
from pdl_core.errors import InputError
from pdl_core.files import atomic_path

FORMAT, FORMAT_VERSION = "pdlab-model", 1
_MANIFEST = "manifest.json"
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    RuntimeError,
    OSError,
    MemoryError,
)


def save_model(model: AutoDifferenceRegressor, path: str | PathLike[str]) -> None:
    """Write a fitted model with its preprocessing. An existing file is replaced only by a complete one."""
    if not isinstance(model, AutoDifferenceRegressor):
        raise InputError(f"save_model takes an AutoDifferenceRegressor, not {type(model).__name__}")
    header, arrays = model.get_state()
    manifest = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "written_by": f"pdlab {__version__}",
        "schema": None if model.schema_ is None else model.schema_.to_dict(),
        "model": header,
    }
    with atomic_path(Path(path)) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        _write(archive, _MANIFEST, json.dumps(manifest, indent=1).encode())
        for name, array in arrays.items():
            content = BytesIO()
            np.save(content, array, allow_pickle=False)
            _write(archive, f"{name}.npy", content.getvalue())


def load_model(path: str | PathLike[str]) -> AutoDifferenceRegressor:
    """Read a file that `save_model` or ``pdlab fit`` wrote; `InputError` if it is damaged or too new."""
    try:
        content = BytesIO(Path(path).read_bytes())
    except OSError as error:
        raise InputError(f"cannot read the model {path}: {error.strerror}") from None
    try:
        with zipfile.ZipFile(content) as archive:
            manifest = _read_manifest(archive)
            arrays = {
                name.removesuffix(".npy"): np.load(BytesIO(archive.read(name)), allow_pickle=False)
                for name in archive.namelist()
                if name.endswith(".npy")
            }
        model = AutoDifferenceRegressor.from_state(manifest["model"], arrays)
        model.schema_ = None if manifest["schema"] is None else Schema.from_dict(manifest["schema"])
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except _DAMAGE as error:
        raise InputError(f"{path} is damaged, or is not a pdlab model ({error})") from None
    return model


def _write(archive: zipfile.ZipFile, name: str, content: bytes) -> None:
    # ZipInfo's fixed date makes equal models equal files.
    archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=1)


def _read_manifest(archive: zipfile.ZipFile) -> dict[str, Any]:
    manifest = json.loads(archive.read(_MANIFEST))
    if manifest["format"] != FORMAT:
        raise ValueError(f"its format is {manifest['format']!r}")
    if manifest["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"the model has the newer format version {manifest['format_version']}, and pdlab {__version__} "
            f"reads up to version {FORMAT_VERSION}; upgrade pdlab"
        )
    return manifest
