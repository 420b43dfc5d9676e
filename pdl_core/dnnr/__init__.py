"""Differential nearest neighbours regression."""

from pdl_core.dnnr.bounds import ErrorBounds
from pdl_core.dnnr.explanation import Explanation
from pdl_core.dnnr.regressor import DNNRegressor

__all__ = ["DNNRegressor", "ErrorBounds", "Explanation"]
