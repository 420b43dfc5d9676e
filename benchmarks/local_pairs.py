"""Local pairs against all pairs and against plain ExtraTrees, on one thread."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import (
    DATA,
    REAL_PMLB,
    Gather,
    Results,
    Rows,
    learner,
    peak_bytes,
    read_pmlb,
    run_part,
)
from scipy.io import loadmat
from scipy.spatial.distance import cdist
from scipy.stats import gmean, rankdata, wilcoxon
from sklearn.datasets import make_friedman1
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.model_selection import KFold

from pdl_core import PairwiseDifferenceRegressor
from pdl_core.arrays import FloatArray, IntArray
from pdl_core.data import TableEncoder
from pdl_core.pairwise import PAPER_WEIGHTINGS, Evidence, predict_once
from pdl_core.pairwise.engines import Learner
from pdl_core.pairwise.training import PairTrainer
from pdl_core.pairwise.training import Rows as TrainingRows

Fold = tuple[FloatArray, FloatArray, FloatArray, FloatArray]
"""Training X and y, then test X and y."""

PMLB_ROWS = {
    "654_fri_c0_500_10": 250,
    "593_fri_c1_1000_10": 750,
    "581_fri_c3_500_25": 300,
    "612_fri_c1_1000_5": 400,
    "197_cpu_act": 400,
    "201_pol": 300,
}


def encoded(X: pd.DataFrame, y: FloatArray, train: IntArray, test: IntArray) -> Fold:
    encoder = TableEncoder().fit(X.iloc[train])
    rows = encoder.encode(encoder.parse(X, quiet=True))
    return rows[train], y[train], rows[test], y[test]


def real_tables(data: Path, most_rows: float = np.inf) -> Iterator[tuple[str, list[Fold]]]:
    """Five folds of the small tables, and two of those on which all pairs are slow."""
    for path in sorted((data / "real").glob("*.csv")):
        X = pd.read_csv(path)
        X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
        y = X.pop("target").to_numpy(float)
        if len(y) <= most_rows:
            splits = KFold(5 if len(X) <= 300 and X.shape[1] < 100 else 2, shuffle=True, random_state=0)
            yield path.stem, [encoded(X, y, *rows) for rows in splits.split(X)]


def low_noise_tables(data: Path) -> Iterator[tuple[str, list[Fold]]]:
    """One draw of training rows, and up to 600 others to test on; four folds of the small yacht."""
    base = data / "dnnr_base"
    tables = {
        "airfoil": (np.loadtxt(base / "airfoil/airfoil_self_noise.dat"), 750),
        "concrete": (pd.read_excel(base / "concrete/Concrete_Data.xls", engine="calamine").to_numpy(), 600),
        "sarcos": (loadmat(base / "sarcos/sarcos_inv_test.mat")["sarcos_inv_test"][:, :22], 400),
    }
    for name, n_train in PMLB_ROWS.items():
        tables[name] = pd.read_csv(data / "pmlb" / name / f"{name}.tsv.gz", sep="\t").to_numpy(float), n_train
    for name, (table, n_train) in tables.items():
        rows = np.split(np.random.default_rng(0).permutation(len(table))[: n_train + 600], [n_train])
        yield name, [encoded(pd.DataFrame(table[:, :-1]), table[:, -1], *rows)]
    yacht = np.loadtxt(base / "yacht/yacht_hydrodynamics.data")
    splits = KFold(4, shuffle=True, random_state=0).split(yacht)
    yield "yacht", [encoded(pd.DataFrame(yacht[:, :-1]), yacht[:, -1], *rows) for rows in splits]


def unseen_tables(data: Path) -> Iterator[tuple[str, list[Fold]]]:
    """The real PMLB sets that had no part in the design: two folds of at most 300 rows."""
    for name in REAL_PMLB.split():
        if name not in PMLB_ROWS:
            X, y = (part[:300] for part in read_pmlb(data, name))
            yield name, [encoded(pd.DataFrame(X), y, *rows) for rows in KFold(2).split(X)]


def local(X: FloatArray, y: FloatArray, Q: FloatArray, name: str = "ExtraTrees") -> FloatArray:
    return PairwiseDifferenceRegressor(learner(name), pairs="local", random_state=0).fit(X, y).predict(Q)


def all_pairs(X: FloatArray, y: FloatArray, Q: FloatArray, name: str = "ExtraTrees") -> FloatArray:
    return predict_once(learner(name), X, y, Q, random_state=0).per_anchor.mean(axis=1)


def plain(X: FloatArray, y: FloatArray, Q: FloatArray) -> FloatArray:
    return ExtraTreesRegressor(random_state=0).fit(X, y).predict(Q)


def mae(method: Callable[..., FloatArray], folds: list[Fold], *options: str) -> float:
    return float(np.mean([np.abs(method(X, y, Q, *options) - truth).mean() for X, y, Q, truth in folds]))


def timed(method: Callable[..., FloatArray], fold: Fold, repeats: int = 1) -> tuple[float, float]:
    """The fewest seconds to fit and predict, without compilation, and the MAE."""
    method(fold[0][:30], fold[1][:30], fold[2][:2])
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        error = mae(method, [fold])
        seconds.append(time.perf_counter() - start)
    return min(seconds), error


def first_rows(rows: Rows, n_train: int) -> Fold:
    (X, y), test = rows, slice(n_train, n_train + n_train // 4)
    return X[:n_train], y[:n_train], X[test], y[test]


def show(title: str, ratios: Any) -> None:
    ratios = pd.Series(ratios)
    print(
        f"{title}: {gmean(ratios):.3f}, lower on {(ratios < 1).sum()} of {len(ratios)}, "
        f"at worst {ratios.max():.2f} ({ratios.idxmax()}), Wilcoxon p {wilcoxon(np.log(ratios)).pvalue:.2g}"
    )


def accuracy(data: Path = DATA, results: Gather = None) -> None:
    """Test MAE over that of all pairs, on the real tables, ten low-noise sets and 25 unseen ones (15 minutes)."""
    gathered = Results(results)
    kinds = {"real": real_tables(data), "low noise": low_noise_tables(data), "unseen": unseen_tables(data)}
    for title, tables in kinds.items():
        ours, forest = {}, {}
        for name, folds in tables:
            baseline = gathered.measure(f"all pairs, ExtraTrees, {name}", mae, all_pairs, folds)
            ours[name] = mae(local, folds) / baseline
            forest[name] = gathered.measure(f"plain, {name}", mae, plain, folds) / baseline
        show(f"{title}, local pairs", ours)
        show(f"{title}, plain ExtraTrees", forest)


def learners(data: Path = DATA, results: Gather = None) -> None:
    """The same against each learner's own all-pairs model, on the real tables of at most 150 rows."""
    gathered = Results(results)
    tables = dict(real_tables(data, 150))
    for model in (
        "RandomForest",
        "Bagging",
        "DecisionTree",
        "GradientBoosting",
        "HistGradientBoosting",
        "Ridge",
    ):
        ratios = {
            name: mae(local, folds, model)
            / gathered.measure(f"all pairs, {model}, {name}", mae, all_pairs, folds, model)
            for name, folds in tables.items()
        }
        show(model, ratios)


def near_error(evidence: Evidence) -> FloatArray:
    """The inverse of an anchor's error on the left-out rows that it is near, shrunk towards everyone's."""
    is_near = rankdata(cdist(evidence.validation, evidence.anchors), axis=1) <= 16
    errors = np.abs(evidence.residuals) * is_near
    return (is_near.sum(axis=0) + 3) / (errors.sum(axis=0) + 3 * errors[is_near].mean())


TRIED = {name: name for name in PAPER_WEIGHTINGS} | {"near error": near_error}


def weighted_errors(X: FloatArray, y: FloatArray, Q: FloatArray, truth: FloatArray) -> dict[str, float]:
    """What ``validation="cv"`` gives for every weighting, from one set of inner fits."""
    model = PairwiseDifferenceRegressor(pairs="local", random_state=0).fit(X, y)
    errors = {"none": np.abs(model.predict(Q) - truth).mean()}
    training = PairTrainer(Learner.choose(None, "auto", X), True, "auto", 0)
    inner = training.cross_fit(TrainingRows.of(X, y, None, None))
    for name, weighting in TRIED.items():
        model.anchor_weights_ = inner.weights(weighting, {}, np.arange(len(X)))
        errors[name] = np.abs(model.predict(Q) - truth).mean()
    errors["Adaptive"] = np.abs(model.learn_anchor_weights(method="Adaptive").predict(Q) - truth).mean()
    return errors


def weightings(data: Path = DATA) -> None:
    """Test MAE with cross-fitted anchor weights, and with Adaptive, over that without, on those small tables."""
    errors = {
        name: pd.DataFrame([weighted_errors(*fold) for fold in folds]).mean()
        for name, folds in real_tables(data, 150)
    }
    table = pd.DataFrame(errors).T
    for name in (*TRIED, "Adaptive"):
        show(name, table[name] / table["none"])


def speed(data: Path = DATA) -> None:
    """Seconds against all pairs at 750 rows."""
    fold = first_rows(read_pmlb(data, "593_fri_c1_1000_10"), 750)
    (ours, _), (theirs, _) = timed(local, fold, 3), timed(all_pairs, fold)
    print(f"750 x 10: {ours:.2f} s, all pairs {theirs:.1f} s: {theirs / ours:.0f} times faster")


def growth(data: Path = DATA) -> None:
    """Seconds and MAE against plain ExtraTrees at 2,000 and 20,000 rows, and on 200 x 5,000."""
    protein = pd.read_csv(data / "dnnr_base/protein/CASP.csv").sample(frac=1, random_state=0)
    y = protein.pop("RMSD").to_numpy()
    wide = np.random.default_rng(0).normal(size=(250, 5000))
    folds = {"200 x 5,000": first_rows((wide, 2 * wide[:, 7] + wide[:, 70] ** 2), 200)}
    for name, rows in (
        ("protein", (protein.to_numpy(), y)),
        ("Friedman-1", make_friedman1(25_000, noise=1, random_state=0)),
    ):
        folds |= {f"{name}, {n:,} rows": first_rows(rows, n) for n in (2000, 20_000)}
    for name, fold in folds.items():
        (ours, error), (theirs, their_error) = timed(local, fold), timed(plain, fold)
        print(
            f"{name}: {ours:.2f} s, x{ours / theirs:.2f} plain ExtraTrees' time, x{error / their_error:.3f} its MAE"
        )


def memory() -> None:
    """The peak of a process that fits 100,000 x 10."""
    seconds, _ = timed(local, first_rows(make_friedman1(125_000, noise=1, random_state=0), 100_000))
    print(f"100,000 x 10: {seconds:.0f} s, {peak_bytes() / 1e9:.2f} GB at the peak")


if __name__ == "__main__":
    run_part(__doc__, accuracy, learners, weightings, speed, growth, memory)
