"""Taylor expansions about training rows, fitted by batched least squares."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pdl_core.arrays import FloatArray, IntArray
from pdl_core.dnnr.neighbors import build_index

ORDERS = ("1", "2diag", "2", "3diag")
BLOCK_NUMBERS = 2**17  # floats in one block's design matrices: small enough to stay in cache
FAR = 1e60  # scaled features stop here, so that no distance or cube overflows
TIGHT_SHARE = 0.02
NEAR_SHARE = 0.2  # in distance weighting, no row counts as nearer than this share of the mean distance


@dataclass(frozen=True)
class Form:
    """The choices that shape an expansion and are never tuned."""

    order: str = "1"
    by_distance: bool = False
    clip: bool = True
    max_hessian_features: int | None = None

    def n_curved(self, d: int) -> int:
        """How many of ``d`` features the Hessian of order 2 covers."""
        return min(d, self.max_hessian_features or d)

    def n_terms(self, d: int) -> int:
        """How many derivatives an expansion in ``d`` features has."""
        m = self.n_curved(d)
        return {"1": d, "2diag": 2 * d, "2": d + m * (m + 1) // 2, "3diag": 3 * d}[self.order]

    def terms(self, delta: FloatArray) -> FloatArray:
        """The monomials (n_terms, ...) of ``delta`` (d, ...) whose coefficients are the derivatives."""
        if self.order == "1":
            return delta
        d = len(delta)
        terms = np.empty((self.n_terms(d), *delta.shape[1:]))
        terms[:d] = delta
        if self.order == "2":
            m, at = self.n_curved(d), d
            for i in range(m):
                np.multiply(delta[i], delta[i:m], out=terms[at : at + m - i])
                terms[at] /= 2
                at += m - i
        else:
            terms[d : 2 * d] = delta * delta / 2
            if self.order == "3diag":
                terms[2 * d :] = terms[d : 2 * d] * delta / 3
        return terms


class Scales(NamedTuple):
    """Two factors per feature, each (d,). A feature that is not used has zero in both."""

    distance: FloatArray  # the square root of the diagonal of the poster's W
    relevance: FloatArray  # the ridge holds a feature's slope back by the inverse of this


class LocalPredictions(NamedTuple):
    """What each query's neighbours predict for it."""

    neighbors: IntArray  # (n_queries, k), nearest first
    distances: FloatArray  # (n_queries, k)
    predictions: FloatArray  # (n_queries, k, n_ridges)
    excess: FloatArray  # like `predictions`: what clipping took off
    coefficients: FloatArray  # (n_anchors, n_terms, n_ridges): once for each distinct neighbour
    place: IntArray  # (n_queries, k): where each neighbour is in `coefficients`


class TaylorModel:
    """Training rows under one scaling, ready to be expanded about any of them.

    Parameters
    ----------
    X : (n, d) centred features.
    y : (n,) targets.
    """

    def __init__(self, X: FloatArray, y: FloatArray, scales: Scales, form: Form) -> None:
        self.y, self.scales, self.form = y, scales, form
        used = np.flatnonzero(scales.relevance)
        # Widest first: a Hessian that cannot cover every feature covers the leading ones.
        widths = np.abs(X[:: 1 + len(X) // 4096] * scales.distance).mean(axis=0)
        self.columns = used[np.argsort(-widths[used], kind="stable")]
        self.n_terms = form.n_terms(len(used))
        self.y_range = (y.min(), y.max())
        self._points, self._inputs = self._scaled(X)
        self._index = build_index(self._points)
        ones = np.ones((len(used), 1))
        self._degrees = np.rint(np.log2(form.terms(2 * ones) / form.terms(ones)))[:, 0]

    def predict_locally(
        self, X: FloatArray, k: int, k_prime: int, ridges: Sequence[float], n_jobs: int
    ) -> LocalPredictions:
        """``y_m + γ_m·(x - X_m)`` and the higher terms, for each query's ``k`` neighbours and each ridge."""
        points, inputs = self._scaled(X)
        distances, neighbors = _in_blocks(
            lambda block: self._index.query(points[block], k), len(X), 2048, n_jobs
        )
        anchors, place = self._distinct(neighbors)
        coefficients, low, high = _in_blocks(
            lambda block: self._expand(anchors[block], k_prime, ridges), len(anchors), 1024, n_jobs
        )

        def evaluate(block: slice) -> tuple[np.ndarray, ...]:
            rows, at = neighbors[block], place[block]
            terms = self.form.terms(inputs[:, block, None] - self._inputs.take(rows, axis=1))
            local = self.y[rows, None] + np.einsum("tqk,qktr->qkr", terms, coefficients[at])
            kept = np.clip(local, low[at, None], high[at, None]) if self.form.clip else local
            return kept, local - kept

        size = BLOCK_NUMBERS // (k * coefficients[0].size)
        predictions, excess = _in_blocks(evaluate, len(X), size, n_jobs)
        return LocalPredictions(neighbors, distances, predictions, excess, coefficients, place)

    def derivative_neighbors(self, anchors: IntArray, k_prime: int) -> tuple[IntArray, FloatArray]:
        """The rows of each anchor's least-squares fit, and their weights: (n_anchors, k′) each."""
        distances, rows = self._index.query(self._points[anchors], k_prime + 1)
        # The first is the anchor or a replicate of it. Either has Δx = 0 and adds nothing to a fit.
        distances, rows = distances[:, 1:], rows[:, 1:]
        if not self.form.by_distance:
            return rows, np.ones(rows.shape)
        mean = distances.mean(axis=1, keepdims=True)
        return rows, 1 / np.maximum(distances / np.where(mean > 0, mean, 1), NEAR_SHARE)

    def gradients(self, local: LocalPredictions) -> FloatArray:
        """Each neighbour's first derivatives under the first ridge, in the units of X: (n_queries, k, d)."""
        gradients = np.zeros((len(local.coefficients), len(self.scales.relevance)))
        gradients[:, self.columns] = local.coefficients[:, : len(self.columns), 0]
        return (gradients * self.scales.relevance)[local.place]

    def _scaled(self, X: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The used features, scaled for the search, (n, used), and for the fits, (used, n)."""
        points, inputs = (np.clip((X * factors)[:, self.columns], -FAR, FAR) for factors in self.scales)
        return np.ascontiguousarray(points), np.ascontiguousarray(inputs.T)

    def _distinct(self, neighbors: IntArray) -> tuple[IntArray, IntArray]:
        """The distinct rows in ``neighbors``, and each entry's place among them."""
        needed = np.zeros(len(self.y), dtype=bool)
        needed[neighbors] = True
        anchors = self._index.sweep[needed[self._index.sweep]]
        place = np.empty(len(self.y), dtype=np.intp)
        place[anchors] = np.arange(len(anchors))
        return anchors, place[neighbors]

    def _expand(self, anchors: IntArray, k_prime: int, ridges: Sequence[float]) -> tuple[FloatArray, ...]:
        """Each anchor's coefficients, and the lowest and highest value that it may predict."""
        rows, weights = self.derivative_neighbors(anchors, k_prime)
        own = self.y[anchors]
        rise = self.y[rows] - own[:, None]
        coefficients = np.empty((len(anchors), self.n_terms, len(ridges)))
        # Below a share of the radius that evenly spread rows would have, the ridge flattens the fit.
        least = TIGHT_SHARE * (k_prime / len(self.y)) ** (1 / len(self.columns)) if any(ridges) else 0
        for block in _blocks(len(anchors), BLOCK_NUMBERS // (k_prime * self.n_terms)):
            delta = self._inputs.take(rows[block], axis=1)
            delta -= self._inputs[:, anchors[block], None]
            # In units of the neighbourhood's radius, one ridge suits every density and every term.
            radius = np.sqrt(np.einsum("dak,dak->a", delta, delta) / k_prime)[:, None]
            shrink = 1 / np.where(radius > 1e-12, np.maximum(radius, least), np.inf)
            delta *= shrink
            terms = self.form.terms(delta)
            if self.form.by_distance:
                terms *= weights[block]
            solved = solve_ridges(terms.transpose(1, 0, 2), rise[block] * weights[block], ridges)
            coefficients[block] = solved * (shrink**self._degrees)[..., None]

        down, up = rise.min(axis=1, initial=0), rise.max(axis=1, initial=0)
        low, high = own + down - (up - down), own + up + (up - down)
        return coefficients, np.maximum(low, self.y_range[0]), np.minimum(high, self.y_range[1])


def solve_ridges(terms: FloatArray, rise: FloatArray, ridges: Sequence[float]) -> FloatArray:
    """Minimise ``‖c·terms - rise‖² + ridge·‖c‖²`` for a stack of problems and each ridge.

    ``terms`` is (n, n_terms, rows) and ``rise`` (n, rows); the result is (n, n_terms, n_ridges).
    Where a ridge of 0 leaves a choice, the shortest solution is taken.
    """
    design, targets = terms.transpose(0, 2, 1), rise[..., None]
    dual = terms.shape[1] > terms.shape[2]  # with more terms than rows, solve for one weight per row
    gram, moment = (design @ terms, targets) if dual else (terms @ design, terms @ targets)
    diagonal = np.einsum("aii->ai", gram)  # a view
    unpenalised = diagonal.copy()
    rounding = 1e-13 * unpenalised.max(axis=1, keepdims=True)  # a smaller ridge would be lost in it
    solutions = []
    for ridge in ridges:
        if ridge == 0:
            solutions.append(np.linalg.pinv(design, rtol=1e-10) @ targets)
        else:
            diagonal[:] = unpenalised + np.maximum(ridge, rounding)
            solved = np.linalg.solve(gram, moment)
            solutions.append(terms @ solved if dual else solved)
    return np.concatenate(solutions, axis=2)


def _in_blocks(
    function: Callable[[slice], tuple[np.ndarray, ...]], n: int, size: int, n_jobs: int
) -> list[np.ndarray]:
    """Join ``function``'s arrays over blocks of ``range(n)``, which are the same for any ``n_jobs``."""
    blocks = _blocks(n, size)
    if n_jobs == 1 or len(blocks) == 1:
        parts = [function(block) for block in blocks]
    else:
        with ThreadPoolExecutor(n_jobs) as pool:
            parts = list(pool.map(function, blocks))
    return [np.concatenate(arrays) for arrays in zip(*parts, strict=True)]


def _blocks(n: int, size: int) -> list[slice]:
    size = max(size, 1)
    return [slice(start, start + size) for start in range(0, n, size)]
