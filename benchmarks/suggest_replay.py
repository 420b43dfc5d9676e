"""Replay finished campaigns: how many of the best rows does each way of choosing find?

A replay starts from ten random rows, and adds batches of five up to a third of the pool or 50 rows.
Its score is the share of the pool's best 5% that it then holds.
"""

import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from common import (
    DATA,
    Gather,
    Results,
    run_part,
)
from scipy.stats import norm
from sklearn.ensemble import RandomForestRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

from pdl_core import AutoDifferenceRegressor
from pdl_core.arrays import FloatArray, IntArray
from pdl_core.data import TableEncoder

START, BATCH, BUDGET = 10, 5, 50

Chooser = Callable[[pd.DataFrame, FloatArray, pd.DataFrame, int, int], IntArray]
"""From the finished rows, their results, the other rows, a size and a seed, to the index of the next batch."""


def pdlab(done: pd.DataFrame, y: FloatArray, rest: pd.DataFrame, n: int, seed: int) -> IntArray:
    return AutoDifferenceRegressor(random_state=seed).fit(done, y).suggest(rest, n).index.to_numpy()


def gaussian_process(done: pd.DataFrame, y: FloatArray, rest: pd.DataFrame, n: int, seed: int) -> IntArray:
    """Expected improvement, under a Matérn 5/2 kernel with a length scale for each feature."""
    X, candidates = _encoded(done, rest)
    kernel = ConstantKernel() * Matern(np.ones(X.shape[1]), nu=2.5) + WhiteKernel(0.1)
    mean, std = GaussianProcessRegressor(kernel, normalize_y=True).fit(X, y).predict(candidates, True)
    z = (mean - y.max()) / std
    return _best(rest, n, std * (z * norm.cdf(z) + norm.pdf(z)))


def random_forest(done: pd.DataFrame, y: FloatArray, rest: pd.DataFrame, n: int, seed: int) -> IntArray:
    """The trees' mean plus two deviations."""
    X, candidates = _encoded(done, rest)
    votes = np.array(
        [tree.predict(candidates) for tree in RandomForestRegressor(random_state=seed).fit(X, y)]
    )
    return _best(rest, n, votes.mean(axis=0) + 2 * votes.std(axis=0))


def at_random(done: pd.DataFrame, y: FloatArray, rest: pd.DataFrame, n: int, seed: int) -> IntArray:
    return rest.index[:n].to_numpy()  # The pool is shuffled.


def _encoded(done: pd.DataFrame, rest: pd.DataFrame) -> list[FloatArray]:
    return np.split(TableEncoder().fit_transform(pd.concat([done, rest])), [len(done)])


def _best(rest: pd.DataFrame, n: int, scores: FloatArray) -> IntArray:
    return rest.index[np.argsort(-scores, kind="stable")[:n]].to_numpy()


def replay(choose: Chooser, pool: pd.DataFrame, sign: int, seed: int) -> float:
    X = pool.sample(frac=1, random_state=seed, ignore_index=True)
    y = sign * X.pop("target").to_numpy(float)
    done, budget = np.arange(START), min(len(y) // 3, BUDGET)
    while len(done) < budget:
        n = min(BATCH, budget - len(done))
        done = np.append(done, choose(X.loc[done], y[done], X.drop(index=done), n, seed))
    best = y >= np.quantile(y, 0.95)
    return float(best[done].sum() / best.sum())


def replays(data: Path = DATA, starts: int = 10, results: Gather = None) -> None:
    """Replay each pool from several starts, with pdlab, a Gaussian process, a random forest and chance."""
    warnings.simplefilter("ignore")
    gathered, rows = Results(results), []
    for seed in range(starts):
        for name, goal in pd.read_csv(data / "pools_index.csv")[["name", "goal"]].to_numpy():
            pool, sign = pd.read_csv(data / "pools" / f"{name}.csv"), 1 if goal == "maximize" else -1
            found = {
                choose.__name__: gathered.measure(
                    f"{choose.__name__} {name} {seed}", replay, choose, pool, sign, seed
                )
                for choose in (at_random, random_forest, gaussian_process, pdlab)
            }
            rows.append({"pool": name, "start": seed} | found)
    shares = pd.DataFrame(rows).set_index(["pool", "start"])
    print(shares.groupby("pool").mean().round(3).to_string())
    by_start = shares.groupby("start").mean()
    summary = {"mean": by_start.mean(), "standard error": by_start.sem()}
    print(pd.DataFrame(summary | {"pdlab over it": by_start["pdlab"].mean() / by_start.mean()}).round(3))


if __name__ == "__main__":
    run_part(__doc__, replays)
