"""How large a link is: the Mantel-Haenszel rate difference, and the published posterior."""

from dataclasses import dataclass

import numpy as np

from obverse.engine.base.arrays import Floats
from obverse.engine.stats.rate_tests import kernels


@dataclass(frozen=True)
class Strata:
    """Events and years of the exposed (1) and unexposed (0), in strata that have both."""

    n1: Floats
    t1: Floats
    n0: Floats
    t0: Floats

    @classmethod
    def of(cls, events: Floats, years: Floats) -> "Strata":
        """From a tally whose second column is the exposure."""
        both = (years[:, 1] > 0) & (years[:, 1] < years[:, 0])
        (n, n1), (t, t1) = events[both, :2].T.copy(), years[both, :2].T.copy()
        return cls(n1, t1, n - n1, t - t1)

    def mantel_haenszel(self) -> tuple[float, float]:
        """The rate difference and its standard error."""
        weight = self.t1 * self.t0 / (self.t1 + self.t0)
        weight = weight / weight.sum()
        variance = weight**2 @ (self.n1 / self.t1**2 + self.n0 / self.t0**2)
        return float(weight @ (self.n1 / self.t1 - self.n0 / self.t0)), float(np.sqrt(variance))


class Posterior:
    """Of a rate difference that all strata share, with flat priors on the rates."""

    def __init__(self, strata: Strata) -> None:
        both = strata.n1 + strata.n0, strata.t1 + strata.t0
        self._sides = (strata.n1, strata.t1, *both), (strata.n0, strata.t0, *both)
        above, below = (kernels.side_area(*side) for side in self._sides)
        self._log_area = np.logaddexp(above[0], below[0])
        self.log_tail = float(below[0] - self._log_area)
        """Of the probability that the exposed rate is no higher."""
        self.mean = float(np.exp(above[0] - self._log_area) * above[1] - np.exp(self.log_tail) * below[1])
        self._span = (
            -below[3] if self.log_tail > -20 else above[2],
            above[3] if above[0] - self._log_area > -20 else -below[2],
        )

    def log_density(self, gap: float) -> float:
        side = self._sides[1] if gap < 0 else self._sides[0]
        return float(kernels.log_side(abs(gap), *side) - self._log_area)

    def curve(self, points: int) -> tuple[Floats, Floats]:
        """Differences and densities, over the range that can be seen."""
        gaps = np.linspace(*self._span, 200)
        seen = np.flatnonzero(self._densities(gaps) > 1e-6 * np.exp(self.log_density(self.mean)))
        gaps = np.linspace(gaps[max(seen[0] - 1, 0)], gaps[min(seen[-1] + 1, len(gaps) - 1)], points)
        return gaps, self._densities(gaps)

    def quantiles(self, shares: list[float]) -> Floats:
        gaps, density = self.curve(1000)
        area = np.append(0, np.cumsum(density[1:] + density[:-1]))
        return np.asarray(np.interp(shares, area / area[-1], gaps))

    def _densities(self, gaps: Floats) -> Floats:
        return np.exp([self.log_density(gap) for gap in gaps])
