"""Grow the trees of a recipe, a few at a time, so that a caller need not keep them."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import numpy as np

from .growers import Pairs, RandomGrower, Tree
from .recipe import Recipe

Mapper = Callable[..., Iterator[Any]]


@contextmanager
def thread_map(n_jobs: int) -> Iterator[Mapper]:
    """Give a ``map`` that runs on ``n_jobs`` threads."""
    if n_jobs == 1:
        yield map
    else:
        with ThreadPoolExecutor(n_jobs) as pool:
            yield pool.map


def grow_trees(pairs: Pairs, recipe: Recipe, seed: int, n_jobs: int, run: Mapper) -> Iterator[list[Tree]]:
    """Yield batches of trees whose leaves add up to the prediction. Each tree has its own random stream."""
    growers = [RandomGrower(pairs, recipe) for _ in range(min(n_jobs, recipe.n_trees))]

    def grow(grower: RandomGrower, number: int) -> Tree:
        tree = grower.grow(np.random.default_rng([seed, number]))
        tree.leaves[:] /= recipe.n_trees
        return tree

    for first in range(0, recipe.n_trees, len(growers)):
        yield list(run(grow, growers, range(first, recipe.n_trees)))
