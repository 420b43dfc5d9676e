"""DNNRegressor beside the authors' package, dnnr 0.1.2: test MSE, and seconds to fit and predict.

    OMP_NUM_THREADS=1 python benchmarks/dnnr_peer.py [DATA] [--only NAME ...]

Both get standardised features and the splits of KFold(10, shuffle=True, random_state=0). The package is
slow, so the two large sets use the first fold only. "same k" is ours with the package's k = 3 and k′ = 3d.
"""

import argparse
import random
import sys
import time
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import make_friedman1
from sklearn.model_selection import KFold
from sklearn.preprocessing import StandardScaler

from pdl_core import DNNRegressor

INSTALL = "pip install annoy tqdm && pip install --ignore-requires-python --no-deps dnnr==0.1.2"


def last_is_target(table):
    return table[:, :-1], table[:, -1]


def california(folder):
    """Block totals turned into the usual per-household features; the target in $100,000."""
    table = np.loadtxt(folder / "california/cal_housing.data", delimiter=",")
    longitude, latitude, age, rooms, bedrooms, people, homes, income, value = table.T
    features = [income, age, rooms / homes, bedrooms / homes, people, people / homes, latitude, longitude]
    return np.column_stack(features), value / 1e5


DATASETS = {
    "yacht": lambda folder: last_is_target(np.loadtxt(folder / "yacht/yacht_hydrodynamics.data")),
    "airfoil": lambda folder: last_is_target(np.loadtxt(folder / "airfoil/airfoil_self_noise.dat")),
    "concrete": lambda folder: last_is_target(
        pd.read_excel(folder / "concrete/Concrete_Data.xls", engine="calamine").to_numpy()
    ),
    "friedman1": lambda folder: make_friedman1(10_000, random_state=0),
    "california": california,
}


def measure(model, X, y, train, test):
    scaled = StandardScaler().fit(X[train]).transform(X)
    random.seed(0)  # the package draws from the global generator
    start = time.perf_counter()
    predicted = model.fit(scaled[train], y[train]).predict(scaled[test])
    return np.mean((predicted - y[test]) ** 2), time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"))
    parser.add_argument("--only", nargs="+", choices=DATASETS, default=list(DATASETS))
    arguments = parser.parse_args()
    try:
        from dnnr import DNNR
    except ImportError:
        sys.exit(f"This benchmark needs the authors' package: {INSTALL}")

    ratios = []
    for name in arguments.only:
        X, y = DATASETS[name](arguments.data / "dnnr_base")
        folds = list(islice(KFold(10, shuffle=True, random_state=0).split(X), 10 if len(y) < 5000 else 1))
        makers = {
            "package": lambda: DNNR(clip=True),
            "defaults": lambda: DNNRegressor(random_state=0),
            "same k": lambda d=X.shape[1]: DNNRegressor(3, 3 * d, random_state=0),
        }
        means = {
            who: np.mean([measure(make(), X, y, *fold) for fold in folds], axis=0)
            for who, make in makers.items()
        }
        for who, (mse, seconds) in means.items():
            against = f"MSE x{mse / means['package'][0]:.2f}, {means['package'][1] / seconds:.1f}x as fast"
            print(f"{name:11}{who:9} MSE {mse:<9.4g}{seconds:6.2f} s   {against}", flush=True)
        ratios.append(means["defaults"][0] / means["package"][0])
    print(f"defaults against the package, geometric mean of MSE: x{np.exp(np.mean(np.log(ratios))):.2f}")


if __name__ == "__main__":
    main()
