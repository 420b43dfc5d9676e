"""Pairwise difference regression (PDR) and its anchor weightings.

What fits a model is imported on first use, so that weighting alone needs neither scikit-learn nor Numba.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
