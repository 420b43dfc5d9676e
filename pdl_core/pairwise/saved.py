"""A fitted `PairwiseDifferenceRegressor` as plain arrays."""

from numbers import Integral
from typing import Any

import numpy as np

from pdl_core.arguments import is_count
from pdl_core.errors import InputError
from pdl_core.pairwise.engines import SklearnPairModel, load_pair_model, load_rows
from pdl_core.pairwise.local import LocalPairs
from pdl_core.pairwise.weights.adaptive import AdaptiveWeights
from pdl_core.saving.learners import pack_estimator, unpack_estimator
from pdl_core.saving.state import State, floats, indices, nest, pack_json, part, shares, unpack_json

VERSION = 2  # Format 1 is the same without Adaptive.
_FITTED = ("engine_", "fallback_reason_", "n_pairs_", "n_features_in_", "_seed")


def pack(model: Any) -> dict[str, np.ndarray]:
    params = model.get_params(deep=False)
    estimator = params.pop("estimator")
    if callable(model.weighting):  # its weights are kept
        params |= {"weighting": None, "weighting_params": None}
    if callable(model.pair_features):  # the pair model keeps it
        del params["pair_features"]
    if not isinstance(model.random_state, Integral):
        params["random_state"] = None
    fitted = (
        nest("pairs", model._model.get_state())
        if model._local is None
        else nest("local", model._local.get_state())
    )
    header = {name: getattr(model, name) for name in _FITTED}
    header |= {"version": VERSION, "params": params, "names": getattr(model, "feature_names_in_", None)}
    state = {"header": pack_json(header), "indices": model.anchor_indices_, "weights": model.anchor_weights_}
    if model._local is None:
        state |= {"X": model.X_anchors_, "y": model.y_anchors_}
    if isinstance(model._query_weights, AdaptiveWeights):
        state |= nest("adaptive", model._query_weights.get_state())
    elif model._query_weights is not None:
        state["query_weights"] = pack_estimator(model._query_weights)
    if estimator is not None:
        state["estimator"] = pack_estimator(estimator)
    return state | fitted


def unpack(kind: type, state: State) -> Any:
    header = unpack_json(state["header"])
    if header["version"] not in (1, VERSION):
        raise InputError(f"the saved PDR has format {header['version']}; this release reads up to {VERSION}")
    model = kind(unpack_estimator(state["estimator"]) if "estimator" in state else None, **header["params"])
    model._check_params()
    vars(model).update({name: header[name] for name in _FITTED})
    n_features = model.n_features_in_
    if not is_count(n_features) or (header["names"] is not None and len(header["names"]) != n_features):
        raise ValueError("the number of features is impossible")
    if header["names"] is not None:
        model.feature_names_in_ = np.array(header["names"], dtype=object)

    if "X" in state:
        model._model = load_pair_model(part("pairs", state), n_features)
        X = load_rows(state, n_features)
        y = floats(state, "y", len(X))
    else:
        model._local = LocalPairs.from_state(part("local", state), n_features)
        anchors, model._model = model._local.anchors, model._local.model
        X, y = anchors.X[anchors.of_row], anchors.y[anchors.of_row]
    is_sklearn = isinstance(model._model, SklearnPairModel)
    if model.engine_ != ("sklearn" if is_sklearn else "native") or (np.isnan(X).any() and not is_sklearn):
        raise ValueError("the pair model does not suit the engine")
    if is_sklearn:
        model.pair_features = model._model.features
    if "query_weights" in state:
        model._query_weights = unpack_estimator(state["query_weights"])
    if adaptive := part("adaptive", state):
        model._query_weights = AdaptiveWeights.from_state(adaptive, *X.shape)
    model.X_anchors_, model.y_anchors_ = X, y
    model.anchor_indices_ = indices(state, "indices", len(X), below=2**53)
    model.anchor_weights_ = shares(state, "weights", len(X))
    return model
