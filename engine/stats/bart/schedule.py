"""Which sweeps are kept, and when convergence is tested. Sweeps are counted from the end of warm-up.

Nothing here depends on the targets or the clock, and a cap only cuts it short, so a stored run can be replayed.
"""

import math
from collections.abc import Iterator

import numpy as np

from obverse.engine.base.arrays import Ints

FEWEST_DRAWS = 2000
MOST_DRAWS = 8000


class Schedule:
    """The checkpoints and thinning of a run.

    Parameters
    ----------
    chains : int
        With more chains, each needs fewer sweeps before the first checkpoint.
    cap : int
        The most sweeps per chain, after warm-up.
    """

    def __init__(self, chains: int, cap: int) -> None:
        self._cap = cap
        self._first = max(100, math.ceil(FEWEST_DRAWS / chains))
        self._most = self._first * (MOST_DRAWS // FEWEST_DRAWS)

    def checkpoints(self) -> Iterator[int]:
        """When to test convergence.

        Yields
        ------
        int
            Sweeps per chain. Each is about a fifth later than the one before; the last is the cap.
        """
        sweeps = self._first
        while sweeps < self._cap:
            yield sweeps
            sweeps = math.ceil(sweeps * 1.2)
        yield self._cap

    def thinning(self, sweeps: Ints) -> Ints:
        """The thinning interval, which doubles whenever the draws would outnumber the most that are reported.

        Parameters
        ----------
        sweeps : ndarray of int
            Lengths of a chain.

        Returns
        -------
        ndarray of int
            A power of two for each.
        """
        doublings = np.ceil(np.log2(np.maximum(sweeps / self._most, 1)))
        return np.asarray(2**doublings, np.int64)

    def keep(self, after: int, until: int) -> Ints:
        """Which sweeps some checkpoint could report.

        Parameters
        ----------
        after : int
            The sweeps already run.
        until : int
            The last sweep to consider.

        Returns
        -------
        ndarray of int, shape (until - after,)
            1 for each sweep to keep, and otherwise 0.
        """
        sweeps = np.arange(after + 1, until + 1)
        return np.asarray(sweeps % self.thinning(sweeps) == 0, np.int64)

    def reported(self, checkpoint: int) -> Ints:
        """The draws to report. A run long enough to thin settled slowly, so its start is left out.

        Parameters
        ----------
        checkpoint : int
            Sweeps per chain.

        Returns
        -------
        ndarray of int, shape (draws,)
            Positions among a chain's kept draws, evenly spaced in sweeps.
        """
        kept = np.flatnonzero(self.keep(0, checkpoint)) + 1
        thinning = int(self.thinning(np.array(checkpoint)))
        start = 0 if thinning == 1 else thinning * self._most // 8
        return np.flatnonzero((kept % thinning == 0) & (kept > start))
