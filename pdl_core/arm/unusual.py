"""Which new rows lie outside what an arm was trained on."""

import numpy as np

from pdl_core.arrays import FloatArray
from pdl_core.auto.estimate import Estimate
from pdl_core.auto.flags import warn_of_unusual
from pdl_core.auto.reach import TrainingRange
from pdl_core.data.encoder import Parsed, TableEncoder

_MARGIN = 0.5  # beyond a column's range, as a share of it


def flag_rows(
    encoder: TableEncoder, rows: Parsed, reach: TrainingRange, free: FloatArray, estimate: Estimate
) -> list[str]:
    """Each row's reasons, and a warning that counts the rows. ``free`` are the predictions before the limits."""
    low, high = encoder.mean_ + encoder.scale_ * reach.ranges[:2]
    margin = _MARGIN * (high - low) + 1e-9 * encoder.scale_
    below, above = rows.numbers < low - margin, rows.numbers > high + margin
    reasons: list[list[str]] = [[] for _ in free]
    for row in np.flatnonzero(unlike := (below | above).any(axis=1)):
        j = (below[row] | above[row]).argmax()
        side = "below" if below[row, j] else "above"
        reasons[row].append(f"{encoder.feature_sources_[j]} is far {side} its training range")
    for row in np.flatnonzero(capped := np.abs(free - estimate.middle) > estimate.expected_error):
        reasons[row].append(f"capped at the target's limit, {estimate.middle[row]:.7g}")
    flags = ["; ".join(own) for own in reasons]
    if any(flags):
        warn_of_unusual(flags, int(unlike.sum()), int(capped.sum()))
    return flags
