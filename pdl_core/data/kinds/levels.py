"""Categories: nominal ones as their labels, and ordinal ones as their ranks."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from pdl_core.data.column import Column
from pdl_core.data.kinds.base import Kind, ReadContext
from pdl_core.data.reading.cell_error import CellError
from pdl_core.data.reading.labels import factorize, label_key
from pdl_core.data.reading.missing import gaps_among_numbers
from pdl_core.data.reading.units import PERCENT
from pdl_core.data.reading.values import to_text
from pdl_core.data.spellings import different_symbols, level_key
from pdl_core.errors import InputError

MAX_LEVELS = 32  # that get a one-hot column, by default
_SHORT = 2  # In so few letters the case may mean something, as in AA and Aa.


class Nominal(Kind):
    one_hot = may_be_id = True

    def claims(self, values: pd.Series) -> bool:
        return True

    def read(self, cells: pd.Series, column: Column, context: ReadContext) -> pd.Series:
        """A trained level keeps its meaning, even if it looks like a gap. Other spellings of it become it."""
        codes, labels = _labels(cells, context)
        known = set(column.levels)
        if cells.dtype == "category" and known and known.issuperset(cells.array.categories.tolist()):
            return cells
        if new := [text for text in labels if text and text not in known]:
            plain = _whole(to_text(pd.Series(new, dtype=str), context.options)).fillna("").tolist()
            found = _other_spellings([text for text in plain if text not in known], column, context)
            levels = {text: found.get(level, level) for text, level in zip(new, plain, strict=True)}
            labels = [levels.get(text, text) for text in labels]
        used = sorted({labels[code] for code in np.unique(codes)} - {""})
        categories = pd.Index(used, dtype=str)
        values = pd.Categorical.from_codes(categories.get_indexer(labels)[codes], categories)
        return pd.Series(values, cells.index, name=cells.name)

    def learn(self, values: pd.Series, column: Column) -> Column:
        codes, labels = factorize(values)
        levels = sorted({labels[code] for code in np.unique(codes)} - {""})
        return replace(
            column, levels=tuple(levels), exact=len(set(map(level_key, labels))) < len(set(labels))
        )


class Ordinal(Kind):
    def read(self, cells: pd.Series, column: Column, context: ReadContext) -> pd.Series:
        levels = _whole(pd.Series(column.levels, dtype=str)).tolist()
        if len(set(levels)) < len(levels):
            raise InputError(f"the levels of the ordinal column {column.name!r} repeat")
        ranks = {level: float(rank) for rank, level in enumerate(levels)}
        codes, labels = _labels(cells, context)
        texts = _whole(pd.Series(labels, dtype=str))
        found = _matches([text for text in texts if text not in ranks], levels)
        ranked = np.array([ranks.get(found.get(text, text), np.nan) for text in texts])
        unknown = (np.isnan(ranked) & ~gaps_among_numbers(texts, context.options).to_numpy())[codes]
        if unknown.any():
            problem = (
                f"{labels[codes[unknown][0]]!r} is none of its declared levels ({', '.join(column.levels)})"
            )
            raise CellError.at(cells[unknown], problem)
        return pd.Series(ranked[codes], cells.index, name=cells.name)

    def show(self, values: pd.Series, column: Column) -> pd.Series:
        return values.round().map(dict(enumerate(column.levels)))


def _labels(cells: pd.Series, context: ReadContext) -> tuple[np.ndarray, list[str]]:
    """`factorize`, with the unit back on levels that were read as numbers."""
    codes, labels = factorize(cells)
    if unit := context.units.get(cells.name, "") if cells.dtype.kind in "iuf" else "":
        scale = 100 if unit == PERCENT else 1
        labels = [text and f"{scale * float(text):.12g} {unit}" for text in labels]
    return codes, labels


def _other_spellings(texts: list[str], column: Column, context: ReadContext) -> dict[str, str]:
    """The level of each text that is one in another spelling."""
    aliases = dict(column.aliases)
    texts = [text for text in texts if text not in aliases]
    found = {} if column.exact else _matches(texts, column.levels, label_key if column.legacy else level_key)
    found = {
        text: level for text, level in found.items() if column.legacy or not different_symbols(text, level)
    }
    if short := next((text for text in found if len(text) <= _SHORT and text.isalpha()), None):
        context.notices.append(f"In {column.name!r}, {short!r} is read as {found[short]!r}.")
    return found | aliases


def _matches(
    texts: Sequence[str], levels: Sequence[str], key_of: Callable[[str], str] = label_key
) -> dict[str, str]:
    """The level that each text is another spelling of, where there is one and only one."""
    if not any(texts):
        return {}
    by_key: dict[str, str] = {}
    for level in levels:
        key = key_of(level)
        by_key[key] = "" if key in by_key else level
    return {text: level for text in texts if (level := by_key.get(key_of(text), ""))}


def _whole(labels: pd.Series) -> pd.Series:
    """The level 3.0 is the level 3: programs write it so once a column has a gap."""
    return labels.str.replace(r"^(-?[0-9]+)[.]0$", r"\1", regex=True)
