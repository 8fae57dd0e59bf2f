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
    """A step function, given from time 0 and at each event."""

    time: Floats
    value: Floats
    se: Floats
    events: NDArray[np.int64]
    end: float
    """The last time at which anyone is followed."""

    def at(self, times: Floats) -> "Curve":
        """With the events since the time before."""
        rows = np.searchsorted(self.time, times, "right") - 1
        events = np.diff(np.cumsum(self.events)[rows], prepend=0)
        return Curve(np.asarray(times, float), self.value[rows], self.se[rows], events, self.end)

    def limits(self, level: float) -> tuple[Floats, Floats]:
        """On the log-log scale, so that they stay within 0 and 1."""
        with np.errstate(divide="ignore", invalid="ignore"):
            power = np.exp(special.ndtri((1 + level) / 2) * self.se / np.abs(self.value * np.log(self.value)))
        power = np.where(np.isfinite(power), power, 1)
        return self.value**power, self.value ** (1 / power)

    def coarse(self, grid: Floats, known: Sequence[int] = ()) -> "Curve":
        """Only at times of the grid that are many events apart, so that it shows no one person's time.

        They keep as far from any running totals of its events that are `known` from elsewhere.
        """
        before, kept, seen = np.cumsum(self.at(grid).events), [], 0
        for time, events in zip(grid, before, strict=True):
            gaps = np.abs(np.append(known, before[-1]) - events)
            if events - seen >= FEWEST_EVENTS and time <= self.end and np.all((gaps == 0) | (gaps >= FEWEST_EVENTS)):
                kept.append(time)
                seen = int(events)
        return self.at(np.array(kept, float))


def _at_risk(times: Floats, exit_time: Floats, entry: Floats | None = None) -> Floats:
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
    """With Greenwood's errors."""
    times, events = np.unique(time[event], return_counts=True)
    people = _at_risk(times, time, entry)
    survival = np.cumprod(1 - events / people)
    with np.errstate(divide="ignore", invalid="ignore"):
        variance = survival**2 * np.cumsum(events / (people * (people - events)))
    return _curve(times, survival, variance, events, 1.0, float(time.max(initial=0)))


def cumulative_incidence(time: Floats, event: Mask, competing: Mask) -> Curve:
    """Aalen and Johansen's, with delta-method errors. One minus Kaplan-Meier would overstate it."""
    times, either = np.unique(time[event | competing], return_counts=True)
    people, events = _at_risk(times, time), _counted(times, time[event])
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
    chi_square: float
    p: float
    observed: Floats
    expected: Floats


def log_rank(time: Floats, event: Mask, group: NDArray[np.integer]) -> LogRank:
    times, events = np.unique(time[event], return_counts=True)
    members = [group == code for code in np.unique(group)]
    at_risk = np.array([_at_risk(times, time[own]) for own in members])
    people = at_risk.sum(axis=0)
    share, observed = at_risk / people, np.array([event[own].sum() for own in members], float)
    spread = events * (people - events) / np.maximum(people - 1, 1)
    covariance = np.diag(share @ spread) - (share * spread) @ share.T
    excess, freedom = observed - share @ events, np.linalg.matrix_rank(covariance)
    chi_square = float(excess @ np.linalg.pinv(covariance, 1e-10) @ excess)
    return LogRank(
        chi_square, float(special.chdtrc(freedom, chi_square)) if freedom else np.nan, observed, share @ events
    )


def poisson_limits(count: Floats | float, level: float) -> tuple[Floats, Floats]:
    """Exact."""
    tail = (1 - level) / 2
    return np.nan_to_num(special.gammaincinv(count, tail)), special.gammaincinv(np.add(count, 1), 1 - tail)
