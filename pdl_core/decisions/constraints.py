"""Fixed values and ranges, such as ``dose=5 mg`` and ``dose=1:10``, read and written as a table's cells."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pdl_core.arrays import IntArray
from pdl_core.data import Schema
from pdl_core.data.inputs import array_as_frame
from pdl_core.data.reading.labels import to_labels
from pdl_core.data.reading.numbers import is_quantity
from pdl_core.data.reading.units import PERCENT
from pdl_core.data.schema import Column, notify
from pdl_core.data.spec import find_column
from pdl_core.decisions.space import ORDERED, Allowed
from pdl_core.errors import InputError, unknown_name
from pdl_core.phrases import listing


def split_values(schema: Schema, settings: Iterable[str], flag: str) -> dict[str, str]:
    """Each ``COLUMN=VALUE``, by the column's own name."""
    return {column.name: text for column, text in _split(schema, settings, flag)}


def split_ranges(schema: Schema, settings: Iterable[str]) -> dict[str, list[str]]:
    """Each ``COLUMN=LOW:HIGH`` or ``COLUMN=A:B:C``, by the column's own name."""
    return {column.name: _pieces(column, text) for column, text in _split(schema, settings, "--vary")}


def read_values(schema: Schema, values: Mapping[str, Any]) -> dict[str, Any]:
    """Each column's value as `Schema.apply` gives it."""
    return {column.name: _read(schema, column, [value])[0] for column, value in _by_column(schema, values)}


def read_allowed(schema: Schema, vary: Mapping[str, Any], fix: Mapping[str, Any]) -> Allowed:
    """The ranges and levels that ``vary`` and ``fix`` leave."""
    fixed = read_values(schema, fix)
    allowed = {
        column.name: [value] * (2 if column.role in ORDERED else 1)
        for column, value in _by_column(schema, fixed)
    }
    for column, given in _by_column(schema, vary):
        if column.name in fixed:
            raise InputError(f"{column.name!r} cannot be both fixed and varied")
        cells = list(given) if pd.api.types.is_list_like(given) else [given]
        values = _read(schema, column, cells)
        if column.role in ORDERED and (len(values) != 2 or values[0] > values[1]):
            raise InputError(
                f"the range of {column.name!r} needs two ends, the lower value first; got {listing(map(str, cells))}"
            )
        allowed[column.name] = values
    return allowed


def allowed_rows(schema: Schema, table: Any, allowed: Allowed) -> IntArray:
    """The positions of the table's rows that lie within the ranges and levels."""
    kept = np.ones(len(table), dtype=bool)
    if allowed:
        table, schema = array_as_frame(table, schema) if isinstance(table, np.ndarray) else (table, schema)
        X = schema.convert(table)[0]
    for column, given in _by_column(schema, allowed):
        values = X[column.name]
        if column.role in ORDERED:
            kept &= np.isclose(values, values.clip(*given), rtol=1e-12, atol=0)
        else:
            kept &= values.isin(given).to_numpy()
        if not kept.any():
            raise InputError(f"no candidate is left with the value or range given for {column.name!r}")
    return np.flatnonzero(kept)


def as_cells(schema: Schema, shown: pd.DataFrame) -> pd.DataFrame:
    """Rows from `Schema.show` as text, with the units and percent signs of the training table."""
    cells = {}
    for column in schema.features:
        values = shown[column.name]
        if column.role == "date":
            cells[column.name] = values.dt.round("s").astype(str)
        elif column.role != "number":
            cells[column.name] = to_labels(values)
        elif column.unit == PERCENT:
            cells[column.name] = (100 * values).map("{:.12g}%".format)
        else:
            # A row of units may give one that no cell can carry, such as a.u.
            unit = f" {column.unit}" if column.unit and is_quantity(f"1 {column.unit}") else ""
            cells[column.name] = values.map("{:.15g}".format) + unit
    return pd.DataFrame(cells)


def _by_column(schema: Schema, given: Mapping[str, Any]) -> list[tuple[Column, Any]]:
    columns = {column.name: column for column in schema.features}
    return [(columns[find_column(str(name), columns, "feature")], value) for name, value in given.items()]


def _split(schema: Schema, settings: Iterable[str], flag: str) -> Iterator[tuple[Column, str]]:
    """A name may hold ``=``, and so may a value, such as a SMILES."""
    columns, seen = {column.name: column for column in schema.features}, set()
    for setting in settings:
        if "=" not in setting:
            raise InputError(f"{flag} {setting}: write the column's name, = and the value")
        starts = [name for name in columns if setting.startswith(f"{name}=")]
        written = max(starts, key=len, default=setting.partition("=")[0])
        name = find_column(written, columns, "feature")
        if name in seen:
            raise InputError(f"{flag} names {name!r} twice")
        seen.add(name)
        yield columns[name], setting[len(written) + 1 :]


def _pieces(column: Column, text: str) -> list[str]:
    """Split at colons, but not at those within a level such as 1:2, or a time of day."""
    parts, pieces = text.split(":"), []
    if column.role == "date" and len(parts) % 2 == 0:
        return [":".join(parts[: len(parts) // 2]), ":".join(parts[len(parts) // 2 :])]
    while parts:
        n = next((n for n in range(len(parts), 1, -1) if ":".join(parts[:n]) in column.levels), 1)
        pieces.append(":".join(parts[:n]))
        del parts[:n]
    return pieces


def _read(schema: Schema, column: Column, texts: list[Any]) -> list[Any]:
    try:
        X, notices = replace(schema, columns=(column,), labels="text").convert(
            pd.DataFrame({column.name: texts})
        )
    except InputError as error:
        cause = getattr(error, "cause", str(error)).removeprefix(f"column {column.name!r}, ")
        raise InputError(f"the value given for {column.name!r}: {cause.split(': ', 1)[-1]}") from None
    values = X[column.name]
    if values.empty or values.isna().any():
        raise InputError(f"give a value for {column.name!r}")
    if column.role == "nominal" and len(new := values[~values.isin(column.levels)]):
        raise unknown_name(f"level of {column.name!r},", new.iloc[0], column.levels)
    notify(notices)
    return values.tolist()
