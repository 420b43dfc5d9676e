"""The time, saved size and error of Auto, beside one default pdll model or CatBoost."""

import tempfile
from pathlib import Path
from time import perf_counter

import numpy as np
from common import parser
from sklearn.ensemble import ExtraTreesRegressor
from threadpoolctl import threadpool_limits

from pdl_core import AutoDifferenceRegressor, save_model
from pdl_core.data import DataSpec, load

N_TEST = 2000


def main() -> None:
    command = parser(__doc__)
    command.add_argument(
        "--large", action="store_true", help="43,730 x 9 beside CatBoost, not 300 x 15 beside pdll"
    )
    command.add_argument("--threads", type=int, default=2)
    args = command.parse_args()
    if args.large:
        from catboost import CatBoostRegressor

        dataset = load(DataSpec("dnnr:protein", folder=str(args.data / "dnnr_base")), Path())
        X, y = dataset.X.to_numpy(), dataset.y
        peer = CatBoostRegressor(verbose=0, thread_count=args.threads, allow_writing_files=False)
    else:
        import pdll

        dataset = load(
            DataSpec(str(args.data / "pmlb/197_cpu_act/197_cpu_act.tsv.gz"), rows=300 + N_TEST), Path()
        )
        X, y = dataset.X.to_numpy()[:, :15], dataset.y
        peer = pdll.PairwiseDifferenceRegressor(ExtraTreesRegressor(n_jobs=args.threads))
    test, train = np.split(np.random.default_rng(0).permutation(len(y)), [N_TEST if args.large else -300])
    test = test[: N_TEST if args.large else 100]
    auto = AutoDifferenceRegressor(n_jobs=args.threads, random_state=0)
    auto.fit(X[:20], y[:20])  # Loads or compiles the kernels.
    print(f"{len(train):,} rows x {X.shape[1]} features, {len(test):,} queries, {args.threads} threads")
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


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
