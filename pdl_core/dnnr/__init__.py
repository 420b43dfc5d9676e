"""Differential nearest neighbours regression."""

from pdl_core.dnnr.regressor import DNNRegressor

__all__ = ["DNNRegressor"]
