"""The columns of a training table, and the conversion of new rows to their types and units."""

import inspect
import warnings
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from pdl_core.arrays import FloatArray
from pdl_core.data.column import Column
from pdl_core.data.kinds import KINDS, ReadContext
from pdl_core.data.matching import column_names, find_columns, lacking_error
from pdl_core.data.reading import explained_by, in_file, read_cells
from pdl_core.data.reading.cell_error import CellError
from pdl_core.data.reading.columns import stated_units
from pdl_core.data.reading.labels import label, to_labels
from pdl_core.data.reading.table_format import TableFormat, record, recorded
from pdl_core.data.reading.units import PERCENT, ratio, scaled
from pdl_core.data.reading.values import read_numbers, with_conventions
from pdl_core.data.rows import NewRows, row_ids
from pdl_core.data.spec import ReadOptions, file_spec, name_key
from pdl_core.data.table import RawTable
from pdl_core.errors import InputError

__all__ = ["Column", "InputNotice", "Schema", "notify"]

_VERSION = 2  # Keys that `from_dict` gives a default may be absent.
_LIBRARIES = ("pdl_core.", "sklearn.", "contextlib")


class InputNotice(UserWarning):
    """Something was assumed about a table: a unit was converted, a value is missing, or a level is new."""


def notify(notices: Iterable[str], category: type[Warning] = InputNotice) -> None:
    """Warn at the caller's own line, however deep in the libraries the table was read."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith(_LIBRARIES):
        frame, level = frame.f_back, level + 1
    for notice in notices:
        warnings.warn(notice, category, stacklevel=level)


@dataclass(frozen=True)
class Schema:
    """Every column of a source with its role, and the conventions that the source was written in.

    ``labels`` says what named the columns: "text", "numbers", or "none" for an array.

    Examples
    --------
    >>> schema = Schema((Column("mass", "number", unit="kg"), Column("city", "nominal", ("Oslo",))))
    >>> X, notices = schema.convert(pd.DataFrame({"City": ["oslo"], "mass": ["500 g"]}))
    >>> X.to_dict("list"), notices
    ({'mass': [0.5], 'city': ['Oslo']}, ["Converted 'mass' from 'g' to 'kg', its unit in training."])
    """

    columns: tuple[Column, ...] = ()
    has_header: bool = True
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    missing: tuple[str, ...] = ()
    delimiter: str | None = None
    limits: Literal["value", "half"] | None = None
    labels: Literal["text", "numbers", "none"] = "text"

    @cached_property
    def features(self) -> tuple[Column, ...]:
        return tuple(column for column in self.columns if column.role in KINDS)

    @property
    def inputs(self) -> tuple[Column, ...]:
        """The columns of the ``X`` that a model was given: from Python, also those that it left out."""
        return self.features if self.target else self.columns

    @property
    def target(self) -> str:
        """The target's name; "" if the source was a table of features alone."""
        return next((column.name for column in self.columns if column.role == "target"), "")

    @property
    def dates(self) -> list[str]:
        """The names of the features that are dates."""
        return [column.name for column in self.features if column.role == "date"]

    @property
    def requires(self) -> list[str]:
        """The optional libraries that read its columns, in the versions that it was fitted with."""
        return sorted({f"rdkit=={column.rdkit}" for column in self.features if column.rdkit})

    @classmethod
    def of_source(
        cls, columns: Iterable[Column], typed: pd.DataFrame, options: ReadOptions, has_header: bool = True
    ) -> Self:
        """The schema of a typed table whose columns have their roles, with the units that its cells had."""
        _, units, orders, _ = recorded(typed)
        columns = tuple(
            replace(column, unit=units.get(column.name, ""), date_order=orders.get(column.name))
            for column in columns
        )
        missing = tuple(map(label, options.missing))
        return cls(
            columns,
            has_header,
            options.decimal,
            options.date_order,
            missing,
            options.delimiter,
            options.limits,
        )

    def apply(self, table: pd.DataFrame) -> pd.DataFrame:
        """Bring a table, typed or as text, to the features' columns and types.

        Columns are found by name, in any order and letter case; others are ignored. Every row is kept,
        with its index. Raises `InputError` for a lacking column or a value that does not fit its column,
        and warns with `InputNotice` of what it assumed.
        """
        X, notices = self.convert(table)
        notify(notices)
        return X

    def convert(
        self, table: pd.DataFrame, source: RawTable | None = None, ready: Container[str] = ()
    ) -> tuple[pd.DataFrame, list[str]]:
        """`apply`, returning its notices.

        ``source`` is the file's table that these cells are from. The columns in ``ready`` are values already.
        """
        notices: list[str] = []
        if table.columns.tolist() != self._names.tolist():
            table = table.set_axis(self._names_in(table, notices), axis=1)
            table = table.iloc[:, self._places(table.columns.tolist())]
        context = self._context(table, source)
        return self._values(table, context, ready), [*notices, *context.notices]

    def show(self, X: pd.DataFrame) -> pd.DataFrame:
        """Undo `apply`: with dates as dates and ordinals as their levels, these are rows that a model takes."""
        rows = X.copy()
        for column in self.features:
            if column.role != "number":
                rows[column.name] = KINDS[column.role].show(X[column.name], column)
        return self.mark(rows, any_size=True)

    def mark(self, X: pd.DataFrame, *, any_size: bool = False) -> pd.DataFrame:
        """`record` in ``X`` the features' units, and that a model must use each feature as it is."""
        units = {one.name: one.unit for one in self.features if one.unit and one.role == "number"}
        return record(X, TableFormat(ReadOptions(), units, {}, self._names.tolist()), any_size=any_size)

    def read_rows(self, path: str | PathLike[str], **options: Any) -> NewRows:
        """Read a file of new rows, with the options of `read_table`. No row is dropped from its cells."""
        spec = file_spec(path, options)
        expected = [column.name for column in self.columns] if self.has_header else []
        with in_file(spec.source):
            table = read_cells(spec.source, spec, expected, every_row=True)
            with explained_by(table.notices):
                X, notices = self._convert_file(table)
        notify([*(f"{spec.source}: {notice}" for notice in table.notices), *notices])
        frame = table.frame.set_axis(self._shifted(list(table.frame)), axis=1)
        cells = pd.DataFrame({name: to_labels(column) for name, column in frame.items()})
        y, lines = self._target_in(frame.loc[X.index], table), frame.index.to_numpy(np.int64)
        X = X.set_axis(pd.RangeIndex(len(lines))[frame.index.isin(X.index)])
        return NewRows(cells.reset_index(drop=True), X, y, lines, row_ids(frame, self.columns))

    def to_dict(self) -> dict[str, Any]:
        """The schema as plain values, for JSON."""
        plain = ("has_header", "decimal", "date_order", "delimiter", "limits", "labels")
        lists = {"columns": [column.to_dict() for column in self.columns], "missing": list(self.missing)}
        return {"version": _VERSION, **{key: getattr(self, key) for key in plain}, **lists}

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> "Schema":
        """Rebuild a schema from `to_dict`."""
        if saved.get("version") not in (1, _VERSION):
            raise InputError(
                f"the column schema has version {saved.get('version')!r}; upgrade pdlab to read it"
            )
        try:
            legacy = {"legacy": saved["version"] == 1}
            columns = tuple(Column.from_dict(legacy | column) for column in saved["columns"])
            column_names([column.name for column in columns])
            conventions = {key: saved[key] for key in ("decimal", "date_order", "delimiter")}
            conventions |= {"missing": tuple(map(label, saved["missing"])), "limits": saved.get("limits")}
            ReadOptions(**conventions)
            if (labels := saved.get("labels", "text")) not in ("text", "numbers", "none"):
                raise ValueError(f"its labels are {labels!r}")
            return cls(columns, bool(saved["has_header"]), labels=labels, **conventions)
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise InputError(f"the column schema is damaged ({error})") from None

    def _convert_file(self, table: RawTable) -> tuple[pd.DataFrame, list[str]]:
        try:
            return self.convert(table.frame, table)
        except CellError:
            if not table.summaries:
                raise
        X, notices = self.convert(table.frame.drop(index=list(table.summaries)), table)
        return X, ["The rows of totals have words among their numbers, so they get no prediction.", *notices]

    def _target_in(self, frame: pd.DataFrame, source: RawTable) -> FloatArray | None:
        """The target's numbers, if the file has some whose unit converts to that of training."""
        names = [name for name in frame if self.target and name_key(name) == name_key(self.target)]
        if not names:
            return None
        cells, trained = frame[names[0]], next(one.unit for one in self.columns if one.role == "target")
        context = self._context(frame.iloc[:, :0], source)
        options = with_conventions([cells], context.options)
        while True:
            try:
                values, unit = read_numbers(cells, options)
                break
            except CellError as error:
                cells = cells.drop(index=error.rows)
            except InputError:
                return None
        values = values.reindex(frame.index)
        unit = unit or context.units.get(cells.name) or ("" if trained == PERCENT else trained or "")
        factor = ratio(unit, trained or "")
        return scaled(values.to_numpy(), factor) if factor and values.notna().any() else None

    def _shifted(self, names: list[str]) -> list[str]:
        """Made-up names count the columns, so a table without the target needs the source's."""
        if self.has_header or names != [f"column_{j + 1}" for j in range(len(self.columns) - 1)]:
            return names
        return [column.name for column in self.columns if column.role != "target"] if self.target else names

    def _names_in(self, table: pd.DataFrame, notices: list[str]) -> list[str]:
        """The table's column names. Where one side has none to go by, the position decides."""
        names, wanted = self._shifted(column_names(table.columns)), [column.name for column in self.features]
        unlabelled = not any(isinstance(name, str) for name in table.columns)
        if len(names) == len(self.inputs):
            wanted = [column.name for column in self.inputs]
        if len(names) != len(wanted):
            return names
        if self.labels == "none" and unlabelled:
            return wanted
        if (self.labels == "text" and not unlabelled) or set(find_columns(wanted, names)) != {None}:
            return names
        if names != column_names(range(len(names))):
            notices.append(
                "The columns are matched by position, since their names are not those of training."
            )
        return wanted

    def _places(self, names: list[str]) -> list[int | None]:
        wanted = [column.name for column in self.features]
        places = find_columns(wanted, names)
        if lacking := [name for name, place in zip(wanted, places, strict=True) if place is None]:
            raise lacking_error(lacking)
        return places

    def _context(self, table: pd.DataFrame, source: RawTable | None = None) -> ReadContext:
        """The new rows' own decimal mark and date order; where they show none, those of the source."""
        options, units = ReadOptions(), recorded(table).units
        if source is not None:
            options, units = source.options, {**units, **stated_units(source)}
        options = replace(
            options, missing=(*options.missing, *self.missing), limits=options.limits or self.limits
        )
        kinds = zip(table.columns.tolist(), table.dtypes.tolist(), self.features, strict=False)
        texts = [name for name, dtype, one in kinds if dtype.kind == "O" and one.role in ("number", "date")]
        stated, options = options, with_conventions((table[name] for name in texts), options)
        if {"dmy", "mdy"} <= {column.date_order for column in self.features}:  # One says nothing of another.
            options = replace(options, date_order=stated.date_order)
        decimal = self.decimal if options.delimiter in (None, self.delimiter) else None
        options = replace(
            options, decimal=options.decimal or decimal, date_order=options.date_order or self.date_order
        )
        return ReadContext(options, units)

    def _values(self, table: pd.DataFrame, context: ReadContext, ready: Container[str]) -> pd.DataFrame:
        """The values of a table that holds the features in order. Plain numbers pass in one block."""
        columns = zip(self.features, table.columns.tolist(), table.dtypes.tolist(), strict=True)
        plain = [
            j
            for j, (column, name, dtype) in enumerate(columns)
            if column.role == "number" and column.unit != PERCENT and is_plain(dtype)
            if name not in context.units and not context.options.missing
        ]
        whole = len(plain) == len(self.features)
        block = (table if whole else table.take(plain, axis=1)).to_numpy(np.float64, copy=True)
        finite = ~np.isinf(block).any(axis=0)
        if whole and finite.all():
            return pd.DataFrame(block, table.index, self._names, copy=False)
        done = {j: values for j, values, usable in zip(plain, block.T, finite, strict=True) if usable}
        for j, column in enumerate(self.features):
            if j not in done:
                cells = table.iloc[:, j]
                done[j] = (
                    cells if column.name in ready else KINDS[column.role].read(cells, column, context)
                ).array
        return pd.DataFrame(dict(sorted(done.items())), table.index, copy=False).set_axis(self._names, axis=1)

    @cached_property
    def _names(self) -> pd.Index:
        return pd.Index([column.name for column in self.features])


def is_plain(dtype: Any) -> bool:
    """Whether a column holds NumPy's numbers or truth values."""
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"
