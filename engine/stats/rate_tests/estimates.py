"""How large a link is: the Mantel-Haenszel rate difference and ratio, and the published posterior."""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

from obverse.engine.base.arrays import Floats
from obverse.engine.stats.rate_tests import kernels


@dataclass(frozen=True)
class Strata:
    """Events and person-years of the exposed and the unexposed, in strata that have time from both.

    Attributes
    ----------
    n1, t1 : ndarray, shape (strata,)
        Events and person-years of the exposed.
    n0, t0 : ndarray, shape (strata,)
        Events and person-years of the unexposed.
    """

    n1: Floats
    t1: Floats
    n0: Floats
    t0: Floats

    @classmethod
    def of(cls, events: Floats, years: Floats) -> "Strata":
        """Split a tally into exposed and unexposed, dropping strata that lack either.

        Parameters
        ----------
        events : ndarray, shape (strata, 2)
            Of everyone in the first column, and of the exposed in the second.
        years : ndarray, shape (strata, 2)
            Person-years, in the same columns.

        Returns
        -------
        Strata
            Strata without events are kept.
        """
        both = (years[:, 1] > 0) & (years[:, 1] < years[:, 0])
        (n, n1), (t, t1) = events[both, :2].T.copy(), years[both, :2].T.copy()
        return cls(n1, t1, n - n1, t - t1)

    def mantel_haenszel(self) -> tuple[float, float]:
        """Estimate the common rate difference with Mantel-Haenszel weights (Greenland and Robins 1985).

        Returns
        -------
        difference : float
            Exposed less unexposed, in events per person-year.
        se : float
            Its standard error, for Poisson counts.
        """
        weight = self.t1 * self.t0 / (self.t1 + self.t0)
        weight = weight / weight.sum()
        variance = weight**2 @ (self.n1 / self.t1**2 + self.n0 / self.t0**2)
        return float(weight @ (self.n1 / self.t1 - self.n0 / self.t0)), float(np.sqrt(variance))

    def rate_ratio(self) -> "RateRatio":
        """Estimate the common rate ratio with Mantel-Haenszel weights (Greenland and Robins 1985).

        Returns
        -------
        RateRatio
            Exposed over unexposed.
        """
        share, events = self.t1 / (self.t1 + self.t0), self.n1 + self.n0
        exposed, unexposed = float(self.n1 @ (1 - share)), float(self.n0 @ share)
        return RateRatio(exposed, unexposed, float(events @ (share * (1 - share))), events, share)


@dataclass(frozen=True)
class RateRatio:
    """A Mantel-Haenszel rate ratio, as its two weighted sums of events.

    Attributes
    ----------
    exposed, unexposed : float
        The ratio's numerator and denominator.
    spread : float
        The variance of its logarithm, times both of those.
    events, share : ndarray, shape (strata,)
        All events in each stratum, and the exposed share of its person-time.
    """

    exposed: float
    unexposed: float
    spread: float
    events: Floats
    share: Floats

    def with_limits(self, level: float) -> tuple[float, float, float]:
        """Give the ratio, and its confidence limits on the log scale.

        Parameters
        ----------
        level : float
            The two-sided coverage.

        Returns
        -------
        ratio, lower, upper : float
            Where one group has all the events, the ratio is 0 or infinite, and its other limit is the exact
            conditional one. All are NaN without events.
        """
        tail = (1 - level) / 2
        if self.exposed > 0 and self.unexposed > 0:
            ratio = self.exposed / self.unexposed
            factor = np.exp(-special.ndtri(tail) * np.sqrt(self.spread / (self.exposed * self.unexposed)))
            return float(ratio), float(ratio / factor), float(ratio * factor)
        if self.exposed == self.unexposed:
            return np.nan, np.nan, np.nan
        odds = special.logit(self.share) * (1 if self.exposed else -1)
        limit = optimize.brentq(lambda log: self.events @ special.log_expit(odds + log) - np.log(tail), -100, 100)
        return (np.inf, float(np.exp(limit)), np.inf) if self.exposed else (0.0, 0.0, float(np.exp(-limit)))


class RateDifferencePosterior:
    """The posterior of a rate difference that all strata share, with flat priors on the rates (Holst et al. 2022).

    Differences are exposed less unexposed, in events per person-year.

    Parameters
    ----------
    strata : Strata
        The events and person-years.

    Attributes
    ----------
    log_tail : float
        The natural log of the probability that the exposed rate is no higher.
    mean : float
        The posterior mean.
    """

    def __init__(self, strata: Strata) -> None:
        both = strata.n1 + strata.n0, strata.t1 + strata.t0
        self._sides = (strata.n1, strata.t1, *both), (strata.n0, strata.t0, *both)
        above, below = (kernels.integrate_side(*side) for side in self._sides)
        self._log_area = np.logaddexp(above[0], below[0])
        self.log_tail = float(below[0] - self._log_area)
        self.mean = float(np.exp(above[0] - self._log_area) * above[1] - np.exp(self.log_tail) * below[1])
        self._span = (
            -below[3] if self.log_tail > -20 else above[2],
            above[3] if above[0] - self._log_area > -20 else -below[2],
        )

    def log_density(self, difference: float) -> float:
        """Evaluate the posterior at one rate difference.

        Parameters
        ----------
        difference : float
            In events per person-year, of either sign.

        Returns
        -------
        float
            The natural log of the normalised density.
        """
        side = self._sides[1] if difference < 0 else self._sides[0]
        return float(kernels.log_density(abs(difference), *side) - self._log_area)

    def curve(self, points: int) -> tuple[Floats, Floats]:
        """Evaluate the density over the range in which it is above about a millionth of that at the mean.

        Parameters
        ----------
        points : int
            How many evenly spaced differences to use.

        Returns
        -------
        differences, densities : ndarray, shape (points,)
            In events per person-year, and its reciprocal.
        """
        differences = np.linspace(*self._span, 200)
        seen = np.flatnonzero(self._densities(differences) > 1e-6 * np.exp(self.log_density(self.mean)))
        differences = np.linspace(
            differences[max(seen[0] - 1, 0)], differences[min(seen[-1] + 1, len(differences) - 1)], points
        )
        return differences, self._densities(differences)

    def quantiles(self, shares: list[float]) -> Floats:
        """Find posterior quantiles, by the trapezoid rule.

        Parameters
        ----------
        shares : list of float
            Cumulative probabilities.

        Returns
        -------
        ndarray, shape (len(shares),)
            In events per person-year.
        """
        differences, density = self.curve(1000)
        area = np.append(0, np.cumsum(density[1:] + density[:-1]))
        return np.asarray(np.interp(shares, area / area[-1], differences))

    def _densities(self, differences: Floats) -> Floats:
        return np.exp([self.log_density(difference) for difference in differences])
