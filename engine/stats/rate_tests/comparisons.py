"""Rates compared across several groups, or with those expected."""

import numpy as np
from scipy import special

from obverse.engine.base.arrays import Floats
from obverse.engine.stats.survival.curves import poisson_limits


def score_test(events: Floats, time: Floats, scores: Floats | None = None) -> float:
    """Test whether some groups share one rate within strata, by the score test of Poisson regression.

    Parameters
    ----------
    events, time : ndarray, shape (strata, groups)
        The groups share nobody.
    scores : ndarray, shape (groups,), optional
        With these, the test is for a trend in them (Breslow and Day 1987), and otherwise for any difference.

    Returns
    -------
    float
        The two-sided p-value; NaN where no stratum with an event has time in two groups.
    """
    total, kept = events.sum(axis=1), time.sum(axis=1) > 0
    total, share = total[kept], time[kept] / time[kept].sum(axis=1, keepdims=True)
    excess = events[kept].sum(axis=0) - total @ share
    covariance = np.diag(total @ share) - (share.T * total) @ share
    if scores is not None:
        scores = scores / max(np.abs(scores).max(), 1e-300)
        excess, covariance = np.array([scores @ excess]), np.array([[scores @ covariance @ scores]])
    values, vectors = np.linalg.eigh(covariance)
    if not (told := values > 1e-9).any():
        return np.nan
    return float(special.chdtrc(told.sum(), ((excess @ vectors[:, told]) ** 2 / values[told]).sum()))


def ratio_limits(observed: Floats, expected: Floats, variance: Floats, level: float) -> tuple[Floats, Floats]:
    """Compute exact limits for observed over expected events, where those come from a sample (Silcocks 1994).

    Parameters
    ----------
    observed, expected : ndarray
    variance : ndarray
        Of `expected`. Where it is 0, the limits are the exact Poisson ones.
    level : float
        The two-sided coverage.

    Returns
    -------
    lower, upper : ndarray
    """
    tail = (1 - level) / 2
    with np.errstate(divide="ignore", invalid="ignore"):
        behind = expected**2 / variance
        low, high = special.betaincinv(observed, behind + 1, tail), special.betaincinv(observed + 1, behind, 1 - tail)
        known = poisson_limits(observed, level)
        lower, upper = (
            np.where(variance > 0, behind * own / (1 - own), plain)
            for own, plain in zip((low, high), known, strict=True)
        )
        return np.where(observed > 0, lower, 0) / expected, upper / expected


def excess_limits(observed: Floats, expected: Floats, variance: Floats, level: float) -> tuple[Floats, Floats]:
    """Compute limits for observed less expected events, from the exact limits of each (Zou and Donner 2008).

    Parameters
    ----------
    observed, expected, variance : ndarray
        As for `ratio_limits`.
    level : float
        The two-sided coverage.

    Returns
    -------
    lower, upper : ndarray
        In events.
    """
    weight = np.divide(variance, expected, np.zeros(len(expected)), where=expected > 0)
    behind = np.divide(expected, weight, np.zeros(len(expected)), where=weight > 0)
    (low, high), (least, most) = poisson_limits(observed, level), weight * (poisson_limits(behind, level) - behind)
    return observed - expected - np.hypot(observed - low, most), observed - expected + np.hypot(high - observed, least)
