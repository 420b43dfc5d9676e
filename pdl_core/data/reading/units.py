"""Units of measurement: which spellings mean the same, and the factor between two units."""

import re
import unicodedata
from collections import Counter
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd

PERCENT = "%"
SECONDS = "s"
_Values = TypeVar("_Values", np.ndarray, pd.Series)

_LONGEST = 20  # characters, which also keeps every factor within a float's range
_PREFIXES = {"G": 9, "M": 6, "k": 3, "h": 2, "d": -1, "c": -2, "m": -3, "μ": -6, "u": -6, "n": -9, "p": -12}
# Each line: the symbols, the prefixes that they take, and their size in the base units.
_DEFINITIONS = (
    ("g", "kmμunp", "1 g"),
    ("m", "kdcmμunp", "1 m"),
    ("s", "mμunp", "1 s"),
    ("mol", "kmμunp", "1 mol"),
    ("L l", "hdcmμun", "1/1000 m3"),
    ("M", "mμunp", "1000 mol m-3"),
    ("Pa", "GMkhm", "1 Pa"),
    ("bar", "km", "100000 Pa"),
    ("J", "GMkm", "1 J"),
    ("cal", "k", "4.184 J"),
    ("eV", "Mkm", "1.602176634e-19 J"),
    ("W", "GMkmμu", "1 J s-1"),
    ("Wh", "GMk", "3600 J"),
    ("N", "Mkm", "1 J m-1"),
    ("V", "kmμu", "1 V"),
    ("A", "kmμun", "1 A"),
    ("Ω", "Mkm", "1 V A-1"),
    ("Hz", "GMk", "1 Hz"),
    ("t tonne tonnes", "", "1000000 g"),
    ("gram grams", "", "1 g"),
    ("lb lbs", "", "453.59237 g"),
    ("oz", "", "28.349523125 g"),
    ("in inch inches", "", "0.0254 m"),
    ("ft", "", "0.3048 m"),
    ("mi mile miles", "", "1609.344 m"),
    ("Å", "", "1e-10 m"),
    ("sec secs second seconds", "", "1 s"),
    ("min mins minute minutes", "", "60 s"),
    ("h hr hrs hour hours", "", "3600 s"),
    ("d day days", "", "86400 s"),
    ("wk week weeks", "", "604800 s"),
    ("month months", "", "1 month"),
    ("yr yrs year years", "", "12 month"),
    ("atm", "", "101325 Pa"),
    ("psi", "", "6894.757293168 Pa"),
    ("Torr torr mmHg", "", "101325/760 Pa"),
    ("ppm", "", "1000 ppb"),
    ("ppb", "", "1 ppb"),
    ("rpm", "", "1 rpm"),
    ("eq equiv", "", "1 eq"),
    ("wt% wt.%", "", "1 wt%"),
    ("mol%", "", "1 mol%"),
    ("vol%", "", "1 vol%"),
    # A column of temperatures may hold differences, which convert otherwise. So each scale stands alone.
    ("°C degC", "", "1 °C"),
    ("°F degF", "", "1 °F"),
    ("K", "", "1 K"),
    ("$ US$ USD", "", "1 USD"),
    ("€ EUR", "", "1 EUR"),
    ("£ GBP", "", "1 GBP"),
)
_TERM = re.compile(r"([/·* ]?)([^/·* ^0-9-]+)\^?(-?[1-4])?")


class _Size(NamedTuple):
    factor: Fraction
    powers: dict[str, int]


def _table() -> dict[str, _Size]:
    table = {}
    for symbols, prefixes, definition in _DEFINITIONS:
        factor, _, bases = definition.partition(" ")
        powers = {base: int(power or 1) for _, base, power in _TERM.findall(bases)}
        for symbol in symbols.split():
            table[symbol] = _Size(Fraction(factor), powers)
            for prefix in prefixes:
                table[prefix + symbol] = _Size(Fraction(factor) * Fraction(10) ** _PREFIXES[prefix], powers)
    return table


_UNITS = _table()


@lru_cache(maxsize=1024)
def _size(unit: str) -> _Size | None:
    """A unit such as mmol/L in the base units; None if a part of it is unknown."""
    unit = unicodedata.normalize("NFKC", unit).replace("−", "-")
    if not 0 < len(unit) <= _LONGEST or _TERM.sub("", unit):
        return None
    factor, powers = Fraction(1), Counter[str]()
    for joint, symbol, exponent in _TERM.findall(unit):
        if symbol not in _UNITS:
            return None
        power = int(exponent or 1) * (-1 if joint == "/" else 1)
        factor *= _UNITS[symbol].factor ** power
        powers.update({base: power * own for base, own in _UNITS[symbol].powers.items()})
    return _Size(factor, dict(powers))


def is_known(unit: str) -> bool:
    return _size(unit) is not None


def ratio(unit: str, other: str) -> Fraction | None:
    """How many of ``other`` make one ``unit``; None if the two do not convert.

    Examples
    --------
    >>> ratio("mmol/L", "μM"), ratio("kg", "m")
    (Fraction(1000, 1), None)
    """
    one, two = _size(unit), _size(other)
    if one is None or two is None:
        return Fraction(1) if unit.casefold() == other.casefold() else None
    return one.factor / two.factor if one.powers == two.powers else None


def scaled(values: _Values, factor: Fraction) -> _Values:
    """``values`` times ``factor``. Dividing by 1000 is exact where multiplying by 0.001 is not."""
    return values * float(factor.numerator) / float(factor.denominator)


def in_name(name: str) -> str:
    """The known unit in brackets at the end of a column's name, as in ``mass (kg)``; otherwise ""."""
    match = re.search(r"[(\[]([^()\[\]]+)[)\]]$", name)
    return match[1] if match and is_known(match[1]) else ""
