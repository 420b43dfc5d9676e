"""Process-wide settings that fits on several threads have to share."""

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

from threadpoolctl import OpenBLASController, ThreadpoolController

_pools = cache(ThreadpoolController)


def _for_the_process(change: Callable[[], Any]) -> Any:
    """Change limits from a thread that ends at once, so that only those of the whole process stay changed."""
    # Recent versions of threadpoolctl ignore every thread but the one that last set OpenBLAS's limit.
    if hasattr(OpenBLASController, "clear_controlling_thread"):
        OpenBLASController.clear_controlling_thread(force=True)
    results = []
    # A plain thread, since pools close when the main thread ends.
    thread = threading.Thread(target=lambda: results.append(change()))
    thread.start()
    thread.join()
    return results[0]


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
                limit = _for_the_process(lambda: _pools().limit(limits=1))
                self._undo.callback(_for_the_process, limit.restore_original_limits)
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
    with _shared, _pools().limit(limits=1):  # Some libraries, such as OpenMP, keep a limit for each thread.
        yield
