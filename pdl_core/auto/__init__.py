"""One blended model with prediction intervals, and its saved file."""

from pdl_core.auto.regressor import AutoDifferenceRegressor
from pdl_core.auto.saved import load_model, save_model

__all__ = ["AutoDifferenceRegressor", "load_model", "save_model"]
