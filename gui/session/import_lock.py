"""One thread at a time loads libraries, because two that import the same one at once can deadlock."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from obverse.engine.base.task import Task

_LOCK = threading.Lock()
_low_priority: list[Task] = []


@contextmanager
def import_lock(task: Task) -> Iterator[None]:
    """Hold the lock. The task can be cancelled while it waits."""
    while not _LOCK.acquire(timeout=0.05):
        task.report("Loading and compiling")
    try:
        yield
    finally:
        _LOCK.release()


def mark_low_priority(task: Task) -> None:
    """Let `take_priority` cancel this task."""
    _low_priority.append(task)


def take_priority(task: Task) -> None:
    """Cancel low-priority tasks and wait until the lock is free, before work that the user is waiting for."""
    for other in _low_priority:
        other.cancel()
    with import_lock(task):
        pass
