"""Moving fitted shares as far as a refit would, if the cases' counts were their stand-ins."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from obverse.engine.base.arrays import Codes, Floats

WIDTH_NOISE = 0.1
"""An interval's width tells a count too."""
LEAST_CORRELATION = 0.12
"""Weaker ones are mostly Monte Carlo error, which hundreds of strata would add up."""
_EDGE = 1e-9


@dataclass(frozen=True)
class Blur:
    """More exposed or unexposed cases multiply the posterior by their likelihood.

    To first order, that moves the logit of any estimate by its covariance with their log likelihood.

    Attributes
    ----------
    logits : ndarray, shape (changed strata, chains, draws)
        Of the shares of the strata whose counts change, with mean 0 and variance 1.
    score : ndarray, shape (changed strata,)
        The slope of that log likelihood on each.
    widening : ndarray, shape (strata,)
        The factor on each stratum's spread, which keeps its interval honest about the noise.
    """

    logits: NDArray[np.float32]
    score: Floats
    widening: Floats

    @classmethod
    def of(cls, shares: Floats, chains: int, cases: Floats, errors: Floats, noise: Floats, secret: int) -> "Blur":
        """`shares` are stratum by draw. The rest are stratum by exposed and unexposed; `noise` is the errors' SD."""
        centre, logits = _centred_logits(np.nan_to_num(shares, nan=0.5))
        spread, slopes = logits.std(axis=1), np.hstack([expit(-centre), -expit(centre)])
        gained = _information((cases + errors).clip(0.5)) - _information(cases.clip(0.5))
        variance = 1 / (1 + spread**2 * gained).clip(1 / 3, 3) + (spread * np.abs(noise * slopes).sum(axis=1)) ** 2
        changed = errors.any(axis=1) & (spread > 0)
        jitter = WIDTH_NOISE * np.random.default_rng([secret, 1]).standard_normal(len(shares)) * changed
        standard = (logits[changed] / spread[changed, None]).astype(np.float32)
        score = (spread * (errors * slopes).sum(axis=1))[changed]
        return cls(
            standard.reshape(len(score), chains, shares.shape[1] // chains), score, np.sqrt(variance) * np.exp(jitter)
        )

    def __call__(self, draws: Floats, strata: Codes | None = None, every: int = 1) -> Floats:
        """`draws` are row by draw, thinned to `every` within each chain. Rows that are of `strata` widen with them."""
        centre, logits = _centred_logits(draws)
        own = self.logits[:, :, ::every].reshape(len(self.score), draws.shape[1])
        covariance = np.nan_to_num(logits).astype(np.float32) @ own.T / draws.shape[1]
        covariance[np.abs(covariance) < LEAST_CORRELATION * logits.std(axis=1, keepdims=True)] = 0
        centre += (covariance @ self.score)[:, None]
        moved = expit(centre + logits * (1 if strata is None else self.widening[strata, None]))
        return np.where(np.ptp(draws, axis=1, keepdims=True) > 0, moved, draws)


def _centred_logits(draws: Floats) -> tuple[Floats, Floats]:
    shares = draws.clip(_EDGE, 1 - _EDGE)
    logits = np.log(shares / (1 - shares))  # several times as fast as SciPy's `logit`
    centre = logits.mean(axis=1, keepdims=True)
    return centre, logits - centre


def _information(cases: Floats) -> Floats:
    return np.asarray(cases.prod(axis=1) / cases.sum(axis=1))
