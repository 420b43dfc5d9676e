"""The units and conventions of a typed table, stored in ``DataFrame.attrs``.

80 kg and 80 g are both read as 80, so the units must reach a model beside the numbers. pandas carries ``attrs``
through selections, and also through arithmetic. A unit therefore comes with the magnitudes that it was seen
with, and is forgotten once the column has left them.
"""

import json
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdl_core.data.spec import ReadOptions, find_column

_KEY = "pdlab"
_VERSION = 1
_CONVENTIONS = ("decimal", "date_order", "delimiter", "missing", "limits")


class TableFormat(NamedTuple):
    """A table's conventions, its columns' units and date orders, and the columns to use as they are."""

    options: ReadOptions
    units: Mapping[str, str]
    date_orders: Mapping[str, Any]
    kept: Collection[str] = ()


def record(frame: pd.DataFrame, form: TableFormat, *, any_size: bool = False) -> pd.DataFrame:
    """Attach the record to ``frame``. With ``any_size`` the units hold whatever the values become."""
    units = {
        name: [unit, *((0, np.finfo(float).max) if any_size else _magnitudes(frame[name]))]
        for name, unit in form.units.items()
    }
    options = {option: getattr(form.options, option) for option in _CONVENTIONS}
    options["missing"] = list(map(str, form.options.missing))
    content = {"version": _VERSION, "options": options, "units": units, "date_orders": form.date_orders}
    # As text, because pandas copies attrs deeply at every step, and writes them to Parquet as JSON.
    frame.attrs[_KEY] = json.dumps(content | {"kept": list(form.kept)})
    return frame


def recorded(frame: pd.DataFrame) -> TableFormat:
    """What `record` attached, as far as it still holds."""
    try:
        content = json.loads(frame.attrs[_KEY])
        if content["version"] == _VERSION:
            units = {
                name: str(unit)
                for name, (unit, low, high) in content["units"].items()
                if name in frame and _within(frame[name], low, high)
            }
            options, kept = ReadOptions(**content["options"]), list(content.get("kept", ()))
            return TableFormat(options, units, dict(content["date_orders"]), kept)
    except (AttributeError, KeyError, TypeError, ValueError):  # No record, or someone else's.
        pass
    return TableFormat(ReadOptions(), {}, {})


def keep_columns(table: pd.DataFrame, *names: str) -> pd.DataFrame:
    """Mark columns that a model must use as they are, as the option ``keep`` does for a file.

    Otherwise a model leaves out a column that looks like an id or free text, and takes spellings such as
    "Pd" and "pd" for one level.

    Parameters
    ----------
    table : DataFrame of shape (n_rows, n_columns)
    *names : str
        The columns to keep.

    Returns
    -------
    DataFrame of shape (n_rows, n_columns)
        A copy, with the mark in its ``attrs``. pandas keeps these when rows or columns are selected.
    """
    form = recorded(table)
    kept = [find_column(name, map(str, table.columns)) for name in names]
    return record(table.copy(), form._replace(kept=[*form.kept, *kept]))


def _magnitudes(values: pd.Series) -> tuple[float, float]:
    sizes = np.abs(values.to_numpy(float, na_value=np.nan))
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    return (float(sizes.min()), float(sizes.max())) if len(sizes) else (np.finfo(float).max, 0.0)


def _within(values: pd.Series, low: float, high: float) -> bool:
    if values.dtype.kind not in "iuf":
        return False
    smallest, largest = _magnitudes(values)
    return smallest >= low * (1 - 1e-6) and largest <= high * (1 + 1e-6)  # float32 rounds
