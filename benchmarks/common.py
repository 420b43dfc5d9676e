"""What the benchmarks share: their arguments, the paper's learners, real data, and results so far."""

import json
import resource
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
import typer
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from pdl_conf import load_config
from pdl_core.arrays import FloatArray, IntArray
from pdl_core.evaluation.models import Model

DATA = Path("../shared/data")
# Copies and column subsets of one dataset are listed once.
REAL_PMLB = """1027_ESL 1029_LEV 1030_ERA 1089_USCrime 1096_FacultySalaries 195_auto_price 197_cpu_act 201_pol
    210_cloud 228_elusage 230_machine_cpu 294_satellite_image 485_analcatdata_vehicle 503_wind
    527_analcatdata_election2000 529_pollen 542_pollution 547_no2 556_analcatdata_apnea2 560_bodyfat
    663_rabe_266 666_rmftsa_ladata 678_visualizing_environmental 690_visualizing_galaxy 695_chatfield_4
    706_sleuth_case1202 712_chscase_geyser1"""
LEARNERS = [model.name for model in load_config("wpdl-paper").models]

Rows = tuple[FloatArray, FloatArray]
"""X and y."""
Learners = Annotated[list[str], typer.Option("--learner", help="Repeatable.")]
Gather = Annotated[Path | None, typer.Option(help="A JSON file that gathers a run made in pieces.")]


def run_part(about: str | None, *parts: Callable[..., None]) -> None:
    """Run the part that the command line names, with one thread for linear algebra."""
    app = typer.Typer(help=about, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
    for part in parts:
        app.command()(part)
    with threadpool_limits(1):
        app()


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


def split(n_rows: int) -> list[IntArray]:
    """A real table's training rows, 65% of them but at most 400, and its test rows."""
    return np.split(np.random.default_rng(0).permutation(n_rows), [min(int(0.65 * n_rows), 400)])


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
