"""One blended model with prediction intervals."""

from pdl_core.auto.flags import UnusualRowsWarning
from pdl_core.auto.regressor import AutoDifferenceRegressor
from pdl_core.saving import load_model, save_model

__all__ = ["AutoDifferenceRegressor", "UnusualRowsWarning", "load_model", "save_model"]
