"""Paired tests, ranks and intervals for comparing regressors over folds and datasets.

Only the settings are imported here, so that reading a config does not load SciPy.
"""

from pdl_core.stats.settings import AnalysisSettings

__all__ = ["AnalysisSettings"]
