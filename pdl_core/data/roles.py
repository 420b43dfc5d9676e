"""Deciding what each column of a table is for."""

import re
from dataclasses import replace
from unicodedata import normalize

import numpy as np
import pandas as pd

from pdl_core.data.column import Column
from pdl_core.data.kinds import KINDS, role_of
from pdl_core.data.kinds.levels import MAX_LEVELS
from pdl_core.data.kinds.molecule import holds_smiles
from pdl_core.data.reading.labels import label, label_key
from pdl_core.data.reading.values import to_text
from pdl_core.data.schema import Schema, is_plain
from pdl_core.data.spec import DataSpec, find_column, group_columns, listed, name_key, settle
from pdl_core.data.spellings import aliases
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
_OUTPUTS = (  # The first three of either show that pdlab wrote the table.
    ("prediction", "lower", "upper", "p_better", "flag", "anchors"),
    ("difference", "lower", "upper", "p_higher"),
)
MIN_ROWS = 10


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
    """Give every column its role, for a file and for a table from Python alike.

    Returns the schema, and a notice for each thing that was assumed. These columns are left out, unless they
    are kept or declared:

    - An empty one.
    - Text of which over 80% (and over 5) of the values are distinct, or over 30% (and over 10) with four words
      a cell on average.
    - Whole numbers that are over 90% distinct and named like an id, or that count the rows from 0 or 1 without
      being named like a time. A table's only feature stays, as do the numbers of a named source.
    - What pdlab's own commands added, where ``lower`` and ``upper`` stand with ``prediction`` or ``difference``.
    """
    frame = table.frame
    names = frame.columns.tolist()
    keep = {*table.kept, *(find_column(name, names, "column to keep") for name in spec.keep)}
    declared = {
        name: Column(name, "left out", note="ignored by the source") for name in set(table.ignored) - keep
    }
    declared |= {column.name: column for column in _declared_columns(frame, spec, target, keep)}
    notices = []
    if spec.target is None and not table.has_header:
        notices.append(f"No header and no --target: predicting the last column, {target!r}.")
    written = [] if table.curated else _written_by_pdlab(names)
    if output := [name for name in written if name not in keep and name not in declared]:
        declared |= {name: Column(name, "left out", note="written by pdlab") for name in output}
        advice = settle(listed("keep", *output))
        notices.append(f"Left out {listing(map(repr, output), 6)}, which pdlab wrote; to use them, {advice}.")
    only_feature = len(names) - len(declared) == 1 and not (spec.nominal or spec.ordinal or spec.smiles)
    empty = dict(zip(names, frame.isna().to_numpy().mean(axis=0).tolist(), strict=True))
    columns = []
    for name, dtype in zip(names, frame.dtypes.tolist(), strict=True):
        column = declared.get(name) or (Column(name, "number") if is_plain(dtype) else _by_type(frame[name]))
        if name not in declared and name not in keep:
            if empty[name] == 1:
                column = Column(name, "left out", note="is empty")
                notices.append(f"Left out {name!r}, which is empty.")
            elif column.role != "number" or not (table.curated or only_feature):
                column = _unless_id(column, frame[name], table, notices)
        if column.role == "nominal" and name not in keep and not table.curated:
            column = _with_aliases(column, to_text(frame[name], table.options), notices)
        if column.role != "number" and name not in declared and name not in table.kept:
            notices += _molecule_notices(column, frame[name])
        if column.role in KINDS and not (name in declared or name in keep or table.curated):
            notices += filter(None, [_caution(frame, column)])
        columns.append(column)
    options = replace(table.options, missing=spec.missing, limits=spec.limits)
    schema = Schema.of_source(columns, frame, options, table.has_header)
    sparse = [one.name for one in schema.features if empty[one.name] >= 0.5 and one.name not in keep]
    if sparse and not table.curated:
        notices.append(
            f"Half or more of the cells are empty in {listing(map(repr, sparse))}, and count as unknown; "
            "if they mean 0 or 'as above', fill them in."
        )
    return schema, notices


def _written_by_pdlab(names: list[str]) -> list[str]:
    """An earlier command's columns end in ``_input`` once a later one has added its own."""
    present = set(names)
    endings = [name.removeprefix("lower") for name in names if re.fullmatch("lower(_input_*)?", name)]
    written = {
        name
        for output in _OUTPUTS
        for ending in endings
        if f"upper{ending}" in present and {output[0], output[0] + ending} & present
        for stem in output
        for name in (stem, stem + ending)
    }
    return [name for name in names if name in written]


def _unless_id(column: Column, values: pd.Series, table: RawTable, notices: list[str]) -> Column:
    if not (KINDS[column.role].may_be_id and (reason := _why_no_feature(values, table))):
        return column
    notices.append(
        f"Left out {column.name!r}, which {reason}; to use it, {settle(listed('keep', column.name))}."
    )
    return Column(column.name, "left out", note=reason)


def _with_aliases(column: Column, texts: pd.Series, notices: list[str]) -> Column:
    if not (found := aliases(texts.value_counts().to_dict())):
        return column
    pairs = listing((" is read as ".join(_visibly(*pair)) for pair in found.items()), 3)
    notices.append(f"In {column.name!r}, {pairs}; to keep them apart, {settle(listed('keep', column.name))}.")
    return replace(column, aliases=tuple(found.items()))


def _visibly(one: str, other: str) -> tuple[str, str]:
    """Two texts in quotation marks, with escapes if they would look the same."""
    show = ascii if normalize("NFC", one) == normalize("NFC", other) else repr
    return show(one), show(other)


def _molecule_notices(column: Column, values: pd.Series) -> list[str]:
    if column.role == "molecule":
        return [
            f"{column.name!r} is read as molecules; for categories, {settle(listed('nominal', column.name))}."
        ]
    if holds_smiles(values) and not is_installed():
        return [f"{column.name!r} looks like SMILES; to read it as molecules, {INSTALL_ADVICE}."]
    return []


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


def _by_type(values: pd.Series) -> Column:
    name, dtype = str(values.name), values.dtype
    if isinstance(dtype, pd.CategoricalDtype) and dtype.ordered:
        return Column(name, "ordinal", tuple(map(label, dtype.categories)))
    return Column(name, role_of(values))


def _caution(frame: pd.DataFrame, column: Column) -> str | None:
    """A notice for a feature that is used as it is, although the user may have meant something else."""
    named_id = column.role == "number" and re.fullmatch(r"(?i)(.*[\W_])?id", column.name)
    if named_id and frame[column.name].duplicated().any():
        advice = settle(f"group={column.name}")
        return f"{column.name!r} is used as a number; if it marks replicates, {advice}."
    if column.role == "nominal":
        spellings: dict[str, str] = {}
        merged = dict(column.aliases)
        for level in (
            text for text in map(label, frame[column.name].dropna().unique()) if text not in merged
        ):
            if (other := spellings.setdefault(label_key(level.removesuffix(".")), level)) != level:
                both = " and ".join(_visibly(other, level))
                return f"{column.name!r} has both {both}, which count as different levels."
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
    if values.dtype.kind == "b" or len(values) < MIN_ROWS:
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
    numbers = values.to_numpy()
    numbers = numbers[~np.isnan(numbers)]
    if len(numbers) < len(values) / 2 or not np.isfinite(numbers).all() or (numbers % 1).any():
        return False
    name = str(values.name)
    if _ID_NAME.fullmatch(name) or (has_header and name == "column_1"):  # pandas gives its index no name
        return len(np.unique(numbers)) > 0.9 * len(numbers)
    return numbers[0] in (0, 1) and bool((np.diff(numbers) == 1).all()) and not _TIME_NAME.fullmatch(name)
