"""pymc-bart's particle Gibbs sampler, as an independent second opinion on the same cells and targets."""

import time
from dataclasses import replace
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import ndtr, ndtri

from obverse.engine.base.task import Task
from obverse.engine.stats.bart.diagnostics import diagnose
from obverse.engine.stats.bart.problem import Cells, Options, Posterior, Targets

SWEEPS = 2_000
"""Per chain, the first half for tuning. Each renews a tenth of the trees."""


def sample(
    cells: Cells, targets: Targets, options: Options, task: Task, stored: dict[str, np.ndarray] | None = None
) -> Posterior:
    """Fit probit BART by particle Gibbs, for a fixed number of sweeps, converged or not.

    Parameters
    ----------
    cells : Cells
        The tested and exposed cases, grouped by their binned covariates.
    targets : Targets
        The shares to report.
    options : Options
        `max_sweeps` is capped at SWEEPS. pymc-bart tunes its own leaf scale, so `shrinkage` has no effect.
    task : Task
        For progress and cancellation.
    stored : dict of str to ndarray, optional
        `Posterior.stored` of an earlier run on the same cells and options. No trees are kept, so it is reused only for
        the same targets and length.

    Returns
    -------
    Posterior
        With `shares` of shape (chains, draws, targets), from the second half of each chain.

    References
    ----------
    Quiroga et al. 2022, arXiv:2206.03619.
    """
    options = replace(options, max_sweeps=min(options.max_sweeps, SWEEPS))
    question = targets.question(options.max_sweeps)
    if stored is None or not np.array_equal(stored.get("question", ()), question):
        stored = {"question": question, **_run(cells, targets, options, task)}
    task.report("Checking convergence")
    started = time.thread_time()
    rhat, ess_bulk, ess_tail = diagnose(stored["shares"])
    seconds = float(stored["cpu_seconds"][0]) + time.thread_time() - started
    return Posterior(
        stored["shares"], stored["row_means"], rhat, ess_bulk, ess_tail, options.max_sweeps, seconds, stored
    )


def _run(cells: Cells, targets: Targets, options: Options, task: Task) -> dict[str, np.ndarray]:
    # pymc-bart shuffles its predictions for new rows, so the targets' rows join the fit, with no cases.
    rows, place = np.unique(np.vstack([cells.bins, targets.bins]), axis=0, return_inverse=True)
    of_cell, of_target = np.split(place, [len(cells.bins)])
    tested, exposed = (np.bincount(of_cell, counts, len(rows)) for counts in (cells.tested, cells.exposed))
    overall = (exposed.sum() + 0.5) / (tested.sum() + 1)
    offset = float(ndtri(overall))
    # It proposes leaves around a response, which for counts is each row's own probit, shrunk to stay finite.
    response = ndtri((exposed + overall / 2) / (tested + 0.5)) - offset

    task.report("Preparing pymc-bart")
    step = _compile(rows.astype(float), response, tested, exposed, offset, cells.weights, options)

    weights = sparse.csr_array((targets.weight, (targets.target, targets.row)), (targets.count, len(targets.bins)))
    tuning = options.max_sweeps // 2
    shares = np.empty((options.chains, options.max_sweeps - tuning, targets.count))
    row_sums = np.zeros(len(targets.bins))
    started = time.thread_time()
    for chain, seed in enumerate(np.random.SeedSequence(options.seed).generate_state(options.chains)):
        forest = _start_chain(step, int(seed))
        for sweep in range(options.max_sweeps):
            task.check()
            if sweep % 20 == 0:
                done = (chain + sweep / options.max_sweeps) / options.chains
                task.report("Sampling with pymc-bart", done, f"Chain {chain + 1} of {options.chains}")
            fit, _ = forest.step(sweep < tuning)
            if sweep >= tuning:
                probability = ndtr(offset + np.ravel(fit)[of_target])
                shares[chain, sweep - tuning] = weights @ probability
                row_sums += probability
    return {
        "shares": shares,
        "row_means": row_sums / (shares.shape[0] * shares.shape[1]),
        "cpu_seconds": np.array([time.thread_time() - started]),
    }


def _compile(
    rows: NDArray[np.float64],
    response: NDArray[np.float64],
    tested: NDArray[Any],
    exposed: NDArray[Any],
    offset: float,
    weights: NDArray[np.int64] | None,
    options: Options,
) -> Any:
    """pymc-bart's step method, which owns the compiled likelihood and so must outlive the chains."""
    import pymc as pm
    import pymc_bart as pmb
    from bartrs import PGBART

    # BART would start a Manager process to collect trees from other processes. We have none, and keep no trees.
    with patch("pymc_bart.bart.Manager", lambda: SimpleNamespace(list=list)), pm.Model(model=None):
        prior = {"m": options.trees, "alpha": options.split_base, "beta": options.split_power}
        trees = pmb.BART(
            "trees", rows, response, split_prior=None if weights is None else weights / weights.max(), **prior
        )
        seen = np.flatnonzero(tested)
        probability = pm.math.invprobit(offset + trees[seen])
        # As constants, the counts would be written to the cache of compiled code.
        trials, successes = (pm.Data(name, own[seen].astype(float)) for name, own in (("n", tested), ("k", exposed)))
        pm.Binomial("exposed", trials, probability, observed=successes)
        return PGBART([trees])


def _start_chain(step: Any, seed: int) -> Any:
    """New trees with a seed of their own. Through `pm.sample`, chains ignore the seed and copy one another."""
    from bartrs.bartrs import PyBartSettings, PySampler

    return PySampler.init(
        x=np.asfortranarray(step.X),
        y=step.Y,
        model=step.compiled_pymc_model.get_function_pointer(),
        settings=PyBartSettings(**step._settings_params, seed=seed),
    )
