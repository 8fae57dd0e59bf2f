"""Convergence diagnostics, from ArviZ."""

import numpy as np
from numpy.typing import NDArray

type Diagnosis = tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]


def diagnose(shares: NDArray[np.float64]) -> Diagnosis:
    """Rank-normalised split R-hat, and bulk and tail effective sample sizes.

    A target that never varies has nothing to converge to: its R-hat is 1 and every draw counts.

    Parameters
    ----------
    shares : ndarray, shape (chains, draws, targets)
        Draws of any quantities.

    Returns
    -------
    rhat : ndarray, shape (targets,)
        Near 1 where the chains agree.
    bulk : ndarray, shape (targets,)
        Effective draws, of all chains together, for the centre of the distribution.
    tail : ndarray, shape (targets,)
        The same for the 5% and 95% quantiles, whichever has fewer.

    References
    ----------
    Vehtari et al. 2021, Bayesian Anal 16:667-718, doi:10.1214/20-BA1221.
    """
    from arviz_stats.base import array_stats

    chains, draws, count = shares.shape
    rhat = np.ones(count)
    bulk, tail = np.full((2, count), float(chains * draws))
    varies = np.ptp(shares, axis=(0, 1)) != 0
    if varies.any():
        by_target = np.ascontiguousarray(shares[:, :, varies].transpose(2, 0, 1))
        # Chains that each stand still have no variance within them, and so an infinite R-hat.
        with np.errstate(divide="ignore", invalid="ignore"):
            rhat[varies] = array_stats.rhat(by_target)
            bulk[varies] = array_stats.ess(by_target, method="bulk")
            tail[varies] = array_stats.ess(by_target, method="tail", prob=(0.05, 0.95))
    return rhat, bulk, tail
