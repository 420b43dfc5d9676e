"""A forest as a few plain arrays, about nine bytes a leaf.

Splits and leaves are in preorder, so two bits a split (which children are leaves) give a tree's shape.
Deep trees repeat the same leaf values, y_i - y_j, so each value is stored once.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from pdl_core.errors import InputError

from .kernels.common import COLUMN, LEFT, RIGHT, SPLIT_SIZE, THRESHOLD
from .kernels.descend import link_children
from .prediction import Tree
from .rescaling import Rescaling
from .spec import MAX_PAIRS

VERSION = 2  # 2 added the rescaling
_MAX_SUM = np.finfo(np.float64).max / 2
_FIELDS = {  # name: (kinds of dtype, dimensions)
    "version": ("iu", 0),
    "n_features": ("iu", 0),
    "n_splits": ("iu", 1),
    "splits": ("u", 1),
    "thresholds": ("f", 1),
    "leaves": ("u", 1),
    "leaf_values": ("f", 1),
}


def pack(trees: Sequence[Tree], n_features: int, rescaling: Rescaling | None = None) -> dict[str, np.ndarray]:
    code_type = np.min_scalar_type(4 * 3 * n_features - 1)
    codes = [
        (4 * splits[:, COLUMN] + 2 * (splits[:, RIGHT] < 0) + (splits[:, LEFT] < 0)).astype(code_type)
        for splits, _, _ in trees
    ]
    thresholds = np.concatenate([tree.thresholds64 for tree in trees])
    if not len(thresholds):
        thresholds = np.concatenate([tree.splits[:, THRESHOLD] for tree in trees]).view(np.float32)
    leaves, values = pd.factorize(np.concatenate([tree.leaves for tree in trees]), use_na_sentinel=False)
    return {
        "version": np.array(VERSION),
        "n_features": np.array(n_features),
        "n_splits": np.array([len(tree.splits) for tree in trees]),
        "splits": np.concatenate(codes),
        "thresholds": thresholds,
        "leaves": leaves.astype(np.min_scalar_type(len(values))),
        "leaf_values": values,
        **({} if rescaling is None else rescaling._asdict()),
    }


def _require(holds: object, problem: str) -> None:
    if not holds:
        raise InputError(f"the saved trees are damaged: {problem}")


def unpack_rescaling(state: Mapping[str, np.ndarray], n_features: int) -> Rescaling | None:
    if not any(name in state for name in Rescaling._fields):
        return None
    shifts, factors = (np.asarray(state.get(name)) for name in Rescaling._fields)
    for array in (shifts, factors):
        _require(
            array.dtype == np.float64 and array.shape == (n_features,), "the rescaling has the wrong shape"
        )
    _require(np.isfinite([shifts, factors]).all() and factors.min() > 0, "the rescaling is impossible")
    return Rescaling(shifts, factors)


def unpack(state: Mapping[str, np.ndarray]) -> tuple[list[Tree], int]:
    """Rebuild the trees and the number of features, checking all that a kernel relies on."""
    for name, (kinds, ndim) in _FIELDS.items():
        _require(name in state, f"{name} is missing")
        array = np.asarray(state[name])
        _require(array.dtype.kind in kinds and array.ndim == ndim, f"{name} has the wrong type or shape")
        if name == "version" and not 1 <= array <= VERSION:
            raise InputError(f"the saved trees have format {array}; this release reads 1 to {VERSION}")
    _, features, sizes, codes, thresholds, leaves, values = (np.asarray(state[name]) for name in _FIELDS)
    n_features, n_splits = int(features), sizes.tolist()
    _require(0 < n_features < 2**28, "the number of features is impossible")
    _require(n_splits and 0 <= min(n_splits) <= max(n_splits) < MAX_PAIRS, "a tree's size is impossible")
    _require(sum(n_splits) == len(codes) == len(thresholds) == len(leaves) - len(n_splits), "sizes disagree")
    _require(int(codes.max(initial=0)) // 4 < 3 * n_features, "a split uses a column that does not exist")
    _require(int(leaves.max()) < len(values), "a leaf has no value")
    _require(np.isfinite(thresholds).all() and np.isfinite(values).all(), "a number is not finite")
    _require(thresholds.itemsize in (4, 8), "thresholds has the wrong type or shape")

    trees: list[Tree] = []
    start = 0
    for size in n_splits:
        nodes = slice(start, start + size)
        splits = np.zeros((size, SPLIT_SIZE), np.int32)
        splits[:, COLUMN] = codes[nodes] >> 2
        is_tree = link_children((codes[nodes] & 3).astype(np.uint8), splits, np.empty(size + 2, np.int64))
        _require(is_tree, "the splits do not form a tree")
        first_leaf = start + len(trees)
        tree = Tree(splits, values[leaves[first_leaf : first_leaf + size + 1]].astype(np.float64))
        if thresholds.itemsize == 8:
            tree = tree._replace(thresholds64=thresholds[nodes].astype(np.float64))
        else:
            splits[:, THRESHOLD] = thresholds[nodes].astype(np.float32).view(np.int32)
        trees.append(tree)
        start += size
    _require(sum(float(np.abs(tree.leaves).max()) for tree in trees) <= _MAX_SUM, "the leaves are too large")
    return trees, n_features
