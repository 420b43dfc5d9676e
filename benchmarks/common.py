"""What the benchmarks share: their arguments, the paper's learners, real data, and results so far."""

import argparse
import json
import resource
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.preprocessing import StandardScaler

from pdl_conf import load_config
from pdl_core.arrays import FloatArray
from pdl_core.evaluation.models import Model

LEARNERS = [model.name for model in load_config("wpdl-paper").models]

Rows = tuple[FloatArray, FloatArray]
"""X and y."""


def parser(description: str | None, *, data: bool = True, in_pieces: bool = False) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawTextHelpFormatter
    )
    if data:
        arguments.add_argument(
            "data", nargs="?", type=Path, default=Path("../shared/data"), help="holds pmlb/ and dnnr_base/"
        )
    if in_pieces:
        arguments.add_argument("--learners", nargs="+", choices=LEARNERS, default=LEARNERS)
        arguments.add_argument("--results", type=Path, help="a JSON file that gathers a run made in pieces")
    return arguments


def learner(name: str, n_trees: int | None = None) -> Any:
    """A default, unseeded learner, or one with at most ``n_trees`` trees."""
    estimator = Model(name, {"random_state": None}).build()
    if n_trees and hasattr(estimator, "n_estimators"):
        estimator.n_estimators = min(n_trees, estimator.n_estimators)
    return estimator


def read_pmlb(data: Path, name: str, n_features: int | None = None) -> Rows:
    """A PMLB set in a fixed random order, cut to its first ``n_features`` columns."""
    table = pd.read_csv(data / "pmlb" / name / f"{name}.tsv.gz", sep="\t").sample(frac=1, random_state=0)
    y = table.pop("target").to_numpy(float)
    return np.ascontiguousarray(table.to_numpy(float)[:, :n_features]), y


def paper_fold(X: FloatArray, y: FloatArray, n_train: int) -> list[Rows]:
    """Training, validation and test rows in the paper's proportions, 56 : 24 : 20, standardised."""
    ends = [round(n_train * share / 56) for share in (56, 80, 100)]
    if ends[-1] > len(X):
        raise SystemExit(f"a fold with {n_train} training rows needs {ends[-1]} rows; there are {len(X)}")
    X = StandardScaler().fit(X[:n_train]).transform(X)
    y = (y - y[:n_train].mean()) / y[:n_train].std()
    return list(zip(np.split(X, ends), np.split(y, ends), strict=True))[:3]


def peak_bytes() -> int:
    """The most memory that this process has held."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


class Results(dict[str, Any]):
    """Measurements by name. With a path, each is saved as it is made and is not made again."""

    def __init__(self, path: Path | None) -> None:
        super().__init__(json.loads(path.read_text()) if path and path.exists() else {})
        self.path = path

    def measure(self, name: str, function: Callable[..., Any], *args: Any) -> Any:
        if name not in self:
            self[name] = function(*args)
            if self.path:
                self.path.write_text(json.dumps(self, indent=1))
        return self[name]
