"""Numbers, in the unit and on the percent scale of the training column."""

import re
from fractions import Fraction

import numpy as np
import pandas as pd

from pdl_core.data.column import Column
from pdl_core.data.kinds.base import Kind, ReadContext
from pdl_core.data.reading import units
from pdl_core.data.reading.values import read_numbers
from pdl_core.errors import InputError


class Number(Kind):
    may_be_id = True

    def claims(self, values: pd.Series) -> bool:
        return values.dtype.kind in "biufm"

    def read(self, cells: pd.Series, column: Column, context: ReadContext) -> pd.Series:
        values, in_cells = read_numbers(cells, context.options)
        unit = in_cells or context.units.get(cells.name, "")
        if column.unit is None or unit == column.unit or not values.any():
            return values
        if {unit, column.unit} == {"", units.PERCENT}:
            return _on_percent_scale(values, column, context)
        if unit and not in_cells and _is_like_bare_training_numbers(values, column):
            context.notices.append(
                f"{column.name!r} had no unit in training, and is taken to have been in {unit!r}."
            )
            return values
        return _in_unit(values, unit, column, context) if unit else values


def _is_like_bare_training_numbers(values: pd.Series, column: Column) -> bool:
    """A table that `read_table` read loses its units in a merge or the like, while its other rows keep theirs."""
    low, high = column.span or (np.nan, np.nan)
    return not (column.unit or units.in_name(column.name)) and bool(low <= values.median() <= high)


def _in_unit(values: pd.Series, unit: str, column: Column, context: ReadContext) -> pd.Series:
    trained = column.unit or units.in_name(column.name)
    if not trained:
        if re.search(rf"(?<![^\W_]){re.escape(unit)}\W?$", column.name):  # as in mass_kg
            return values
        raise InputError(
            f"column {column.name!r} is in {unit!r}, but the model was trained on numbers without a unit; "
            "write plain numbers, in the unit of the training rows"
        )
    factor = units.ratio(unit, trained)
    if factor is None:
        raise InputError(
            f"column {column.name!r} is in {unit!r}, but the model was trained on {trained!r}; convert it"
        )
    if factor != 1:
        context.notices.append(
            f"Converted {column.name!r} from {unit!r} to {trained!r}, its unit in training."
        )
    return units.scaled(values, factor)


def _on_percent_scale(values: pd.Series, column: Column, context: ReadContext) -> pd.Series:
    """One side has the sign and the other has not, so 80% is either 80 or 0.8. The training range decides."""
    signed = column.unit != units.PERCENT
    other = units.scaled(values, Fraction(100) if signed else Fraction(1, 100))
    own_excess, other_excess = _excess(values, column), _excess(other, column)
    # Where both fit, the larger numbers are the likelier: the smaller would crowd in the range's first hundredth.
    chosen = other if other_excess < own_excess or (other_excess == own_excess and signed) else values
    first = np.nanargmax(values.abs().to_numpy())
    if signed:
        context.notices.append(
            f"{column.name!r} had no % sign in training; "
            f"{100 * values.iloc[first]:g}% is read as {chosen.iloc[first]:g}."
        )
    elif own_excess or not other_excess:
        context.notices.append(
            f"{column.name!r} had a % sign in training; "
            f"{values.iloc[first]:g} is read as {100 * chosen.iloc[first]:g}%."
        )
    return chosen


def _excess(values: pd.Series, column: Column) -> float:
    """By how many orders of magnitude the values lie outside the training range, in all."""
    low, high = column.span or (0.0, 0.0)
    largest = max(-low, high) or 1.0
    smallest = 0.0 if low <= 0 <= high else min(abs(low), abs(high))
    sizes = values.abs().to_numpy()
    sizes = sizes[sizes > 0]
    return round(float(np.abs(np.log10(np.clip(sizes, smallest, largest) / sizes)).sum()), 9)
