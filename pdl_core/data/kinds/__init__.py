"""The kinds of feature column. A new kind is one subclass of `Kind`, and one entry in `KINDS`."""

import pandas as pd

from pdl_core.data.kinds.base import Kind, ReadContext
from pdl_core.data.kinds.date import Date
from pdl_core.data.kinds.levels import Nominal, Ordinal
from pdl_core.data.kinds.molecule import Molecule
from pdl_core.data.kinds.number import Number

__all__ = ["KINDS", "Kind", "ReadContext", "role_of"]

# The first that claims a column gets it. A saved model names its kinds, so a name must keep its meaning.
KINDS: dict[str, Kind] = {
    "number": Number(),
    "date": Date(),
    "ordinal": Ordinal(),
    "molecule": Molecule(),
    "nominal": Nominal(),
}


def role_of(values: pd.Series) -> str:
    """The kind of a typed column about which nothing was declared."""
    return next(role for role, kind in KINDS.items() if kind.claims(values))
