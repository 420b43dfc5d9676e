"""Deciding what each column of a table is for."""

import re
from dataclasses import replace
from unicodedata import normalize

import numpy as np
import pandas as pd

from pdl_core.data.kinds import KINDS, role_of
from pdl_core.data.kinds.levels import MAX_LEVELS
from pdl_core.data.kinds.molecule import holds_smiles
from pdl_core.data.reading.labels import label, label_key
from pdl_core.data.reading.values import to_text
from pdl_core.data.schema import Column, Schema
from pdl_core.data.spec import DataSpec, find_column, group_columns, listed, name_key, settle
from pdl_core.data.table import RawTable
from pdl_core.errors import InputError
from pdl_core.molecules.chemistry import INSTALL_ADVICE, is_installed
from pdl_core.phrases import listing

_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|uuid)|id[\W_].*|#|index|idx|key|no\.?|nr\.?|rownames?|unnamed.*"
    r"|(row|obs|observation|case|record|sample|serial|subject|patient|order|run)[\W_]*(no\.?|nr|num|number)?)"
    r"|.*[a-z](ID|Id)"
)
_TIME_NAME = re.compile(
    r"(?i)(.*[\W_])?(t|x\d*|time|second|minute|hour|day|week|month|year|step|cycle|age)s?(\W.*)?"
)
_NUMBER_START = re.compile(r"[-+~$€£]?\d")
_FEW_LEVELS = 5


class NoTargetError(InputError):
    """Neither the user nor the source says which column to predict."""


def find_target(table: RawTable, spec: DataSpec) -> str:
    """The user's target; else the source's, or the column called target, or the last of a table without names."""
    names = list(table.frame)
    keys = set(map(name_key, names))
    wanted = spec.target or table.target or ("target" if "target" in keys else None)
    if (wanted == "last" and wanted not in keys) or (wanted is None and not table.has_header):
        return names[-1]
    if wanted is not None:
        return find_column(wanted, names, "target column")
    choices = ", ".join(map(repr, names if len(names) <= 12 else [*names[:8], "...", *names[-3:]]))
    raise NoTargetError(f"no target: name one of the columns with --target ({choices}), or use --target last")


def assign_roles(table: RawTable, spec: DataSpec, target: str | None) -> tuple[Schema, list[str]]:
    """Give every column its role. Returns the schema, and a notice for each thing that was assumed."""
    frame = table.frame
    keep = {find_column(name, frame, "column to keep") for name in spec.keep}
    declared = {
        name: Column(name, "left out", note="ignored by the source") for name in set(table.ignored) - keep
    }
    declared |= {column.name: column for column in _declared_columns(frame, spec, target, keep)}
    notices = []
    if spec.target is None and not table.has_header:
        notices.append(f"No header and no --target: predicting the last column, {target!r}.")
    only_feature = frame.shape[1] - len(declared) == 1 and not (spec.nominal or spec.ordinal or spec.smiles)
    columns = []
    for name, values in frame.items():
        column = declared.get(name) or _column_by_type(values)
        if name not in declared and name not in keep:
            trusted = column.role == "number" and (table.curated or only_feature)
            trusted |= not KINDS[column.role].may_be_id
            if values.isna().all():
                column = Column(name, "left out", note="is empty")
                notices.append(f"Left out {name!r}, which is empty.")
            elif not trusted and (reason := _why_no_feature(values, table)):
                column = Column(name, "left out", note=reason)
                advice = settle(listed("keep", name))
                notices.append(f"Left out {name!r}, which {reason}; to use it, {advice}.")
            elif not table.curated and (doubt := _caution(values, column)):
                notices.append(doubt)
        if column.role == "molecule" and name not in declared:
            notices.append(
                f"{name!r} is read as molecules; for categories, {settle(listed('nominal', name))}."
            )
        elif name not in declared and holds_smiles(values) and not is_installed():
            notices.append(f"{name!r} looks like SMILES; to read it as molecules, {INSTALL_ADVICE}.")
        columns.append(column)
    options = replace(table.options, missing=spec.missing, limits=spec.limits)
    schema = Schema.of_source(columns, frame, options, table.has_header)
    if not table.curated and (sparse := [c.name for c in schema.features if _is_mostly_empty(frame[c.name])]):
        notices.append(
            f"Half or more of the cells are empty in {listing(map(repr, sparse))}, and count as unknown; "
            "if they mean 0 or 'as above', fill them in."
        )
    return schema, notices


def _is_mostly_empty(values: pd.Series) -> bool:
    return bool(values.isna().mean() >= 0.5)


def _declared_columns(
    frame: pd.DataFrame, spec: DataSpec, target: str | None, keep: set[str]
) -> list[Column]:
    columns = [Column(find_column(name, frame, "nominal column"), "nominal") for name in spec.nominal]
    columns += [Column(find_column(name, frame, "SMILES column"), "molecule") for name in spec.smiles]
    for name, levels in spec.ordinal.items():
        columns.append(
            Column(find_column(name, frame, "ordinal column"), "ordinal", tuple(map(label, levels)))
        )
    columns += [
        Column(find_column(name, frame, "column to drop"), "left out", note="dropped") for name in spec.drop
    ]
    columns += [Column(name, "group") for name in group_columns(spec, frame) if name not in keep]
    if spec.time is not None and (time := find_column(spec.time, frame, "time column")) not in keep:
        columns.append(Column(time, "left out", note="the time"))
    if spec.split is not None:
        columns.append(Column(find_column(spec.split, frame, "split column"), "left out", note="the split"))
    for column in columns:
        if column.name == target:
            raise InputError(f"the target {target!r} cannot also be declared {column.note or column.role}")
    return columns if target is None else [*columns, Column(target, "target")]


def _column_by_type(values: pd.Series) -> Column:
    name, dtype = str(values.name), values.dtype
    if isinstance(dtype, pd.CategoricalDtype) and dtype.ordered:
        return Column(name, "ordinal", tuple(map(label, dtype.categories)))
    return Column(name, role_of(values))


def _caution(values: pd.Series, column: Column) -> str | None:
    """A notice for a feature that is used as it is, although the user may have meant something else."""
    if (
        column.role == "number"
        and re.fullmatch(r"(?i)(.*[\W_])?id", column.name)
        and values.duplicated().any()
    ):
        advice = settle(f"group={column.name}")
        return f"{column.name!r} is used as a number; if it marks replicates, {advice}."
    if column.role == "nominal":
        spellings: dict[str, str] = {}
        for level in map(label, values.dropna().unique()):
            if (other := spellings.setdefault(label_key(level.removesuffix(".")), level)) != level:
                show = ascii if normalize("NFC", other) == normalize("NFC", level) else repr
                return f"{column.name!r} has both {show(other)} and {show(level)}, which count as different levels."
        levels = list(spellings.values())
        if (
            len(levels) > _FEW_LEVELS
            and all(map(_NUMBER_START.match, levels))
            and not "".join(levels).isdigit()
        ):
            return (
                f"{column.name!r} is read as categories, but may hold numbers or dates in an unknown form "
                f"({levels[0][:30]!r}); if they are categories, {settle(listed('nominal', column.name))}."
            )
        if len(spellings) > MAX_LEVELS:
            return (
                f"{column.name!r} has {len(spellings):,} levels. Auto learns from all of them; "
                f"other models see the {MAX_LEVELS} most frequent."
            )
    return None


def _why_no_feature(values: pd.Series, table: RawTable) -> str | None:
    if values.dtype.kind == "b":
        return None
    if values.dtype.kind in "iuf":
        return "looks like an id" if _is_number_id(values, table.has_header) else None
    texts = to_text(values, table.options).dropna()
    distinct = texts.nunique()
    if distinct > max(10, 0.3 * len(texts)) and texts.str.count(" ").mean() >= 3:
        return "looks like free text"
    if distinct <= max(_FEW_LEVELS, 0.8 * len(texts)):
        return None
    if texts.str.match(_NUMBER_START.pattern).all() and not _ID_NAME.fullmatch(str(values.name)):
        return f"looks like an id, or holds numbers or dates in an unknown form ({texts.iloc[0][:30]!r})"
    return "looks like an id"


def _is_number_id(values: pd.Series, has_header: bool) -> bool:
    """Distinct whole numbers that are named like an id, or that count the rows without being a time."""
    numbers = values.dropna().to_numpy()
    if len(numbers) < len(values) / 2 or not np.isfinite(numbers).all() or (numbers % 1).any():
        return False
    name = str(values.name)
    if _ID_NAME.fullmatch(name) or (has_header and name == "column_1"):  # pandas gives its index no name
        return len(np.unique(numbers)) > 0.9 * len(numbers)
    return numbers[0] in (0, 1) and bool((np.diff(numbers) == 1).all()) and not _TIME_NAME.fullmatch(name)
