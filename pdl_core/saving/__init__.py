"""One archive format for every estimator. Each supplies its own ``get_state`` and ``from_state``."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
