"""Grow the trees that a `TreeSpec` describes, a few at a time, so that a caller need not keep them."""

from collections.abc import Iterator

import numpy as np

from pdl_core.errors import InputError

from .growers import BestGrower, Grower, RandomGrower, TrainingPairs
from .histogram import boost_histograms
from .prediction import ListedPairs, Mapper, Tree
from .spec import HistogramSpec, TreeSpec


def grow_trees(
    pairs: TrainingPairs, spec: TreeSpec | HistogramSpec, seed: int, n_jobs: int, run: Mapper
) -> Iterator[list[Tree]]:
    """Yield batches of trees whose leaves add up to the prediction."""
    if isinstance(spec, HistogramSpec):
        return _unless_diverging(boost_histograms(pairs, spec, seed), pairs, spec.learning_rate)
    if spec.learning_rate is None:
        return _forest(pairs, spec, seed, n_jobs, run)
    return _unless_diverging(_boosted(pairs, spec, seed, spec.learning_rate), pairs, spec.learning_rate)


def _unless_diverging(
    batches: Iterator[list[Tree]], pairs: TrainingPairs, rate: float
) -> Iterator[list[Tree]]:
    """Stop boosting before its residuals overflow, which the kernels must never meet."""
    for trees in batches:
        if not np.abs(trees[0].leaves).max() / pairs.scale < 1e9:
            raise InputError(f"boosting diverges with learning_rate={rate}; choose one below 2")
        yield trees


def _forest(
    pairs: TrainingPairs, spec: TreeSpec, seed: int, n_jobs: int, run: Mapper
) -> Iterator[list[Tree]]:
    """Each tree has a random stream of its own, so it does not matter which thread grows it."""
    kind = RandomGrower if spec.random_splits else BestGrower
    growers = [kind(pairs, spec) for _ in range(min(n_jobs, spec.n_trees))]

    def grow(grower: Grower, number: int) -> Tree:
        return grower.grow(np.random.default_rng([seed, number])).times(pairs.scale / spec.n_trees)

    for first in range(0, spec.n_trees, len(growers)):
        yield list(run(grow, growers, range(first, spec.n_trees)))


def _boosted(pairs: TrainingPairs, spec: TreeSpec, seed: int, learning_rate: float) -> Iterator[list[Tree]]:
    """Friedman's least-squares boosting: start from the mean, and fit each tree to what is left."""
    grower, rng = BestGrower(pairs, spec), np.random.default_rng(seed)
    training = ListedPairs(pairs.X, pairs.X, pairs.i, pairs.j)
    mean = float(np.average(grower.targets, weights=pairs.counts))
    grower.targets -= mean
    yield [Tree.constant(mean * pairs.scale)]
    for _ in range(spec.n_trees):
        tree = grower.grow(rng)
        training.add([tree.times(-learning_rate)], grower.targets)
        yield [tree.times(learning_rate * pairs.scale)]
