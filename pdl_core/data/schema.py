"""The roles of a table's columns, kept so that new rows can be brought to the same form."""

import warnings
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from os import PathLike
from typing import Any, Literal

import numpy as np
import pandas as pd

from pdl_core.data.reading import in_file, read_cells
from pdl_core.data.reading.values import (
    missing_words,
    to_days,
    to_labels,
    to_numbers,
    to_text,
    with_conventions,
)
from pdl_core.data.spec import ReadOptions, file_spec, find_column, name_key
from pdl_core.errors import InputError

_VERSION = 1
_FEATURE_ROLES = ("number", "date", "ordinal", "nominal")


@dataclass(frozen=True)
class Column:
    """One column of the source.

    Attributes
    ----------
    role
        For a feature: number, date, ordinal or nominal. Otherwise: target, group or left out.
    levels
        An ordinal's levels, lowest first.
    note
        Why it is left out.
    """

    name: str
    role: str
    levels: tuple[str, ...] = ()
    note: str = ""


@dataclass(frozen=True)
class Schema:
    """Every column of a source with its role, and the conventions that the source was written in."""

    columns: tuple[Column, ...] = ()
    has_header: bool = True
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    missing: tuple[str, ...] = ()
    delimiter: str | None = None

    @property
    def features(self) -> tuple[Column, ...]:
        return tuple(column for column in self.columns if column.role in _FEATURE_ROLES)

    @property
    def target(self) -> str:
        return next(column.name for column in self.columns if column.role == "target")

    @property
    def group(self) -> str | None:
        return next((column.name for column in self.columns if column.role == "group"), None)

    def apply(self, table: pd.DataFrame) -> pd.DataFrame:
        """Bring a table, typed or as text, to the features' columns and types.

        Columns are found by name, in any order and letter case; others are ignored. Every row is kept,
        with its index. Raises `InputError` for a lacking column or a value that does not fit its column.
        """
        return self._convert(table, ReadOptions())

    def read(self, path: str | PathLike[str], **options: Any) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Read a file of new rows, with the options of `read_table`.

        Returns
        -------
        cells : DataFrame of shape (n_rows, n_columns_in_file)
            Every column, as the text that the file holds ("" where it holds nothing).
        X : DataFrame of shape (n_rows, n_features)
            The same rows as `apply` gives them.
        """
        spec = file_spec(path, options)
        names = [column.name for column in self.columns]
        with in_file(spec.source):
            table = read_cells(spec.source, spec, expected=names if self.has_header else ())
            frame = table.frame
            if not table.has_header and not self.has_header and frame.shape[1] == len(names) - 1:
                frame = frame.set_axis([name for name in names if name != self.target], axis=1)
            X = self._convert(frame, table.options)
        for notice in table.notices:
            warnings.warn(f"{spec.source}: {notice}", stacklevel=2)
        cells = pd.DataFrame({name: to_labels(column) for name, column in frame.items()})
        return cells.reset_index(drop=True), X.reset_index(drop=True)

    def _convert(self, table: pd.DataFrame, options: ReadOptions) -> pd.DataFrame:
        table = table.rename(columns=str)
        present = set(map(name_key, table))
        if lacking := [column.name for column in self.features if name_key(column.name) not in present]:
            more = f" and {len(lacking) - 5} more" if len(lacking) > 5 else ""
            plural = "s" if len(lacking) > 1 else ""
            raise InputError(f"the table lacks the column{plural} {', '.join(map(repr, lacking[:5]))}{more}")
        if table.columns.has_duplicates:
            raise InputError(f"two columns are called {table.columns[table.columns.duplicated()][0]!r}")
        values = {column: table[find_column(column.name, table)] for column in self.features}
        options = replace(options, missing=(*options.missing, *self.missing))
        options = with_conventions([values[c] for c in values if c.role in ("number", "date")], options)
        # The source's conventions settle what the new rows leave open, unless another program wrote these.
        decimal = self.decimal if options.delimiter in (None, self.delimiter) else None
        options = replace(
            options, decimal=options.decimal or decimal, date_order=options.date_order or self.date_order
        )
        converted = {column.name: _convert_column(values[column], column, options) for column in values}
        return pd.DataFrame(converted, index=table.index)

    def to_dict(self) -> dict[str, Any]:
        """The schema as plain values, for JSON."""
        columns = [asdict(column) | {"levels": list(column.levels)} for column in self.columns]
        return asdict(self) | {"version": _VERSION, "columns": columns, "missing": list(self.missing)}

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> "Schema":
        """Rebuild a schema from `to_dict`."""
        if saved.get("version") != _VERSION:
            raise InputError(
                f"the column schema has version {saved.get('version')!r}; upgrade pdlab to read it"
            )
        try:
            columns = tuple(Column(**{**item, "levels": tuple(item["levels"])}) for item in saved["columns"])
            conventions = {key: saved[key] for key in ("has_header", "decimal", "date_order", "delimiter")}
            return cls(columns, missing=tuple(saved["missing"]), **conventions)
        except (KeyError, TypeError) as error:
            raise InputError(f"the column schema is damaged ({error})") from None


def _convert_column(values: pd.Series, column: Column, options: ReadOptions) -> pd.Series:
    if column.role == "number":
        return to_numbers(values, options)
    if column.role == "date":
        return to_days(values, options)
    if column.role == "nominal":
        return _whole(to_text(values, options)).astype("category")
    levels = _whole(pd.Series(column.levels, dtype=str))
    ranks = {name_key(level): float(rank) for rank, level in enumerate(levels)}
    if len(ranks) < len(levels):
        raise InputError(f"the levels of the ordinal column {column.name!r} repeat")
    labels = _whole(to_labels(values))
    ranked = labels.map({text: ranks.get(name_key(text), np.nan) for text in labels.unique()}).astype(float)
    unknown = labels[ranked.isna() & ~labels.str.lower().isin(missing_words(options))]
    if len(unknown):
        raise InputError(
            f"column {column.name!r}, row {unknown.index[0]}: {unknown.iloc[0]!r} is none of its "
            f"declared levels ({', '.join(column.levels)})"
        )
    return ranked


def _whole(labels: pd.Series) -> pd.Series:
    """The level 3.0 is the level 3: programs write it so once a column has a gap."""
    return labels.str.replace(r"^(-?[0-9]+)[.]0$", r"\1", regex=True)
