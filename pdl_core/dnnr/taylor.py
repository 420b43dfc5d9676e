"""Taylor expansions about training rows, fitted by batched least squares."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from pdl_core.arrays import FloatArray, IntArray
from pdl_core.dnnr.neighbors import NeighborIndex

ORDERS = ("1", "2diag", "2", "3diag")
BLOCK_NUMBERS = 2**18  # floats in one block's design matrices: small enough to stay in cache
NEAR_SHARE = 0.2  # in distance weighting, no row counts as nearer than this share of the mean distance

T = TypeVar("T")


@dataclass(frozen=True)
class Form:
    """The choices that shape an expansion and are never tuned."""

    order: str = "1"
    by_distance: bool = False
    clip: bool = True
    max_hessian_features: int | None = None


class Scales(NamedTuple):
    """Two factors per feature, each (d,). A feature that is not used has zero in both."""

    distance: FloatArray  # the square root of the diagonal of the poster's W
    relevance: FloatArray  # the ridge holds a feature's slope back by the inverse of this


class Expansions(NamedTuple):
    """Fitted expansions about some anchors."""

    coefficients: FloatArray  # (n_anchors, n_terms, n_ridges)
    low: FloatArray  # (n_anchors,): the range to which local predictions are clipped
    high: FloatArray


class TaylorModel:
    """Training rows under one scaling, ready to be expanded about any of them.

    Parameters
    ----------
    X : (n, d) centred features.
    y : (n,) targets.
    """

    def __init__(self, X: FloatArray, y: FloatArray, scales: Scales, form: Form, n_jobs: int = 1) -> None:
        self.y, self.scales, self.form, self.n_jobs = y, scales, form, n_jobs
        # Widest first: a Hessian that cannot cover every feature covers the leading ones.
        used = np.flatnonzero(scales.relevance)
        self.columns = used[np.argsort(-(scales.distance * X.std(axis=0))[used], kind="stable")]
        self.points = self._to_points(X)
        self.inputs = self._to_inputs(X)
        self.index = NeighborIndex(self.points)
        self.y_range = (y.min(), y.max())
        d = len(used)
        self._n_curved = min(d, form.max_hessian_features or d)
        n_hessian = self._n_curved * (self._n_curved + 1) // 2
        self.n_terms = {"1": d, "2diag": 2 * d, "2": d + n_hessian, "3diag": 3 * d}[form.order]

    def nearest(self, X: FloatArray, k: int) -> tuple[FloatArray, IntArray]:
        """Distances to, and rows of, each query's ``k`` nearest training rows: (n_queries, k) each."""
        points = self._to_points(X)
        distances, rows = zip(*self._map(lambda b: self.index.query(points[b], k), len(X), 2048), strict=True)
        return np.concatenate(distances), np.concatenate(rows)

    def around(self, anchors: IntArray, k_prime: int) -> tuple[IntArray, FloatArray]:
        """Each anchor's derivative neighbours and their weights in its fit: (n_anchors, k′) each."""
        distances, rows = self.index.query(self.points[anchors], k_prime + 1)
        # The first is the anchor or a replicate of it. Either has Δx = 0 and adds nothing to a fit.
        distances, rows = distances[:, 1:], rows[:, 1:]
        if not self.form.by_distance:
            return rows, np.ones(rows.shape)
        mean = distances.mean(axis=1, keepdims=True)
        return rows, 1 / np.maximum(distances / np.where(mean > 0, mean, 1), NEAR_SHARE)

    def distinct(self, neighbors: IntArray) -> tuple[IntArray, IntArray]:
        """The distinct rows in ``neighbors``, in a quick order, and each entry's place among them."""
        needed = np.zeros(len(self.y), dtype=bool)
        needed[neighbors] = True
        anchors = np.flatnonzero(needed)
        anchors = anchors[np.argsort(self.index.rank[anchors])]
        place = np.empty(len(self.y), dtype=np.intp)
        place[anchors] = np.arange(len(anchors))
        return anchors, place[neighbors]

    def expand(self, anchors: IntArray, k_prime: int, ridges: Sequence[float]) -> Expansions:
        """Fit Δy on the Taylor terms of Δx over each anchor's k′ neighbours, once for each ridge."""
        size = max(8, BLOCK_NUMBERS // (max(k_prime, self.n_terms) * self.n_terms))

        def fit_block(block: slice) -> list[Expansions]:
            some = anchors[block]
            rows, weights = self.around(some, k_prime)
            parts = (slice(start, start + size) for start in range(0, len(some), size))
            return [self._fit(some[part], rows[part], weights[part], ridges) for part in parts]

        fitted = [part for block in self._map(fit_block, len(anchors), 1024) for part in block]
        return Expansions(*map(np.concatenate, zip(*fitted, strict=True)))

    def local_predictions(
        self, X: FloatArray, neighbors: IntArray, expansions: Expansions, place: IntArray
    ) -> FloatArray:
        """``y_m + γ_m·(x - X_m)`` and the higher terms, for each neighbour: (n_queries, k, n_ridges)."""
        inputs = self._to_inputs(X)

        def evaluate(block: slice) -> FloatArray:
            rows, at = neighbors[block], place[block]
            terms = self._terms(inputs[block, None] - self.inputs[rows])
            local = self.y[rows, None] + (terms[:, :, None] @ expansions.coefficients[at])[:, :, 0]
            if self.form.clip:
                return np.clip(local, expansions.low[at, None], expansions.high[at, None])
            return local

        size = max(1, BLOCK_NUMBERS // (neighbors.shape[1] * expansions.coefficients[0].size))
        return np.concatenate(self._map(evaluate, len(X), size))

    def gradients(self, expansions: Expansions) -> FloatArray:
        """The first derivatives under the first ridge, in the units of ``X``: (n_anchors, d)."""
        gradients = np.zeros((len(expansions.low), len(self.scales.relevance)))
        gradients[:, self.columns] = expansions.coefficients[:, : len(self.columns), 0]
        return gradients * self.scales.relevance

    def _to_points(self, X: FloatArray) -> FloatArray:
        return np.ascontiguousarray((X * self.scales.distance)[:, self.columns])

    def _to_inputs(self, X: FloatArray) -> FloatArray:
        return np.ascontiguousarray((X * self.scales.relevance)[:, self.columns])

    def _terms(self, delta: FloatArray) -> FloatArray:
        """The monomials of ``delta`` (..., d) whose coefficients are derivatives: (..., n_terms)."""
        if self.form.order == "1":
            return delta
        if self.form.order == "2":
            i, j = np.triu_indices(self._n_curved)
            higher = [delta[..., i] * delta[..., j] * np.where(i == j, 0.5, 1.0)]
        else:
            higher = [delta * delta / 2]
            if self.form.order == "3diag":
                higher.append(higher[0] * delta / 3)
        return np.concatenate([delta, *higher], axis=-1)

    def _fit(
        self, anchors: IntArray, rows: IntArray, weights: FloatArray, ridges: Sequence[float]
    ) -> Expansions:
        delta = self.inputs.take(rows, axis=0)
        delta -= self.inputs[anchors, None]
        # In units of the neighbourhood's radius, one ridge suits every density and every term.
        radius = np.sqrt(np.einsum("akd,akd->a", delta, delta) / rows.shape[1])
        radius[radius < 1e-12] = np.inf  # nothing but replicates: the expansion is flat
        delta /= radius[:, None, None]
        design, targets = self._terms(delta), self.y[rows]
        rise = targets - self.y[anchors, None]
        if self.form.by_distance:
            design, rise = design * weights[..., None], rise * weights
        coefficients = solve_ridges(design, rise, ridges)
        ones = np.ones(len(self.columns))
        degrees = np.rint(np.log2(self._terms(2 * ones) / self._terms(ones)))
        coefficients /= (radius[:, None] ** degrees)[..., None]

        low = np.minimum(targets.min(axis=1), self.y[anchors])
        high = np.maximum(targets.max(axis=1), self.y[anchors])
        width = high - low
        return Expansions(
            coefficients, np.maximum(low - width, self.y_range[0]), np.minimum(high + width, self.y_range[1])
        )

    def _map(self, function: Callable[[slice], T], n: int, size: int) -> list[T]:
        """Apply ``function`` to blocks of ``range(n)``. They do not depend on ``n_jobs``, so nor do results."""
        blocks = [slice(start, start + size) for start in range(0, n, size)]
        if self.n_jobs == 1 or len(blocks) == 1:
            return [function(block) for block in blocks]
        with ThreadPoolExecutor(self.n_jobs) as pool:
            return list(pool.map(function, blocks))


def solve_ridges(design: FloatArray, rise: FloatArray, ridges: Sequence[float]) -> FloatArray:
    """Minimise ``‖design·c - rise‖² + ridge·‖c‖²`` for a stack of problems and each ridge.

    ``design`` is (n, rows, terms) and ``rise`` (n, rows); the result is (n, terms, n_ridges).
    Where a ridge of 0 leaves a choice, the shortest solution is taken.
    """
    transposed = design.transpose(0, 2, 1)
    gram, moment = transposed @ design, transposed @ rise[..., None]
    diagonal = np.einsum("aii->ai", gram)  # a view
    unpenalised = diagonal.copy()
    rounding = 1e-13 * unpenalised.max(axis=1, keepdims=True)  # a smaller ridge would be lost in it
    solutions = []
    for ridge in ridges:
        if ridge == 0:
            solutions.append(np.linalg.pinv(design, rtol=1e-10) @ rise[..., None])
        else:
            diagonal[:] = unpenalised + np.maximum(ridge, rounding)
            solutions.append(np.linalg.solve(gram, moment))
    return np.concatenate(solutions, axis=2)
