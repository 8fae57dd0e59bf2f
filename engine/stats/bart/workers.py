"""Threads that do the work while the calling thread reports progress and watches for Cancel."""

import os
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Self

import numpy as np

from obverse.engine.base.task import Progress, Task

REPORT_SECONDS = 0.1


class Workers:
    """A pool of threads for one run. Leaving its `with` block stops the kernels and waits for the threads.

    Parameters
    ----------
    task : Task
        Told of `progress` while the work goes on.
    stage : str
        The name of the stage that is shown.
    threaded : bool
        Exit waits for a pool's threads, so work that cannot be stopped must not be threaded.
    """

    def __init__(self, task: Task, stage: str, threaded: bool = True) -> None:
        self.task = task
        self._threaded = threaded
        self.progress = Progress(stage, 0.0)
        self.stop = np.zeros(1, np.int64)
        """Kernels return as soon as they see this set."""
        self._pool = ThreadPoolExecutor(os.cpu_count(), "sampler")
        self._seconds: list[float] = []
        self._start = time.thread_time()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop[0] = 1
        self._pool.shutdown(cancel_futures=True)

    @property
    def cpu_seconds(self) -> float:
        """Of these threads and the calling one, whatever else the process is doing."""
        return sum(self._seconds) + time.thread_time() - self._start

    def map[Item, Answer](self, work: Callable[[Item], Answer], items: Iterable[Item]) -> list[Answer]:
        """Work on the items in parallel, and report progress until all are done.

        Parameters
        ----------
        work : callable
            Takes one item.
        items : iterable
            Such as the chains.

        Returns
        -------
        list
            The answers, in the items' order.
        """
        if not self._threaded:
            return [work(item) for item in items]
        futures = [self._pool.submit(self._timed, work, item) for item in items]
        while True:
            self.task.report(self.progress.stage, self.progress.fraction, self.progress.detail)
            if not wait(futures, REPORT_SECONDS).not_done:
                return [future.result() for future in futures]

    def run[Answer](self, work: Callable[[], Answer]) -> Answer:
        """Do one piece of work, and report progress until it is done.

        Parameters
        ----------
        work : callable
            Takes no arguments.

        Returns
        -------
        object
            Its answer.
        """
        return self.map(lambda _: work(), [None])[0]

    def _timed[Item, Answer](self, work: Callable[[Item], Answer], item: Item) -> Answer:
        start = time.thread_time()
        answer = work(item)
        self._seconds.append(time.thread_time() - start)
        return answer
