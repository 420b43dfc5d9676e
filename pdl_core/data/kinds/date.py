"""Dates, as days since 1970."""

from dataclasses import replace

import pandas as pd

from pdl_core.data.column import Column
from pdl_core.data.kinds.base import Kind, ReadContext
from pdl_core.data.reading.values import to_days

_MICROSECONDS_A_DAY = 86_400e6


class Date(Kind):
    def claims(self, values: pd.Series) -> bool:
        return values.dtype.kind == "M"

    def read(self, cells: pd.Series, column: Column, context: ReadContext) -> pd.Series:
        """The training column's order of day and month settles what the new table leaves open."""
        return to_days(
            cells, replace(context.options, date_order=context.options.date_order or column.date_order)
        )

    def show(self, values: pd.Series, column: Column) -> pd.Series:
        ticks = (values.to_numpy(float) * _MICROSECONDS_A_DAY).round()
        return pd.Series(ticks.astype("datetime64[us]"), values.index, name=values.name)
