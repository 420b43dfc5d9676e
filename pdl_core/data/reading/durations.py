"""Durations as people write them: 26:30:00, 1:23.45, 1 day, 2:30:00 and 1h 30min."""

import re

import numpy as np
import pandas as pd

from pdl_core.arrays import FloatArray

# Two parts without a fraction are no duration: 1:20 may be hours, minutes or a dilution.
_FRACTION = "(?:[.,][0-9]+)"
_CLOCK = f"(?:(-?[0-9]{{1,9}}) days?,? )?([+-]?)([0-9]{{1,12}}):([0-5][0-9])(?::([0-5][0-9]{_FRACTION}?)|({_FRACTION}))"
_TERM = f"([0-9]+{_FRACTION}?) ?(d(?:ays?)?|h(?:rs?|ours?)?|m(?:ins?|inutes?)?|s(?:ecs?|econds?)?)"
_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}

COMPOUND = f"(?:{_CLOCK}|{_TERM}(?:,? ?{_TERM})+)"
"""A cell that can only be a duration."""
DURATION = f"(?:{COMPOUND}|{_TERM})"
"""A cell that is a duration among others of them."""


def parse(texts: pd.Series) -> FloatArray:
    """Cells that are all durations, in seconds."""
    return texts.map({text: _seconds(text) for text in texts.unique()}).to_numpy(np.float64)


def _seconds(text: str) -> float:
    clock = re.fullmatch(_CLOCK, text)
    if clock is None:
        return sum(_number(amount) * _SECONDS[unit[0]] for amount, unit in re.findall(_TERM, text))
    days, sign, first, second, third, fraction = clock.groups()
    sixtieths = 60 * int(first) + int(second)
    seconds = 60 * sixtieths + _number(third) if third else sixtieths + _number(fraction)
    return _SECONDS["d"] * int(days or 0) + (-seconds if sign == "-" else seconds)


def _number(text: str) -> float:
    return float(text.replace(",", "."))
