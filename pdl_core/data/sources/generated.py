"""Data drawn from a formula: the Feynman problems and Friedman-1."""

import ast
import operator
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pdl_core.data.sources.catalog import CatalogEntry, catalog
from pdl_core.data.spec import DataSpec
from pdl_core.errors import InputError, unknown_name

if TYPE_CHECKING:
    from pdl_core.data.table import RawTable

DEFAULT_ROWS = 1000
_FRIEDMAN_FEATURES = 10
_OPERATORS: dict[type, Any] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
}


def find_feynman(key: str, spec: DataSpec) -> list[CatalogEntry]:
    """A problem by its name: ``I_6_2``, ``I.6.2`` and ``feynman_I_6_2`` are the same."""
    problems = catalog("feynman")
    wanted = key.lower().removeprefix("feynman_").replace(".", "_")
    name = next((name for name in problems if name.lower() == wanted), None)
    if name is None:
        raise unknown_name("Feynman problem", key, problems)
    n_variables = problems[name][1].count(",") + 1
    return [CatalogEntry(f"feynman:{name}", f"feynman_{name}", spec.rows or DEFAULT_ROWS, n_variables)]


def feynman_suite(spec: DataSpec) -> list[CatalogEntry]:
    return [member for name in catalog("feynman") for member in find_feynman(name, spec)]


def load_feynman(key: str, spec: DataSpec, cache_dir: Path) -> "RawTable":
    """Uniform inputs, and Gaussian noise scaled by the target's root mean square.

    Every noise level has the same inputs. RandomState is used because NumPy never changes its stream.
    """
    import numpy as np
    import pandas as pd

    from pdl_core.data.table import RawTable

    equation, ranges = catalog("feynman")[key]
    target, formula = equation.split(" = ")
    names, lows, highs = zip(*(variable.split() for variable in ranges.split(", ")), strict=True)
    rows, noise = spec.rows or DEFAULT_ROWS, spec.noise or 0.0
    random = np.random.RandomState([spec.seed, zlib.crc32(key.encode())])
    X = random.uniform(np.array(lows, dtype=float), np.array(highs, dtype=float), (rows, len(names)))
    functions = {
        name: getattr(np, name) for name in ("sqrt", "exp", "sin", "cos", "tanh", "arcsin", "arccos")
    }
    columns = dict(zip(names, X.T, strict=True))
    y = _evaluate(ast.parse(formula, mode="eval").body, {"pi": np.pi, "ln": np.log, **functions, **columns})
    y = y + noise * np.sqrt(np.mean(y**2)) * random.standard_normal(rows)
    origin = f"feynman:{key} (generated with seed {spec.seed})"
    return RawTable(pd.DataFrame({**columns, target: y}), origin, target, curated=True, noise=noise)


def _evaluate(node: ast.expr, names: Mapping[str, Any]) -> Any:
    """The value of an arithmetic expression made of numbers, operators and ``names`` alone."""
    match node:
        case ast.Constant(value=int() | float() as number):
            return number
        case ast.Name(id=name):
            return names[name]
        case ast.UnaryOp(op=sign, operand=operand):
            return _OPERATORS[type(sign)](_evaluate(operand, names))
        case ast.BinOp(left=left, op=operation, right=right):
            return _OPERATORS[type(operation)](_evaluate(left, names), _evaluate(right, names))
        case ast.Call(func=ast.Name(id=name), args=[argument]):
            return names[name](_evaluate(argument, names))
    raise ValueError(f"not arithmetic: {ast.unparse(node)}")


def find_friedman(key: str, spec: DataSpec) -> list[CatalogEntry]:
    if key:
        raise InputError("friedman1 takes no name; set its size with friedman1::rows=500")
    return [CatalogEntry("friedman1", "friedman1", spec.rows or DEFAULT_ROWS, _FRIEDMAN_FEATURES)]


def load_friedman(key: str, spec: DataSpec, cache_dir: Path) -> "RawTable":
    """Friedman (1991): ten uniform inputs, five of which matter."""
    import pandas as pd
    from sklearn.datasets import make_friedman1

    from pdl_core.data.table import RawTable

    noise = spec.noise or 0.0
    X, y = make_friedman1(spec.rows or DEFAULT_ROWS, _FRIEDMAN_FEATURES, noise=noise, random_state=spec.seed)
    frame = pd.DataFrame(X, columns=[f"x{j + 1}" for j in range(_FRIEDMAN_FEATURES)]).assign(y=y)
    return RawTable(frame, f"friedman1 (generated with seed {spec.seed})", "y", curated=True, noise=noise)
