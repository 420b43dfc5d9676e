"""The schema, levels and statistics of training rows."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pdl_core.arrays import FloatArray
from pdl_core.data.column import Column
from pdl_core.data.inputs import check_array_input
from pdl_core.data.kinds import KINDS
from pdl_core.data.reading.cell_error import in_memory
from pdl_core.data.reading.labels import factorize
from pdl_core.data.schema import Schema
from pdl_core.errors import InputError


def training_values(table: Any, schema: Schema | None) -> tuple[Schema, pd.DataFrame]:
    """The given schema or an inferred one, and the table in the form of `Dataset.X`."""
    if schema is not None:
        if list(getattr(table, "columns", ())) != [column.name for column in schema.features]:
            raise InputError("with a schema, X must be the X of that schema's dataset")
        return schema, table
    with in_memory():
        if isinstance(table, pd.DataFrame):
            return Schema.infer(table)
        check_array_input(table, [f"x{j}" for j in range(table.shape[1])])
        schema, values = Schema.infer(pd.DataFrame(table).infer_objects())
    return replace(schema, labels="none"), values


def with_levels_and_ranges(schema: Schema, values: pd.DataFrame) -> Schema:
    """The schema with each feature's levels or range. The ranges are taken in one block, for wide tables."""
    ranged = [j for j, dtype in enumerate(values.dtypes.tolist()) if dtype.kind == "f"]
    block = number_block(values, ranged)
    ends = zip(np.fmin.reduce(block).tolist(), np.fmax.reduce(block).tolist(), strict=True)
    spans = {
        schema.features[j].name: span for j, span in zip(ranged, ends, strict=True) if span[0] <= span[1]
    }

    def learn(column: Column) -> Column:
        if column.role in KINDS and column.role != "number":
            column = KINDS[column.role].learn(values[column.name], column)
        return replace(column, span=spans.get(column.name))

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
