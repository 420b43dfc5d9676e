"""One blended model with prediction intervals."""

from pdl_core.auto.regressor import AutoDifferenceRegressor
from pdl_core.conformal.flags import UnusualRowsWarning

__all__ = ["AutoDifferenceRegressor", "UnusualRowsWarning"]
