"""Auto and cross-fitted weights against their rivals: geometric-mean MAE, and the intervals' coverage.

Scores are kept in --cache as they come, so a stopped run goes on where it was.
"""

import json
import time
from collections.abc import Callable
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from auto_sets import sources, splits
from catboost import CatBoostRegressor
from common import parser
from sklearn.model_selection import train_test_split

from pdl_core import AutoDifferenceRegressor
from pdl_core.arrays import FloatArray
from pdl_core.data import TableEncoder, load
from pdl_core.pairwise import cross_fit_once, learn_weights, predict_once

Arm = Callable[[pd.DataFrame, FloatArray, pd.DataFrame], pd.DataFrame]


def auto(X: pd.DataFrame, y: FloatArray, Q: pd.DataFrame) -> pd.DataFrame:
    return AutoDifferenceRegressor(random_state=0).fit(X, y).predict_table(Q)


def encoded(predict: Callable[[FloatArray, FloatArray, FloatArray], FloatArray]) -> Arm:
    def arm(X: pd.DataFrame, y: FloatArray, Q: pd.DataFrame) -> pd.DataFrame:
        encoder = TableEncoder().fit(X)
        return pd.DataFrame({"prediction": predict(encoder.transform(X), y, encoder.transform(Q))})

    return arm


def pdr_l2(X: FloatArray, y: FloatArray, Q: FloatArray) -> FloatArray:
    X, X_val, y, y_val = train_test_split(X, y, test_size=0.3, random_state=11)
    per_anchor = predict_once(None, X, y, np.vstack([X_val, Q]), random_state=0).per_anchor
    return per_anchor[len(y_val) :] @ learn_weights("L2", per_anchor[: len(y_val)], y_val, X)


def catboost(X: FloatArray, y: FloatArray, Q: FloatArray) -> FloatArray:
    return CatBoostRegressor(verbose=0, thread_count=1, allow_writing_files=False).fit(X, y).predict(Q)


ARMS: dict[str, Arm] = {
    "pdr-L2": encoded(pdr_l2),
    "pdr-full": encoded(lambda X, y, Q: predict_once(None, X, y, Q, random_state=0).per_anchor.mean(axis=1)),
    "CatBoost": encoded(catboost),
    "Auto": auto,
    "pdr-L2-cv": encoded(
        lambda X, y, Q: cross_fit_once(None, X, y, Q, {"L2": {}}, random_state=0)["L2"].predictions
    ),
}


def measure(arm: Arm, X: pd.DataFrame, y: FloatArray, Q: pd.DataFrame, truth: FloatArray) -> dict[str, float]:
    table = arm(X, y, Q)
    errors = np.abs(table["prediction"].to_numpy() - truth)
    scores = {"mae": errors.mean(), "mse": (errors**2).mean()}
    if "lower" in table:
        scores["coverage"] = np.mean((table["lower"] <= truth) & (truth <= table["upper"]))
    return scores


def summarise(rows: pd.DataFrame) -> None:
    # Cross-fitting costs five fits. It shares pdr-full's forest, so one split a set tells the two apart.
    paired = rows[rows["split"] == 0].groupby(["dataset", "arm"])["mae"].mean().unstack()
    crossed = np.log(paired["pdr-L2-cv"] / paired["pdr-full"])
    means = rows[rows["arm"] != "pdr-L2-cv"].groupby(["dataset", "arm"]).mean(numeric_only=True)
    mae, rmse = means["mae"].unstack(), means["mse"].unstack() ** 0.5
    coverage = means["coverage"].unstack()["Auto"]
    print(mae.div(mae["pdr-L2"], axis=0).assign(coverage=coverage).round(3).to_string(), end="\n\n")
    is_fri = mae.index.str.contains("fri_c")

    def relative(errors: pd.DataFrame) -> pd.Series:
        return np.exp(np.log(errors.div(errors["pdr-L2"], axis=0)).mean())

    summary = {
        f"MAE, all {len(mae)}": relative(mae),
        f"MAE, {(~is_fri).sum()} without fri_c": relative(mae[~is_fri]),
        "MAE, median ratio": mae.div(mae["pdr-L2"], axis=0).median(),
        "RMSE, all": relative(rmse),
        "Sets where Auto's MAE is lower": mae.gt(mae["Auto"], axis=0).sum(),
    }
    print(pd.DataFrame(summary).T.round(3).to_string())
    print(
        f"\n90% intervals cover {coverage.mean():.1%} on average ({coverage.min():.1%} to {coverage.max():.1%})."
    )
    print(
        f"pdr-L2-cv has {np.exp(crossed.mean()):.3f} ± {crossed.sem():.3f} times pdr-full's MAE "
        f"on the first split, and is lower on {(crossed < 0).sum()} sets."
    )


def main() -> None:
    command = parser(__doc__)
    command.add_argument("--part", choices=["report", "design"], default="report")
    command.add_argument("--splits", type=int, default=5, help="at most this many of each set's splits")
    command.add_argument("--without", nargs="+", default=[], help="datasets to leave out")
    command.add_argument("--cache", type=Path, help="a file of the scores so far")
    command.add_argument("--seconds", type=float, default=np.inf, help="stop after this long, with status 3")
    args = command.parse_args()
    deadline = time.monotonic() + args.seconds
    rows = json.loads(args.cache.read_text()) if args.cache and args.cache.exists() else []
    done = {(row["dataset"], row["split"], row["arm"]) for row in rows}
    specs = sources(args.data, args.part)
    datasets = {name: load(spec, Path()) for name, spec in specs.items() if name not in args.without}
    folds = {name: list(splits(len(dataset.y))) for name, dataset in datasets.items()}
    for split, name, arm in product(range(args.splits), datasets, ARMS):
        if split >= len(folds[name]) or (name, split, arm) in done or (arm == "pdr-L2-cv" and split > 0):
            continue
        if time.monotonic() > deadline:
            raise SystemExit(3)
        (train, test), X, y = folds[name][split], datasets[name].X, datasets[name].y
        scores = measure(ARMS[arm], X.iloc[train], y[train], X.iloc[test], y[test])
        rows.append({"dataset": name, "split": split, "arm": arm, **scores})
        if args.cache:
            args.cache.write_text(json.dumps(rows))
    summarise(
        pd.DataFrame([row for row in rows if row["dataset"] in datasets and row["split"] < args.splits])
    )


if __name__ == "__main__":
    main()
