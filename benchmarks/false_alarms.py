"""How often a new seed or reordered rows raise an alert, and how often one doubled error does."""

from pathlib import Path

import numpy as np
import pandas as pd
import sklearn
from common import DATA, Rows, read_pmlb, run_part
from sklearn.linear_model import Lasso, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import scale
from sklearn.tree import DecisionTreeRegressor, ExtraTreeRegressor

from pdl_core.evaluation.splits import Splitter
from pdl_core.stats import AnalysisSettings
from pdl_tasks.history.regressions import find_regressions
from pdl_tasks.history.summaries import CELL

TABLES = """1027_ESL 1089_USCrime 195_auto_price 210_cloud 230_machine_cpu 547_no2 560_bodyfat 663_rabe_266
    666_rmftsa_ladata"""
MODELS = [
    Ridge(),
    Lasso(),
    KNeighborsRegressor(1),
    KNeighborsRegressor(),
    DecisionTreeRegressor(),
    ExtraTreeRegressor(),
]
N_BASELINES = 5


def one_run(tables: dict[str, Rows], number: int) -> pd.DataFrame:
    """The history's rows of one 5-fold run. Odd runs have a new seed, and even ones reordered rows."""
    np.random.seed(number)
    cells = []
    for name, (X, y) in tables.items():
        order = np.arange(len(y)) if number % 2 else np.random.permutation(len(y))
        splits = [
            Splitter(seed=number if number % 2 else 0).split(len(y), None, 0, fold) for fold in range(5)
        ]
        rows = [(order[split.train], order[split.test]) for split in splits]
        for model in MODELS:
            errors = [
                abs(model.fit(X[train], y[train]).predict(X[test]) - y[test]).mean() for train, test in rows
            ]
            cells.append((name, str(model), "plain", np.mean(errors), np.array(errors), len(y) / 5))
    table = pd.DataFrame(cells, columns=[*CELL, "score", "fold_scores", "n_test"])
    return table.assign(folds=5, splits="", rows="same", target="", nmae=1.0)


def regressions(baseline: pd.DataFrame, run: pd.DataFrame) -> list[tuple[str, str]]:
    cells = pd.concat([baseline.assign(run=1), run.assign(run=2)])
    return [(found.dataset, found.model) for found in find_regressions(cells, AnalysisSettings(), 0, 0.1)]


def measure(data: Path = DATA, runs: int = 100) -> None:
    """Nine real tables x six quick models, compared with each of five baselines."""
    sklearn.set_config(assume_finite=True, skip_parameter_validation=True)
    tables = {name: tuple(map(scale, read_pmlb(data, name))) for name in TABLES.split()}
    results = [one_run(tables, number) for number in range(N_BASELINES + runs)]
    baselines, later = results[:N_BASELINES], results[N_BASELINES:]
    alerts = [sum(bool(regressions(baseline, run)) for run in later) for baseline in baselines]
    print(f"Of {runs} runs of {len(results[0])} scores, these alert, by baseline: {alerts}")
    caught: dict[str, list[bool]] = {name: [] for name in tables}
    for number in range(len(results[0]) * N_BASELINES):
        run = later[number % runs]
        factor = np.where(run.index == number // N_BASELINES, 2, 1)
        doubled = run.assign(score=run["score"] * factor, fold_scores=run["fold_scores"] * factor)
        dataset, model = run.loc[number // N_BASELINES, ["dataset", "model"]]
        caught[dataset].append((dataset, model) in regressions(baselines[number % N_BASELINES], doubled))
    for name, found in caught.items():
        print(
            f"One doubled error on {name} ({len(tables[name][1])} rows) is caught in {sum(found)} of {len(found)}"
        )


if __name__ == "__main__":
    run_part(__doc__, measure)
