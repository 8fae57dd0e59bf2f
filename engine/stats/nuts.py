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
    """The draws after tuning.

    Attributes
    ----------
    draws : dict of str to ndarray, shape (chains, draws, ...)
        Each variable's draws, with its own shape last.
    divergences : int
        Divergent transitions, in all chains together.
    """

    draws: dict[str, np.ndarray]
    divergences: int


@contextmanager
def modelling(task: Task) -> Iterator[Any]:
    """Open an empty PyMC model, once no other thread has one open.

    Give it data only through `pm.Data`: constants would be written to the cache of compiled code.

    Parameters
    ----------
    task : Task
        Checked for cancellation while waiting.

    Yields
    ------
    pymc.Model
        Build and sample it inside the `with` block, where warnings are silenced.
    """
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
    """Run CHAINS chains of the No-U-Turn sampler, one after another. Convergence is left to the caller.

    Parameters
    ----------
    model : pymc.Model
        From `modelling`.
    names : sequence of str
        The variables to keep.
    seed : int
        For all the chains.
    stage : str
        The name of the stage that is shown.
    task : Task
        For progress and cancellation.
    tune : int
        Tuning steps per chain, which are discarded.
    draws : int
        Draws per chain.
    target : float
        The acceptance probability that the step size is tuned to.

    Returns
    -------
    Run
        The draws and the number of divergences.

    References
    ----------
    Hoffman and Gelman 2014, J Mach Learn Res 15:1593-1623.
    Abril-Pla et al. 2023, PeerJ Comput Sci 9:e1516, doi:10.7717/peerj-cs.1516.
    """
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
