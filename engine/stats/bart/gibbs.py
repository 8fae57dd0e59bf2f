"""The default sampler: probit BART on grouped cases, run until every target has converged."""

import threading
from dataclasses import replace
from functools import cache

import numpy as np

from obverse.engine.base.arrays import Arrays, Floats, Ints
from obverse.engine.base.task import Progress, Task
from obverse.engine.stats.bart.arrays import BEYOND_GROUPS, ROUGHNESS, SLOPE, Forests
from obverse.engine.stats.bart.chains import Chains, probit_offset
from obverse.engine.stats.bart.diagnostics import diagnose
from obverse.engine.stats.bart.forests import Predictor, count_splits, join
from obverse.engine.stats.bart.problem import ESS_NEEDED, RHAT_LIMIT, Cells, Options, Posterior, Targets
from obverse.engine.stats.bart.schedule import Schedule
from obverse.engine.stats.bart.workers import REPORT_SECONDS, Workers

STAGE = "Sampling"
WARM_UP = 100
BRIEF_WARM_UP = 24
BRIEF_DRAWS = 60
LEG = 50
"""The fewest sweeps between updates of the progress shown."""


def sample(cells: Cells, targets: Targets, options: Options, task: Task, stored: Arrays | None = None) -> Posterior:
    """Draw from the probit BART posterior until every target has converged, or `options.max_sweeps` is reached.

    A case is exposed with probability Φ(offset + sum of trees + the effect of its group, if the cells have groups).

    Parameters
    ----------
    cells : Cells
        The tested and exposed cases, grouped by their binned covariates.
    targets : Targets
        The shares to report, and to judge convergence on.
    options : Options
        The prior, the chains and the seed.
    task : Task
        For progress and cancellation.
    stored : dict of str to ndarray, optional
        `Posterior.stored` of an earlier run on the same cells and options, `max_sweeps` aside. It only saves time.

    Returns
    -------
    Posterior
        With `shares` of shape (chains, draws, targets). It may not have converged.

    References
    ----------
    Chipman, George and McCulloch 2010, Ann Appl Stat 4:266-298, doi:10.1214/09-AOAS285.
    """
    task.check()
    question = targets.question(options.max_sweeps)
    if stored is not None and np.array_equal(stored["question"], question):
        return _posterior(stored)
    warm_up = min(WARM_UP, options.max_sweeps // 2)
    if stored is not None and stored["warm_up"][0] != warm_up:
        stored = None

    _await_kernels(task)
    with Workers(task, STAGE) as workers:
        schedule = Schedule(options.chains, options.max_sweeps - warm_up)
        run = _Run(cells, options, workers, schedule, warm_up, stored)
        monitor = _ConvergenceMonitor(
            workers.run(lambda: Predictor(targets, cells.cuts, probit_offset(cells), cells.groups, task)), workers
        )
        for checkpoint in schedule.checkpoints():
            run.reach(checkpoint, max(checkpoint, min(monitor.expected, options.max_sweeps - warm_up)))
            reported = schedule.reported(checkpoint)
            monitor.read(run.forests, reported)
            # Every target is diagnosed for the answer, and once while sampling to learn which are worst.
            thorough = checkpoint + warm_up == options.max_sweeps or (run.advanced and not monitor.knows_worst)
            if monitor.passes(checkpoint, thorough):
                break
        # Answering new targets from stored trees leaves the cost of the fit as it was.
        seconds = (stored["cpu_seconds"][0] if stored else 0.0) + (workers.cpu_seconds if run.advanced else 0.0)
    return _posterior(
        run.store()
        | {
            "question": question,
            "reported": reported,
            "shares": monitor.shares,
            "row_means": monitor.row_sums / (options.chains * len(reported)),
            "diagnosis": monitor.diagnosis,
            "sweeps": np.array([warm_up + checkpoint]),
            "cpu_seconds": np.array([seconds]),
        }
    )


def sample_briefly(cells: Cells, others: Cells, options: Options, task: Task) -> Floats:
    """Posterior mean probabilities from one short chain: enough to rank cases, not for intervals.

    Parameters
    ----------
    cells : Cells
        The cases to fit.
    others : Cells
        The cells to predict at.
    options : Options
        The prior and the seed; `chains` and `max_sweeps` are ignored.
    task : Task
        For progress and cancellation.

    Returns
    -------
    ndarray, shape (others,)
        Each one's probability of exposure.
    """
    _await_kernels(task)
    with Workers(task, "Checking on held-out cases") as workers:
        chains = Chains(cells, replace(options, chains=1), workers)
        chains.warm_up(BRIEF_WARM_UP, BRIEF_WARM_UP / (BRIEF_WARM_UP + BRIEF_DRAWS))
        (forests,) = chains.advance(np.ones(BRIEF_DRAWS, np.int64))
        nothing = np.zeros(0, np.int64)
        rows = Targets(others.bins, nothing, nothing, np.zeros(0), 0, others.group)
        predictor = workers.run(lambda: Predictor(rows, cells.cuts, probit_offset(cells), cells.groups, task))
        return workers.run(lambda: predictor(forests, np.arange(BRIEF_DRAWS), task))[1] / BRIEF_DRAWS


def predict(stored: Arrays, targets: Targets, most: int | None = None) -> Floats:
    """Draws of new targets from stored trees, with no further sampling.

    Parameters
    ----------
    stored : dict of str to ndarray
        `Posterior.stored`, from `sample`. The draws that it last reported are used.
    targets : Targets
        The shares wanted.
    most : int, optional
        Thin to about this many draws, over all chains.

    Returns
    -------
    ndarray, shape (chains, draws, targets)
        Probabilities of exposure.
    """
    task, chains = Task(), _forests(stored)
    draws = np.array(stored["reported"][:: max(1, len(chains) * len(stored["reported"]) // most) if most else 1])
    groups = chains[0].effects.shape[1] - BEYOND_GROUPS
    predictor = Predictor(targets, stored["cuts"], float(stored["offset"][0]), groups, task)
    return np.stack([predictor(forests, draws, task)[0] for forests in chains])


def group_effects(stored: Arrays) -> tuple[Floats, Floats, Floats]:
    """The reported draws of the terms beside the trees, with the chains end to end.

    Parameters
    ----------
    stored : dict of str to ndarray
        `Posterior.stored`, from `sample`.

    Returns
    -------
    effects : ndarray, shape (groups, draws)
        On the probit scale.
    slope, roughness : ndarray, shape (draws,)
        As `Cells` defines them.
    """
    draws = np.concatenate([forests.effects[stored["reported"]] for forests in _forests(stored)]).T.astype(np.float64)
    return draws[:-BEYOND_GROUPS], draws[SLOPE], draws[ROUGHNESS]


def split_counts(stored: Arrays, columns: int) -> Ints:
    """How often the trees of each reported draw split on each column.

    Parameters
    ----------
    stored : dict of str to ndarray
        `Posterior.stored`, from `sample`.
    columns : int
        The number of columns in the fit.

    Returns
    -------
    ndarray of int, shape (chains, draws, columns)
        Counts over all the trees of a draw.
    """
    cuts = stored["cuts"][:columns]
    return np.stack([count_splits(forests, cuts)[stored["reported"]] for forests in _forests(stored)])


def compile_kernels() -> None:
    """Compile the kernels or load them from the cache, and import ArviZ, so that a run need not wait for either."""
    one, task = np.ones(1, np.int64), Task()
    cells = Cells(np.zeros((1, 1), np.uint8), one, one, one)
    with Workers(task, STAGE, threaded=False) as workers:
        chains = Chains(cells, Options(trees=1, chains=1), workers)
        chains.warm_up(0, 0.0)
        (forests,) = chains.advance(one)
    Predictor(Targets(cells.bins, one - 1, one - 1, np.ones(1), 1), cells.cuts, 0.0, 0, task)(forests, one - 1, task)
    diagnose(np.zeros((1, 1, 1)))


@cache
def _compiler() -> threading.Thread:
    """Compiling cannot be interrupted, so it has a thread that neither Cancel nor exit waits for."""
    thread = threading.Thread(target=compile_kernels, name="compiler", daemon=True)
    thread.start()
    return thread


def _await_kernels(task: Task) -> None:
    while _compiler().is_alive():
        task.report("Preparing the sampler")
        _compiler().join(REPORT_SECONDS)


class _Run:
    """The trees kept so far, and the chains that can add to them."""

    def __init__(
        self, cells: Cells, options: Options, workers: Workers, schedule: Schedule, warm_up: int, stored: Arrays | None
    ) -> None:
        self._cells, self._options, self._workers, self._schedule = cells, options, workers, schedule
        self._warm_up, self._stored = warm_up, stored or {}
        self._chains: Chains | None = None
        self._sweeps = int(stored["sweeps_run"][0]) if stored else 0
        self.forests = _forests(stored) if stored else []

    @property
    def advanced(self) -> bool:
        return self._chains is not None

    def reach(self, checkpoint: int, expected: int) -> None:
        """Sample until the checkpoint, showing progress towards the sweeps that convergence is expected to need."""
        workers = self._workers
        while self._sweeps < checkpoint:
            if self._chains is None:
                self._chains = Chains(self._cells, self._options, workers)
                if self._stored:
                    self._chains.restore(self._stored)
                else:
                    self._chains.warm_up(self._warm_up, self._warm_up / (self._warm_up + expected))
                workers.progress = replace(workers.progress, detail="")
            fraction = (self._warm_up + self._sweeps) / (self._warm_up + expected)
            workers.progress = replace(workers.progress, fraction=max(fraction, workers.progress.fraction or 0.0))
            until = min(checkpoint, self._sweeps + max(LEG, checkpoint // 30))
            added = self._chains.advance(self._schedule.keep(self._sweeps, until))
            self.forests = (
                [join(list(pair)) for pair in zip(self.forests, added, strict=True)] if self.forests else added
            )
            self._sweeps = until

    def store(self) -> Arrays:
        if self._chains is None:
            return self._stored
        forests = join(self.forests)
        return self._chains.state() | {
            "cuts": self._cells.cuts,
            "offset": np.array([probit_offset(self._cells)]),
            "warm_up": np.array([self._warm_up]),
            "sweeps_run": np.array([self._sweeps]),
            "tree_rules": forests.rules,
            "tree_values": forests.values,
            "tree_starts": forests.starts,
            "tree_effects": forests.effects,
        }


class _ConvergenceMonitor:
    """The targets' draws, and whether they have converged."""

    def __init__(self, predictor: Predictor, workers: Workers) -> None:
        self._predictor, self._workers = predictor, workers
        self._read = np.zeros(0, np.int64)
        self._shortfall = np.full(predictor.count, np.inf)
        self.diagnosis = np.full((3, predictor.count), np.nan)
        self.expected = 1000
        """A guess at the sweeps needed, for the progress shown."""

    @property
    def knows_worst(self) -> bool:
        return not np.isinf(self._shortfall).any()

    def read(self, forests: list[Forests], reported: Ints) -> None:
        if not len(self._read) or not np.array_equal(reported[: len(self._read)], self._read):
            self._read = reported[:0]
            self.shares = np.zeros((len(forests), 0, self._predictor.count))
            self.row_sums = np.zeros(self._predictor.rows)
        unread = reported[len(self._read) :]
        answers = self._workers.map(lambda chain: self._predictor(chain, unread, self._workers.task), forests)
        self.shares = np.concatenate([self.shares, np.stack([shares for shares, _ in answers])], axis=1)
        self.row_sums += sum(sums for _, sums in answers)
        self._read = reported

    def passes(self, sweeps: int, thorough: bool) -> bool:
        passed = self._workers.run(lambda: self._test(thorough))
        if not passed:
            rhat, ess = np.nanmax(self.diagnosis[0], initial=1), np.nanmin(self.diagnosis[1:], initial=np.inf)
            detail = f"R-hat {rhat:.3f} (needs {RHAT_LIMIT}), effective draws {ess:,.0f} (needs {ESS_NEEDED})"
            self._workers.progress = Progress(STAGE, self._workers.progress.fraction, detail)
            self.expected = int(sweeps * 1.3 * min(100, max((rhat - 1) / (RHAT_LIMIT - 1), ESS_NEEDED / ess)))
        return passed

    def _test(self, thorough: bool) -> bool:
        """One failure settles it, so the targets that did worst last time go first."""
        self.diagnosis[:] = np.nan
        passed = True
        for target in np.argsort(-self._shortfall, kind="stable"):
            self._workers.task.check()
            rhat, bulk, tail = self.diagnosis[:, target] = np.ravel(diagnose(self.shares[:, :, [target]]))
            self._shortfall[target] = max((rhat - 1) / (RHAT_LIMIT - 1), ESS_NEEDED / min(bulk, tail))
            passed &= bool(rhat <= RHAT_LIMIT and min(bulk, tail) >= ESS_NEEDED)
            if not passed and not thorough:
                break
        return passed


def _forests(stored: Arrays) -> list[Forests]:
    """Each chain's kept draws."""
    starts, chains = stored["tree_starts"], len(stored["chain_sizes"])
    draws = (len(starts) - 1) // chains
    rules, values = (np.require(stored[name], requirements=("C", "W")) for name in ("tree_rules", "tree_values"))
    bounds = [starts[chain * draws : (chain + 1) * draws + 1] for chain in range(chains)]
    # Fits of format 1 have no effects.
    effects = stored.get("tree_effects", np.zeros((chains * draws, BEYOND_GROUPS), np.float32))
    return [
        Forests(rules[own[0] : own[-1]], values[own[0] : own[-1]], own - own[0], own_effects)
        for own, own_effects in zip(bounds, np.split(np.require(effects, requirements=("C", "W")), chains), strict=True)
    ]


def _posterior(stored: Arrays) -> Posterior:
    rhat, bulk, tail = stored["diagnosis"]
    sweeps, seconds = int(stored["sweeps"][0]), float(stored["cpu_seconds"][0])
    return Posterior(stored["shares"], stored["row_means"], rhat, bulk, tail, sweeps, seconds, stored)
