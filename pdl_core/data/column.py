"""The name, role, unit and levels of one column."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self

from pdl_core.data.spec import ReadOptions


@dataclass(frozen=True)
class Column:
    """One column of the source.

    Attributes
    ----------
    role
        For a feature, its kind: number, date, ordinal, molecule or nominal. Otherwise: target, group or left out.
    levels
        An ordinal's levels, lowest first. In a fitted model, also a nominal or molecule column's, sorted.
    note
        Why it is left out.
    unit
        The unit of its numbers: "" for none, and None if that is not known. With "%", 80% is 0.8.
    date_order
        The order of day and month that its cells proved.
    span
        In a fitted model, its lowest and highest number.
    exact
        Some levels differ only in letter case or in zeros, so such differences mean something.
    rdkit
        In a fitted model, the version of RDKit that described its molecules.
    aliases
        Pairs of another spelling in the source and the level that it stands for.
    had_gaps
        In a fitted model, whether a training row had no value here.
    legacy
        It was saved in version 1 of the schema, whose models keep that version's fingerprints of molecules
        and its matching of levels.
    """

    name: str
    role: str
    levels: tuple[str, ...] = ()
    note: str = ""
    unit: str | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    span: tuple[float, float] | None = None
    exact: bool = False
    rdkit: str = ""
    aliases: tuple[tuple[str, str], ...] = ()
    had_gaps: bool = False
    legacy: bool = False

    def to_dict(self) -> dict[str, Any]:
        """The column as plain values, for JSON."""
        span = self.span and list(self.span)
        return vars(self) | {"levels": list(self.levels), "span": span, "aliases": dict(self.aliases)}

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> Self:
        """Rebuild a column from `to_dict`; `TypeError` or `ValueError` if it is damaged."""
        span, aliases = saved.get("span"), saved.get("aliases", {})
        tuples = {"levels": tuple(saved["levels"]), "aliases": tuple(aliases.items())}
        column = cls(**{**saved, **tuples, "span": span and (span[0], span[1])})
        texts = (column.name, column.role, column.note, column.rdkit, column.unit or "", *column.levels)
        texts += tuple(aliases.values())
        if not all(isinstance(text, str) for text in texts) or not isinstance(saved["levels"], list):
            raise TypeError("a name, a level or a unit is no text")
        if span is not None and not -math.inf < span[0] <= span[1] < math.inf:
            raise ValueError(f"the range of {column.name!r} is impossible")
        ReadOptions(date_order=column.date_order)
        return column
