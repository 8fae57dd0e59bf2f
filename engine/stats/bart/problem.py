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
    """Cases with identical binned covariates, grouped. A tree splits a column as `bin <= cut`."""

    bins: NDArray[np.uint8]
    """Cell by column."""
    cuts: NDArray[np.int64]
    """Cut points per column: its bins run from 0 to this. 1 for an indicator, 0 for a constant."""
    tested: NDArray[np.int64]
    exposed: NDArray[np.int64]
    weights: NDArray[np.int64] | None = None
    """By column, its relative chance of being split on. Without them, all have the same."""

    def only(self, kept: NDArray[np.bool_]) -> "Cells":
        return replace(self, bins=self.bins[kept], tested=self.tested[kept], exposed=self.exposed[kept])


@dataclass(frozen=True)
class Targets:
    """The shares to report. Each is a weighted mean of the probability of exposure over some rows of covariates."""

    bins: NDArray[np.uint8]
    """Distinct row by column. These need not occur among the cells."""
    row: NDArray[np.int64]
    target: NDArray[np.int64]
    weight: NDArray[np.float64]
    """With `row` and `target`, a sparse matrix. Each target's weights sum to 1."""
    count: int

    def question(self, max_sweeps: int) -> NDArray[np.uint8]:
        """Names what a run was asked, so that a stored run can tell that it already holds the answer."""
        asked = checksum(self.bins, self.row, self.target, self.weight, int(self.count), int(max_sweeps))
        return np.frombuffer(asked.encode(), np.uint8)


@dataclass(frozen=True)
class Options:
    trees: int = 50
    shrinkage: float = 2.0
    """Chipman, George and McCulloch's k."""
    split_base: float = 0.95
    split_power: float = 2.0
    chains: int = 4
    max_sweeps: int = 20_000
    """Per chain. The run stops earlier once every target has converged."""
    seed: int = 1


@dataclass(frozen=True)
class Posterior:
    shares: NDArray[np.float64]
    """Chain by draw by target."""
    row_means: NDArray[np.float64]
    """The posterior mean probability of each row of `Targets.bins`."""
    rhat: NDArray[np.float64]
    ess_bulk: NDArray[np.float64]
    ess_tail: NDArray[np.float64]
    sweeps: int
    """Per chain, warm-up included."""
    cpu_seconds: float
    """Of all threads, the convergence checks included and compiling excluded."""
    stored: dict[str, np.ndarray]
    """Plain arrays from which the sampler can answer other targets, or go on, without starting again."""

    @property
    def converged(self) -> bool:
        enough = np.minimum(self.ess_bulk, self.ess_tail) >= ESS_NEEDED
        return bool(np.all((self.rhat <= RHAT_LIMIT) & enough))


class Sampler(Protocol):
    def __call__(
        self, cells: Cells, targets: Targets, options: Options, task: Task, stored: dict[str, np.ndarray] | None = None
    ) -> Posterior:
        """`stored` comes from an earlier run on the same cells and options (`max_sweeps` aside).

        It only saves time: the draws are those that a fresh run would give.
        """
