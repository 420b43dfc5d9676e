"""DNNRegressor's defaults on small tables, against KNN and ridge, and with near-duplicate rows.

    OMP_NUM_THREADS=1 python benchmarks/dnnr_tables.py [DATA]

Uses the PMLB sets of at most 1,000 rows, and the first three folds of KFold(5, shuffle=True, random_state=1).
"""

import time
from pathlib import Path

import numpy as np
import pandas as pd
from common import parser
from sklearn.datasets import make_friedman1
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pdl_core import DNNRegressor

MODELS = {
    "DNNR": DNNRegressor(random_state=0),
    "KNN": make_pipeline(StandardScaler(), KNeighborsRegressor()),
    "ridge": make_pipeline(StandardScaler(), RidgeCV(np.logspace(-3, 3, 13))),
}


def small_tables(folder: Path) -> None:
    rows = {}
    for path in sorted(folder.glob("*/*.tsv.gz")):
        X = pd.read_csv(path, sep="\t")
        y = X.pop("target")
        if len(y) > 1000:
            continue
        folds = list(KFold(5, shuffle=True, random_state=1).split(X))[:3]
        row = rows[path.parent.name] = {}
        for name, model in MODELS.items():
            start = time.process_time()
            row[name] = -cross_val_score(model, X, y, cv=folds, scoring="neg_mean_squared_error").mean()
            row[f"{name} seconds"] = (time.process_time() - start) / len(folds)
    table = pd.DataFrame(rows).T
    for family, part in table.groupby(np.where(table.index.str.contains("fri_c"), "fri_c", "other")):
        for rival in ("KNN", "ridge"):
            ratio = part["DNNR"] / part[rival]
            print(
                f"{family}, MSE against {rival}: x{np.exp(np.log(ratio).mean()):.2f} in the geometric mean, lower "
                f"on {(ratio < 1).sum()} of {len(ratio)}, at worst x{ratio.max():.2f} ({ratio.idxmax()})"
            )
    seconds = table["DNNR seconds"]
    print(f"CPU seconds a fold: median {seconds.median():.2f}, most {seconds.max():.2f}")


def near_duplicates() -> None:
    """Three more copies of each of 300 rows of Friedman-1, with jitter 1e-3 and fresh noise."""
    queries, truth = make_friedman1(2000, random_state=99)
    ratios = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X, clean = make_friedman1(300, random_state=seed)
        X = np.vstack([X, np.tile(X, (3, 1)) + 1e-3 * rng.normal(size=(900, 10))])
        y = np.tile(clean, 4) + rng.normal(size=1200)
        errors = [MODELS["DNNR"].fit(X[:n], y[:n]).predict(queries) - truth for n in (300, 1200)]
        ratios.append(np.mean(errors[1] ** 2) / np.mean(errors[0] ** 2))
    print(f"MSE with near-duplicates over MSE without, ten seeds: x{min(ratios):.2f} to x{max(ratios):.2f}")


if __name__ == "__main__":
    small_tables(parser(__doc__).parse_args().data / "pmlb")
    near_duplicates()
