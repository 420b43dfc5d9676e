"""Test MAE of the native engine over that of the scikit-learn engine, on real PMLB sets.

    python benchmarks/pair_accuracy.py [DATA] [--learners NAME ...]

Each repeat draws a few training rows and tests on up to 100 others; both engines get the same rows, and
their own random numbers. The interval comes from the spread over repeats. To keep scikit-learn's side to
minutes, ensembles have 10 trees. HistGradientBoosting gets 101 rows, since it is random only above
10,000 pairs.
"""

import numpy as np
from common import Results, learner, parser, read_pmlb
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from pdl_core.arrays import FloatArray
from pdl_core.pairwise import predict_once

# Copies and column subsets of one dataset are listed once.
SETS = """1027_ESL 1029_LEV 1030_ERA 1089_USCrime 1096_FacultySalaries 195_auto_price 197_cpu_act 201_pol
    210_cloud 228_elusage 230_machine_cpu 294_satellite_image 485_analcatdata_vehicle 503_wind
    527_analcatdata_election2000 529_pollen 542_pollution 547_no2 556_analcatdata_apnea2 560_bodyfat
    663_rabe_266 666_rmftsa_ladata 678_visualizing_environmental 690_visualizing_galaxy 695_chatfield_4
    706_sleuth_case1202 712_chscase_geyser1"""
REPEATS = {"DecisionTree": 60, "ExtraTree": 100, "GradientBoosting": 5, "HistGradientBoosting": 3}


def errors(name: str, X: FloatArray, y: FloatArray, repeat: int) -> list[float]:
    """One repeat's MAE for each engine."""
    estimator, n_train = learner(name, 10), 30
    if name == "HistGradientBoosting":
        estimator.max_iter, n_train = 20, min(101, len(X) - 10)
    train, test = np.split(np.random.default_rng(repeat).permutation(len(X))[: n_train + 100], [n_train])
    scaler = StandardScaler().fit(X[train])
    fold = scaler.transform(X[train]), y[train], scaler.transform(X[test])
    passes = [predict_once(estimator, *fold, engine=e, random_state=repeat) for e in ("native", "sklearn")]
    return [float(np.abs(once.per_anchor.mean(axis=1) - y[test]).mean()) for once in passes]


def main() -> None:
    arguments = parser(__doc__, in_pieces=True)
    arguments.add_argument(
        "--repeats", type=int, help="by default 20, more for single trees, fewer for boosting"
    )
    options = arguments.parse_args()
    sets, results = [read_pmlb(options.data, name) for name in SETS.split()], Results(options.results)

    def all_sets(name: str, repeat: int) -> list[list[float]]:
        return [errors(name, X, y, repeat) for X, y in sets]

    for name in options.learners:
        repeats = options.repeats or REPEATS.get(name, 20)
        mae = np.array([results.measure(f"{name}, {r}", all_sets, name, r) for r in range(repeats)])
        native, peer = np.moveaxis(mae, 2, 0)  # each (repeats, sets)
        ratio = np.exp(np.log(native.mean(axis=0) / peer.mean(axis=0)).mean())
        by_repeat = (native / native.mean(axis=0) - peer / peer.mean(axis=0)).mean(axis=1)
        margin = 2 * by_repeat.std(ddof=1) / np.sqrt(repeats)
        print(
            f"{name:21} {ratio:.4f} ± {margin:.4f} (2 standard errors; {len(sets)} sets, {repeats} repeats)"
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
