"""What a sampler is given, and what every sampler gives back."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from obverse.engine.base.checksums import checksum
from obverse.engine.base.task import Task

RHAT_LIMIT = 1.01
ESS_NEEDED = 400


@dataclass(frozen=True)
class Cells:
    """Cases with identical binned covariates, grouped. A tree splits a column as `bin <= cut`.

    Attributes
    ----------
    bins : ndarray of uint8, shape (cells, columns)
        The binned covariates.
    cuts : ndarray of int, shape (columns,)
        Cut points per column: its bins run from 0 to this. 1 for an indicator, 0 for a constant.
    tested : ndarray of int, shape (cells,)
        Cases of known exposure.
    exposed : ndarray of int, shape (cells,)
        Those of them who are exposed.
    weights : ndarray of int, shape (columns,), optional
        Each column's relative chance of being split on. Without them, all have the same.
    group : ndarray of int, shape (cells,), optional
        Each cell's group, such as its stratum. With it, group g adds an effect to the trees' sum, drawn from
        Normal(slope · lean[g], roughness² + lean_variance[g]). The slope and the roughness are learnt.
    lean : ndarray, shape (groups,), optional
        What each group's effect is expected to follow, on the probit scale.
    lean_variance : ndarray, shape (groups,), optional
        The variance of each one's own error.
    """

    bins: NDArray[np.uint8]
    cuts: NDArray[np.int64]
    tested: NDArray[np.int64]
    exposed: NDArray[np.int64]
    weights: NDArray[np.int64] | None = None
    group: NDArray[np.int64] | None = None
    lean: NDArray[np.float64] | None = None
    lean_variance: NDArray[np.float64] | None = None

    @property
    def groups(self) -> int:
        """How many have an effect."""
        return 0 if self.lean is None else len(self.lean)

    def only(self, kept: NDArray[np.bool_]) -> "Cells":
        """Some of the cells, with the same columns.

        Parameters
        ----------
        kept : ndarray of bool, shape (cells,)
            Which to keep.

        Returns
        -------
        Cells
            In the same order.
        """
        group = None if self.group is None else self.group[kept]
        return replace(self, bins=self.bins[kept], tested=self.tested[kept], exposed=self.exposed[kept], group=group)


@dataclass(frozen=True)
class Targets:
    """The shares to report. Each is a weighted mean of the probability of exposure over some rows of covariates.

    Attributes
    ----------
    bins : ndarray of uint8, shape (rows, columns)
        Distinct rows of binned covariates. These need not occur among the cells.
    row, target : ndarray of int, shape (entries,)
        The coordinates of a sparse matrix of weights.
    weight : ndarray, shape (entries,)
        Its values. Each target's weights sum to 1.
    count : int
        The number of targets.
    group : ndarray of int, shape (rows,), optional
        The group whose effect each row takes, or -1 for none. A fit without group effects ignores it.
    """

    bins: NDArray[np.uint8]
    row: NDArray[np.int64]
    target: NDArray[np.int64]
    weight: NDArray[np.float64]
    count: int
    group: NDArray[np.int64] | None = None

    def followed_by(self, others: "Targets") -> "Targets":
        """Both sets as one.

        Parameters
        ----------
        others : Targets
            With groups if these have them.

        Returns
        -------
        Targets
            With these rows and targets first.
        """
        return Targets(
            np.vstack([self.bins, others.bins]),
            np.append(self.row, others.row + len(self.bins)),
            np.append(self.target, others.target + self.count),
            np.append(self.weight, others.weight),
            self.count + others.count,
            None if self.group is None or others.group is None else np.append(self.group, others.group),
        )

    def question(self, max_sweeps: int) -> NDArray[np.uint8]:
        """Name what a run was asked, so that a stored run can tell that it already holds the answer.

        Parameters
        ----------
        max_sweeps : int
            The run's cap.

        Returns
        -------
        ndarray of uint8
            The characters of a checksum of the targets and the cap.
        """
        asked = checksum(self.bins, self.row, self.target, self.weight, int(self.count), int(max_sweeps), self.group)
        return np.frombuffer(asked.encode(), np.uint8)


@dataclass(frozen=True)
class Options:
    """BART's prior, and how it is sampled.

    Attributes
    ----------
    trees : int
        How many are summed.
    shrinkage : float
        Chipman, George and McCulloch's k: a leaf's prior standard deviation is 3 / (k √trees).
    split_base, split_power : float
        A node at depth d splits with probability split_base / (1 + d) ** split_power.
    chains : int
        Independent runs.
    max_sweeps : int
        Per chain, warm-up included. The run stops earlier once every target has converged.
    seed : int
        Each chain's random stream derives from it.
    """

    trees: int = 50
    shrinkage: float = 2.0
    split_base: float = 0.95
    split_power: float = 2.0
    chains: int = 4
    max_sweeps: int = 20_000
    seed: int = 1


@dataclass(frozen=True)
class Posterior:
    """Draws of the targets, with their convergence diagnostics.

    Attributes
    ----------
    shares : ndarray, shape (chains, draws, targets)
        Probabilities of exposure.
    row_means : ndarray, shape (rows,)
        The posterior mean probability of each row of `Targets.bins`.
    rhat, ess_bulk, ess_tail : ndarray, shape (targets,)
        As `diagnose` gives them.
    sweeps : int
        Per chain, warm-up included.
    cpu_seconds : float
        Of all threads, the convergence checks included and compiling excluded.
    stored : dict of str to ndarray
        Plain arrays from which the sampler can answer other targets, or go on, without starting again.
    """

    shares: NDArray[np.float64]
    row_means: NDArray[np.float64]
    rhat: NDArray[np.float64]
    ess_bulk: NDArray[np.float64]
    ess_tail: NDArray[np.float64]
    sweeps: int
    cpu_seconds: float
    stored: dict[str, np.ndarray]

    @property
    def converged(self) -> bool:
        """Whether every target has an R-hat of at most RHAT_LIMIT, and both sample sizes of at least ESS_NEEDED."""
        enough = np.minimum(self.ess_bulk, self.ess_tail) >= ESS_NEEDED
        return bool(np.all((self.rhat <= RHAT_LIMIT) & enough))


class Sampler(Protocol):
    """A function that fits probit BART."""

    def __call__(
        self, cells: Cells, targets: Targets, options: Options, task: Task, stored: dict[str, np.ndarray] | None = None
    ) -> Posterior:
        """Draw the targets from the posterior.

        Parameters
        ----------
        cells : Cells
            The grouped cases.
        targets : Targets
            The shares to report.
        options : Options
            The prior, the chains and the seed.
        task : Task
            For progress and cancellation.
        stored : dict of str to ndarray, optional
            From an earlier run on the same cells and options (`max_sweeps` aside). It only saves time: the draws are
            those that a fresh run would give.

        Returns
        -------
        Posterior
            Converged or not.
        """
