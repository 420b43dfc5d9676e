"""DNNRegressor beside the authors' package, dnnr 0.1.2: test MSE, and seconds to fit and predict.

    OMP_NUM_THREADS=1 python benchmarks/dnnr_peer.py [DATA] [--only NAME ...]

Both get standardised features and the splits of KFold(10, shuffle=True, random_state=0). The package is
slow, so the two large sets use the first fold only. "same k" is ours with the package's k = 3 and k′ = 3d.
"""

import random
import sys
import time
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from common import Rows, parser
from sklearn.datasets import make_friedman1
from sklearn.model_selection import KFold
from sklearn.preprocessing import StandardScaler

from pdl_core import DNNRegressor
from pdl_core.arrays import FloatArray, IntArray
from pdl_core.data import DataSpec, load

INSTALL = "pip install annoy tqdm && pip install --ignore-requires-python --no-deps dnnr==0.1.2"


DATASETS = ("yacht", "airfoil", "concrete", "friedman1", "california")


def read(data: Path, name: str) -> Rows:
    if name == "friedman1":
        return make_friedman1(10_000, random_state=0)
    dataset = load(DataSpec(f"dnnr:{name}", folder=str(data / "dnnr_base")), Path())
    return dataset.X.to_numpy(), dataset.y


def measure(model: Any, X: FloatArray, y: FloatArray, train: IntArray, test: IntArray) -> tuple[float, float]:
    scaled = StandardScaler().fit(X[train]).transform(X)
    random.seed(0)  # the package draws from the global generator
    start = time.perf_counter()
    predicted = model.fit(scaled[train], y[train]).predict(scaled[test])
    return np.mean((predicted - y[test]) ** 2), time.perf_counter() - start


def main() -> None:
    command = parser(__doc__)
    command.add_argument("--only", nargs="+", choices=DATASETS, default=list(DATASETS))
    arguments = command.parse_args()
    try:
        from dnnr import DNNR
    except ImportError:
        sys.exit(f"This benchmark needs the authors' package: {INSTALL}")

    ratios = []
    for name in arguments.only:
        X, y = read(arguments.data, name)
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
