"""The compiled pair model."""

from collections.abc import Mapping
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.exceptions import NotFittedError

from pdl_core.arrays import FloatArray, IntArray
from pdl_core.errors import InputError

from .ensembles import grow_trees
from .growers import TrainingPairs
from .local_forest import LocalDraws, differences_by_tree, grow_local_trees
from .prediction import DifferenceGrid, Tree, sum_row_by_row, thread_map
from .rescaling import Rescaling, rescaled
from .spec import (
    ALL_BLOCKS,
    MAX_PAIRS,
    MAX_ROWS,
    Blocks,
    HistogramSpec,
    TreeSpec,
    data_reason,
    read_spec,
    unsupported_reason,
)
from .state import pack, unpack, unpack_rescaling

PairIndices = tuple[IntArray, IntArray]


class NativePairModel:
    """Learn h(x_i, x_j) = y_i - y_j from ``[x_i, x_j, x_i - x_j]`` without building that matrix.

    Parameters
    ----------
    estimator : scikit-learn regressor
        Names the algorithm and its parameters; it is neither fitted nor changed. See `unsupported_reason`.
    n_jobs : int, optional
        The number of threads, one by default. It never changes a result.
    seed : int
        Seeds every random choice. The estimator's own ``random_state`` is not read.
    blocks : tuple of int
        The columns to learn from: 0 for x_i, 1 for x_j and 2 for x_i - x_j.
    """

    def __init__(
        self, estimator: Any, n_jobs: int | None = None, seed: int = 0, blocks: Blocks = ALL_BLOCKS
    ) -> None:
        self.estimator, self.n_jobs, self.seed, self.blocks = estimator, n_jobs, seed, blocks
        self.n_features = 0
        self._trees: list[Tree] = []
        self._rescaling: Rescaling | None = None

    def fit(
        self,
        X: FloatArray,
        y: FloatArray,
        pairs: PairIndices | None = None,
        weights: FloatArray | None = None,
    ) -> Self:
        """Grow and keep the trees.

        Parameters
        ----------
        X : array of shape (n_rows, n_features)
        y : array of shape (n_rows,)
        pairs : two integer arrays of shape (n_pairs,), optional
            The rows i and j of each training pair. By default, all n_rows² ordered pairs.
        weights : positive array of shape (n_rows,), optional
            The pair (i, j) weighs ``weights[i] * weights[j]``.
        """
        X, spec, n_jobs = _matrix(X), self._spec(weights), self._threads()
        self._rescaling = Rescaling.fit(X)
        training = _training_pairs(rescaled(X, self._rescaling), y, pairs, weights)
        with thread_map(n_jobs) as run:
            batches = grow_trees(training, spec, self.seed, n_jobs, run)
            self._trees = [tree for batch in batches for tree in batch]
        self.n_features = training.n_features
        return self

    def fit_local(self, X: FloatArray, y: FloatArray, draws: LocalDraws) -> Self:
        """Grow and keep a forest in which each tree draws pairs of its own."""
        X, spec = _matrix(X), self._spec(None)
        if not isinstance(spec, TreeSpec) or spec.learning_rate is not None:
            raise InputError("boosted trees need the same pairs throughout")
        self._rescaling, self.n_features = Rescaling.fit(X), X.shape[1]
        X, y = rescaled(X, self._rescaling), _targets(X, y)
        self._trees = grow_local_trees(X, y, draws, spec, self.seed, self._threads())
        return self

    @property
    def n_trees(self) -> int:
        return len(self._trees)

    def differences_by_tree(
        self, Q: FloatArray, anchors: FloatArray, nearest: IntArray, ranks: IntArray
    ) -> FloatArray:
        """What each tree t of a forest says of ``y_q - y_a``, for the anchors ``nearest[q, ranks[t]]``.

        The result is antisymmetrised, and has the shape (n_queries, n_trees, anchors for each tree).
        """
        used = np.bincount(nearest.ravel(), minlength=len(anchors)) > 0
        places = (len(Q) - 1 + used.cumsum())[nearest]
        rows = self._seen(np.vstack([Q, anchors[used]]))
        return differences_by_tree(self._fitted_trees(), rows, places, ranks)

    def differences(self, Q: FloatArray, anchors: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Predict h(q, a) and h(a, q), each of shape (n_queries, n_anchors)."""
        trees, n_jobs = self._fitted_trees(), self._threads()
        with thread_map(n_jobs) as run:
            grid = DifferenceGrid(self._seen(Q), self._seen(anchors), n_jobs, run)
            grid.add(trees)
        return grid.forward, grid.backward

    def paired_differences(self, A: FloatArray, B: FloatArray) -> FloatArray:
        """Predict h(A[r], B[r]) for each row r, in shape (n_rows,)."""
        trees, n_jobs = self._fitted_trees(), self._threads()
        A, B = self._seen(A), self._seen(B)
        if len(A) != len(B):
            raise InputError(f"A has {len(A)} rows and B has {len(B)}; they must match")
        with thread_map(n_jobs) as run:
            return sum_row_by_row(trees, A, B, n_jobs, run)

    def fit_differences(
        self,
        X: FloatArray,
        y: FloatArray,
        Q: FloatArray,
        pairs: PairIndices | None = None,
        weights: FloatArray | None = None,
    ) -> tuple[FloatArray, FloatArray]:
        """Equal ``fit(X, y, pairs, weights).differences(Q, X)``, but drop each tree once it is applied."""
        X, spec, n_jobs = _matrix(X), self._spec(weights), self._threads()
        rescaling = Rescaling.fit(X)
        X, Q = rescaled(X, rescaling), rescaled(_matrix(Q, X.shape[1]), rescaling)
        training = _training_pairs(X, y, pairs, weights)
        with thread_map(n_jobs) as run:
            grid = DifferenceGrid(Q, X, n_jobs, run)
            for batch in grow_trees(training, spec, self.seed, n_jobs, run):
                grid.add(batch)
        return grid.forward, grid.backward

    def get_state(self) -> dict[str, np.ndarray]:
        """The fitted trees as plain arrays, for a saved file."""
        return pack(self._fitted_trees(), self.n_features, self._rescaling)

    @classmethod
    def from_state(cls, state: Mapping[str, np.ndarray]) -> Self:
        """Rebuild a model that predicts as the saved one did; raise `InputError` if the arrays are damaged."""
        model = cls(estimator=None)
        model._restore(state)
        return model

    def __getstate__(self) -> dict[str, Any]:
        saved = self.get_state() if self._trees else None
        arguments = {name: getattr(self, name) for name in ("estimator", "n_jobs", "seed", "blocks")}
        return arguments | {"trees": saved}

    def __setstate__(self, state: dict[str, Any]) -> None:
        arguments = {name: value for name, value in state.items() if name != "trees"}
        NativePairModel.__init__(self, **arguments)
        if state["trees"] is not None:
            self._restore(state["trees"])

    def _restore(self, state: Mapping[str, np.ndarray]) -> None:
        self._trees, self.n_features = unpack(state)
        self._rescaling = unpack_rescaling(state, self.n_features)

    def _seen(self, X: FloatArray) -> FloatArray:
        """Rows as the fitted trees see them."""
        return rescaled(_matrix(X, self.n_features), self._rescaling)

    def _spec(self, weights: FloatArray | None) -> TreeSpec | HistogramSpec:
        if reason := unsupported_reason(self.estimator, (), weighted=weights is not None):
            raise InputError(f"the native engine cannot fit this: {reason}")
        if not isinstance(self.seed, Integral) or self.seed < 0:
            raise InputError(f"seed must be a non-negative integer, not {self.seed!r}")
        return read_spec(self.estimator, self.blocks)

    def _threads(self) -> int:
        if self.n_jobs is not None and (not isinstance(self.n_jobs, Integral) or self.n_jobs < 1):
            raise InputError(f"n_jobs must be a positive integer or None, not {self.n_jobs!r}")
        return int(self.n_jobs or 1)

    def _fitted_trees(self) -> list[Tree]:
        if not self._trees:
            raise NotFittedError("this NativePairModel is not fitted; call fit first")
        return self._trees


def warm_up(estimator: Any) -> None:
    """Compile the kernels that ``estimator`` needs, or load them from disk, to keep that out of timings."""
    X = np.arange(2.0).reshape(2, 1)
    for trees in grow_trees(_training_pairs(X, X[:, 0], None), read_spec(estimator).smallest(), 0, 1, map):
        DifferenceGrid(X, X, 1, map).add(trees)


def _matrix(X: Any, n_features: int | None = None) -> FloatArray:
    if reason := data_reason(X):
        raise InputError(f"the native engine cannot use this: {reason}")
    matrix = np.ascontiguousarray(X, dtype=np.float64)
    if matrix.ndim != 2 or matrix.shape[1] == 0:
        raise InputError(f"expected a matrix of rows and features, not shape {matrix.shape}")
    if n_features not in (None, matrix.shape[1]):
        raise InputError(f"the model was fitted on {n_features} features, not {matrix.shape[1]}")
    return matrix


def _targets(X: FloatArray, y: Any) -> FloatArray:
    y = np.asarray(y, dtype=np.float64)
    if y.shape != (len(X),):
        raise InputError(f"X has {len(X)} rows but y has shape {y.shape}")
    if not (np.abs(y) < np.finfo(np.float64).max / 4).all():
        raise InputError("y contains NaN, infinity or a value too large to subtract")
    if not 0 < len(X) <= MAX_ROWS:
        raise InputError(f"the native engine takes 1 to {MAX_ROWS:,} rows, not {len(X):,}")
    return y


def _training_pairs(
    X: FloatArray, y: Any, pairs: PairIndices | None, weights: FloatArray | None = None
) -> TrainingPairs:
    y = _targets(X, y)
    n_pairs = len(X) ** 2 if pairs is None else np.size(pairs[0])
    if not 0 < n_pairs <= MAX_PAIRS:
        raise InputError(f"the native engine takes 1 to {MAX_PAIRS:,} pairs, not {n_pairs:,}; set max_pairs")
    if pairs is None:
        rows = np.arange(len(X), dtype=np.int32)
        # By diagonals: consecutive pairs share no row, so sums by row do not wait for one another.
        diagonals = (rows[:, None] + rows) % np.int32(len(X))
        return TrainingPairs(X, y, np.tile(rows, len(X)), diagonals.ravel(), weights)
    i, j = np.asarray(pairs[0]), np.asarray(pairs[1])
    for side in (i, j):
        if side.shape != (n_pairs,) or side.dtype.kind not in "iu" or side.min() < 0 or side.max() >= len(X):
            raise InputError(f"pairs must be two equally long arrays of row numbers below {len(X)}")
    return TrainingPairs(X, y, i.astype(np.int32), j.astype(np.int32), weights)
