"""DNNR beside its authors' package, KNN and ridge; and the pictures of its page."""

import random
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import (
    DATA,
    Rows,
    peak_bytes,
    run_part,
)
from matplotlib.figure import Figure
from sklearn.datasets import make_friedman1
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pdl_core import DNNRegressor
from pdl_core.arrays import FloatArray, IntArray
from pdl_core.data import DataSpec, load

IMAGES = Path(__file__).resolve().parents[1] / "docs" / "images"
INSTALL = "pip install annoy tqdm && pip install --ignore-requires-python --no-deps dnnr==0.1.2"
PEER_DATASETS = ("yacht", "airfoil", "concrete", "friedman1", "california")
SIZES = ("100000x4", "100000x9")
SMALL_MODELS = {
    "DNNR": DNNRegressor(random_state=0),
    "KNN": make_pipeline(StandardScaler(), KNeighborsRegressor()),
    "ridge": make_pipeline(StandardScaler(), RidgeCV(np.logspace(-3, 3, 13))),
}
LARGE_MODELS = {
    "KNN": KNeighborsRegressor(),
    "order 1": DNNRegressor(random_state=0),
    "order 2": DNNRegressor(order=2, random_state=0),
}


def read(data: Path, name: str) -> Rows:
    if name == "friedman1":
        return make_friedman1(10_000, random_state=0)
    dataset = load(DataSpec(f"dnnr:{name}", folder=str(data / "dnnr_base")), Path())
    return dataset.X.to_numpy(), dataset.y


def error_and_seconds(
    model: Any, X: FloatArray, y: FloatArray, train: IntArray, test: IntArray
) -> tuple[float, float]:
    scaled = StandardScaler().fit(X[train]).transform(X)
    random.seed(0)  # the package draws from the global generator
    start = time.perf_counter()
    predicted = model.fit(scaled[train], y[train]).predict(scaled[test])
    return np.mean((predicted - y[test]) ** 2), time.perf_counter() - start


def peer(data: Path = DATA) -> None:
    """Beside dnnr 0.1.2, on standardised features and ten folds; the two large sets use only the first.

    "same k" is ours with the package's k = 3 and k′ = 3d.
    """
    try:
        from dnnr import DNNR
    except ImportError:
        sys.exit(f"This benchmark needs the authors' package: {INSTALL}")

    ratios = []
    for name in PEER_DATASETS:
        X, y = read(data, name)
        folds = list(islice(KFold(10, shuffle=True, random_state=0).split(X), 10 if len(y) < 5000 else 1))
        makers = {
            "package": lambda: DNNR(clip=True),
            "defaults": lambda: DNNRegressor(random_state=0),
            "same k": lambda d=X.shape[1]: DNNRegressor(3, 3 * d, random_state=0),
        }
        means = {
            who: np.mean([error_and_seconds(make(), X, y, *fold) for fold in folds], axis=0)
            for who, make in makers.items()
        }
        for who, (mse, seconds) in means.items():
            against = f"MSE x{mse / means['package'][0]:.2f}, {means['package'][1] / seconds:.1f}x as fast"
            print(f"{name:11}{who:9} MSE {mse:<9.4g}{seconds:6.2f} s   {against}", flush=True)
        if name != "friedman1":
            ratios.append(means["defaults"][0] / means["package"][0])
    print(f"real tables, geometric mean of MSE over the package's: x{np.exp(np.mean(np.log(ratios))):.2f}")


def tables(data: Path = DATA) -> None:
    """The PMLB sets of at most 1,000 rows against KNN and ridge, on three of five folds."""
    rows = {}
    for path in sorted(data.glob("pmlb/*/*.tsv.gz")):
        X = pd.read_csv(path, sep="\t")
        y = X.pop("target")
        if len(y) > 1000:
            continue
        folds = list(KFold(5, shuffle=True, random_state=1).split(X))[:3]
        row = rows[path.parent.name] = {}
        for name, model in SMALL_MODELS.items():
            start = time.process_time()
            row[name] = -cross_val_score(model, X, y, cv=folds, scoring="neg_mean_squared_error").mean()
            row[f"{name} seconds"] = (time.process_time() - start) / len(folds)
    table = pd.DataFrame(rows).T
    for family, part in table.groupby(np.where(table.index.str.contains("fri_c"), "fri_c", "other")):
        for rival in ("KNN", "ridge"):
            ratio = part["DNNR"] / part[rival]
            print(
                f"{family}, MSE against {rival}: x{np.exp(np.log(ratio).mean()):.2f} in the geometric mean, lower "
                f"on {(ratio < 1).sum()} of {len(ratio)}, at worst x{ratio.max():.2f} ({ratio.idxmax()})"
            )
    seconds = table["DNNR seconds"]
    print(f"CPU seconds a fold: median {seconds.median():.2f}, most {seconds.max():.2f}")


def near_duplicates() -> None:
    """Three more copies of each of 300 rows of Friedman-1, with jitter 1e-3 and fresh noise."""
    queries, truth = make_friedman1(2000, random_state=99)
    ratios = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X, clean = make_friedman1(300, random_state=seed)
        X = np.vstack([X, np.tile(X, (3, 1)) + 1e-3 * rng.normal(size=(900, 10))])
        y = np.tile(clean, 4) + rng.normal(size=1200)
        errors = [SMALL_MODELS["DNNR"].fit(X[:n], y[:n]).predict(queries) - truth for n in (300, 1200)]
        ratios.append(np.mean(errors[1] ** 2) / np.mean(errors[0] ** 2))
    print(f"MSE with near-duplicates over MSE without, ten seeds: x{min(ratios):.2f} to x{max(ratios):.2f}")


def at_size(name: str, n: int, d: int) -> tuple[float, float, float]:
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (n, d))
    y = (np.sin(2 * X) + X * np.roll(X, 1, axis=1) / 2).sum(axis=1) + 0.01 * rng.normal(size=n)
    cut = 3 * n // 4
    start = time.perf_counter()
    predicted = LARGE_MODELS[name].fit(X[:cut], y[:cut]).predict(X[cut:])
    seconds = time.perf_counter() - start
    return seconds, peak_bytes() / 1e6, r2_score(y[cut:], predicted)


def sizes() -> None:
    """Seconds and peak memory beside KNN, each in a fresh process. Every feature matters, the slowest case."""
    for size in SIZES:
        times = {}
        for name in LARGE_MODELS:
            with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
                times[name], megabytes, r2 = pool.submit(at_size, name, *map(int, size.split("x"))).result()
            ratio = times[name] / times["KNN"]
            print(
                f"{size:10}{name:8}{times[name]:6.2f} s ({ratio:.0f}x KNN) {megabytes:5.0f} MB  R² {r2:.5f}"
            )


def failure() -> Figure:
    X, y = make_friedman1(700, n_features=7, noise=0.3, random_state=0)
    X = pd.DataFrame(X).add_prefix("x")
    explanation = DNNRegressor(random_state=0).fit(X[:500], y[:500]).explain(X[500:])
    worst = np.abs(explanation.predictions - y[500:]).argmax()
    return explanation.plot(worst, y_true=y[500:][worst])


def bounds() -> Figure:
    X = np.random.default_rng(0).uniform(-1, 1, (20_200, 2))
    y = np.sin(X).sum(axis=1) / np.sqrt(2)  # so ϑ = 1
    model = DNNRegressor(5, 10, scaling=None, ridge=0, clip=False, derivative_weights="distance")
    return model.fit(X[:-200], y[:-200]).error_bounds(X[-200:], theta=1).plot(y[-200:])


def pictures() -> None:
    """Draw the two pictures into docs/images."""
    failure().savefig(IMAGES / "dnnr-failure.png", dpi=90)
    bounds().savefig(IMAGES / "dnnr-bounds.png", dpi=90)


if __name__ == "__main__":
    run_part(__doc__, peer, tables, near_duplicates, sizes, pictures)
