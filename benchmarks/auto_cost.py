"""The time, saved size and error of Auto, beside a peer.

    python benchmarks/auto_cost.py [DATA] [--only small large wide]

small: 300 x 15 beside one default pdll model. large: 43,730 x 9 beside CatBoost. wide: the whole of
``pdlab fit``, on one thread, beside the fit of default ExtraTrees; two of the columns matter.
"""

import re
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd
from common import parser
from sklearn.ensemble import ExtraTreesRegressor
from threadpoolctl import threadpool_limits

from pdl_core import AutoDifferenceRegressor, save_model
from pdl_core.data import DataSpec, load

N_TEST = 2000


def wide(n_columns: int) -> None:
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(200, n_columns)).round(4)).add_prefix("x")
    y = 2 * X["x17"] + X["x600"] ** 2 + rng.normal(0, 0.3, 200)
    start = perf_counter()
    ExtraTreesRegressor(random_state=0).fit(X, y)
    theirs = perf_counter() - start
    with tempfile.TemporaryDirectory() as folder:
        X.assign(y=y).to_csv(f"{folder}/wide.csv", index=False)
        command = [sys.executable, "-c", "from pdl_flows.cli import main; main()", "fit", "wide.csv"]
        command += ["--target", "y", "--out", "wide.pdl", "--workers", "1"]
        start = perf_counter()
        printed = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout
        ours = perf_counter() - start
    named = ", ".join(re.findall(r"\bx\d+\b", printed)[:2])
    times = f"{ours:.1f} s, {ours / theirs:.1f} times ExtraTrees' {theirs:.1f} s"
    print(f"200 x {n_columns:,}: {times}; x17 and x600 matter, and it names {named}")


def beside_peer(data: Path, large: bool, threads: int) -> None:
    if large:
        from catboost import CatBoostRegressor

        dataset = load(DataSpec("dnnr:protein", folder=str(data / "dnnr_base")), Path())
        X, y = dataset.X.to_numpy(), dataset.y
        peer = CatBoostRegressor(verbose=0, thread_count=threads, allow_writing_files=False)
    else:
        import pdll

        dataset = load(DataSpec(str(data / "pmlb/197_cpu_act/197_cpu_act.tsv.gz"), rows=300 + N_TEST), Path())
        X, y = dataset.X.to_numpy()[:, :15], dataset.y
        peer = pdll.PairwiseDifferenceRegressor(ExtraTreesRegressor(n_jobs=threads))
    test, train = np.split(np.random.default_rng(0).permutation(len(y)), [N_TEST if large else -300])
    test = test[: N_TEST if large else 100]
    auto = AutoDifferenceRegressor(n_jobs=threads, random_state=0)
    auto.fit(X[:20], y[:20])  # Loads or compiles the kernels.
    print(f"{len(train):,} rows x {X.shape[1]} features, {len(test):,} queries, {threads} threads")
    for model in (auto, peer):
        start = perf_counter()
        model.fit(X[train], y[train])
        fitted = perf_counter()
        mae = np.abs(model.predict(X[test]) - y[test]).mean()
        times = f"fit {fitted - start:.1f} s, predict {perf_counter() - fitted:.2f} s"
        print(f"{type(model).__name__}: {times}, MAE {mae:.3f}")
    lower, upper = auto.predict_interval(X[test]).T
    with tempfile.TemporaryDirectory() as folder:
        save_model(auto, path := Path(folder) / "model.pdl")
        covered = np.mean((lower <= y[test]) & (y[test] <= upper))
        print(f"Auto's file: {path.stat().st_size / 1e6:.1f} MB; its 90% intervals cover {covered:.1%}")


def main() -> None:
    command = parser(__doc__)
    command.add_argument(
        "--only", nargs="+", choices=["small", "large", "wide"], default=["small", "large", "wide"]
    )
    command.add_argument("--threads", type=int, default=2)
    args = command.parse_args()
    for part in args.only:
        if part == "wide":
            wide(1000)
            wide(5000)
        else:
            beside_peer(args.data, part == "large", args.threads)


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    with threadpool_limits(1):
        main()
