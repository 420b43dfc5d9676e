"""Set `pdlab plan`'s estimates beside the measured core time of finished experiments.

    python benchmarks/plan_check.py NAME ... [--home DIR]

It ends with the core time of the whole wpdl-paper preset: the estimate for the shapes of its 231 datasets,
with each learner's scaled by what its pair models measured in those experiments.
"""

from ast import literal_eval
from collections import Counter
from collections.abc import Iterator
from math import ceil
from pathlib import Path

import pandas as pd
from common import parser

from pdl_conf import load_config
from pdl_core.data import DataSpec
from pdl_core.data.sources import find_members
from pdl_core.evaluation.cost import FoldShape, fold_seconds
from pdl_core.evaluation.fold import FoldTask
from pdl_core.evaluation.methods import find_method
from pdl_core.evaluation.models import Model
from pdl_tasks.home import Home
from pdl_tasks.store import Experiment


def fold_shape(n_rows: int, n_features: int, test_share: float, train_size: int | None = None) -> FoldShape:
    n_test = ceil(test_share * n_rows)
    n_full = train_size or n_rows - n_test
    return FoldShape(int(0.7 * n_full), n_full, n_test, n_features)


def core_seconds(experiment: Experiment) -> Iterator[dict[str, object]]:
    """A row per dataset x model, but for copies of a dataset, which share their files.

    The tables must have no nominal columns, and the models no labels.
    """
    manifest = experiment.manifest()
    test_share = manifest.protocol["holdout"] or 1 / manifest.folds
    uses = Counter(unit.key for unit in manifest.units)
    for unit in (unit for unit in manifest.units if uses[unit.key] == 1):
        record = manifest.datasets[unit.dataset]
        grid = {
            name: literal_eval(values) for name, values in unit.params.items() if name.startswith("grid.")
        }
        task = FoldTask(Model(unit.model, grid=grid), list(map(find_method, unit.methods)))
        shape = fold_shape(record.n_rows, record.n_features, test_share, record.train_size)
        measured = [s for split in manifest.splits if (s := experiment.folds.read(unit, *split).seconds)]
        yield {
            "experiment": experiment.name,
            "model": unit.model,
            "pairs": "pdr" in unit.methods,
            "estimated": len(measured) * fold_seconds(task, shape),
            "measured": sum(measured),
        }


def preset_seconds() -> pd.Series:
    """By learner. A nominal column counts as one feature."""
    config = load_config("wpdl-paper")
    folds = config.protocol.folds
    shapes = [
        fold_shape(m.rows, m.features, 1 / folds) for m in find_members(DataSpec("suite:wpdl-231"), None)
    ]
    tasks = [FoldTask(m.model, config.methods_of(m), max_pairs=config.max_pairs) for m in config.models]
    one_fold = {task.model.name: sum(fold_seconds(task, shape) for shape in shapes) for task in tasks}
    return folds * config.protocol.repeats * pd.Series(one_fold)


def totals(rows: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    minutes = rows.groupby(by, sort=False)[["estimated", "measured"]].sum() / 60
    return minutes.assign(ratio=minutes["measured"] / minutes["estimated"])


def main() -> None:
    command = parser(__doc__, data=False)
    command.add_argument("names", nargs="+", metavar="NAME")
    command.add_argument("--home", type=Path)
    options = command.parse_args()
    home = Home.at(options.home)
    rows = pd.DataFrame([row for name in options.names for row in core_seconds(Experiment(home, name))])
    for by in (["experiment", "model"], ["experiment"]):
        print("Core-minutes", totals(rows, by).round(2).to_string(), sep="\n", end="\n\n")

    hours = preset_seconds().to_frame("estimated") / 3600
    hours["scaled"] = hours["estimated"] * totals(rows[rows["pairs"]], ["model"])["ratio"]
    hours.loc["all"] = hours.sum(skipna=False)
    print("Core-hours of wpdl-paper", hours.round(1).to_string(), sep="\n")


if __name__ == "__main__":
    main()
