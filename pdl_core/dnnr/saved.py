"""A fitted `DNNRegressor` as plain arrays, and back."""

from numbers import Integral
from typing import Any

import numpy as np

from pdl_core.arguments import is_count, is_non_negative
from pdl_core.dnnr.taylor import Scales
from pdl_core.outliers import read_cells, read_codes
from pdl_core.saving.migrations import migrate_dnnr
from pdl_core.saving.state import State, indices, pack_json, unpack_json

VERSION = 3


def pack(model: Any) -> dict[str, np.ndarray]:
    parameters = dict(model._fitted_with)
    if not isinstance(parameters["random_state"], Integral):
        parameters["random_state"] = None
    header = {
        "version": VERSION,
        "parameters": parameters,
        "k": model.n_neighbors_,
        "k_prime": model.n_derivative_neighbors_,
        "ridge": model.ridge_,
        "feature_names": getattr(model, "feature_names_in_", None),
        "wild_cells": model.wild_cells_,
        "codes": list(model._codes.items()),
    }
    arrays = {"X": model._X, "y": model._model.y, "scales": model._model.scales, "rows": model._rows}
    return {"header": pack_json(header)} | {name: np.array(values) for name, values in arrays.items()}


def unpack(kind: Any, state: State) -> Any:
    header, arrays = unpack_json(state["header"]), dict(state)
    if header["version"] not in range(1, VERSION + 1):
        raise ValueError(f"its format is version {header['version']}, and this pdlab reads up to {VERSION}")
    migrate_dnnr(header, arrays)
    model, names = kind(**header["parameters"]), header["feature_names"]
    X, y, scales = (np.array(arrays[name], dtype=np.float64, order="C") for name in ("X", "y", "scales"))
    n, d = X.shape
    if y.shape != (n,) or scales.shape != (2, d) or (names is not None and len(names) != d):
        raise ValueError("its arrays differ in shape")
    if not all(np.isfinite(array).all() for array in (X, y, scales)):
        raise ValueError("it holds values that are not finite")
    if (scales < 0).any() or not scales[1].any():
        raise ValueError("its scales are negative or all zero")
    k, k_prime, ridge = header["k"], header["k_prime"], header["ridge"]
    if not (is_count(k) and is_count(k_prime) and k <= n and k_prime < n and is_non_negative(ridge)):
        raise ValueError("its neighbour counts or its ridge are out of range")
    model.n_neighbors_, model.n_derivative_neighbors_, model.ridge_ = k, k_prime, ridge
    most_given = n + len(header["wild_cells"])
    model.wild_cells_, model._codes = (
        read_cells(header["wild_cells"], most_given),
        read_codes(header["codes"], d),
    )
    model._rows, model.n_features_in_ = indices(arrays, "rows", n, below=most_given), d
    if names is not None:
        model.feature_names_in_ = np.array(names, dtype=object)
    model._adopt(X, y, Scales(*scales), model._read_parameters()[0])
    return model
