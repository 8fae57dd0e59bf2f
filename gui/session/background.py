"""Long work in a thread, so that the window stays alive. The thread never touches a Qt object."""

import gc
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QCoreApplication, QObject, QTimer, Signal

from obverse.engine.base.errors import InputError
from obverse.engine.base.task import Cancelled, Progress, Task

POLL_MS = 30
COLLECT_MS = 200

_jobs: list["_Job"] = []
"""Every job whose thread may be alive. Holding them here means that what they refer to is freed by the window."""


class _Job(threading.Thread):
    def __init__(
        self, work: Callable[[Task], Any], done: Callable[[Any], None], failed: Callable[[InputError], None]
    ) -> None:
        super().__init__(name="obverse-job", daemon=True)
        self.work, self.done, self.failed = work, done, failed
        self.latest: list[Progress | None] = [None]
        latest = self.latest
        self.task = Task(lambda progress: latest.__setitem__(0, progress))
        self.value: Any = None
        self.error: BaseException | None = None

    def run(self) -> None:
        try:
            self.value = self.work(self.task)
        except BaseException as error:  # noqa: BLE001  (a Rust panic in a library is no Exception)
            self.error = error


class Worker(QObject):
    """Runs one job at a time. Callbacks and signals arrive on the window's thread."""

    progressed = Signal(Progress)

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._job: _Job | None = None
        self._reported: Progress | None = None
        self._timer = QTimer(self, interval=POLL_MS)
        self._timer.timeout.connect(self._poll)
        _Collector.install()

    @property
    def busy(self) -> bool:
        return self._job is not None

    def start[T](
        self, job: Callable[[Task], T], done: Callable[[T], None], failed: Callable[[InputError], None]
    ) -> None:
        self.cancel()
        self._job = _Job(job, done, failed)
        _jobs.append(self._job)
        self._job.start()
        self._timer.start()

    def cancel(self) -> None:
        """Detach the job at once. It stops at its next check, and its result is never delivered."""
        if self._job is not None:
            self._job.task.cancel()
        self._job = None
        self._timer.stop()

    def _poll(self) -> None:
        job = self._job
        if job is None:
            return
        if job.is_alive():
            if (progress := job.latest[0]) is not None and progress is not self._reported:
                self._reported = progress
                self.progressed.emit(progress)
            return
        self._job = None
        self._timer.stop()
        if job.error is None:
            job.done(job.value)
        elif isinstance(job.error, InputError):
            job.failed(job.error)
        elif not isinstance(job.error, Cancelled):
            job.failed(unexpected(job.error))
            sys.excepthook(type(job.error), job.error, job.error.__traceback__)


def unexpected(error: BaseException) -> InputError:
    """Words for a failure that is not the user's doing."""
    if isinstance(error, MemoryError):
        return InputError("This computer ran out of memory. Close other programs, or use fewer rows or columns.")
    return InputError(
        f"Obverse met a fault of its own ({type(error).__name__}) and stopped this step. Your files are unchanged."
    )


def stop_jobs(timeout: float) -> bool:
    """Cancel every job and wait so many seconds for them. False if one is still inside a library call."""
    deadline = time.monotonic() + timeout
    for job in _jobs:
        job.task.cancel()
    for job in _jobs:
        job.join(max(0.0, deadline - time.monotonic()))
    return not any(job.is_alive() for job in _jobs)


class _Collector(QTimer):
    """Python collects cycles in whichever thread happens to allocate, and Qt crashes if a widget dies in a worker.

    So automatic collection is off, and the window's thread collects instead.
    """

    @classmethod
    def install(cls) -> None:
        application = QCoreApplication.instance()
        if application is not None and application.findChild(cls) is None:
            gc.disable()
            collector = cls(application, interval=COLLECT_MS)
            collector.timeout.connect(collector._collect)
            collector.start()

    def _collect(self) -> None:
        _jobs[:] = [job for job in _jobs if job.is_alive()]
        young, middle, old = gc.get_count()
        if old > 30 and not _jobs:  # a full collection is a visible pause, so it waits for a quiet moment
            gc.collect()
        elif young > gc.get_threshold()[0]:
            gc.collect(1 if middle > 3 else 0)
