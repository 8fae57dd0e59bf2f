"""Secret noise for withheld counts. Models are summarised with it, so that their estimates give none of them away."""

import numpy as np

from obverse.engine.base.arrays import Floats, Mask
from obverse.engine.disclosure.algebra import Projection
from obverse.engine.disclosure.counts import CountSet

NOISE = 2.2
"""In people. The best guess at a count of 1-10 from its stand-in is then right about a quarter of the time."""
UNTIED_NOISE = 0.8
"""Noise that keeps the sums has few directions, and a model may answer a count in a slightly different one."""
TRIALS, ROUNDS, MOST_WEIGHT = 64, 3, 100.0
TOTAL_WEIGHT = 1e3


def noise(counts: CountSet, movable: Mask, small: Mask, earlier: Floats, secret: int) -> Floats:
    """An error for each count. They keep every released total, so that they do not pile up in a model's totals.

    `earlier` holds the errors of earlier releases, which stay so that they cannot be averaged away, and else NaN.
    """
    fresh = movable & np.isnan(earlier)
    leaves = fresh & ~counts.is_total
    variance, trial = leaves.astype(float), np.random.default_rng(0).standard_normal((len(counts), TRIALS))

    def kept_sums(changes: Floats) -> Floats:
        return Projection(counts.sums, np.where(fresh & counts.is_total, TOTAL_WEIGHT, variance))(changes)

    # The sums take away some of each count's noise, and a small count needs all of it.
    for _ in range(ROUNDS):
        left = kept_sums(np.sqrt(variance)[:, None] * trial).var(axis=1)
        short = leaves & (small | (left > 0.01)) & (left < 1)
        variance[short] = np.minimum(variance[short] / np.maximum(left[short], 1e-9), MOST_WEIGHT)
    tied, untied = np.random.default_rng(secret).standard_normal((2, len(counts)))
    errors = kept_sums(NOISE * np.sqrt(variance) * tied + np.nan_to_num(earlier))
    return np.asarray(errors + UNTIED_NOISE * untied * leaves)
