"""How loops are compiled: once, to a cache, and free to run in several threads."""

from collections.abc import Callable
from typing import Any, cast

import numba


def kernel[F: Callable[..., Any]](function: F) -> F:
    """A kernel may call only kernels of its own file: the cache does not notice a change in another."""
    return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
