"""PyMC's NUTS, run in this thread, seeded, cancellable, and with no C compiler."""

import logging
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from obverse.engine.base.task import Task

CHAINS = 4

_BUSY = threading.Lock()  # PyTensor's graphs and compiler are not safe to share between threads


@dataclass(frozen=True)
class Run:
    draws: dict[str, np.ndarray]
    """Chain by draw, then the variable's own shape."""
    divergences: int


@contextmanager
def modelling(task: Task) -> Iterator[Any]:
    """An empty model. Give it data only through `pm.Data`: constants would be written to the cache of compiled code."""
    import pymc as pm

    while not _BUSY.acquire(timeout=0.1):
        task.check()
    try:
        logging.getLogger("pymc").setLevel(logging.ERROR)
        with warnings.catch_warnings(action="ignore"), pm.Model(model=None) as model:
            yield model
    finally:
        _BUSY.release()


def sample(
    model: Any, names: Sequence[str], seed: int, stage: str, task: Task, tune: int, draws: int, target: float = 0.8
) -> Run:
    import pymc as pm

    done = 0

    def watch(**_: object) -> None:
        nonlocal done
        done += 1
        task.report(stage, done / (CHAINS * (tune + draws)))

    task.report(f"{stage}: compiling, which is slow only the first time")
    trace = pm.sample(
        draws,
        tune=tune,
        chains=CHAINS,
        cores=1,
        model=model,
        random_seed=seed,
        nuts_sampler="pymc",
        init="adapt_diag",
        target_accept=target,
        var_names=list(names),
        callback=watch,
        progressbar=False,
        compute_convergence_checks=False,
    )
    return Run({name: trace.posterior[name].to_numpy() for name in names}, int(trace.sample_stats["diverging"].sum()))
