"""Reading anyone's table of scores."""

from contextlib import suppress
from os import PathLike

import pandas as pd

from pdl_core.data.reading import in_file, read_cells
from pdl_core.data.reading.values import to_labels, to_numbers, with_conventions
from pdl_core.data.spec import DataSpec, name_key, with_inline_options
from pdl_core.errors import InputError
from pdl_core.evaluation.results import SCORES
from pdl_core.stats import AnalysisSettings
from pdl_tasks.analysis.grid import KEY, describe_key

_STATUSES = ("ok", "failed", "skipped")
_TEXT = ("status", "error", "family", "problem")


def read_scores(path: str | PathLike[str], settings: AnalysisSettings) -> pd.DataFrame:
    """Read a table with the columns ``dataset``, ``model``, ``method``, ``repeat``, ``fold`` and the metric.

    The file may have any form that ``pdl_core.read_table`` reads, and reading options may follow the path,
    as in ``scores.csv::decimal=,``. Names stay text, even ``NA`` and ``007``. An empty score is a missing
    fold. The other columns of ``results.parquet`` are kept, and so are ``family``, ``problem``, ``noise``
    and ``train_size``.

    Raises
    ------
    InputError
        If a column or a name is absent, a score is no number, or two rows describe the same fold.
    """
    metric = settings.metric
    spec = with_inline_options(DataSpec(str(path)))
    with in_file(spec.source):
        table = read_cells(spec.source, spec, expected=[*KEY, metric])
        found = {name_key(str(name)): column for name, column in table.frame.items()}
        if lacking := [name for name in (*KEY, metric) if name_key(name) not in found]:
            raise InputError(
                f"no column {', '.join(map(repr, lacking))}; a table of scores needs {', '.join(KEY)} and "
                f"{metric}, and this one has {', '.join(map(repr, table.frame.columns[:12]))}"
            )
        rows = pd.DataFrame({name: _names(found[name]) for name in (*KEY, *_TEXT) if name in found})
        extras = [name for name in (*SCORES, "noise", "train_size") if name in found and name != metric]
        options = with_conventions([found[name_key(name)] for name in (metric, *extras)], table.options)
        scores = to_numbers(found[name_key(metric)], options)
        for name in extras:
            with suppress(InputError):
                rows[name] = to_numbers(found[name], options)
        _check_keys(rows)
        if "status" in rows:
            rows["status"] = _statuses(rows["status"])
        if scores.isna().all():
            raise InputError(f"the column {metric!r} holds no scores")
    return rows.assign(**{metric: scores}).reset_index(drop=True)


def _names(column: pd.Series) -> pd.Series:
    """Cells as text, with each run of blanks as one space: a no-break space must not make a second name."""
    labels = to_labels(column)
    return labels.map({text: " ".join(text.split()) for text in labels.unique()})


def _check_keys(rows: pd.DataFrame) -> None:
    """Refuse empty and repeated keys; repeats and folds become numbers if they all are, so 1.0 matches 1."""
    for name in KEY:
        if len(empty := rows.index[rows[name] == ""]):
            raise InputError(f"column {name!r}, row {empty[0]}: the cell is empty")
    for name in ("repeat", "fold"):
        numbers = pd.to_numeric(rows[name], errors="coerce")
        if (numbers % 1 == 0).all():
            rows[name] = numbers.astype("int64")
    if len(repeats := rows[rows.duplicated(KEY)]):
        first = rows.index[(rows[KEY] == repeats[KEY].iloc[0]).all(axis=1)][0]
        raise InputError(
            f"rows {first} and {repeats.index[0]} are duplicates: both are {describe_key(repeats.iloc[0])}"
        )


def _statuses(labels: pd.Series) -> pd.Series:
    statuses = labels.str.lower().replace("", "ok")
    if len(unknown := labels[~statuses.isin(_STATUSES)]):
        raise InputError(
            f"column 'status', row {unknown.index[0]}: {unknown.iloc[0]!r} is none of {', '.join(_STATUSES)}"
        )
    return statuses
