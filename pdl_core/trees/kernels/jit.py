"""How kernels are compiled and cached."""

from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from typing import Any

from numba import njit
from numba.extending import register_jitable

# Numba's cache notices an edit only in the kernel's own file, so all the files here are hashed into the
# names of the cached functions.
_SOURCES = sorted(Path(__file__).parent.glob("*.py"))
_DIGEST = sha256(b"".join(source.read_bytes() for source in _SOURCES)).hexdigest()[:8]
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use a function that Python calls. It releases the GIL and is cached on disk."""
    function.__qualname__ += f"_{_DIGEST}"
    try:
        return njit(cache=True, nogil=True, **_OPTIONS)(function)
    except RuntimeError:  # neither the install nor the user's cache folder can be written
        return njit(nogil=True, **_OPTIONS)(function)


def inline(function: Callable[..., Any]) -> Any:
    """Compile a function into the kernels that call it. It is not for Python to call."""
    return register_jitable(forceinline=True, **_OPTIONS)(function)
