"""Regression by learning differences.

The names in ``__init__.pyi`` are the public library. Each is imported on first use, so that a command
which needs none of them starts at once.
"""

import lazy_loader

__version__ = "0.3.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
