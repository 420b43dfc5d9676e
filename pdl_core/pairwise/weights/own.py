"""A user's own weighting function: calling it, and checking what it returns."""

import inspect
import warnings
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Protocol

import numpy as np

from pdl_core.arrays import FloatArray
from pdl_core.errors import InputError, error_line, unknown_name
from pdl_core.pairwise.weights.evidence import Evidence
from pdl_core.user_code.places import place, place_of

Function = Callable[..., Any]


class WeightFunction(Protocol):
    """Weights that depend on the query."""

    @property
    def reads_predictions(self) -> bool:
        """Whether it must be given ``predictions``, which cost a pass over all anchors."""

    def __call__(self, queries: FloatArray, predictions: Any = None) -> FloatArray:
        """The weights, and each anchor's prediction of each query, are of shape (n_queries, n_anchors)."""


Weights = FloatArray | WeightFunction
"""Of shape (n_anchors,), or a function of the queries. A query's weights sum to 1."""


class WeightingError(InputError):
    """A user's weighting raised, or returned what cannot be weights. The message has the file and line."""


class UniformWeightsWarning(UserWarning):
    """A user's weighting gave every anchor the score 0, so all count equally."""


def effective_parameters(function: Function, params: Mapping[str, Any]) -> dict[str, Any]:
    """``params`` over the function's defaults, or an ``InputError`` if it cannot be called with them."""
    try:
        signature = inspect.signature(function)
    except ValueError:  # compiled, and so not to be checked
        return dict(params)
    parameters = list(signature.parameters.values())
    named = {p.name: p for p in parameters[1:] if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}
    for key in params:
        if named and key not in named and all(p.kind is not p.VAR_KEYWORD for p in parameters):
            raise unknown_name(f"{_name(function)} parameter", key, named)
    try:
        signature.bind(None, **params)
    except TypeError as error:
        call = ", ".join(["evidence", *(f"{key}=..." for key in params)])
        raise InputError(f"the weighting cannot be called as {_name(function)}({call}): {error}") from None
    return {name: p.default for name, p in named.items() if p.default is not p.empty} | dict(params)


def own_weights(function: Function, evidence: Evidence, params: Mapping[str, Any]) -> Weights:
    scores = _call(function, evidence, **params)
    if not callable(scores):
        return _to_weights(function, scores, {"n_anchors": len(evidence.anchors)})
    weights = QueryWeights(function, evidence, params)
    weights.score_queries = scores
    return weights


@dataclass
class QueryWeights:
    """The weights from a user's ``scores(queries)`` or ``scores(queries, predictions)``."""

    function: Function
    evidence: Evidence
    params: Mapping[str, Any]

    @cached_property
    def score_queries(self) -> Function:
        return _call(self.function, self.evidence, **self.params)

    @property
    def reads_predictions(self) -> bool:
        """Whether ``scores`` has a second argument that has no default, or is named ``predictions``."""
        try:
            parameters = inspect.signature(self.score_queries).parameters.values()
        except ValueError:  # compiled
            return False
        positional = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
        return any(p.default is p.empty or p.name == "predictions" for p in positional[1:2])

    def __call__(self, queries: FloatArray, predictions: Any = None) -> FloatArray:
        shape = {"n_queries": len(queries), "n_anchors": len(self.evidence.anchors)}
        arguments = (queries, predictions) if self.reads_predictions else (queries,)
        return _to_weights(self.score_queries, _call(self.score_queries, *arguments), shape)

    def __getstate__(self) -> dict[str, Any]:
        """A closure cannot be pickled; the weighting makes it again."""
        return {name: value for name, value in vars(self).items() if name != "score_queries"}


def _call(function: Function, /, *arguments: Any, **params: Any) -> Any:
    """On copies, so that what it changes in place reaches no other weighting."""
    try:
        return function(*deepcopy(arguments), **deepcopy(params))
    except (Exception, SystemExit) as error:
        where = place_of(error) or _definition(function)
        raise WeightingError(f"{where}: {_name(function)} raised {error_line(error)}") from error


def _to_weights(function: Function, returned: Any, shape: dict[str, int]) -> FloatArray:
    def refusal(what: str) -> WeightingError:
        return WeightingError(f"{_definition(function)}: {_name(function)} returned {what}")

    try:
        scores = np.ma.asarray(returned)
    except (TypeError, ValueError):
        scores = np.ma.asarray(None)
    if scores.dtype.kind not in "biuf":
        raise refusal(f"{'None' if returned is None else type(returned).__name__}, not real numbers")
    if scores.shape != tuple(shape.values()):
        raise refusal(f"the shape {scores.shape}, not ({', '.join(shape)}) = {tuple(shape.values())}")
    values = np.ma.filled(scores.astype(np.float64), np.nan)
    for what, wrong in (("NaN", np.isnan(values)), ("infinite", np.isinf(values)), ("negative", values < 0)):
        if wrong.any():
            raise refusal(f"{what} scores; each must be finite and at least 0")
    largest = values.max(axis=-1, keepdims=True)
    if not largest.all():
        message = f"{_name(function)} gave every anchor the score 0, so they count equally"
        warnings.warn(message, UniformWeightsWarning, stacklevel=2)
    values = np.divide(values, largest, out=np.ones_like(values), where=largest > 0)
    return values / values.sum(axis=-1, keepdims=True)


def _innermost(function: Any) -> Any:
    """What a partial, a decorator or a callable object stands for."""
    function = inspect.unwrap(function)
    if isinstance(function, partial):
        return _innermost(function.func)
    return function if hasattr(function, "__name__") else type(function).__call__


def _name(function: Function) -> str:
    return str(_innermost(function).__qualname__).replace(".<locals>", "")


def _definition(function: Function) -> str:
    code = getattr(_innermost(function), "__code__", None)
    return place(code.co_filename, code.co_firstlineno) if code else "the weighting"
