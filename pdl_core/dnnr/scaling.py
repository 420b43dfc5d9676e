"""Learning how much each feature counts, by gradient steps on two objectives."""

import numpy as np

from pdl_core.arrays import FloatArray, IntArray
from pdl_core.dnnr.neighbors import build_index
from pdl_core.dnnr.taylor import Scales, solve_ridges

# The poster's objective: rounds of neighbour search, steps in each, anchors in each, rows searched.
POSTER_ROUNDS, POSTER_STEPS, POSTER_ANCHORS, POSTER_ROWS, POSTER_RATE = 4, 4, 192, 16_000, 0.08
# The kernel objective: steps, queries in each, rows that predict them.
KERNEL_STEPS, KERNEL_BATCH, KERNEL_ROWS, KERNEL_RATE = 40, 160, 1000, 0.12
NEGLIGIBLE = 0.08  # a feature whose relevance is below this share of the largest is dropped


def robust_spread(X: FloatArray) -> FloatArray:
    """A standard deviation per column that outliers do not inflate; 0 for a constant column.

    A column of two values gets half its range, so that a rare level is no farther away than a common one.
    """
    low, high = X.min(axis=0), X.max(axis=0)
    width = high - low
    varies = width > 1e-14 * np.maximum(np.abs(low), np.abs(high))
    unit = (X - low) / np.where(varies, width, 1)  # squares of this cannot overflow
    spread = np.clip(unit, *np.quantile(unit, [0.01, 0.99], axis=0)).std(axis=0)
    spread = np.where(spread > 1e-9, spread, unit.std(axis=0))
    two_valued = ((low == X) | (high == X)).all(axis=0)
    return np.where(two_valued, 0.5, spread) * width * varies


def poster_objective(
    log_scales: FloatArray, squares: FloatArray, errors: FloatArray
) -> tuple[float, FloatArray]:
    """The poster's objective, to be maximised, and its gradient with respect to ``log_scales`` (d,).

    It is the centred cosine between the scaled distances from an anchor to its neighbours and the
    absolute ``errors`` (n_anchors, k) of its linear fit at them, averaged over the anchors.
    ``squares`` (n_anchors, k, d) holds the neighbours' squared offsets.
    """
    weights = np.exp(2 * log_scales)
    distances = np.sqrt(squares @ weights)
    h = distances - distances.mean(axis=1, keepdims=True)
    e = errors - errors.mean(axis=1, keepdims=True)
    h_norm, e_norm = _norms(h), _norms(e)
    h, e = h / h_norm, e / e_norm
    cosines = (h * e).sum(axis=1, keepdims=True)
    by_distance = (e - cosines * h) / h_norm  # already centred, so the centring adds no term
    by_square = by_distance / np.where(distances > 0, distances, np.inf)
    return float(cosines.mean()), weights * np.tensordot(by_square, squares, 2) / len(squares)


def learn_distances(
    X: FloatArray, y: FloatArray, start: Scales, rng: np.random.Generator, n_twins: int = 1
) -> Scales:
    """Climb `poster_objective` from ``start``, finding the neighbourhoods anew every few steps.

    A neighbourhood has 8d distinct rows, each of which comes ``n_twins`` times.
    """
    used = np.flatnonzero(start.relevance)
    sample = rng.permutation(len(y))[:POSTER_ROWS]
    X, y = X[np.ix_(sample, used)], y[sample]
    log_scales = np.log(start.distance[used])
    k = min(max(8 * len(used), 24) * n_twins, 512, len(y) - 1)
    n_anchors = min(len(y), POSTER_ANCHORS, max(16, 2**19 // (k * len(used))))
    adam = _Adam(POSTER_RATE, shared=True)
    for _ in range(POSTER_ROUNDS):
        anchors = rng.choice(len(y), n_anchors, replace=False)
        points = X * np.exp(log_scales)
        rows = build_index(points).query(points[anchors], k + 1)[1][:, 1:]
        delta, rise = X[rows] - X[anchors, None], y[rows] - y[anchors, None]
        squares = np.square(delta)
        delta /= _norms(delta.reshape(n_anchors, -1))[..., None]
        slopes = solve_ridges(delta.transpose(0, 2, 1), rise, [1e-6])
        errors = np.abs(rise - (delta @ slopes)[..., 0])
        for _ in range(POSTER_STEPS):
            log_scales += adam.step(poster_objective(log_scales, squares, errors)[1])
    distance = np.zeros_like(start.distance)
    distance[used] = np.exp(log_scales - log_scales.max())
    return Scales(distance, start.relevance)


def kernel_objective(
    scales: FloatArray, X: FloatArray, y: FloatArray, queries: IntArray, groups: IntArray
) -> tuple[float, FloatArray]:
    """The log error of Gaussian kernel regression, to be minimised, and its gradient in ``scales`` (d,).

    Each of the rows ``queries`` is predicted from the rows of the other ``groups``. The error is
    squared up to about one unit of ``y`` and absolute beyond.
    """
    weights, squares = np.square(scales).astype(X.dtype), np.square(X)
    kernel = (2 * weights * X[queries]) @ X.T
    kernel -= squares @ weights
    kernel[groups[queries, None] == groups] = -1e30
    kernel -= kernel.max(axis=1, keepdims=True)
    np.exp(np.maximum(kernel, -40, out=kernel), out=kernel)  # the floor avoids slow subnormal numbers
    total = kernel.sum(axis=1)
    predicted = kernel @ y / total
    residuals = predicted - y[queries]
    softened = np.sqrt(1 + residuals**2)
    loss = (softened - 1).sum() + 1e-6

    kernel *= y - predicted[:, None]
    by_row = residuals / (softened * total * loss)
    by_weight = 2 * by_row @ (X[queries] * (kernel @ X)) - by_row @ kernel @ squares
    return float(np.log(loss)), 2 * scales * by_weight


def learn_relevance(X: FloatArray, y: FloatArray, groups: IntArray, rng: np.random.Generator) -> Scales:
    """Descend `kernel_objective` from equal scales, and drop the features that end negligible.

    The poster's objective sees only curvature, so it cannot tell a useless feature from a linear one.
    """
    rows = rng.permutation(len(y))[:KERNEL_ROWS]
    X, y, groups = np.clip(X[rows], -8, 8).astype(np.float32), y[rows].astype(np.float32), groups[rows]
    n, d = X.shape
    scales = np.full(d, np.sqrt(1 / d))
    adam = _Adam(KERNEL_RATE)
    for step in range(KERNEL_STEPS):
        queries = rng.permutation(n)[:KERNEL_BATCH]
        gradient = kernel_objective(scales, X, y, queries, groups)[1] + 1 / n  # an L1 penalty
        scales = np.maximum(scales - adam.step(gradient) * min(1, 2 - 2 * step / KERNEL_STEPS), 0.01)
    scales /= scales.max()
    scales[scales < NEGLIGIBLE] = 0
    return Scales(scales, scales)


def average_scales(of_folds: list[Scales]) -> Scales:
    """The mean of the folds' scales, less the features that only the odd fold kept."""
    distance, relevance = np.mean(of_folds, axis=0)
    kept = relevance >= NEGLIGIBLE / 2 * relevance.max()
    return Scales(distance * kept, relevance * kept)


class _Adam:
    """Adam's steps. With ``shared``, all coordinates divide by the largest one's running size."""

    def __init__(self, rate: float, shared: bool = False) -> None:
        self.rate, self.shared, self.count = rate, shared, 0
        self.mean = self.square = np.zeros(1)

    def step(self, gradient: FloatArray) -> FloatArray:
        self.count += 1
        self.mean = 0.7 * self.mean + 0.3 * gradient
        self.square = 0.95 * self.square + 0.05 * gradient**2
        size = np.sqrt(self.square / (1 - 0.95**self.count)) + 1e-12
        return self.rate * self.mean / (1 - 0.7**self.count) / (size.max() if self.shared else size)


def _norms(rows: FloatArray) -> FloatArray:
    """Each row's length, as a column; infinite for a null row, so that dividing by it gives zero."""
    norms = np.linalg.norm(rows, axis=1, keepdims=True)
    return np.where(norms > 1e-10, norms, np.inf)
