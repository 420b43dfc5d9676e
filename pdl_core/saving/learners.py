"""A scikit-learn estimator inside a saved model. skops stores it, so that loading runs no code from the file."""

from typing import Any

import numpy as np


def pack_estimator(estimator: Any) -> np.ndarray:
    """A fitted or unfitted estimator as an array of bytes."""
    import skops.io

    return np.frombuffer(skops.io.dumps(estimator), dtype=np.uint8)


def unpack_estimator(array: np.ndarray) -> Any:
    """Undo `pack_estimator`."""
    import skops.io

    return skops.io.loads(np.asarray(array).tobytes(), trusted=["sklearn.tree._tree.Tree"])
