"""Regression by learning differences.

The names in ``__all__`` are the public library. Each is imported on first use, so that a command
which needs none of them starts at once.
"""

from typing import TYPE_CHECKING

from pdl_core.lazy import lazy_getattr

if TYPE_CHECKING:
    from pdl_core.auto import AutoDifferenceRegressor
    from pdl_core.data import read_table
    from pdl_core.dnnr import DNNRegressor
    from pdl_core.errors import InputError
    from pdl_core.pairwise import PairwiseDifferenceRegressor
    from pdl_core.saving import load_model, save_model

__version__ = "0.1.0"
__all__ = [
    "AutoDifferenceRegressor",
    "DNNRegressor",
    "InputError",
    "PairwiseDifferenceRegressor",
    "load_model",
    "read_table",
    "save_model",
]


__getattr__ = lazy_getattr(
    __name__,
    AutoDifferenceRegressor="auto",
    DNNRegressor="dnnr",
    InputError="errors",
    PairwiseDifferenceRegressor="pairwise",
    load_model="saving",
    read_table="data",
    save_model="saving",
)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
