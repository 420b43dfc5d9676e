"""The parts of a scikit-learn estimator that its compiled code follows without checking them."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np


def check_parts(estimator: Any) -> None:
    """Raise `ValueError` for a tree that points outside its nodes or its features."""
    for item, n_features in _parts(estimator, 0, set()):
        if (check := _CHECKS.get(type(item).__name__)) and not check(item, n_features):
            raise ValueError(f"a {type(item).__name__} in it is damaged")


def _parts(item: Any, n_features: int, seen: set[tuple[int, int]]) -> Iterator[tuple[Any, int]]:
    """Every object inside ``item``, with the number of features that the estimator around it takes."""
    if (id(item), n_features) in seen:
        return
    seen.add((id(item), n_features))
    yield item, n_features
    if isinstance(item, np.ndarray):
        inner = list(item.ravel()) if item.dtype == object else []
    elif isinstance(item, list | tuple | set):
        inner = list(item)
    else:
        inner = list((item if isinstance(item, dict) else getattr(item, "__dict__", {})).values())
        n_features = getattr(item, "__dict__", {}).get("n_features_in_", n_features)
    for one in inner:
        yield from _parts(one, n_features, seen)


def _is_tree(
    left: np.ndarray, right: np.ndarray, features: np.ndarray, splits: np.ndarray, width: int
) -> bool:
    """Whether each split uses a column that exists, and leads to later nodes that exist."""
    at, children = np.flatnonzero(splits), np.stack([left[splits], right[splits]]).astype(np.int64)
    used = features[splits]
    return bool(
        len(splits) and ((at < children) & (children < len(splits)) & (used >= 0) & (used < width)).all()
    )


def _tree_is_sound(tree: Any, n_features: int) -> bool:
    if not 0 < tree.node_count <= tree.capacity:
        return False
    left = tree.children_left
    finite = np.isfinite(tree.value).all()
    return bool(finite and _is_tree(left, tree.children_right, tree.feature, left != -1, n_features))


def _boosting_is_sound(model: Any, _: int) -> bool:
    """It hands its rows to its trees without their own check of the width."""
    stages = np.ravel(getattr(model, "estimators_", []))
    return all(stage.n_features_in_ == model.n_features_in_ for stage in stages)


def _predictor_is_sound(predictor: Any, n_features: int) -> bool:
    nodes = predictor.nodes
    bitsets = nodes["bitset_idx"][nodes["is_categorical"] != 0]
    if (bitsets >= len(predictor.raw_left_cat_bitsets)).any() or not np.isfinite(nodes["value"]).all():
        return False
    return _is_tree(nodes["left"], nodes["right"], nodes["feature_idx"], nodes["is_leaf"] == 0, n_features)


def _index_is_sound(index: Any, n_features: int) -> bool:
    rows, order, nodes, bounds = map(np.asarray, index.get_arrays())
    starts, ends, inner = nodes["idx_start"], nodes["idx_end"], np.flatnonzero(nodes["is_leaf"] == 0)
    return bool(
        np.array_equal(np.sort(order), np.arange(len(rows)))
        and len(nodes)
        and ((starts >= 0) & (ends <= len(rows))).all()
        and (2 * inner + 2 < len(nodes)).all()
        and bounds.shape == (1 + (type(index).__name__ == "KDTree"), len(nodes), n_features)
        and rows.shape[1] == n_features
    )


_CHECKS: dict[str, Callable[[Any, int], bool]] = {
    "Tree": _tree_is_sound,
    "GradientBoostingRegressor": _boosting_is_sound,
    "TreePredictor": _predictor_is_sound,
    "KDTree": _index_is_sound,
    "BallTree": _index_is_sound,
}
