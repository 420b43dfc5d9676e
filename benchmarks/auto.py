"""How far Auto and ConformalRegressor can be trusted on real tables, and what it costs."""

import re
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd
from common import (
    DATA,
    Gather,
    Results,
    run_part,
    split,
)
from scipy.spatial.distance import cdist
from scipy.stats import gmean
from sklearn.datasets import make_friedman1
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor

import pdl_core
from pdl_core import AutoDifferenceRegressor, DNNRegressor, PairwiseDifferenceRegressor, save_model
from pdl_core.arrays import FloatArray
from pdl_core.data import Dataset, DataSpec, load

Scores = dict[str, float]
N_TEST = 2000


def covered(table: pd.DataFrame, truth: FloatArray) -> float:
    return float(np.mean((table["lower"] <= truth) & (truth <= table["upper"])))


def on_random_split(data: Dataset) -> Scores:
    train, test = split(len(data.y))
    model = AutoDifferenceRegressor(random_state=0).fit(data.X.iloc[train], data.y[train])
    X, y = data.X.iloc[test], data.y[test]
    table = model.predict_table(X, flags=True)
    scores = {"covered": covered(table, y), "flagged": (table["flag"] != "").mean()}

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


def covered_when_shifted(data: Dataset) -> float:
    """Train on up to 200 rows below the top fifth of the number column that ranks most like the target."""
    numbers = data.X.select_dtypes("number").loc[:, lambda table: table.nunique() >= 5]
    if numbers.empty:
        return np.nan
    x = numbers[numbers.corrwith(pd.Series(data.y, numbers.index), method="spearman").abs().idxmax()]
    top = (x > x.quantile(0.8) if (x > x.quantile(0.8)).sum() >= 5 else x >= x.quantile(0.8)).to_numpy()
    train = np.random.default_rng(0).permutation(np.flatnonzero(~top))[:200]
    model = AutoDifferenceRegressor(random_state=0).fit(data.X.iloc[train], data.y[train])
    return covered(model.predict_table(data.X[top]), data.y[top])


def when_wrapped(data: Dataset) -> Scores:
    """Train on up to 150 rows. The text column with the fewest levels then gets a new one."""
    train, test = split(len(data.y))
    X, y, scores = data.X.iloc[test[:500]], data.y[test[:500]], {}
    levels = X.select_dtypes(exclude="number").nunique().nsmallest(1).index
    pairs = PairwiseDifferenceRegressor(ExtraTreesRegressor(5))
    for name, estimator in {
        "Ridge": Ridge(),
        "KNN": KNeighborsRegressor(),
        "DNNR": DNNRegressor(),
        "PDR": pairs,
    }.items():
        model = pdl_core.ConformalRegressor(estimator, 0).fit(data.X.iloc[train[:150]], data.y[train[:150]])
        scores[f"covered, {name}"] = covered(table := model.predict_table(X), y)
        for column in levels:
            new = model.predict_table(X.assign(**{column: "never seen"}), flags=True)
            scores[f"new level flagged, {name}"] = new["flag"].str.contains("never saw").mean()
            widths = [(one["upper"] - one["lower"]).mean() for one in (new, table)]
            scores[f"new level's width over the usual, {name}"] = widths[0] / widths[1]
    return scores


def with_typos(seed: int) -> Scores:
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


def drifting_series(
    data: Path, n_each: int, n_rows: int = 400
) -> Iterator[tuple[str, FloatArray, FloatArray]]:
    """Stretches of the gas turbine's hourly NOx, and series whose level, slope or features drift."""
    years = pd.concat(map(pd.read_csv, sorted(data.glob("dnnr_base/gas_turbine/*.csv")))).drop(columns="CO")
    for start in np.linspace(0, len(years) - n_rows, n_each).astype(int):
        rows = years[start : start + n_rows]
        yield "gas turbine", rows.drop(columns="NOX").to_numpy(), rows["NOX"].to_numpy()
    for seed in range(n_each):
        rng = np.random.default_rng(seed)
        X, walk = rng.normal(size=(n_rows, 4)), rng.normal(0, 0.1, n_rows).cumsum()
        X[:, 1] += walk * (seed % 4 == 3)
        drift = [walk, np.linspace(0, 3, n_rows), walk * X[:, 0], walk / 2][seed % 4]
        yield "generated", X, 2 * X[:, 0] + np.sin(2 * X[:, 1]) + drift + rng.normal(0, 0.3, n_rows)


def on_later_rows(X: FloatArray, y: FloatArray) -> Scores:
    """Fit on the first three quarters."""
    n = len(y) * 3 // 4
    model = AutoDifferenceRegressor(random_state=0).fit(X[:n], y[:n], times=np.arange(n))
    table = model.predict_table(X[n:])
    error = np.abs(table["prediction"] - y[n:]).mean()
    ratio = model.cv_scores_.loc["auto", "mae"] / error
    return {
        "covered": covered(table, y[n:]),
        "reported over true": ratio,
    }


def show(table: pd.DataFrame) -> None:
    print(table.agg(["count", "mean", "min", "max"]).T.round(3).to_string(), end="\n\n", flush=True)


def on_real_tables(data: Path, score: Callable[[Dataset], Any], results: Path | None) -> list[Any]:
    paths, gathered = sorted(data.glob("real/*.csv")), Results(results)
    return [
        gathered.measure(
            f"{score.__name__}/{path.stem}", score, load(DataSpec(str(path), target="target"), Path())
        )
        for path in paths
    ]


def trust(data: Path = DATA, results: Gather = None) -> None:
    """Coverage, flags and differences, on one random split of each real table."""
    show(pd.DataFrame(on_real_tables(data, on_random_split, results)))


def wrapped(data: Path = DATA, results: Gather = None) -> None:
    """Coverage and unseen levels for Ridge, KNN, DNNR and PDR in ConformalRegressor, on each real table."""
    show(pd.DataFrame(on_real_tables(data, when_wrapped, results)).sort_index(axis=1))


def shift(data: Path = DATA, results: Gather = None) -> None:
    """Coverage on the top fifth of each real table's strongest feature."""
    show(pd.DataFrame({"covered, shifted": on_real_tables(data, covered_when_shifted, results)}))


def drift(data: Path = DATA, stretches: int = 12) -> None:
    """With times: the coverage of the next 100 rows after 300, and the reported MAE over theirs."""
    table = pd.DataFrame(
        {"series": name} | on_later_rows(X, y) for name, X, y in drifting_series(data, stretches)
    )
    means = {"covered": "mean", "reported over true": gmean}
    print(table.groupby("series").agg(means).round(3).to_string())


def accuracy(data: Path = DATA, rows: int = 150, results: Gather = None) -> None:
    """The geometric mean of the real tables' MAEs, aiming at the median. It also runs on release 0.2.0."""

    def mae(table: Dataset) -> float:
        (train, test), model = split(len(table.y)), AutoDifferenceRegressor(random_state=0)
        model.set_params(**{"loss": "absolute_error"} if hasattr(model, "loss") else {})
        model.fit(table.X.iloc[train[:rows]], table.y[train[:rows]])
        return float(np.abs(model.predict(table.X.iloc[test[:400]]) - table.y[test[:400]]).mean())

    print(f"{gmean(on_real_tables(data, mae, results)):.5g}")


def predict(rows: int = 100_000) -> None:
    """The whole of pdlab predict, beside pandas and ExtraTrees on one thread. It also runs on release 0.2.0."""
    X, y = make_friedman1(1000 + rows, 10, noise=1, random_state=0)
    table = pd.DataFrame(X.round(4)).add_prefix("x")
    model, peer = AutoDifferenceRegressor(-1, 0), ExtraTreesRegressor(random_state=0)
    for one in (model, peer):
        one.fit(table[:1000], y[:1000]).predict(table[:10])
    with tempfile.TemporaryDirectory() as folder:
        save_model(model, f"{folder}/model.pdl")
        table[1000:].to_csv(f"{folder}/new.csv", index=False)
        start = perf_counter()
        new = pd.read_csv(f"{folder}/new.csv")
        new.assign(prediction=peer.predict(new)).to_csv(f"{folder}/theirs.csv", index=False)
        theirs = perf_counter() - start
        ours = timed_command(folder, "predict model.pdl new.csv --out ours.csv")[0]
    print(f"{rows:,} rows: {ours:.1f} s, {ours / theirs:.1f} times ExtraTrees' {theirs:.1f} s")


def timed_command(folder: str, line: str) -> tuple[float, str]:
    """The seconds that a pdlab command takes, and what it prints."""
    command, start = [sys.executable, "-m", "pdl_flows.cli", *line.split()], perf_counter()
    printed = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout
    return perf_counter() - start, printed


def typos(seeds: int = 20) -> None:
    """The harm of one wild cell, to Auto and to DNNR."""
    show(pd.DataFrame(map(with_typos, range(seeds))))


def wide(n_columns: int = 1000) -> None:
    """The whole of pdlab fit on 200 rows, on one thread, beside the fit of default ExtraTrees."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(200, n_columns)).round(4)).add_prefix("x")
    y = 2 * X["x17"] + X["x600"] ** 2 + rng.normal(0, 0.3, 200)
    start = perf_counter()
    ExtraTreesRegressor(random_state=0).fit(X, y)
    theirs = perf_counter() - start
    with tempfile.TemporaryDirectory() as folder:
        X.assign(y=y).to_csv(f"{folder}/wide.csv", index=False)
        ours, printed = timed_command(folder, "fit wide.csv --target y --out wide.pdl --workers 1")
    named = ", ".join(re.findall(r"\bx\d+\b", printed)[:2])
    times = f"{ours:.1f} s, {ours / theirs:.1f} times ExtraTrees' {theirs:.1f} s"
    print(f"200 x {n_columns:,}: {times}; x17 and x600 matter, and it names {named}")


def large(data: Path = DATA, threads: int = 2) -> None:
    """43,730 x 9, beside CatBoost."""
    from catboost import CatBoostRegressor

    dataset = load(DataSpec("dnnr:protein", folder=str(data / "dnnr_base")), Path())
    X, y = dataset.X.to_numpy(), dataset.y
    peer = CatBoostRegressor(verbose=0, thread_count=threads, allow_writing_files=False)
    test, train = np.split(np.random.default_rng(0).permutation(len(y)), [N_TEST])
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


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)  # Unusual rows are what this feeds it.
    run_part(__doc__, trust, wrapped, shift, drift, accuracy, typos, predict, large, wide)
