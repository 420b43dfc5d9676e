"""Deciding what each column of a table is for."""

import re

import numpy as np
import pandas as pd

from pdl_core.data.reading.values import label, to_text
from pdl_core.data.schema import Column, Schema
from pdl_core.data.spec import DataSpec, find_column, fold_name, settle
from pdl_core.data.table import Table
from pdl_core.errors import InputError

_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid)|id[\W_].*|#|index|idx|key|no\.?|nr\.?|rownames?|unnamed.*"
    r"|(row|obs|observation|case|record|sample|serial|subject|patient|order|run)[\W_]*(no\.?|nr|num|number)?)"
    r"|.*[a-z](ID|Id)"
)
_TIME_NAME = re.compile(
    r"(?i)(.*[\W_])?(t|x\d*|time|second|minute|hour|day|week|month|year|step|cycle|age)s?(\W.*)?"
)


def assign_roles(table: Table, spec: DataSpec) -> tuple[Schema, list[str]]:
    """Give every column its role. Returns the schema, and a notice for each thing that was assumed."""
    frame = table.frame
    notices: list[str] = []
    target = _find_target(table, spec, notices)
    declared = {name: Column(name, "left out", note="ignored by the source") for name in table.ignored}
    keep = {find_column(name, frame, "column to keep") for name in spec.keep}
    declared = {name: column for name, column in declared.items() if name not in keep}
    for wanted in spec.nominal:
        name = find_column(wanted, frame, "nominal column")
        declared[name] = Column(name, "nominal")
    for wanted, levels in spec.ordinal.items():
        name = find_column(wanted, frame, "ordinal column")
        declared[name] = Column(name, "ordinal", levels=tuple(map(label, levels)))
    for wanted in spec.drop:
        name = find_column(wanted, frame, "column to drop")
        declared[name] = Column(name, "left out", note="dropped")
    if spec.group is not None:
        name = find_column(spec.group, frame, "group column")
        declared[name] = Column(name, "group")
    if target in declared and target not in table.ignored:
        raise InputError(f"the target {target!r} cannot also be declared {declared[target].role}")
    declared[target] = Column(target, "target")

    columns = []
    alone = frame.shape[1] - len(declared) == 1 and not (spec.nominal or spec.ordinal)
    for name, values in frame.items():
        column = declared.get(name) or Column(name, _role_by_type(values))
        if name not in declared and name not in keep:
            trusted = column.role == "number" and (table.curated or alone)
            reason = (
                "is empty" if values.isna().all() else None if trusted else _why_no_feature(values, table)
            )
            if reason:
                column = Column(name, "left out", note=reason)
                advice = "" if reason == "is empty" else f"; to use it, {settle(f'keep={name}')}"
                notices.append(f"Left out {name!r}, which {reason}{advice}.")
        columns.append(column)
    options = table.options
    missing = tuple(map(label, spec.missing))
    return Schema(
        tuple(columns), table.has_header, options.decimal, options.date_order, missing, options.delimiter
    ), notices


def _find_target(table: Table, spec: DataSpec, notices: list[str]) -> str:
    names = list(table.frame)
    folded = set(map(fold_name, names))
    wanted = spec.target or table.target
    if wanted == "last" and wanted not in folded:
        return names[-1]
    if wanted is not None:
        return find_column(wanted, names, "target column")
    if "target" in folded:
        return find_column("target", names, "target column")
    if not table.has_header:
        notices.append(f"No header and no --target: predicting the last column, {names[-1]!r}.")
        return names[-1]
    listed = ", ".join(map(repr, names if len(names) <= 12 else [*names[:8], "...", *names[-3:]]))
    raise InputError(f"no target: name one of the columns with --target ({listed}), or use --target last")


def _role_by_type(values: pd.Series) -> str:
    return "number" if values.dtype.kind in "biuf" else "date" if values.dtype.kind == "M" else "nominal"


def _why_no_feature(values: pd.Series, table: Table) -> str | None:
    if values.dtype.kind in "bM":
        return None
    if values.dtype.kind in "iuf":
        return "looks like an id" if _is_number_id(values) else None
    texts = to_text(values, table.options).dropna()
    distinct = texts.nunique()
    if distinct > max(10, 0.3 * len(texts)) and texts.str.count(" ").mean() >= 3:
        return "looks like free text"
    return "looks like an id" if distinct > max(5, 0.8 * len(texts)) else None


def _is_number_id(values: pd.Series) -> bool:
    """Distinct whole numbers that are named like an id, or that count the rows without being a time."""
    numbers = values.dropna().to_numpy()
    if len(numbers) < len(values) / 2 or not np.isfinite(numbers).all() or (numbers % 1).any():
        return False
    name = str(values.name)
    if _ID_NAME.fullmatch(name):
        return len(np.unique(numbers)) > 0.9 * len(numbers)
    return numbers[0] in (0, 1) and bool((np.diff(numbers) == 1).all()) and not _TIME_NAME.fullmatch(name)
