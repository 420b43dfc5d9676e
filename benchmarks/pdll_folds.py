"""Run pdll, the authors' package, on folds of a finished experiment, and set its errors beside ours.

    python benchmarks/pdll_folds.py [DATA] [--home DIR] [--max-rows N] [--folds N] [--learners NAME ...]

Both sides have the same rows and features, and their own random numbers. Figures are geometric means,
over the datasets, of the ratio of two MAEs.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pdll
from common import Results, learner, parser
from threadpoolctl import threadpool_limits

from pdl_core.data import Dataset, DataSpec, TableEncoder, load
from pdl_core.evaluation.splits import Split, Splitter
from pdl_core.pairwise import WEIGHTINGS
from pdl_tasks.home import Home
from pdl_tasks.store import Experiment

COMPARED = (("pdr", "plain"), ("pdr-L2", "pdr"), ("pdr-L2", "pdr-full"), ("pdr-KLD", "pdr-L2"))


def pdll_errors(name: str, dataset: Dataset, split: Split) -> dict[str, float]:
    """MAE on the standardised target, by method."""
    y, errors = (dataset.y - dataset.y.mean()) / dataset.y.std(), {}
    for suffix, rows in (("", split.train), ("-full", split.full)):
        X = TableEncoder().fit(dataset.X.iloc[rows]).transform(dataset.X)
        base = learner(name).set_params(random_state=0)
        pair = pdll.PairwiseDifferenceRegressor(base, max_pairs=None, max_anchors=None)
        predictions = {f"pdr{suffix}": pair.fit(X[rows], y[rows]).predict(X[split.test])}
        if not suffix:
            held = split.validation
            for weighting in WEIGHTINGS:
                pair.learn_anchor_weights(X[held], y[held], method=weighting, enable_warnings=False)
                predictions[f"pdr-{weighting}"] = pair.predict(X[split.test])
            predictions["plain"] = base.fit(X[rows], y[rows]).predict(X[split.test])
        errors |= {key: float(np.abs(np.ravel(p) - y[split.test]).mean()) for key, p in predictions.items()}
    return errors


def ratio(a: pd.Series, b: pd.Series) -> str:
    logs = np.log(a / b)
    return f"{np.exp(logs.mean()):.3f} ± {logs.sem():.3f}"


def l2_first(folds: pd.DataFrame) -> float:
    """The share of folds in which no weighting beats L2."""
    return float((folds["pdr-L2"] <= folds[[f"pdr-{name}" for name in WEIGHTINGS]].min(axis=1)).mean())


def main() -> None:
    command = parser(__doc__, in_pieces=True)
    command.add_argument("--name", default="wpdl-250", help="an experiment on the sets in DATA/pmlb")
    command.add_argument("--home", type=Path)
    command.add_argument("--max-rows", type=int, default=100)
    command.add_argument("--folds", type=int, default=5, help="of the first repeat")
    options = command.parse_args()

    experiment, measured = Experiment(Home.at(options.home), options.name), Results(options.results)
    manifest, stored = experiment.manifest(), pd.read_parquet(experiment.results)
    splitter = Splitter(**{key: value for key, value in manifest.protocol.items() if key != "repeats"})
    datasets = [
        load(DataSpec(f"pmlb:{name}", folder=str(options.data / "pmlb")), Path())
        for name, record in manifest.datasets.items()
        if record.n_rows <= options.max_rows
    ]
    print(f"{len(datasets)} datasets x {options.folds} folds; ± is one standard error")
    for name in options.learners:
        folds = {
            (dataset.name, fold): measured.measure(
                f"{name}, {dataset.name}, {fold}",
                pdll_errors,
                *(name, dataset, splitter.split(len(dataset.y), None, 0, fold)),
            )
            for dataset in datasets
            for fold in range(options.folds)
        }
        their_folds = pd.DataFrame(folds).T
        first_repeat = stored.query("model == @name and repeat == 0")
        our_folds = first_repeat.pivot_table("mae_std", ["dataset", "fold"], "method").loc[their_folds.index]
        ours, theirs = (side.groupby(level=0).mean() for side in (our_folds, their_folds))
        print(name)
        for method in ("pdr", "pdr-L2", "pdr-full"):
            print(f"  {method}, ours over pdll's: {ratio(ours[method], theirs[method])}")
        for a, b in COMPARED:
            print(f"  {a} over {b}: ours {ratio(ours[a], ours[b])}, pdll {ratio(theirs[a], theirs[b])}")
        print(f"  L2 is first in: ours {l2_first(our_folds):.0%} of folds, pdll {l2_first(their_folds):.0%}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
