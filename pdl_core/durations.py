"""Lengths of time, as people write them."""

import re

from pdl_core.errors import InputError

_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}


def seconds_in(duration: str) -> float:
    """A bare number is in seconds.

    Examples
    --------
    >>> seconds_in("1.5m")
    90.0
    """
    if not (written := re.fullmatch(r"(\d{1,9}(?:\.\d*)?) ?([smhd]?)", duration.strip())):
        raise InputError(f"{duration!r} is not a duration such as 90s, 30m, 6h or 1d")
    return float(written[1]) * _SECONDS[written[2]]
