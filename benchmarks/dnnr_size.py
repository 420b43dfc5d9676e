"""Seconds and peak memory of DNNRegressor on large tables, beside scikit-learn's KNN.

    OMP_NUM_THREADS=1 python benchmarks/dnnr_size.py [ROWSxFEATURES ...]

Every feature matters, which is the slowest case for the search. A quarter of the rows are predicted.
Each line is measured in a fresh process, whose peak includes Python and the libraries.
"""

import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from common import parser, peak_bytes
from sklearn.metrics import r2_score
from sklearn.neighbors import KNeighborsRegressor

from pdl_core import DNNRegressor

MODELS = {
    "KNN": KNeighborsRegressor(),
    "order 1": DNNRegressor(random_state=0),
    "order 2": DNNRegressor(order=2, random_state=0),
}


def measure(name: str, n: int, d: int) -> tuple[float, float, float]:
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (n, d))
    y = (np.sin(2 * X) + X * np.roll(X, 1, axis=1) / 2).sum(axis=1) + 0.01 * rng.normal(size=n)
    cut = 3 * n // 4
    start = time.perf_counter()
    predicted = MODELS[name].fit(X[:cut], y[:cut]).predict(X[cut:])
    seconds = time.perf_counter() - start
    return seconds, peak_bytes() / 1e6, r2_score(y[cut:], predicted)


def main() -> None:
    command = parser(__doc__, data=False)
    command.add_argument("sizes", nargs="*", default=["100000x4", "100000x9", "5000x120"])
    for size in command.parse_args().sizes:
        times = {}
        for name in MODELS:
            with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
                times[name], megabytes, r2 = pool.submit(measure, name, *map(int, size.split("x"))).result()
            ratio = times[name] / times["KNN"]
            print(
                f"{size:10}{name:8}{times[name]:6.2f} s ({ratio:.0f}x KNN) {megabytes:5.0f} MB  R² {r2:.5f}"
            )


if __name__ == "__main__":
    main()
