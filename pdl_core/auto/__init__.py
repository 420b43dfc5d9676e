"""One blended model with prediction intervals."""

from pdl_core.auto.regressor import AutoDifferenceRegressor
from pdl_core.saving import load_model, save_model

__all__ = ["AutoDifferenceRegressor", "load_model", "save_model"]
