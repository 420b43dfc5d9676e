"""OpenML's regression tasks: a dataset, its target, and its official splits."""

import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from pdl_core.data.sources.catalog import CatalogEntry
from pdl_core.data.sources.openml import cached_reply, dataset_table
from pdl_core.data.spec import DataSpec, ReadOptions, name_key
from pdl_core.errors import InputError
from pdl_core.phrases import count

if TYPE_CHECKING:
    import pandas as pd

    from pdl_core.arrays import IntArray
    from pdl_core.data.table import RawTable


def find_task(key: str, spec: DataSpec) -> list[CatalogEntry]:
    if not re.fullmatch("[0-9]{1,9}", key):
        raise InputError(f"OpenML tasks go by their id, such as task:2295, not {key!r}")
    for option in ("split", "skip"):
        if getattr(spec, option):
            raise InputError(f"task:{key} has splits of its own, so it does not take the option {option}")
    return [CatalogEntry(f"task:{int(key)}", f"task_{int(key)}")]


def load_task(key: str, spec: DataSpec, cache_dir: Path) -> "RawTable":
    """No stand-in serves here: the splits count the rows of OpenML's own file."""
    facts, splits = cached_reply("task", key, spec, cache_dir, ReadOptions())
    target = facts["target"]
    table = dataset_table(str(facts["dataset"]), replace(spec, target=target), cache_dir)
    if spec.target is not None and name_key(spec.target) != name_key(target):
        table.notices.append(
            f"The task's own target is {target!r}, so scores are not comparable with others'."
        )
    table.target, table.origin = target, f"task:{key} on {table.origin}"
    table.folds = _folds(splits.frame, len(table.frame))
    sizes = f"{count(len(table.folds), 'repeat')} of {count(table.folds.max() + 1, 'fold')}"
    table.notices.append(f"The task's official splits are used: {sizes}.")
    return table


def _folds(cells: "pd.DataFrame", n_rows: int) -> "IntArray":
    """From a line for each row, repeat and fold to `Dataset.folds`."""
    import numpy as np

    from pdl_core.data.own_splits import MAX_FOLDS, TRAIN, UNUSED

    try:
        rows, repeats, folds = (
            cells[name].astype(float).to_numpy(int) for name in ("rowid", "repeat", "fold")
        )
        tested = (cells["type"] == "TEST").to_numpy()
    except (KeyError, ValueError):
        raise InputError("the task's file of splits is malformed") from None
    if rows.min() < 0 or rows.max() >= n_rows:
        raise InputError(f"the task's splits name rows that its dataset of {n_rows:,} rows does not have")
    places = sorted(set(zip(repeats, folds, strict=True)))
    if len(places) > MAX_FOLDS:
        raise InputError(f"the task has {len(places):,} folds, and the limit is {MAX_FOLDS:,}")
    result = []
    for repeat in np.unique(repeats):
        own = repeats == repeat
        numbers = np.unique(folds[own], return_inverse=True)[1]
        parts = np.full(n_rows, UNUSED)
        parts[rows[own]] = TRAIN
        parts[rows[own & tested]] = numbers[tested[own]]
        for fold in range(numbers.max() + 1):
            train, test = (np.sort(rows[own][(numbers == fold) & side[own]]) for side in (~tested, tested))
            rest = np.flatnonzero((parts != fold) & (parts != UNUSED))
            if not (
                len(test)
                and np.array_equal(test, np.flatnonzero(parts == fold))
                and np.array_equal(train, rest)
            ):
                raise InputError("the task's splits are neither a cross-validation nor a holdout")
        result.append(parts)
    return np.array(result)
