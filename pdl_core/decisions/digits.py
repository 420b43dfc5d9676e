"""Numbers written to the digits that their error supports."""

import math


def to_error(value: float, error: float) -> str:
    """``value``, rounded at the second significant digit of ``error``, and to twelve digits at most.

    Examples
    --------
    >>> to_error(1.333412, 0.00021), to_error(284517.3, 12000), to_error(-0.001, 3.2), to_error(2.5e-9, 4e-11)
    ('1.33341', '284,517', '0.0', '2.500e-09')
    """
    if not math.isfinite(value):
        return ""
    error = max(error if math.isfinite(error) else 0.0, 1e-10 * abs(value)) or 1.0
    decimals = 1 - math.floor(math.log10(error))
    if abs(value) >= 1e12 or 0 < max(abs(value), error) < 1e-5:
        return f"{value:.{max(0, decimals + math.floor(math.log10(abs(value) or error)))}e}"
    return f"{value:z,.{max(0, decimals)}f}"
