"""The schema, levels and statistics of training rows."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pdl_core.arrays import FloatArray
from pdl_core.data.column import Column
from pdl_core.data.inputs import check_array_input
from pdl_core.data.kinds import KINDS
from pdl_core.data.matching import column_names
from pdl_core.data.reading import with_types
from pdl_core.data.reading.cell_error import in_memory
from pdl_core.data.reading.labels import factorize
from pdl_core.data.reading.table_format import recorded
from pdl_core.data.roles import assign_roles
from pdl_core.data.schema import Schema, is_plain
from pdl_core.data.spec import DataSpec, ReadOptions
from pdl_core.data.table import RawTable
from pdl_core.errors import InputError
from pdl_core.molecules.recognition import is_molecule_column

_PYTHON_ADVICE = {
    "keep": "name it in pdl_core.data.keep_columns",
    "nominal": "give it the category dtype",
    "group": "pass it to fit as groups",
    "limits": "give read_table the option limits",
}


def training_values(table: Any, schema: Schema | None) -> tuple[Schema, pd.DataFrame, list[str]]:
    """The given schema or an inferred one, the table in the form of `Dataset.X`, and notices."""
    if schema is not None:
        if list(getattr(table, "columns", ())) != [column.name for column in schema.features]:
            raise InputError("with a schema, X must be the X of that schema's dataset")
        return schema, table, []
    if isinstance(table, pd.DataFrame):
        given = table.columns.tolist()
        names, kept = column_names(given), recorded(table).kept
        labels: Any = "text" if names == given else "numbers"
    else:
        names, labels = [f"x{j}" for j in range(table.shape[1])], "none"
        check_array_input(table, names)
        table = pd.DataFrame(table).infer_objects()
        kept = [name for name, dtype in zip(names, table.dtypes.tolist(), strict=True) if is_plain(dtype)]
    with in_memory():
        schema, values, notices = _infer(table if labels == "text" else table.set_axis(names, axis=1), kept)
    return replace(schema, labels=labels), values, notices


def _infer(table: pd.DataFrame, kept: Collection[str]) -> tuple[Schema, pd.DataFrame, list[str]]:
    """As for a file without a target. A category dtype declares a column, as the option ``nominal`` does."""
    dtypes = dict(zip(table.columns.tolist(), table.dtypes.tolist(), strict=True))
    categories = [name for name, dtype in dtypes.items() if isinstance(dtype, pd.CategoricalDtype)]
    has_header = list(dtypes) != [f"column_{j}" for j in range(1, len(dtypes) + 1)]
    source = RawTable(table, has_header=has_header, kept=set(kept), options=recorded(table).options)
    if sum(map(is_plain, dtypes.values())) + len(categories) < len(dtypes):
        source = with_types(source, ReadOptions())
    nominal = [name for name in categories if not (dtypes[name].ordered or is_molecule_column(table[name]))]
    spec = DataSpec("", nominal=tuple(nominal), missing=source.options.missing, limits=source.options.limits)
    schema, assumed = assign_roles(source, spec, None)
    notices = [_for_python(notice) for notice in (*source.notices, *assumed)]
    if not schema.features:
        raise InputError(" ".join(["the table has no feature columns.", *notices]))
    ready = set(nominal) - {column.name for column in schema.features if column.aliases}
    return schema, schema.convert(source.frame, ready=ready)[0], notices


def _for_python(notice: str) -> str:
    """A notice with its advice for a file replaced."""
    return re.sub(r"add ::(\w+)=.* after the file's name", lambda found: _PYTHON_ADVICE[found[1]], notice)


def with_levels_and_ranges(schema: Schema, values: pd.DataFrame) -> Schema:
    """The schema with each feature's levels or range. The ranges are taken in one block, for wide tables."""
    ranged = [j for j, dtype in enumerate(values.dtypes.tolist()) if dtype.kind == "f"]
    block = number_block(values, ranged)
    ends = zip(np.fmin.reduce(block).tolist(), np.fmax.reduce(block).tolist(), strict=True)
    spans = {
        schema.features[j].name: span for j, span in zip(ranged, ends, strict=True) if span[0] <= span[1]
    }

    gaps = set(values.columns[values.isna().to_numpy().any(axis=0)].tolist())

    def learn(column: Column) -> Column:
        if column.role in KINDS and column.role != "number":
            column = KINDS[column.role].learn(values[column.name], column)
        return replace(column, span=spans.get(column.name), had_gaps=column.name in gaps, legacy=False)

    return replace(schema, columns=tuple(map(learn, schema.columns)))


def frequent_levels(values: pd.Series, limit: int) -> list[str]:
    codes, labels = factorize(values)
    counts: Counter[str] = Counter()
    for text, count in zip(labels, np.bincount(codes, minlength=len(labels)).tolist(), strict=True):
        counts[text] += count
    return sorted(sorted(+counts, key=lambda text: (-counts[text], text))[:limit])


def statistics(numbers: FloatArray) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Each column's median, and its mean and standard deviation once that median fills the gaps."""
    ordered = np.sort(numbers, axis=0)  # NaN sorts last
    present = (~np.isnan(numbers)).sum(axis=0)
    columns = np.arange(numbers.shape[1])
    median = np.nan_to_num(ordered[(present - 1) // 2, columns] / 2 + ordered[present // 2, columns] / 2)
    filled = np.where(np.isnan(numbers), median, numbers)
    unit = np.ldexp(0.5, np.frexp(np.abs(filled).max(axis=0))[1])  # a power of two: exact, and no overflow
    filled /= unit
    spread = filled.std(axis=0)
    return median, filled.mean(axis=0) * unit, np.where(spread > 1e-14, spread * unit, np.maximum(unit, 1.0))


def number_block(values: pd.DataFrame, places: list[int]) -> FloatArray:
    return (values if len(places) == values.shape[1] else values.take(places, axis=1)).to_numpy(np.float64)
