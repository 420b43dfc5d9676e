"""Process-wide settings that fits on several threads have to share."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_pools = cache(ThreadpoolController)


class _SharedSettings:
    """Applied by the first thread that enters, and undone by the last that leaves.

    Were each thread to save and restore them itself, one would restore what another had only just set.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._undo = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._undo.enter_context(_pools().select(user_api="blas").limit(limits=1))
                # scikit-learn's input checks save and restore the filters in that unsafe way.
                self._undo.enter_context(warnings.catch_warnings())
                # Support vectors that stop short are judged like any member, by their out-of-fold error.
                warnings.filterwarnings("ignore", "Solver terminated early", module=r"sklearn\.svm")
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._undo.close()


_shared = _SharedSettings()


@contextmanager
def serial_algebra() -> Iterator[None]:
    """Run BLAS and OpenMP on one thread, then leave their limits and the warning filters as they were.

    Threaded linear algebra rounds differently from machine to machine, and is slower at our sizes.
    Any number of threads may be inside at once. It also serves as a decorator.
    """
    with _shared, _pools().select(user_api="openmp").limit(limits=1):  # OpenMP's limit is each thread's own.
        yield
