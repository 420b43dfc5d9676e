"""What a reader needs beside a table or figure that has left the page."""

import numpy as np

from pdl_core.phrases import count
from pdl_tasks.analysis import words
from pdl_tasks.analysis.grid import Role
from pdl_tasks.analysis.statistics import Statistics

_TERMS = {
    Role.PDR: "PDR is pairwise difference regression",
    Role.PDR_FULL: "PDR is pairwise difference regression",
    Role.PLAIN: "plain is the model alone",
    Role.WEIGHTED: "pdr-NAME weights its anchors on held-out rows",
    Role.CROSS_FITTED: "-cv learns the weights by cross-fitting",
    Role.PLAIN_FULL: "-full holds out no rows",
    Role.LOCAL: "pdr-local pairs each row with near ones",
}


def context(found: Statistics) -> str:
    """The size of the experiment, its terms and its rules, in a few sentences."""
    grid = found.grid
    if not grid.arms:
        return words.rules(found.settings)
    splits = np.bincount(grid.dataset_of_split)
    each = f"{splits.min()} to " * bool(splits.min() < splits.max()) + count(splits.max(), "test split")
    roles = {grid.role(arm.method) for arm in grid.arms}
    has_pdr = roles & {Role.PDR, Role.PDR_FULL}
    terms = dict.fromkeys(term for role, term in _TERMS.items() if role in roles and has_pdr)
    return (
        f"The experiment has {count(len(splits), 'dataset')} with {each}{' each' * (len(splits) > 1)}. "
        f"{'; '.join(['An arm is a model with a method', *terms])}. {words.rules(found.settings)}"
    )
