"""Independent pieces of work on all the cores, for code that releases the GIL."""

import os
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

CORES = min(os.cpu_count() or 1, 8)


def in_threads[Item, Answer](
    work: Callable[[Item], Answer], items: Iterable[Item], threads: int = CORES
) -> "closing[Generator[Answer]]":
    """The answers in order. Leaving early drops the work that has not begun."""
    from threadpoolctl import threadpool_limits

    def answers() -> Generator[Answer]:
        with threadpool_limits(1, "blas"), ThreadPoolExecutor(threads) as pool:
            yield from pool.map(work, items)

    return closing(answers())
