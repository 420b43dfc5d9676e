"""The Adaptive weighting: fitting its coefficients, its errors beside the paper's ten, and its cost."""

import time
import warnings
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from common import DATA, LEARNERS, REAL_PMLB, Gather, Results, learner, peak_bytes, read_pmlb, run_part
from scipy.optimize import minimize
from scipy.special import softmax
from scipy.stats import wilcoxon
from sklearn.datasets import make_friedman1

from pdl_core import PairwiseDifferenceRegressor
from pdl_core.arrays import FloatArray
from pdl_core.data import InputNotice, TableEncoder
from pdl_core.pairwise import PAPER_WEIGHTINGS, Evidence, learn_weights, predict_once
from pdl_core.pairwise.weights.adaptive import COEFFICIENTS, AdaptiveWeights
from pdl_core.stats.intervals import bootstrap_interval
from pdl_core.stats.paired import holm

SIZES = (50, 100, 200, 400)
GENERATED_SIZES = (50, 100, 200, 50, 100, 200, 100, 400) * 7
GENERATED_WEIGHT = 0.3  # beside a real table's 1
POWER = 4  # of the error ratios whose mean is minimised, so that a loss counts for more than a gain
Fold = tuple[FloatArray, FloatArray, FloatArray, FloatArray]
"""Training X and y, then test X and y."""


def generated_table(seed: int) -> tuple[pd.DataFrame, FloatArray]:
    """500 rows of normal, skewed, whole and binary columns. From seed 40 on, the target is made of steps."""
    rng = np.random.default_rng(seed)
    n, d = 500, rng.integers(2, 16)
    Z = rng.normal(size=(n, d))
    Z += rng.uniform(0, 1.5) * rng.normal(size=(n, 2)) @ rng.normal(size=(2, d)) * (rng.random() < 0.6)
    Z, kinds = Z / Z.std(axis=0), rng.choice(4, d, p=[0.5, 0.2, 0.15, 0.15])
    Z, y = np.where(kinds == 2, Z.round(), np.where(kinds == 3, Z > 0.3, Z)), np.zeros(n)
    shapes = [np.positive, np.positive, np.tanh, np.abs, lambda z: np.sin(2 * z), lambda z: 1.0 * (z > 0.5)]
    for _ in range(rng.integers(2, 8)):
        columns = rng.choice(d, rng.choice([1, 1, 2]), replace=False)
        term = np.prod([shapes[rng.integers(6)](Z[:, column]) for column in columns], axis=0)
        y += rng.normal() * term / (term.std() or 1)
    if seed >= 40:
        y = np.zeros(n)
        for _ in range(rng.integers(1, 5)):
            columns = rng.choice(d, rng.choice([1, 2]), replace=False)
            region = (Z[:, columns] > rng.uniform(-0.8, 0.6)).all(axis=1)
            y += rng.normal() * region * (1 + rng.choice([0, 0.3]) * Z[:, rng.integers(d)])
    y = y / y.std() + np.exp(rng.uniform(np.log(0.05), np.log(1.2))) * rng.standard_t(6, n)
    y = np.exp(0.7 * y / y.std()) if rng.random() < 0.3 else y
    return pd.DataFrame(np.where(kinds == 1, np.exp(Z), Z)).add_prefix("x"), y


def folds(name: str, X: pd.DataFrame, y: FloatArray, n: int, most: int = 4) -> Iterator[tuple[str, Fold]]:
    """Draws of ``n`` training rows and 20 to 100 test rows, until 150 are tested. Costly ones are left out."""
    order = np.random.default_rng([zlib.crc32(name.encode()), n]).permutation(len(y))
    if (n_test := min(len(y) - n, 100)) < 20:
        return
    step = n_test if len(y) < 2 * (n + n_test) else n + n_test
    for draw in range(min(-(-150 // n_test), most if n < 400 else 1)):
        test, train, _ = np.split(np.roll(order, -draw * step), [n_test, n_test + n])
        encoder = TableEncoder().fit(X.iloc[train])
        rows, target = encoder.encode(encoder.parse(X, quiet=True)), (y - y[train].mean()) / y[train].std()
        if (draw + 1) * n * n * rows.shape[1] <= 4e6:
            yield f"{name}-{n}-{draw}", (rows[train], target[train], rows[test], target[test])


def design_folds(data: Path) -> Iterator[tuple[str, Fold]]:
    for path, n in product(sorted((data / "real").glob("*.csv")), SIZES):
        X = pd.read_csv(path)
        X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
        yield from folds(path.stem, X.drop(columns="target"), X["target"].to_numpy(float), n)
    for seed, n in enumerate(GENERATED_SIZES):
        yield from folds(f"gen{seed}", *generated_table(seed), n, most=1)


def per_anchor(name: str, X: FloatArray, y: FloatArray, queries: FloatArray) -> FloatArray:
    """With the learner's defaults, but 30 trees in the two large forests."""
    estimator = learner(name, 30 if name in ("ExtraTrees", "RandomForest") else None)
    return predict_once(estimator, X, y, queries, random_state=0).per_anchor


@dataclass
class Case:
    """One fold, with all seven learners."""

    table: str
    n_rows: int
    truth: FloatArray  # (n_queries,)
    predictions: FloatArray  # (7, n_queries, n_anchors)
    signs: FloatArray  # (7, n_queries, n_anchors, n_signs)
    smooth: FloatArray  # (n_queries,): the Gaussian process's own prediction

    @classmethod
    def of(cls, key: str, fold: Fold, cache: Path) -> "Case":
        (X, y, queries, truth), path = fold, cache / f"{key}.npz"
        if not path.exists():
            np.savez(path, P=np.float32([per_anchor(name, X, y, queries) for name in LEARNERS]))
        predictions, weights = np.load(path)["P"], AdaptiveWeights.fit(Evidence.of(X, y))
        signs = np.float32([weights.signs(queries, each) for each in predictions])
        smooth = weights.smooth_prediction(queries)[0].ravel()
        return cls(key.split("-")[0], len(y), truth, predictions, signs, smooth)

    def weighted(self, coefficients: FloatArray) -> tuple[FloatArray, FloatArray]:
        weights = softmax(self.signs @ np.float32(coefficients), axis=-1)
        return weights, (weights * self.predictions).sum(axis=-1)

    def loss(self, coefficients: FloatArray) -> FloatArray:
        """A power of the learners' mean MAE ratio, followed by its gradient."""
        weights, predicted = self.weighted(coefficients)
        unweighted = np.abs(self.predictions.mean(axis=-1) - self.truth).mean(axis=1, keepdims=True)
        errors = (predicted - self.truth) / unweighted
        slopes = np.float32(np.sign(errors) / unweighted / errors.size)[..., None]
        by_logit = slopes * weights * (self.predictions - predicted[..., None])
        ratio, gradient = np.abs(errors).mean(), by_logit.ravel() @ self.signs.reshape(by_logit.size, -1)
        return np.r_[ratio**POWER, POWER * ratio ** (POWER - 1) * gradient]


def best_coefficients(cases: list[Case], without: str = "") -> FloatArray:
    tables = pd.Series([case.table for case in cases])
    shares = np.where(tables.str.startswith("gen"), GENERATED_WEIGHT, 1) / tables.map(tables.value_counts())

    def loss(coefficients: FloatArray) -> tuple[float, FloatArray]:
        total = 100 * np.average([case.loss(coefficients) for case in cases], axis=0, weights=shares)
        return total[0], total[1:]

    bounds = [(0, 0) if name == without else (-20, 20) for name in COEFFICIENTS]
    return minimize(loss, -np.ones(len(bounds)), jac=True, bounds=bounds, options={"ftol": 1e-4}).x


def scores(predicted: FloatArray, truth: FloatArray) -> dict[str, float]:
    return {"mae": np.abs(predicted - truth).mean(), "mse": np.square(predicted - truth).mean()}


def summarise(rows: list[dict[str, object]]) -> None:
    """Errors over those of pdr-full: geometric means over learners and sizes, and then over tables."""
    means = pd.DataFrame(rows).groupby(["method", "table", "rows", "learner"], sort=False).mean()
    logs = np.log(means).sub(np.log(means.loc["pdr-full"])).drop("pdr-full", level="method")
    mae, mse = (logs[name].groupby(["table", "method"]).mean().unstack() for name in ("mae", "mse"))
    intervals = [bootstrap_interval(mae[method].to_numpy(), np.mean, 0.05) for method in mae]
    table = pd.DataFrame(np.exp(intervals), mae.columns, ["MAE", "low", "high"])
    table = table.assign(RMSE=np.exp(mse.mean() / 2), worst=np.exp(mae.max()), wins=(mae < 0).sum())
    table["p_holm"] = [f"{p:.1g}" for p in holm(wilcoxon(mae).pvalue)]
    print(f"\n{len(mae)} tables\n{table.sort_values('MAE').round(3).to_string()}")
    for name in ("learner", "rows", "table"):
        each = logs["mae"].xs("pdr-Adaptive-full", level="method").groupby(list({"table", name})).mean()
        print(np.exp(each.groupby(name).mean()).round(3).to_dict())


def fit(data: Path = DATA, cache: Path = Path("/tmp/pdlab-adaptive")) -> None:
    """The coefficients, and the errors on tables that they were not fitted to (10 minutes, then 2)."""
    cache.mkdir(exist_ok=True)
    cases, rows = [Case.of(key, fold, cache) for key, fold in design_folds(data)], []
    print(dict(zip(COEFFICIENTS, best_coefficients(cases).round(1).tolist(), strict=True)))
    tables = sorted({case.table for case in cases})
    for held in (tables[start::3] for start in range(3)):
        others = [case for case in cases if case.table not in held]
        fitted = {f"without {name}": best_coefficients(others, name) for name in COEFFICIENTS}
        fitted["pdr-Adaptive-full"] = best_coefficients(others)
        for case in (case for case in cases if case.table in held):
            plain = case.predictions.mean(axis=-1)
            methods = {name: case.weighted(coefficients)[1] for name, coefficients in fitted.items()}
            methods |= {"pdr-full": plain, "process alone": [case.smooth] * len(plain)}
            methods["mean of the two"] = (plain + case.smooth) / 2
            rows += [
                {"method": method, "table": case.table, "rows": case.n_rows, "learner": name}
                | scores(predicted, case.truth)
                for method, by_learner in methods.items()
                for name, predicted in zip(LEARNERS, by_learner, strict=True)
            ]
    for generated in (False, True):
        summarise([row for row in rows if row["table"].startswith("gen") == generated])


def all_methods(name: str, fold: Fold) -> dict[str, dict[str, float]]:
    """The paper's protocol holds out 30% of the training rows; the ``-full`` methods train on all."""
    X, y, queries, truth = fold
    n = round(0.7 * len(y))
    test, held = np.split(per_anchor(name, X[:n], y[:n], np.vstack([queries, X[n:]])), [len(truth)])
    predicted = {
        f"pdr-{weighting}": test @ learn_weights(weighting, held, y[n:], X[:n], random_state=0)
        for weighting in PAPER_WEIGHTINGS
    }
    for suffix, votes in (("", test), ("-full", per_anchor(name, X, y, queries))):
        weights = AdaptiveWeights.fit(Evidence.of(X[: votes.shape[1]], y[: votes.shape[1]]))
        predicted[f"pdr{suffix}"] = votes.mean(axis=1)
        predicted[f"pdr-Adaptive{suffix}"] = (weights(queries, votes) * votes).sum(axis=1)
    return {method: scores(values, truth) for method, values in predicted.items()}


def compare(data: Path = DATA, results: Gather = None) -> None:
    """Adaptive and the paper's ten, on the real PMLB sets, which had no part in the design (8 minutes)."""
    gathered, rows = Results(results), []
    for n, table in product(SIZES, REAL_PMLB.split()):
        X, y = read_pmlb(data, table)
        for (key, fold), name in product(folds(table, pd.DataFrame(X).add_prefix("x"), y, n), LEARNERS):
            for method, errors in gathered.measure(f"{key} {name}", all_methods, name, fold).items():
                rows.append({"method": method, "table": table, "rows": n, "learner": name} | errors)
    summarise(rows)


def local(data: Path = DATA) -> None:
    """Adaptive on the votes of local pairs, over local pairs alone: the real tables, then larger ones."""

    def log_ratio(X: FloatArray, y: FloatArray, queries: FloatArray, truth: FloatArray) -> float:
        model = PairwiseDifferenceRegressor(learner("ExtraTrees", 40), pairs="local", random_state=0)
        before = np.abs(model.fit(X, y).predict(queries) - truth).mean()
        after = np.abs(model.learn_anchor_weights(method="Adaptive").predict(queries) - truth).mean()
        return np.log(after / before)

    real = {key: log_ratio(*fold) for key, fold in design_folds(data) if not key.startswith("gen")}
    logs = pd.Series(real).groupby(lambda key: key.split("-")[0]).mean()
    print(
        f"{np.exp(logs.mean()):.3f}, lower on {(logs < 0).sum()} of {len(logs)}, at worst {np.exp(logs.max()):.3f}"
    )
    protein = pd.read_csv(data / "dnnr_base/protein/CASP.csv").sample(frac=1, random_state=0)
    y, X = protein.pop("RMSD").to_numpy(), protein.to_numpy()
    for n in (1000, 10_000):
        print(f"protein, {n:,} rows: {np.exp(log_ratio(X[:n], y[:n], X[-2000:], y[-2000:])):.3f}")


def cost(queries: int = 100_000) -> None:
    """CPU time added to a default ExtraTrees fold of Friedman-1, and the memory for many queries."""
    X, y = make_friedman1(500, noise=1, random_state=0)
    for n in (SIZES[0], *SIZES):  # The first pass loads the compiled code.
        test = X[n : n + n // 4]
        start = time.process_time()
        votes = predict_once(learner("ExtraTrees"), X[:n], y[:n], test).per_anchor
        middle = time.process_time()
        AdaptiveWeights.fit(Evidence.of(X[:n], y[:n]))(test, votes)
        print(
            f"{n} rows: {middle - start:.2f} s, plus {(time.process_time() - middle) / (middle - start):.1%}"
        )
    model = PairwiseDifferenceRegressor(learner("ExtraTree"), "Adaptive").fit(X[:400], y[:400])
    before = peak_bytes()
    model.predict(np.random.default_rng(0).uniform(size=(queries, 10)))
    print(f"{queries:,} queries of 400 anchors raise the peak by {(peak_bytes() - before) / 1e6:.0f} MB")


if __name__ == "__main__":
    warnings.simplefilter("ignore", InputNotice)
    run_part(__doc__, fit, compare, local, cost)
