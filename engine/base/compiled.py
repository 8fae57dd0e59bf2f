"""How loops are compiled: once, to a cache, and free to run in several threads.

A kernel may call only code of its own file, since the cache does not notice a change in another.
"""

from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from numba.extending import intrinsic

# Code that allocates nothing can do without reference counts, which cost more than a small helper does.
# Its sums may be reordered so that they vectorise, but NaN keeps its meaning.
_LEAN = {"_nrt": False, "fastmath": {"reassoc", "contract", "nsz"}}
_ALWAYS = {"error_model": "numpy", "no_cfunc_wrapper": True}


def kernel[F: Callable[..., Any]](function: F) -> F:
    return cast(F, numba.njit(cache=True, nogil=True, **_ALWAYS)(function))


def lean_kernel[F: Callable[..., Any]](function: F) -> F:
    """One that makes no arrays."""
    return cast(F, numba.njit(cache=True, nogil=True, **_ALWAYS, **_LEAN)(function))


def helper[F: Callable[..., Any]](function: F) -> F:
    """Makes no arrays, and is called only from kernels, which halves the work of compiling it."""
    return cast(F, numba.njit(no_cpython_wrapper=True, **_ALWAYS, **_LEAN)(function))


def _count_bits(_typing: Any, _word: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.trunc(builder.ctpop(arguments[0]), _context.get_value_type(numba.int32))

    return numba.int32(numba.uint64), generate


count_bits: Callable[[np.uint64], int] = intrinsic(_count_bits)
