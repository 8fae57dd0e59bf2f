"""Kaplan-Meier and Aalen-Johansen curves, and log-rank tests."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import special

from obverse.engine.base.arrays import Floats, Mask

FEWEST_EVENTS = 16
"""A coarse curve steps over at least this many events, which is enough for every disclosure profile."""


@dataclass(frozen=True)
class Curve:
    """A right-continuous step function, given at time 0 and at each event time.

    Attributes
    ----------
    time : ndarray, shape (steps,)
        Ascending, in the unit of the data.
    value : ndarray, shape (steps,)
        Survival or cumulative incidence, as a proportion.
    se : ndarray, shape (steps,)
        The standard error of `value`.
    events : ndarray of int, shape (steps,)
        The events since the step before.
    end : float
        The last time at which anyone is followed.
    """

    time: Floats
    value: Floats
    se: Floats
    events: NDArray[np.int64]
    end: float

    def at(self, times: Floats) -> "Curve":
        """Read the curve at other times.

        Parameters
        ----------
        times : ndarray, shape (points,)
            Ascending, and not negative.

        Returns
        -------
        Curve
            With a step at each of `times`, which counts the events since the time before.
        """
        rows = np.searchsorted(self.time, times, "right") - 1
        events = np.diff(np.cumsum(self.events)[rows], prepend=0)
        return Curve(np.asarray(times, float), self.value[rows], self.se[rows], events, self.end)

    def limits(self, level: float) -> tuple[Floats, Floats]:
        """Compute pointwise confidence limits on the log-log scale, so that they stay within 0 and 1.

        Parameters
        ----------
        level : float
            The coverage, such as 0.95.

        Returns
        -------
        lower, upper : ndarray, shape (steps,)
            Both equal `value` where that is 0 or 1.
        """
        with np.errstate(divide="ignore", invalid="ignore"):
            power = np.exp(special.ndtri((1 + level) / 2) * self.se / np.abs(self.value * np.log(self.value)))
        power = np.where(np.isfinite(power), power, 1)
        return self.value**power, self.value ** (1 / power)

    def coarse(self, grid: Floats, known: Sequence[int] = ()) -> "Curve":
        """Thin the curve to times at least `FEWEST_EVENTS` events apart, so that it shows no one person's time.

        Parameters
        ----------
        grid : ndarray, shape (points,)
            The ascending times to choose from. Those after `end` are never kept.
        known : sequence of int
            Running totals of its events that are published elsewhere. The total at a kept time either equals each of
            these, and that at the end of the grid, or is at least `FEWEST_EVENTS` from it.

        Returns
        -------
        Curve
            At the kept times, of which there may be none.
        """
        before, kept, seen = np.cumsum(self.at(grid).events), [], 0
        for time, events in zip(grid, before, strict=True):
            gaps = np.abs(np.append(known, before[-1]) - events)
            if events - seen >= FEWEST_EVENTS and time <= self.end and np.all((gaps == 0) | (gaps >= FEWEST_EVENTS)):
                kept.append(time)
                seen = int(events)
        return self.at(np.array(kept, float))


def at_risk(times: Floats, exit_time: Floats, entry: Floats | None = None) -> Floats:
    """Someone who enters late is at risk only after that."""
    waiting = 0 if entry is None else len(entry) - np.searchsorted(np.sort(entry), times)
    return (len(exit_time) - np.searchsorted(np.sort(exit_time), times) - waiting).astype(float)


def _counted(times: Floats, chosen: Floats) -> NDArray[np.int64]:
    return np.bincount(np.searchsorted(times, chosen), minlength=len(times))


def _curve(
    times: Floats, value: Floats, variance: Floats, events: NDArray[np.int64], start: float, end: float
) -> Curve:
    se = np.sqrt(np.nan_to_num(variance).clip(0))
    return Curve(np.append(0, times), np.append(start, value), np.append(0, se), np.append(0, events), end)


def kaplan_meier(time: Floats, event: Mask, entry: Floats | None = None) -> Curve:
    """Estimate survival by the product-limit method (Kaplan and Meier 1958), with Greenwood's standard errors.

    Parameters
    ----------
    time : ndarray, shape (people,)
        Time to the event or to censoring, in any unit. Someone censored at an event time is still at risk then.
    event : ndarray of bool, shape (people,)
        Whether follow-up ended in the event.
    entry : ndarray, shape (people,), optional
        Times of delayed entry (left truncation). A person is at risk only after theirs.

    Returns
    -------
    Curve
        Survival, from 1 at time 0.

    Examples
    --------
    >>> kaplan_meier(np.array([2.0, 3, 5, 8]), np.array([True, False, True, False])).value.tolist()
    [1.0, 0.75, 0.375]
    """
    times, events = np.unique(time[event], return_counts=True)
    people = at_risk(times, time, entry)
    survival = np.cumprod(1 - events / people)
    with np.errstate(divide="ignore", invalid="ignore"):
        variance = survival**2 * np.cumsum(events / (people * (people - events)))
    return _curve(times, survival, variance, events, 1.0, float(time.max(initial=0)))


def cumulative_incidence(time: Floats, event: Mask, competing: Mask, entry: Floats | None = None) -> Curve:
    """Estimate cumulative incidence under competing risks (Aalen and Johansen 1978), with delta-method errors.

    One minus Kaplan-Meier would overstate it.

    Parameters
    ----------
    time : ndarray, shape (people,)
        Time to the first event of either kind or to censoring, in any unit.
    event : ndarray of bool, shape (people,)
        Whether follow-up ended in the event of interest.
    competing : ndarray of bool, shape (people,)
        Whether it ended in a competing event instead.
    entry : ndarray, shape (people,), optional
        Times of delayed entry.

    Returns
    -------
    Curve
        From 0 at time 0, with a step at each event of interest.
    """
    times, either = np.unique(time[event | competing], return_counts=True)
    people, events = at_risk(times, time, entry), _counted(times, time[event])
    free = np.append(1, np.cumprod(1 - either / people))[:-1]
    risk = np.cumsum(free * events / people)
    step = np.divide(either, people * (people - either), np.zeros(len(times)), where=people > either)
    own = free * events / people**2
    variance = risk**2 * np.cumsum(step) - 2 * risk * np.cumsum(risk * step) + np.cumsum(risk**2 * step)
    variance += np.cumsum(own * free * (people - events) / people) - 2 * (risk * np.cumsum(own) - np.cumsum(risk * own))
    rows = events > 0
    return _curve(times[rows], risk[rows], variance[rows], events[rows], 0.0, float(time.max(initial=0)))


@dataclass(frozen=True)
class LogRank:
    """The result of a log-rank test.

    Attributes
    ----------
    chi_square : float
        The statistic. Its degrees of freedom are the rank of the covariance, normally the groups less one.
    p : float
        NaN where there are no degrees of freedom.
    observed, expected : ndarray, shape (groups,)
        Events in each group, in ascending order of its code: as seen, and under equal hazards.
    """

    chi_square: float
    p: float
    observed: Floats
    expected: Floats


def log_rank(time: Floats, event: Mask, group: NDArray[np.integer]) -> LogRank:
    """Test whether groups share one hazard, by the log-rank test (Mantel 1966), allowing for tied times.

    Parameters
    ----------
    time : ndarray, shape (people,)
        Time to the event or to censoring, in any unit.
    event : ndarray of bool, shape (people,)
        Whether follow-up ended in the event.
    group : ndarray of int, shape (people,)
        Each person's group.

    Returns
    -------
    LogRank
        The statistic and its p-value, with each group's observed and expected events.
    """
    times, events = np.unique(time[event], return_counts=True)
    members = [group == code for code in np.unique(group)]
    followed = np.array([at_risk(times, time[own]) for own in members])
    people = followed.sum(axis=0)
    share, observed = followed / people, np.array([event[own].sum() for own in members], float)
    spread = events * (people - events) / np.maximum(people - 1, 1)
    covariance = np.diag(share @ spread) - (share * spread) @ share.T
    excess, degrees_of_freedom = observed - share @ events, np.linalg.matrix_rank(covariance)
    chi_square = float(excess @ np.linalg.pinv(covariance, 1e-10) @ excess)
    return LogRank(
        chi_square,
        float(special.chdtrc(degrees_of_freedom, chi_square)) if degrees_of_freedom else np.nan,
        observed,
        share @ events,
    )


def poisson_limits(count: Floats | float, level: float) -> tuple[Floats, Floats]:
    """Compute exact confidence limits for the mean of a Poisson count (Garwood 1936).

    Parameters
    ----------
    count : float or ndarray
        The events observed.
    level : float
        The two-sided coverage, such as 0.95.

    Returns
    -------
    lower, upper : float or ndarray
        In events, shaped like `count`. The lower limit for no events is 0.
    """
    tail = (1 - level) / 2
    return np.nan_to_num(special.gammaincinv(count, tail)), special.gammaincinv(np.add(count, 1), 1 - tail)
