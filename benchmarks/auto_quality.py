"""Auto on a folder of real tables: its error beside its rivals', and how far it can be trusted.

    python benchmarks/auto_quality.py [DATA] [--only rivals shift typos] [--results FILE]

Each table is split once, at random: 65% of its rows, but at most 400, for training. Auto's own fit also gives
the coverage, the flags and the differences. "shift" tests on the top fifth of the strongest feature instead.
"""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from common import Results, parser
from scipy.spatial.distance import cdist
from sklearn.datasets import make_friedman1
from sklearn.ensemble import ExtraTreesRegressor

from pdl_core import AutoDifferenceRegressor, DNNRegressor, PairwiseDifferenceRegressor
from pdl_core.arrays import FloatArray, IntArray
from pdl_core.data import Dataset, DataSpec, TableEncoder, load

Scores = dict[str, float]
RIVALS = ("pdr-L2", "CatBoost", "ExtraTrees")


def split(n: int) -> list[IntArray]:
    return np.split(np.random.default_rng(0).permutation(n), [min(int(0.65 * n), 400)])


def covered(table: pd.DataFrame, truth: FloatArray) -> float:
    return float(np.mean((table["lower"] <= truth) & (truth <= table["upper"])))


def auto(data: Dataset) -> Scores:
    train, test = split(len(data.y))
    model = AutoDifferenceRegressor(random_state=0).fit(data.X.iloc[train], data.y[train])
    X, y = data.X.iloc[test], data.y[test]
    table = model.predict_table(X, flags=True)
    scores = {"mae": np.abs(table["prediction"] - y).mean(), "covered": covered(table, y)}
    scores["flagged"] = (table["flag"] != "").mean()

    numbers = data.X.select_dtypes("number").iloc[train]
    if main := [name for name in model.feature_effects().index if name in numbers][:1]:
        low, high = numbers[main[0]].agg(["min", "max"])
        far = X.assign(**{main[0]: np.resize([high + 3 * (high - low), low - 3 * (high - low)], len(y))})
        scores["flagged, three ranges out"] = (model.predict_table(far, flags=True)["flag"] != "").mean()

    distances = cdist(*[model.encoder_.transform(X)] * 2) + np.diag(np.full(len(y), np.inf))
    for name, to in (("random", np.roll(np.arange(len(y)), 1)), ("nearest", distances.argmin(axis=1))):
        table = model.predict_difference(X, X.iloc[to])
        scores[f"differences covered, {name}"] = covered(table, y[to] - y)
        scores[f"width, {name}"] = (table["upper"] - table["lower"]).mean()
    scores["width, nearest over random"] = scores.pop("width, nearest") / scores.pop("width, random")
    return scores


def rival(name: str, data: Dataset) -> float:
    if name == "CatBoost":
        from catboost import CatBoostRegressor

        model = CatBoostRegressor(verbose=0, thread_count=1, allow_writing_files=False)
    elif name == "pdr-L2":
        model = PairwiseDifferenceRegressor(weighting="L2", random_state=0)
    else:
        model = ExtraTreesRegressor(random_state=0)
    train, test = split(len(data.y))
    X = TableEncoder().fit(data.X.iloc[train]).transform(data.X)
    return np.abs(model.fit(X[train], data.y[train]).predict(X[test]) - data.y[test]).mean()


def shift(data: Dataset) -> float:
    """Train on up to 200 rows below the top fifth of the number column that ranks most like the target."""
    numbers = data.X.select_dtypes("number").loc[:, lambda table: table.nunique() >= 5]
    if numbers.empty:
        return np.nan
    x = numbers[numbers.corrwith(pd.Series(data.y, numbers.index), method="spearman").abs().idxmax()]
    top = (x > x.quantile(0.8) if (x > x.quantile(0.8)).sum() >= 5 else x >= x.quantile(0.8)).to_numpy()
    train = np.random.default_rng(0).permutation(np.flatnonzero(~top))[:200]
    model = AutoDifferenceRegressor(random_state=0).fit(data.X.iloc[train], data.y[train])
    return covered(model.predict_table(data.X[top]), data.y[top])


def typos(seed: int) -> Scores:
    """The median error on clean rows with one wild cell among 100 rows of Friedman-1, over that without."""
    X, y = make_friedman1(600, 5, noise=0.3, random_state=seed)
    scores = {}
    for kind in (AutoDifferenceRegressor, DNNRegressor):
        errors = {}
        for name, (j, value) in {"none": (5, y[0]), "target": (5, 99999), "feature": (3, 1e9)}.items():
            table = np.column_stack([X, y])[:100]
            table[0, j] = value
            model = kind(random_state=0).fit(table[:, :5], table[:, 5])
            errors[name] = np.median(np.abs(model.predict(X[100:]) - y[100:]))
        scores |= {
            f"{kind.__name__}, {name}": errors[name] / errors["none"] for name in ("target", "feature")
        }
    return scores


def show(table: pd.DataFrame) -> None:
    print(table.agg(["count", "mean", "min", "max"]).T.round(3).to_string(), end="\n\n", flush=True)


def main() -> None:
    command = parser(__doc__)
    command.add_argument("--only", nargs="*", choices=["rivals", "shift", "typos"])
    command.add_argument("--results", type=Path, help="a JSON file that gathers a run made in pieces")
    args = command.parse_args()
    parts = ["rivals", "shift", "typos"] if args.only is None else args.only
    measure = Results(args.results).measure
    paths = sorted((args.data / "real").glob("*.csv"))
    tables = {path.stem: load(DataSpec(str(path), target="target"), Path()) for path in paths}

    ours = pd.DataFrame([measure(f"Auto/{name}", auto, data) for name, data in tables.items()])
    show(ours.drop(columns="mae"))
    for arm in RIVALS if "rivals" in parts else ():
        ratios = ours["mae"] / [measure(f"{arm}/{name}", rival, arm, data) for name, data in tables.items()]
        mean, wins = np.exp(np.log(ratios).mean()), (ratios < 1).sum()
        print(f"MAE over {arm}'s: {mean:.3f} in the geometric mean, lower on {wins} of {len(ratios)}")
    if "shift" in parts:
        coverage = [measure(f"shift/{name}", shift, data) for name, data in tables.items()]
        show(pd.DataFrame({"covered, shifted": coverage}))
    if "typos" in parts:
        show(pd.DataFrame([measure(f"typos/{seed}", typos, seed) for seed in range(5)]))


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)  # Unusual rows are what this feeds it.
    main()
