"""A set of chains: starting them, warming them up, advancing them, and putting them away."""

from collections.abc import Mapping
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from obverse.engine.base.arrays import Floats, Ints
from obverse.engine.base.task import Progress
from obverse.engine.stats.bart.arrays import (
    BEYOND_GROUPS,
    LEAF,
    MAX_NODES,
    ROUGHNESS,
    ROUGHNESS_SCALE,
    SLOPE,
    SLOPE_MEAN,
    Chain,
    Exchange,
    Forests,
    Leaves,
    Prior,
    Shape,
    Trial,
)
from obverse.engine.stats.bart.kernels import run_sweeps
from obverse.engine.stats.bart.normal_approximation import (
    NormalApproximation,
    order_by_likeness,
    pack_likelihood,
    taylor_expand,
)
from obverse.engine.stats.bart.problem import Cells, Options
from obverse.engine.stats.bart.workers import Workers

MOVES = 10
"""Proposals per tree and sweep."""
GROUP_LEAVES = 45
"""About the most leaves to integrate out together. A move costs their square."""
LOW_ACCEPTANCE = 0.5
TEMPERED_CASES = 2000
"""Warm-up starts as if there were this many cases, since trees that meet a great many at once grow into a tangle."""
APPROXIMATE_STAGES = 12
EXACT_STAGES = 4


def probit_offset(cells: Cells) -> float:
    """The centre of the prior on the probit scale: Φ⁻¹ of the overall share, kept half a case from 0 and 1.

    Parameters
    ----------
    cells : Cells
        The tested and exposed cases.

    Returns
    -------
    float
        The offset, or 0 if nobody was tested.
    """
    tested = int(cells.tested.sum())
    return NormalDist().inv_cdf(min(max(int(cells.exposed.sum()), 0.5), tested - 0.5) / tested) if tested else 0.0


class Chains:
    """Independent Markov chains for probit BART, each starting from trees that are a single leaf.

    Call `warm_up` or `restore` before `advance`.

    Parameters
    ----------
    cells : Cells
        The grouped cases.
    options : Options
        The prior, the number of chains, and the seed.
    workers : Workers
        The threads that run the chains.

    References
    ----------
    Chipman, George and McCulloch 2010, Ann Appl Stat 4:266-298, doi:10.1214/09-AOAS285.
    """

    def __init__(self, cells: Cells, options: Options, workers: Workers) -> None:
        self._workers = workers
        self._cells = workers.run(lambda: _informative(cells))
        self._alike = workers.run(lambda: order_by_likeness(self._cells))
        cuts = cells.cuts[cells.cuts > 0].astype(np.int64)
        weight = np.ones_like(cuts) if cells.weights is None else cells.weights[cells.cuts > 0]
        # A column with many cuts needs more tries before the right one comes up.
        proposal_weight = np.round(4 * np.sqrt(cuts)).astype(np.int64) * weight
        self._prior = Prior(
            first=np.append(0, np.cumsum(cuts)),
            column=np.repeat(np.arange(len(cuts)), cuts),
            weight=weight,
            total=int(weight.sum()),
            split=options.split_base / (1.0 + np.arange(MAX_NODES)) ** options.split_power,
            precision=float(options.trees * (options.shrinkage / 3) ** 2),
            proposal_columns=np.repeat(np.arange(len(cuts)), proposal_weight),
            proposal_chance=proposal_weight / proposal_weight.sum(),
        )
        nodes = options.chains, options.trees, MAX_NODES
        self._rules, self._values = np.full(nodes, LEAF, np.int64), np.zeros(nodes)
        self._sizes = np.ones(nodes[:2], np.int64)
        self._fit = np.full((options.chains, len(self._cells.tested)), probit_offset(cells))
        self._random = np.random.SeedSequence(options.seed).generate_state(options.chains, np.uint64)[:, None]
        self._groups = 1
        self._effects = np.zeros((options.chains, cells.groups + BEYOND_GROUPS))
        self._effects[:, SLOPE], self._effects[:, ROUGHNESS] = SLOPE_MEAN, ROUGHNESS_SCALE

    def state(self) -> dict[str, np.ndarray]:
        """Everything that `restore` needs for the chains to go on exactly as they would have.

        Returns
        -------
        dict of str to ndarray
            The trees, fits and random streams, the number of groups, and the normal approximation. These are not
            copies.
        """
        return {
            "chain_rules": self._rules,
            "chain_sizes": self._sizes,
            "chain_values": self._values,
            "chain_fit": self._fit,
            "chain_effects": self._effects,
            "chain_random": self._random.view(np.int64),
            "groups": np.array([self._groups]),
            "stand_in": self._approximation,
        }

    def restore(self, stored: Mapping[str, np.ndarray]) -> None:
        """Take up the state of earlier chains, in place of a warm-up.

        Parameters
        ----------
        stored : mapping of str to ndarray
            From `state`, for the same cells and options.
        """
        self._rules, self._sizes = stored["chain_rules"].copy(), stored["chain_sizes"].copy()
        self._values, self._fit = stored["chain_values"].copy(), stored["chain_fit"].copy()
        self._random = stored["chain_random"].copy().view(np.uint64)
        self._effects = stored.get("chain_effects", self._effects).copy()
        self._groups = int(stored["groups"][0])
        self._adopt(stored["stand_in"])

    def warm_up(self, sweeps: int, until: float) -> None:
        """Fit the normal approximation, and choose how many trees are moved together.

        The first half samples the approximation itself and refits it often, as Newton's method would; with many cases,
        the likelihood is tempered at the start. The second half is exact, and halves the groups while too few steps are
        accepted: fewer trees stray less far from the approximation.

        Parameters
        ----------
        sweeps : int
            Per chain. None is kept.
        until : float
            The fraction, from 0 to 1, towards which the progress shown rises.
        """
        chains, trees = self._sizes.shape
        ends = np.append(np.linspace(0, 0.5, APPROXIMATE_STAGES + 1), np.linspace(0.5, 1, EXACT_STAGES + 1)[1:])
        lowest_power = min(1.0, TEMPERED_CASES / max(1, int(self._cells.tested.sum())))
        approximation = self._workers.run(lambda: taylor_expand(self._cells, self._fit[0]))
        for stage, length in enumerate(np.diff(np.round(ends * sweeps)).astype(int)):
            if not length:
                continue
            self._workers.progress = Progress(self._workers.progress.stage, until * ends[stage], "Warming up")
            exact = stage >= APPROXIMATE_STAGES
            self._adopt(approximation, lowest_power ** max(0.0, 1 - stage / (APPROXIMATE_STAGES - 3)))
            leaves = (self._sizes.sum() + self._sizes.size) / (2 * chains)
            self._groups = min(trees, max(self._groups, int(np.ceil(max(leaves, 2.5 * trees) / GROUP_LEAVES))))
            approximation, acceptance = self._explore(int(length), exact)
            if acceptance < LOW_ACCEPTANCE:
                self._groups = min(trees, 2 * self._groups)
        self._adopt(approximation)

    def advance(self, keep: Ints) -> list[Forests]:
        """Sweep every chain on, under the exact posterior.

        Parameters
        ----------
        keep : ndarray of int, shape (sweeps,)
            1 for each sweep whose trees are recorded, and otherwise 0.

        Returns
        -------
        list of Forests
            The recorded draws of each chain.
        """
        return self._workers.map(lambda chain: self._run(chain, keep, True)[0], range(len(self._sizes)))

    def _adopt(self, approximation: Floats, power: float = 1.0) -> None:
        self._approximation = approximation
        self._likelihood, self._places = self._workers.run(
            lambda: pack_likelihood(
                self._cells, self._alike, NormalApproximation(*approximation), self._workers.task, power
            )
        )

    def _explore(self, sweeps: int, exact: bool) -> tuple[Floats, float]:
        """The approximation that fits the next sweeps of all chains, and the share of their steps accepted."""
        legs = np.array_split(np.zeros(sweeps, np.int64), min(sweeps, 8 if exact else 2))

        def explore(chain: int) -> tuple[Floats, int]:
            total, accepted = np.zeros_like(self._approximation), 0
            for leg in legs:
                self._workers.task.check()
                accepted += self._run(chain, leg, exact)[1]
                total += taylor_expand(self._cells, self._fit[chain])
            return total / len(legs), accepted

        approximations, accepted = zip(*self._workers.map(explore, range(len(self._sizes))), strict=True)
        return np.mean(approximations, axis=0), float(np.mean(accepted)) / (sweeps * self._groups)

    def _run(self, index: int, keep: Ints, exact: bool) -> tuple[Forests, int]:
        trees, words, draws = self._sizes.shape[1], len(self._likelihood.weight), int(keep.sum())
        fit = np.zeros(len(self._likelihood.linear))
        fit[self._places] = self._fit[index]
        # Chains write to their generators all the time, so these must not share a cache line.
        random = np.repeat(self._random[index], 16)
        chain = Chain(
            self._rules[index], self._sizes[index], self._values[index], fit, self._effects[index].copy(), random
        )
        scratch = (
            Shape.empty(),
            Leaves.empty(words),
            Exchange.empty(words),
            Trial.empty(trees, words, self._cells.groups),
        )
        effects = np.empty((draws, len(chain.effects)), np.float32)
        room = draws * trees * MAX_NODES
        kept = Forests(np.empty(room, np.int32), np.empty(room, np.float32), np.zeros(draws + 1, np.int64), effects)
        accepted = run_sweeps(
            self._prior, self._likelihood, chain, scratch, self._groups, MOVES, exact, keep, kept, self._workers.stop
        )
        self._fit[index], self._random[index] = fit[self._places], random[0]
        self._effects[index] = chain.effects
        nodes = kept.starts[-1]
        return Forests(kept.rules[:nodes].copy(), kept.values[:nodes].copy(), kept.starts, effects), accepted


def _informative(cells: Cells) -> Cells:
    """The cells with tested cases. With none, one empty cell, so that no array is empty."""
    used = cells.tested > 0
    if not used.any():
        nobody, bins = np.zeros(1, np.int64), np.zeros((1, len(cells.cuts)), np.uint8)
        return replace(cells, bins=bins, tested=nobody, exposed=nobody, group=None if cells.group is None else nobody)
    return cells if used.all() else cells.only(used)
