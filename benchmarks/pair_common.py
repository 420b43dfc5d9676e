"""What the pair_*.py benchmarks share: the paper's learners, real data, and a file of results so far."""

import argparse
import json
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import ensemble, tree
from sklearn.preprocessing import StandardScaler

LEARNERS = {
    "ExtraTrees": ensemble.ExtraTreesRegressor,
    "RandomForest": ensemble.RandomForestRegressor,
    "Bagging": ensemble.BaggingRegressor,
    "DecisionTree": tree.DecisionTreeRegressor,
    "ExtraTree": tree.ExtraTreeRegressor,
    "GradientBoosting": ensemble.GradientBoostingRegressor,
    "HistGradientBoosting": ensemble.HistGradientBoostingRegressor,
}


def parser(description, *, in_pieces=True):
    arguments = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawTextHelpFormatter
    )
    arguments.add_argument("data", nargs="?", type=Path, default=Path("../shared/data"), help="holds pmlb/")
    if in_pieces:
        arguments.add_argument("--learners", nargs="+", choices=LEARNERS, default=list(LEARNERS))
        arguments.add_argument("--results", type=Path, help="a JSON file that gathers a run made in pieces")
    return arguments


def learner(name, n_trees=None):
    """A default learner, or one with at most ``n_trees`` trees."""
    estimator = LEARNERS[name]()
    if n_trees and hasattr(estimator, "n_estimators"):
        estimator.n_estimators = min(n_trees, estimator.n_estimators)
    return estimator


def read_pmlb(data, name, n_features=None):
    """A PMLB set in a fixed random order, cut to its first ``n_features`` columns."""
    table = pd.read_csv(data / "pmlb" / name / f"{name}.tsv.gz", sep="\t").sample(frac=1, random_state=0)
    y = table.pop("target").to_numpy(float)
    return np.ascontiguousarray(table.to_numpy(float)[:, :n_features]), y


def paper_fold(X, y, n_train):
    """Training, validation and test rows in the paper's proportions, 56 : 24 : 20, standardised."""
    ends = [round(n_train * share / 56) for share in (56, 80, 100)]
    if ends[-1] > len(X):
        raise SystemExit(f"a fold with {n_train} training rows needs {ends[-1]} rows; there are {len(X)}")
    X = StandardScaler().fit(X[:n_train]).transform(X)
    y = (y - y[:n_train].mean()) / y[:n_train].std()
    return list(zip(np.split(X, ends), np.split(y, ends), strict=True))[:3]


class Results(dict):
    """Measurements by name. With a path, each is saved as it is made and is not made again."""

    def __init__(self, path):
        super().__init__(json.loads(path.read_text()) if path and path.exists() else {})
        self.path = path

    def measure(self, name, function, *args):
        if name not in self:
            self[name] = function(*args)
            if self.path:
                self.path.write_text(json.dumps(self, indent=1))
        return self[name]
