"""What a reader needs beside a table or figure: the experiment's size, its terms and its rules."""

import numpy as np

from pdl_core.phrases import count, listing
from pdl_tasks.analysis import Analysis, words
from pdl_tasks.analysis.grid import Role

_TERMS = {
    Role.PLAIN: "plain is the model alone",
    Role.PDR: "pdr is pairwise difference regression (PDR)",
    Role.PDR_FULL: "pdr is pairwise difference regression (PDR)",
    Role.WEIGHTED: "pdr-NAME weights its anchors, the training rows that it predicts from",
    Role.WEIGHTED_FULL: "pdr-NAME weights its anchors, the training rows that it predicts from",
    Role.LOCAL: "pdr-local pairs each row with near ones",
    Role.WEIGHTED_LOCAL: "pdr-NAME-local weights those near rows",
}


def terms(analysis: Analysis) -> str:
    """What an arm is, what the methods do, and which of them train on fewer rows."""
    grid = analysis.grid
    roles = {grid.role(arm.method) for arm in grid.arms}
    used = dict.fromkeys(term for role, term in _TERMS.items() if role in roles and len(roles) > 1)
    if any(grid.methods[arm.method].cross_fitted for arm in grid.arms_in(Role.WEIGHTED_FULL)):
        used["-cv learns the weights by cross-validation"] = None
    return f"{'; '.join(['An arm is a model with a method', *used])}. {training_rows(analysis)}".strip()


def training_rows(analysis: Analysis) -> str:
    """Which methods train on only a part of each training fold; empty if none is known to."""
    grid = analysis.grid
    roles = {grid.role(arm.method) for arm in grid.arms if arm not in grid.published}
    names = {Role.PLAIN: "plain", Role.PDR: "pdr", Role.WEIGHTED: "pdr-NAME"}
    if not analysis.validation or not (partial := [name for role, name in names.items() if role in roles]):
        return ""
    suffixes = [
        "-full",
        *(end for end in ("-cv", "-local") if any(a.method.endswith(end) for a in grid.arms)),
    ]
    return (
        f"{listing(partial)} {'train' if len(partial) > 1 else 'trains'} on {1 - analysis.validation:.0%} of the "
        f"training rows, as the rest are held out for weights; {listing(suffixes)} methods train on all."
    )


def context(analysis: Analysis) -> str:
    """The size of the experiment, its terms and its rules, for a caption that has left the page."""
    grid = analysis.grid
    if not grid.arms:
        return words.rules(analysis.settings)
    splits = np.bincount(grid.dataset_of_split)
    each = f"{splits.min()} to " * bool(splits.min() < splits.max()) + count(splits.max(), "test split")
    return (
        f"The experiment has {count(len(splits), 'dataset')} with {each}{' each' * (len(splits) > 1)}. "
        f"{terms(analysis)} {words.rules(analysis.settings)}"
    )
