"""Reading the kinds of argument that several estimators take."""

from numbers import Integral, Real
from typing import Any

import numpy as np


def is_count(value: object) -> bool:
    """Whether ``value`` is a whole number above zero."""
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) > 0


def is_non_negative(value: object) -> bool:
    """Whether ``value`` is a finite number of at least zero."""
    return isinstance(value, Real) and 0 <= float(value) < np.inf


def draw_seed(random_state: Any) -> int:
    """One integer seed from anything that scikit-learn takes as a ``random_state``."""
    from sklearn.utils import check_random_state  # slow to import, and weighting alone has no use for it

    return int(check_random_state(random_state).randint(2**31 - 1))
