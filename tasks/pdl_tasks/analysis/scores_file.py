"""Reading anyone's table of scores, long or wide."""

import re
import warnings
from collections.abc import Mapping
from contextlib import suppress
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from pdl_core.data.reading import in_file, read_cells
from pdl_core.data.reading.labels import to_labels
from pdl_core.data.reading.values import to_numbers, with_conventions
from pdl_core.data.spec import DataSpec, ReadOptions, find_column, name_key, settle, with_inline_options
from pdl_core.data.table import RawTable
from pdl_core.errors import InputError
from pdl_core.evaluation.methods import method_table
from pdl_core.evaluation.results import SCORES
from pdl_core.phrases import listing
from pdl_core.stats import AnalysisSettings
from pdl_core.stats.ranks import rank
from pdl_core.stats.settings import KNOWN_METRICS
from pdl_tasks.analysis import words
from pdl_tasks.analysis.grid import ARM, KEY, SPLIT, describe_key

_STATUSES = ("ok", "failed", "skipped")
_TEXT = ("status", "error", "family", "problem", "own_splits")
_ABOUT_DATASETS = ("noise", "train_size", "n_rows", "n_features", "n_nominal")
_SPLIT_SIZES = ("n_train", "n_test")
_NO_ARMS = (*KEY, *_TEXT, *_ABOUT_DATASETS, *_SPLIT_SIZES)
_COUNTS = {
    "n_rows": r"n|size|(n|no|num|number of|#)?[ ._]*(rows|samples|instances|examples|observations|obs)",
    "n_features": r"[dp]|(n|no|num|number of|#)?[ ._]*(features|columns|attributes|variables|dim\w*)",
}
_ABSENT = {"model": "model", "method": "plain", "repeat": "0", "fold": "0"}

Columns = Mapping[str, pd.Series]
"""A table's columns by their ``name_key``."""


def read_scores(source: pd.DataFrame | str | PathLike[str], settings: AnalysisSettings) -> pd.DataFrame:
    """Read a table of scores as rows of ``dataset``, ``model``, ``method``, ``repeat``, ``fold`` and the metric.

    A long table has the metric's column and ``model`` or ``method``; the other keys may be absent. A wide
    table has a row per dataset and a column of scores per arm.

    The file may have any form that ``pdl_core.read_table`` reads, and reading options may follow the path,
    as in ``scores.csv::decimal=,``. Names stay text, even ``NA`` and ``007``. An empty score is a missing
    fold. A long table keeps the other columns of ``results.parquet``. Any table keeps ``family``, ``problem``,
    ``noise``, ``train_size``, ``own_splits``, ``n_train``, ``n_test``, ``n_rows``, ``n_features`` and ``n_nominal``.

    In a wide table, a column of whole numbers is no arm if its name says rows or features, or if the other
    columns have fractions and it is over 5 times their median, or under a fifth of it, in most rows.

    Raises
    ------
    InputError
        If a column or a name is absent, a score is no number, or two rows describe the same fold.

    Warns
    -----
    UserWarning
        With what was skipped or assumed.
    """
    if isinstance(source, pd.DataFrame):
        name, is_named = "scores", source.index.dtype.kind not in "iu" or source.index.name is not None
        frame = source.reset_index(drop=not is_named).rename(columns=str)
        table = RawTable(frame.set_axis(pd.RangeIndex(1, len(frame) + 1)), name)
        rows = _rows(table.frame, table, settings)
    else:
        spec = with_inline_options(DataSpec(str(source)))
        with in_file(name := spec.source):
            table = read_cells(name, spec, expected=[*KEY, settings.metric])
            dropped = [find_column(column, table.frame) for column in spec.drop]
            rows = _rows(table.frame.drop(columns=dropped), table, settings)
    for notice in table.notices:
        warnings.warn(f"{name}: {notice}", stacklevel=2)
    return rows.reset_index(drop=True)


def _rows(frame: pd.DataFrame, table: RawTable, settings: AnalysisSettings) -> pd.DataFrame:
    metric = settings.metric
    found = {name_key(name): column for name, column in frame.items()}
    if len(found) < frame.shape[1]:
        raise InputError("the names of two columns differ only in letter case or spacing")
    if "dataset" not in found:
        found["dataset"] = _take_dataset_column(found, metric, table)
    if name_key(metric) in found and found.keys() & set(ARM):
        rows = _long(found, metric, table.options)
    elif _is_wide(found, metric):
        rows = _wide(found, settings, table)
    else:
        raise InputError(_what_is_lacking(frame, metric))
    if rows[metric].isna().all():
        raise InputError(f"the column {metric!r} holds no scores")
    return rows


def _take_dataset_column(found: dict[str, pd.Series], metric: str, table: RawTable) -> pd.Series:
    """Without a column ``dataset``: the first, if it holds names and has no other job; else the file's name.

    Numbers could as well be seeds or scores, so they name datasets only under no heading or a telling one.
    """
    first, column = next(iter(found.items()))
    is_free = first not in (*KEY, *_TEXT, name_key(metric), *SCORES)
    are_names = not to_labels(column).str.fullmatch(r"[-+\d.,eE% ]*").all()
    if is_free and (are_names or first == "column_1" or "data" in first):
        table.notices.append(f"The column {column.name!r} names the datasets.")
        return found.pop(first)
    if not found.keys() & set(KEY):
        raise InputError(
            f"no column 'dataset', and the first column, {column.name!r}, holds numbers; if they stand for "
            "datasets, repeats or folds, call it dataset, repeat or fold"
        )
    table.notices.append("There is no column 'dataset', so all scores are taken to be of one.")
    return pd.Series(Path(table.origin).stem, column.index)


def _is_wide(found: Columns, metric: str) -> bool:
    """Columns named after measures, or beside ``method``, are never arms; beside ``model``, only methods are."""
    others = found.keys() - set(_NO_ARMS)
    if not others or "method" in found or others & {name_key(metric), *KNOWN_METRICS, *SCORES}:
        return False
    return "model" not in found or bool(others & set(map(name_key, method_table())))


def _what_is_lacking(frame: pd.DataFrame, metric: str) -> str:
    has_metric = name_key(metric) in map(name_key, frame)
    lacking = "'model' or 'method'" if has_metric else f"{metric!r} (--metric names another)"
    return (
        f"no column {lacking}; a table of scores needs dataset, model or method, and {metric}, or else "
        f"dataset and a column for each arm; this one has {', '.join(map(repr, frame.columns[:12]))}"
    )


def _long(found: Columns, metric: str, options: ReadOptions) -> pd.DataFrame:
    rows = _described(found, KEY)
    extras = [name for name in (*SCORES, *_ABOUT_DATASETS) if name in found and name != metric]
    options = with_conventions([found[name_key(name)] for name in (metric, *extras)], options)
    for name in extras:
        with suppress(InputError):
            rows[name] = to_numbers(found[name], options)
    return rows.assign(**{metric: to_numbers(found[name_key(metric)], options)})


def _wide(found: Columns, settings: AnalysisSettings, table: RawTable) -> pd.DataFrame:
    columns = [column for key, column in found.items() if key not in _NO_ARMS]
    for remarks in [column for column in columns if not to_labels(column).str.contains(r"\d").any()]:
        table.notices.append(f"The column {remarks.name!r} holds no number, and is left out.")
        columns = [column for column in columns if column is not remarks]
    if not columns:
        raise InputError("no column holds scores")
    made_up = {f"column_{place}" for place in range(1, table.frame.shape[1] + 1)}
    if unnamed := [str(column.name) for column in columns if column.name in made_up]:
        raise InputError(
            f"{unnamed[0]} has no name; name its arm, or to leave it out {settle(f'drop={unnamed[0]}')}"
        )
    options = with_conventions(columns, table.options)
    scores = pd.DataFrame({" ".join(str(c.name).split()): to_numbers(c, options) for c in columns})
    rows = _described(found, [name for name in KEY if name in (*SPLIT, *found)])
    for name in found.keys() & {*_ABOUT_DATASETS, *_SPLIT_SIZES}:
        with suppress(InputError):
            rows[name] = to_numbers(found[name], options)
    for name, meaning in _counts(scores).items():
        table.notices.append(f"The column {name!r} holds counts, so it is no arm.")
        counts = scores.pop(name)
        rows = rows.assign(**{meaning: counts}) if meaning else rows
    if _ends_in_mean_ranks(scores):
        table.notices.append(
            f"Row {scores.index[-1]} holds the mean ranks of the rows above, and is skipped."
        )
        rows, scores = rows.iloc[:-1], scores.iloc[:-1]
    table.notices.append(
        f"Read as a wide table: {listing(scores, most=12)} are arms, and their scores are "
        f"{words.metric_name(settings.metric)}, where {words.direction(settings)}. --metric names another."
    )
    arm = "method" if "model" in found or scores.columns.isin(method_table()).any() else "model"
    return pd.concat(rows.assign(**{arm: name, settings.metric: scores[name]}) for name in scores)


def _counts(scores: pd.DataFrame) -> dict[str, str]:
    """The columns that count something, each with ``n_rows`` or ``n_features`` if its name says so."""
    is_whole = ((scores % 1 == 0) | scores.isna()).all()
    typical = scores.loc[:, ~is_whole].abs().median(axis=1)
    counts = {}
    for name in scores.columns[is_whole]:
        meaning = next((key for key, names in _COUNTS.items() if re.fullmatch(names, name_key(name))), "")
        is_apart = (scores[name] > 5 * typical) | (5 * scores[name] < typical)
        if meaning or (len(scores) > 2 and scores[name].min() >= 1 and is_apart.mean() > 0.5):
            counts[name] = meaning
    return counts if len(counts) < scores.shape[1] else {}


def _ends_in_mean_ranks(scores: pd.DataFrame) -> bool:
    """Papers end such a table with each arm's mean rank, which is no dataset."""
    above, last = scores.to_numpy()[:-1], scores.to_numpy()[-1:]
    if len(above) < 3 or np.allclose(above.sum(axis=1), last.sum()):  # a table of ranks has only such rows
        return False
    return any(np.allclose(rank(sign * above).mean(axis=0), last, rtol=0, atol=0.051) for sign in (1, -1))


def _described(found: Columns, keys: list[str]) -> pd.DataFrame:
    """The key columns, of which ``keys`` tell the rows apart, and the columns of text."""
    index = found["dataset"].index
    rows = pd.DataFrame(
        {name: _names(found[name]) if name in found else pd.Series(_ABSENT[name], index) for name in KEY}
        | {name: _names(found[name]) for name in _TEXT if name in found}
    )
    _check_keys(rows, [name for name in keys if name in found])
    if "status" in rows:
        rows["status"] = _statuses(rows["status"])
    if "own_splits" in rows:
        rows["own_splits"] = rows["own_splits"].str.lower().isin(["true", "yes", "1"])
    return rows


def _names(column: pd.Series) -> pd.Series:
    """Cells as text, with each run of blanks as one space: a no-break space must not make a second name."""
    labels = to_labels(column)
    return labels.map({text: " ".join(text.split()) for text in labels.unique()})


def _check_keys(rows: pd.DataFrame, keys: list[str]) -> None:
    """Refuse empty and repeated keys; repeats and folds become numbers if they all are, so 1.0 matches 1."""
    for name in keys:
        if len(empty := rows.index[rows[name] == ""]):
            raise InputError(f"column {name!r}, row {empty[0]}: the cell is empty")
    for name in ("repeat", "fold"):
        numbers = pd.to_numeric(rows[name], errors="coerce")
        if (numbers % 1 == 0).all():
            rows[name] = numbers.astype("int64")
    if len(repeats := rows[rows.duplicated(keys)]):
        first = rows.index[(rows[keys] == repeats[keys].iloc[0]).all(axis=1)][0]
        absent = [name for name in ("repeat", "fold") if name not in keys]
        advice = f"; if they are different splits, tell them apart in a column {' or '.join(absent)}"
        raise InputError(
            f"rows {first} and {repeats.index[0]} are duplicates: both are "
            f"{describe_key(repeats[keys].iloc[0])}{advice if absent else ''}"
        )


def _statuses(labels: pd.Series) -> pd.Series:
    statuses = labels.str.lower().replace("", "ok")
    if len(unknown := labels[~statuses.isin(_STATUSES)]):
        raise InputError(
            f"column 'status', row {unknown.index[0]}: {unknown.iloc[0]!r} is none of {', '.join(_STATUSES)}"
        )
    return statuses
