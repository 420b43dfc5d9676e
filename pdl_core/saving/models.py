"""Saving and loading a fitted model. Loading runs no code from the file."""

import zipfile
from collections.abc import Iterable, Mapping
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from pdl_core import __version__
from pdl_core.errors import InputError
from pdl_core.molecules import chemistry
from pdl_core.saving.archive import read_arrays, read_manifest, write_archive
from pdl_core.saving.learners import ForeignCodeError, trusting
from pdl_core.saving.migrations import migrate
from pdl_core.saving.state import State

FORMAT, FORMAT_VERSION = "pdlab-model", 3
# A saved file names its estimator, so a name must keep its meaning.
_MODULES = {
    "AutoDifferenceRegressor": "pdl_core.auto",
    "ConformalRegressor": "pdl_core.conformal",
    "DNNRegressor": "pdl_core.dnnr",
    "PairwiseDifferenceRegressor": "pdl_core.pairwise",
}


class _NewerFormatError(InputError):
    """The file may be whole."""


def save_model(model: Any, path: str | PathLike[str], *, trust: Iterable[str] = ()) -> None:
    """Write any of pdlab's regressors, once fitted. An existing file is replaced only by a complete one.

    A class or function from outside pdlab and scikit-learn is stored by name, if ``trust`` lists its module.

    Examples
    --------
    >>> from pdl_core import PairwiseDifferenceRegressor
    >>> save_model(PairwiseDifferenceRegressor().fit([[0], [1], [2]], [0, 5, 10]), "steps.pdl")
    >>> is_model_file(Path("steps.pdl"))
    True
    """
    with trusting(trust) as trusted:
        description, arrays = describe(model)
    description["needs"] = sorted(trusted.used)
    description["requires"] = model.schema_.requires if hasattr(model, "schema_") else []
    manifest = {"format": FORMAT, "format_version": FORMAT_VERSION, "written_by": f"pdlab {__version__}"}
    write_archive(Path(path), manifest | description, arrays)


def load_model(path: str | PathLike[str], *, trust: Iterable[str] = ()) -> Any:
    """Read a file that `save_model` or ``pdlab fit`` wrote; `InputError` if it is damaged or too new.

    ``trust`` lists the modules, beyond pdlab and scikit-learn, whose code the model may import and run.

    Examples
    --------
    >>> from pdl_core import DNNRegressor
    >>> save_model(DNNRegressor(random_state=0).fit([[x] for x in range(20)], range(0, 40, 2)), "line.pdl")
    >>> load_model("line.pdl").predict([[2.5]]).round(2)
    array([5.])
    """
    try:
        file = Path(path).open("rb")  # noqa: SIM115 (only opening may fail in this way)
    except OSError as error:
        raise InputError(f"cannot read the model {path}: {error.strerror}") from None
    try:
        size = Path(path).stat().st_size
        with file, _open(file, size) as archive, np.errstate(all="ignore"), trusting(trust):
            manifest = _checked(read_manifest(archive, size))
            arrays = read_arrays(archive, size)
            migrate(manifest, arrays)
            return rebuild(manifest, arrays)
    except (_NewerFormatError, ForeignCodeError) as error:
        raise InputError(f"{path}: {error}") from None
    except Exception as error:  # Damage can surface as any error of any library that reads a part.
        cause = f"it lacks {error}" if isinstance(error, KeyError) else " ".join(str(error).split())
        raise InputError(f"{path} is damaged, or is not a pdlab model ({cause[:300]})") from None


def is_model_file(path: Path) -> bool:
    """Whether the file says that it is a pdlab model, of whatever version."""
    try:
        with zipfile.ZipFile(path) as archive:
            return bool(read_manifest(archive, path.stat().st_size)["format"] == FORMAT)
    except Exception:  # as in `load_model`
        return False


def needed_modules(path: Path) -> list[str]:
    """The modules that a file which `save_model` has just written needs to be trusted."""
    with zipfile.ZipFile(path) as archive:
        return list(read_manifest(archive, path.stat().st_size).get("needs", []))


def is_ours(model: Any) -> bool:
    """Whether `describe` takes the model."""
    return _name_of(model) is not None


def describe(model: Any) -> tuple[dict[str, Any], State]:
    """A fitted model's class and JSON-able header, and its arrays. ``get_state`` may give arrays alone."""
    if (name := _name_of(model)) is None:
        raise InputError(f"save_model takes one of pdlab's regressors, not {type(model).__name__}")
    check_is_fitted(model)
    state = model.get_state()
    header, arrays = state if isinstance(state, tuple) else (None, state)
    return {"estimator": name, "model": header}, arrays


def rebuild(description: Mapping[str, Any], arrays: State) -> Any:
    """Undo `describe`."""
    name, header = description["estimator"], description["model"]
    if name not in _MODULES:
        raise _NewerFormatError(f"pdlab {__version__} does not know the estimator {name!r}; upgrade pdlab")
    kind = getattr(import_module(_MODULES[name]), name)
    return kind.from_state(arrays) if header is None else kind.from_state(header, arrays)


def _name_of(model: Any) -> str | None:
    ours = (kind.__name__ for kind in type(model).__mro__ if kind.__module__.startswith("pdl_core."))
    return next((name for name in ours if name in _MODULES), None)


def _open(file: Any, size: int) -> zipfile.ZipFile:
    if not size:  # Also a device or a pipe, which might never end.
        raise ValueError("it is empty")
    return zipfile.ZipFile(file)


def _checked(manifest: dict[str, Any]) -> dict[str, Any]:
    if manifest["format"] != FORMAT:
        raise ValueError(f"its format is {manifest['format']!r}")
    if (version := manifest["format_version"]) > FORMAT_VERSION:
        raise _NewerFormatError(
            f"the model has the newer format version {version}, and pdlab {__version__} "
            f"reads up to version {FORMAT_VERSION}; upgrade pdlab"
        )
    if version not in range(1, FORMAT_VERSION + 1):
        raise ValueError(f"its format version is {version!r}")
    for requirement in manifest.get("requires", []):
        if requirement.startswith("rdkit==") and not chemistry.is_installed():
            raise ForeignCodeError(
                f"the model reads molecules with {requirement}; {chemistry.INSTALL_ADVICE}"
            )
    return manifest
