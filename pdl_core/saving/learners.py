"""A scikit-learn estimator inside a saved model. skops stores it, so that loading runs no code from the file."""

import shlex
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from io import BytesIO
from typing import Any

import numpy as np

from pdl_core.errors import InputError, error_line
from pdl_core.phrases import listing
from pdl_core.saving.archive import check_sizes
from pdl_core.saving.compiled_parts import check_parts
from pdl_core.user_code.snapshot import resolve

ANY_MODULE = "*"
# skops trusts scikit-learn's estimators. These are their parts that it leaves to us.
_TRUSTED = [
    f"sklearn.{module}.{name}"
    for module, names in {
        "_loss.loss": "HalfTweedieLoss HalfTweedieLossIdentity",
        "ensemble._hist_gradient_boosting.predictor": "TreePredictor",
        "gaussian_process.kernels": "ConstantKernel DotProduct ExpSineSquared Exponentiation Matern Product "
        "RBF RationalQuadratic Sum WhiteKernel",
        "metrics._dist_metrics": "ChebyshevDistance64 EuclideanDistance64 ManhattanDistance64 MinkowskiDistance64",
        "neighbors._ball_tree": "BallTree",
        "neighbors._kd_tree": "KDTree",
        "neural_network._stochastic_optimizers": "AdamOptimizer SGDOptimizer",
        "tree._tree": "Tree",
        "utils._bunch": "Bunch",
    }.items()
    for name in names.split()
]
_TRUSTED += ["numpy.dtype", "pdl_core.evaluation.gaussian_regressor.GaussianProcess"]
# What holds a user's weighting. Each is plain data.
_TRUSTED += [
    f"pdl_core.pairwise.weights.{name}"
    for name in ("own.QueryWeights", "crossed._MeanWeights", "evidence.Evidence")
]


class ForeignCodeError(InputError):
    """A model names code that is neither pdlab's nor scikit-learn's, and that is not trusted or not here."""


@dataclass
class Trust:
    """The modules whose classes and functions a model may name, and those of them that it does name."""

    modules: frozenset[str]
    used: set[str]


_trust: ContextVar[Trust] = ContextVar("trust")


@contextmanager
def trusting(modules: str | Iterable[str]) -> Iterator[Trust]:
    """Let `pack_estimator` and `unpack_estimator` name and import code from these modules."""
    trust = Trust(frozenset([modules] if isinstance(modules, str) else modules), set())
    token = _trust.set(trust)
    try:
        yield trust
    finally:
        _trust.reset(token)


def pack_estimator(estimator: Any) -> np.ndarray:
    """An estimator, fitted or not, or a function, as an array of bytes. Code is stored by its name alone."""
    name = getattr(estimator, "__name__", type(estimator).__name__)
    try:
        content = _skops().dumps(estimator)
        if foreign := _foreign_names(content, f"{name} cannot be saved"):
            # A lambda, say, has no name to be found by.
            _skops().loads(content, trusted=[*_TRUSTED, *foreign])
    except InputError:
        raise
    except Exception as error:  # skops calls the estimator's own methods
        raise InputError(f"{name} cannot be saved without pickling it ({error_line(error)})") from error
    return np.frombuffer(content, dtype=np.uint8)


def _foreign_names(content: bytes, refusal: str) -> list[str]:
    """The names in ``content`` that only the user's trust covers; `ForeignCodeError` for any other."""
    trust = _trust.get(Trust(frozenset(), set()))
    names = sorted(set(_skops().get_untrusted_types(data=content)) - set(_TRUSTED))
    modules = {name: name.partition(".")[0] for name in names}
    if refused := [name for name in names if not {modules[name], ANY_MODULE} & trust.modules]:
        module = modules[refused[0]]
        raise ForeignCodeError(
            f"{refusal}: loading it runs {listing(refused)}, which is neither pdlab's nor scikit-learn's code; "
            f"if you trust that, pass --trust {shlex.quote(module)}, or in Python trust=[{module!r}]"
        )
    trust.used.update(modules.values())
    return names


def unpack_estimator(array: np.ndarray) -> Any:
    """Undo `pack_estimator`. `ValueError` for a tree that would lead compiled code out of its arrays."""
    content = np.asarray(array).tobytes()
    with zipfile.ZipFile(BytesIO(content)) as archive:
        if any(entry.compress_type != zipfile.ZIP_STORED for entry in archive.infolist()):
            raise ValueError("its estimator is compressed twice")
        check_sizes(archive, len(content))
    foreign = _foreign_names(content, "the model is not loaded")
    for name in foreign:
        try:
            resolve(":".join(name.rsplit(".", 1)))
        except InputError as error:
            raise ForeignCodeError(f"the model needs code that is not here: {error}") from None
    estimator = _skops().loads(content, trusted=[*_TRUSTED, *foreign])
    check_parts(estimator)
    return estimator


def _skops() -> Any:
    import skops.io  # slow to import, and only some models need it

    return skops.io
