"""How kernels are compiled: cached on disk if possible, and free of the GIL so that `threads` can spread them.

numba's cache notices edits to a kernel's own file only, so a kernel calls no kernel from another file.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit

F = TypeVar("F", bound=Callable[..., Any])


def _compile(function: F, **options: Any) -> F:
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        return cast(F, njit(cache=True, **options)(function))
    except RuntimeError:  # numba found no folder that it may write to, so each process compiles for itself.
        return cast(F, njit(**options)(function))


def kernel(function: F) -> F:
    return _compile(function)


def summing_kernel(function: F) -> F:
    """A kernel whose sums may be reordered into vector instructions. NaN and infinity keep their meaning."""
    return _compile(function, fastmath={"reassoc", "contract"})


def read_only(array: np.ndarray) -> np.ndarray:
    """A C-ordered, read-only view. Arrays from memory and from the cache then share one compiled kernel."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view
