"""How kernels are compiled."""

from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from numba.extending import intrinsic

# Kernels allocate nothing, so they can do without reference counts, which cost more than the small helpers do.
# Sums may be reordered so that they vectorise, but NaN keeps its meaning: a step that produces one is rejected.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}, "no_cfunc_wrapper": True}


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Called from Python: cached on disk, and free of the GIL."""
    return cast(F, numba.njit(cache=True, nogil=True, **_OPTIONS)(function))


def helper[F: Callable[..., Any]](function: F) -> F:
    """Called only from kernels, which halves the work of compiling it."""
    return cast(F, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def _count_bits(_typing: Any, _word: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.trunc(builder.ctpop(arguments[0]), _context.get_value_type(numba.int32))

    return numba.int32(numba.uint64), generate


count_bits: Callable[[np.uint64], int] = intrinsic(_count_bits)
