"""Read a scikit-learn estimator's parameters into a specification of what the compiled learners grow."""

from dataclasses import dataclass, replace
from math import ceil, expm1, inf, log2, sqrt
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.ensemble import (
    BaggingRegressor,
    ExtraTreesRegressor,
    GradientBoostingRegressor,
    HistGradientBoostingRegressor,
    RandomForestRegressor,
)
from sklearn.tree import DecisionTreeRegressor, ExtraTreeRegressor

from pdl_core.errors import InputError

from .kernels.common import ROW_BITS
from .parameters import amount, choice, real

MAX_ROWS = 2**ROW_BITS
MAX_PAIRS = 2**29
MAX_VALUE = float(np.finfo(np.float32).max) / 2  # so that differences fit float32 too

Blocks = tuple[int, ...]
"""The columns that a tree may split on: 0 stands for x_i, 1 for x_j and 2 for x_i - x_j."""
ALL_BLOCKS = (0, 1, 2)

_TREE = {"max_depth", "min_samples_split", "min_samples_leaf", "max_features"}
_FOREST = _TREE | {"n_estimators", "bootstrap", "max_samples"}
_HONOURED = {
    ExtraTreeRegressor: _TREE | {"splitter"},
    ExtraTreesRegressor: _FOREST,
    DecisionTreeRegressor: _TREE | {"splitter"},
    RandomForestRegressor: _FOREST,
    BaggingRegressor: {"estimator", "n_estimators", "bootstrap", "max_samples", "max_features"},
    GradientBoostingRegressor: _TREE | {"n_estimators", "learning_rate", "subsample"},
    HistGradientBoostingRegressor: {
        *("max_iter", "learning_rate", "max_leaf_nodes", "max_depth", "min_samples_leaf", "max_features"),
        *(
            "l2_regularization",
            "max_bins",
            "early_stopping",
            "validation_fraction",
            "n_iter_no_change",
            "tol",
        ),
    },
}
_WITHOUT_EFFECT = {"n_jobs", "random_state", "verbose"}
_SQUARED_ERROR = ("squared_error", "friedman_mse")  # the two rank splits alike


@dataclass(frozen=True)
class TreeSpec:
    """What to grow. As in scikit-learn, an int is a count and a float is a share."""

    random_splits: bool
    max_depth: int | None
    min_samples_split: int | float
    min_samples_leaf: int | float
    max_features: int | float | str | None
    n_trees: int = 1
    bootstrap: bool = False
    max_samples: int | float | None = None
    tree_columns: int | float = 1.0  # Bagging's max_features: drawn once for each tree
    learning_rate: float | None = None  # None averages the trees
    blocks: Blocks = ALL_BLOCKS

    def smallest(self) -> "TreeSpec":
        """A spec that runs the same kernels and suits any data."""
        return replace(self, n_trees=1, max_samples=None, tree_columns=1.0)

    def within(self, n_columns: int) -> "TreeSpec":
        """The spec for a tree that is shown only ``n_columns`` of the columns, in all three blocks."""
        if isinstance(self.tree_columns, float):
            return self
        return replace(self, tree_columns=min(self.tree_columns, n_columns // 3 * len(self.blocks)))

    def n_drawn(self, n_pairs: int) -> int:
        """How many pairs each tree draws."""
        drawn = _count(self.max_samples, n_pairs)
        if drawn > n_pairs * (1000 if self.bootstrap else 1):
            raise InputError(f"max_samples={self.max_samples} is too many for {n_pairs} pairs")
        return drawn

    def n_tree_columns(self, n_columns: int) -> int:
        """How many columns each tree sees."""
        count = _count(self.tree_columns, n_columns)
        if count > n_columns:
            raise InputError(f"max_features={count} is more than the {n_columns} columns of a pair")
        return count

    def n_split_columns(self, n_columns: int) -> int:
        """How many of a tree's columns each split looks at."""
        if isinstance(self.max_features, str):
            return max(1, int((sqrt if self.max_features == "sqrt" else log2)(n_columns)))
        return min(_count(self.max_features, n_columns), n_columns)

    def node_sizes(self, n_pairs: int) -> tuple[int, int]:
        """The fewest pairs in a node that is split, and in a leaf."""
        split, leaf = (
            min(size, MAX_PAIRS + 1) if isinstance(size, int) else ceil(size * n_pairs)
            for size in (self.min_samples_split, self.min_samples_leaf)
        )
        return max(split, 2 * leaf), leaf

    def most_leaves(self, n_pairs: int) -> int:
        """The size of a fully grown tree, taking a bootstrap to hold as many distinct pairs as expected."""
        distinct = drawn = self.n_drawn(n_pairs)
        if self.bootstrap:
            distinct = int(-expm1(-drawn / n_pairs) * n_pairs)
        return _most_leaves(distinct, self.node_sizes(n_pairs)[1], self.max_depth)


@dataclass(frozen=True)
class HistogramSpec:
    """The parameters of HistGradientBoostingRegressor, with ``max_iter`` as ``n_trees``."""

    n_trees: int
    learning_rate: float
    max_leaf_nodes: int
    max_depth: int | None
    min_samples_leaf: int
    l2_regularization: float
    max_features: float
    max_bins: int
    early_stopping: bool | str
    validation_fraction: int | float | None
    n_iter_no_change: int
    tol: float
    blocks: Blocks = ALL_BLOCKS

    def smallest(self) -> "HistogramSpec":
        """A spec that runs the same kernels and suits any data."""
        return replace(self, n_trees=1, early_stopping=False, min_samples_leaf=1)

    def most_leaves(self, n_pairs: int) -> int:
        return min(self.max_leaf_nodes, _most_leaves(n_pairs, self.min_samples_leaf, self.max_depth))

    def stops_early(self, n_pairs: int) -> bool:
        return n_pairs > 10_000 if self.early_stopping == "auto" else bool(self.early_stopping)

    def n_held_out(self, n_pairs: int) -> int:
        """How many pairs decide when to stop; with none, the training loss does."""
        size = self.validation_fraction or 0
        held = size if isinstance(size, int) else ceil(size * n_pairs)
        if held >= n_pairs:
            raise InputError(f"validation_fraction={size} leaves none of the {n_pairs} pairs to train on")
        return held


def _count(size: int | float | None, whole: int) -> int:
    if size is None:
        return whole
    return size if isinstance(size, int) else max(1, int(size * whole))


def _most_leaves(n_pairs: int, min_leaf: int, max_depth: int | None) -> int:
    return max(1, min(n_pairs // min_leaf, 2 ** min(max_depth or 64, 64)))


def unsupported_reason(estimator: Any, X: Any, *, weighted: bool = False) -> str | None:
    """Say why the compiled engine cannot fit ``estimator`` on pairs of the rows of ``X``.

    Returns
    -------
    str or None
        A phrase naming the class, the parameter or the trouble with ``X``; None when it can.
    """
    if weighted and type(estimator) is HistGradientBoostingRegressor:
        return "HistGradientBoostingRegressor with sample_weight is not compiled"
    return _estimator_reason(estimator) or data_reason(X)


def data_reason(X: Any) -> str | None:
    """Say what in ``X`` the kernels cannot take, if anything."""
    if sparse.issparse(X):
        return "X is sparse"
    try:
        values = np.asarray(X, dtype=np.float64)
    except (TypeError, ValueError):
        return "X is not numeric"
    extreme = np.maximum(values.max(initial=0), -values.min(initial=0))
    if np.isnan(extreme):
        return "X contains NaN"
    if extreme > MAX_VALUE:
        return "X contains infinity or a value too large for float32"
    return None


def _estimator_reason(estimator: Any) -> str | None:
    kind = type(estimator)
    if kind not in _HONOURED:
        return f"{kind.__name__} has no compiled learner"
    defaults = kind().get_params(deep=False)
    for name, value in estimator.get_params(deep=False).items():
        if name in _HONOURED[kind] or name in _WITHOUT_EFFECT or value is defaults[name]:
            continue
        allowed = (defaults[name], *_SQUARED_ERROR) if name == "criterion" else (defaults[name],)
        if not (isinstance(value, str | Real) and value in allowed):
            shown = " ".join(repr(value).split())
            return f"{kind.__name__}'s {name}={shown} is not compiled"
    if kind is HistGradientBoostingRegressor and estimator.max_leaf_nodes is None:
        return f"{kind.__name__}'s max_leaf_nodes=None is not compiled"
    if kind is BaggingRegressor and estimator.estimator is not None:
        if type(estimator.estimator) not in (DecisionTreeRegressor, ExtraTreeRegressor):
            return f"BaggingRegressor's estimator={type(estimator.estimator).__name__} is not a compiled tree"
        return _estimator_reason(estimator.estimator)
    return None


def is_forest(estimator: Any) -> bool:
    """Whether ``estimator`` is compiled, and is one tree or the mean of several."""
    return not _estimator_reason(estimator) and read_spec(estimator).learning_rate is None


def read_spec(estimator: Any, blocks: Blocks = ALL_BLOCKS) -> TreeSpec | HistogramSpec:
    """Translate an estimator, raising `InputError` for what is unsupported or invalid."""
    if reason := _estimator_reason(estimator):
        raise InputError(f"the native engine cannot fit this: {reason}")
    if isinstance(estimator, HistGradientBoostingRegressor):
        return replace(_histogram_recipe(estimator), blocks=blocks)
    return replace(_exact_recipe(estimator), blocks=blocks)


def _exact_recipe(estimator: Any) -> TreeSpec:
    if isinstance(estimator, DecisionTreeRegressor):
        return _tree_spec(estimator, choice(estimator, "splitter", ("best", "random")) == "random")
    n_trees = amount(estimator, "n_estimators", least=1)
    if isinstance(estimator, GradientBoostingRegressor):
        return replace(
            _tree_spec(estimator, random_splits=False),
            n_trees=n_trees,
            learning_rate=real(estimator, "learning_rate", "at least 0", lambda rate: rate >= 0),
            max_samples=real(estimator, "subsample", "in (0, 1]", lambda share: 0 < share <= 1),
        )
    bootstrap = bool(choice(estimator, "bootstrap", (True, False)))
    max_samples = amount(estimator, "max_samples", least=1, share_below=inf, others=(None,))
    if isinstance(estimator, BaggingRegressor):
        tree = replace(
            _exact_recipe(DecisionTreeRegressor() if estimator.estimator is None else estimator.estimator),
            tree_columns=amount(estimator, "max_features", least=1, share_up_to=1),
        )
    elif max_samples is not None and not bootstrap:
        raise InputError(f"{type(estimator).__name__}'s max_samples needs bootstrap=True")
    else:
        tree = _tree_spec(estimator, isinstance(estimator, ExtraTreesRegressor))
    return replace(tree, n_trees=n_trees, bootstrap=bootstrap, max_samples=max_samples)


def _tree_spec(estimator: Any, random_splits: bool) -> TreeSpec:
    return TreeSpec(
        random_splits,
        amount(estimator, "max_depth", least=1, others=(None,)),
        amount(estimator, "min_samples_split", least=2, share_up_to=1),
        amount(estimator, "min_samples_leaf", least=1, share_below=1),
        amount(estimator, "max_features", least=1, share_up_to=1, others=("sqrt", "log2", None)),
    )


def _histogram_recipe(estimator: Any) -> HistogramSpec:
    return HistogramSpec(
        n_trees=amount(estimator, "max_iter", least=1),
        learning_rate=real(estimator, "learning_rate", "above 0", lambda rate: rate > 0),
        max_leaf_nodes=amount(estimator, "max_leaf_nodes", least=2),
        max_depth=amount(estimator, "max_depth", least=1, others=(None,)),
        min_samples_leaf=amount(estimator, "min_samples_leaf", least=1),
        l2_regularization=real(estimator, "l2_regularization", "at least 0", lambda l2: l2 >= 0),
        max_features=real(estimator, "max_features", "in (0, 1]", lambda share: 0 < share <= 1),
        max_bins=int(real(estimator, "max_bins", "an integer from 2 to 255", lambda n: n in range(2, 256))),
        early_stopping=choice(estimator, "early_stopping", ("auto", True, False)),
        validation_fraction=amount(estimator, "validation_fraction", least=1, share_below=1, others=(None,)),
        n_iter_no_change=amount(estimator, "n_iter_no_change", least=1),
        tol=real(estimator, "tol", "at least 0", lambda tol: tol >= 0),
    )
