"""Progress and cancellation for long work, with no knowledge of who is watching."""

import threading
from collections.abc import Callable
from dataclasses import dataclass


class Cancelled(Exception):
    """The user asked the work to stop."""


@dataclass(frozen=True)
class Progress:
    stage: str
    fraction: float | None = None
    """How much of this stage is done, where that can be told."""
    detail: str = ""


class Task:
    """Handed to long work, to watch its progress or cancel it. Safe to share between threads.

    Parameters
    ----------
    watcher : callable, optional
        Called with a `Progress` several times a second, in the thread that does the work.
    """

    def __init__(self, watcher: Callable[[Progress], None] | None = None) -> None:
        self._watcher = watcher
        self._cancelled = threading.Event()

    @property
    def cancelled(self) -> bool:
        return self._cancelled.is_set()

    def cancel(self) -> None:
        """Make the work raise `Cancelled` at its next report."""
        self._cancelled.set()

    def check(self) -> None:
        if self.cancelled:
            raise Cancelled

    def report(self, stage: str, fraction: float | None = None, detail: str = "") -> None:
        self.check()
        if self._watcher is not None:
            self._watcher(Progress(stage, fraction, detail))
