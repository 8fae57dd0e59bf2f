"""Patients from a published Kaplan-Meier curve and its numbers at risk (Guyot et al. 2012)."""

from dataclasses import dataclass

import numpy as np

from obverse.engine.base.arrays import Floats, Mask
from obverse.engine.base.wording import counted

MOST_TRIES = 60
MOST_IN_A_STEP, MOST_SPREAD = 2, 50
SLACK = 0.04
"""The share of those at risk by which a digitised curve may fall too far before the numbers are refused."""


class Inconsistent(ValueError):
    """The curve and its numbers at risk cannot both be right. The message says where."""


@dataclass(frozen=True)
class Reconstruction:
    """Individual patient data that reproduce a published curve.

    Attributes
    ----------
    time : ndarray, shape (patients,)
        Months to the event or to censoring. Those with events come first.
    event : ndarray of bool, shape (patients,)
        Whether follow-up ended in the event.
    repairs : tuple of str
        A sentence for each kind of digitising error that was mended.
    """

    time: Floats
    event: Mask
    repairs: tuple[str, ...]


@dataclass(frozen=True)
class _IntervalData:
    """The times of one interval's events and censorings, with the number at risk and the survival at its end."""

    events: Floats
    censorings: Floats
    left: int
    survival: float


def repair(time: Floats, survival: Floats) -> tuple[Floats, Floats, tuple[str, ...]]:
    """Make digitised points a valid survival curve: in order, after time 0, one at each time, and never rising.

    Parameters
    ----------
    time : ndarray, shape (points,)
        In months.
    survival : ndarray, shape (points,)
        As proportions.

    Returns
    -------
    time, survival : ndarray, shape (kept,)
        The points that remain. Of several at one time, the lowest is kept.
    repairs : tuple of str
        A sentence for each kind of error that was mended.
    """
    order = np.lexsort((-survival, time))
    early, unordered = int((time <= 0).sum()), int((np.diff(time) < 0).sum())
    time, survival = time[order][early:], survival[order][early:]
    lowest = np.minimum.accumulate(np.minimum(survival, 1))
    last = np.append(np.diff(time) > 0, True)[: len(time)]
    problems = (
        (unordered, "out of order, and sorted"),
        (early, "at or before time 0, and dropped"),
        (int((survival > lowest).sum()), "above an earlier one, and lowered"),
        (int((~last).sum()), "at the same time as a lower one, and dropped"),
    )
    repairs = tuple(f"{counted(count, 'point was', 'points were')} {what}." for count, what in problems if count)
    return time[last], lowest[last], repairs


def reconstruct(
    time: Floats, survival: Floats, starts: Floats, at_risk: Floats, total: int | None = None
) -> Reconstruction:
    """Reconstruct individual patient data from a digitised Kaplan-Meier curve (Guyot et al. 2012).

    Censoring is spread evenly within each interval between numbers at risk. A fall of more than `MOST_IN_A_STEP` events
    is spread since the point before it, unless the numbers at risk rule that out.

    Parameters
    ----------
    time : ndarray, shape (points,)
        The digitised times, in months.
    survival : ndarray, shape (points,)
        The digitised proportions still free of the event.
    starts : ndarray, shape (intervals,)
        The months at which numbers at risk are given, rising from 0.
    at_risk : ndarray, shape (intervals,)
        The number at risk at each of `starts`.
    total : int, optional
        The number of events, where the paper gives it. Censoring in the last interval is chosen to come closest to it.

    Returns
    -------
    Reconstruction
        A time and an outcome for each of the ``at_risk[0]`` patients.

    Raises
    ------
    Inconsistent
        If the curve has no point after time 0, ends too early, or cannot produce the numbers at risk.
    """
    clicked = np.sort(time)
    time, survival, repairs = repair(time, survival)
    if not len(time):
        raise Inconsistent("The curve has no point after time 0.")
    if (followed := starts[at_risk > 0].max(initial=0)) > time[-1] * (1 + SLACK):
        raise Inconsistent(
            f"The last point is at month {time[-1]:.3g}, but patients are at risk at month {followed:g}. Add a point "
            "where the curve ends, or leave out the later numbers."
        )
    end = max(time[-1], starts[-1])
    since = np.append(0, clicked.clip(0))[np.searchsorted(clicked, time, "right") - 1]
    try:
        spread = _falls(since, time, survival, np.interp(since, starts, at_risk))
        return Reconstruction(*_patients(*spread, starts, at_risk, end, total), repairs)
    except Inconsistent:  # the numbers at risk show that the tall steps are real, as with events found at visits
        falls = np.diff(survival, prepend=1) < 0
        return Reconstruction(*_patients(time[falls], survival[falls], starts, at_risk, end, total), repairs)


def _patients(
    time: Floats, survival: Floats, starts: Floats, at_risk: Floats, end: float, total: int | None
) -> tuple[Floats, Mask]:
    events: list[float] = []
    censorings: list[float] = []
    start_survival = 1.0
    for index, (start, people) in enumerate(zip(starts, at_risk.astype(int), strict=True)):
        is_last = index == len(starts) - 1
        stop = end if is_last else starts[index + 1]
        own = (start <= time) & ((time < stop) | is_last)
        interval = _Interval(time[own], survival[own], start, stop, people, start_survival)
        if not is_last:
            placed = interval.matching_at_risk(int(at_risk[index + 1]))
        elif total is not None:
            placed = interval.matching_events(total - len(events))
        else:
            # Censoring is taken to go on at its average rate so far.
            censored = min(round(len(censorings) * (stop - start) / start), people) if start else 0
            placed = interval.with_censored(censored)
        events += [*placed.events]
        censorings += [*placed.censorings]
        if is_last:
            censorings += [end] * placed.left
        start_survival = placed.survival
    return np.array(events + censorings), np.arange(len(events) + len(censorings)) < len(events)


def _falls(since: Floats, time: Floats, survival: Floats, people: Floats) -> tuple[Floats, Floats]:
    """Where the curve falls. A fall of several events has passed over steps, so they are spread since the last point.

    Otherwise a point one pixel beyond the end of a period would carry all of them into the next.
    """
    before = np.append(1, survival[:-1])
    fall = before - survival
    events = np.round(people * fall / np.maximum(before, 1e-9))
    steps = np.where(events > MOST_IN_A_STEP, np.minimum(events, MOST_SPREAD), fall > 0).astype(int)
    point = np.repeat(np.arange(len(time)), steps)
    to_go = (np.cumsum(steps)[point] - 1 - np.arange(len(point))) / steps[point]
    return time[point] - to_go * (time - since)[point], survival[point] + to_go * fall[point]


@dataclass(frozen=True)
class _Interval:
    """From one number at risk to the next."""

    time: Floats
    survival: Floats
    start: float
    stop: float
    people: int
    start_survival: float

    def with_censored(self, censored: int) -> _IntervalData:
        """Events happen only where the curve falls, so a flat stretch gains none."""
        leaving = self.start + (self.stop - self.start) * np.arange(1, censored + 1) / (censored + 1)
        left, reached, gone, events = self.people, self.start_survival, 0, []
        for time, survival, due in zip(self.time, self.survival, np.searchsorted(leaving, self.time), strict=True):
            going = min(due - gone, left)
            left, gone = left - going, gone + going
            if left and (count := min(max(round(left * (1 - survival / reached)), 0), left)):
                reached, left = reached * (1 - count / left), left - count
                events += [time] * count
        going = min(censored - gone, left)
        return _IntervalData(np.array(events), leaving[: gone + going], int(left - going), reached)

    def matching_at_risk(self, wanted: int) -> _IntervalData:
        where = f"Between months {self.start:g} and {self.stop:g}"
        if wanted > self.people:
            raise Inconsistent(f"{where}, the number at risk rises from {self.people:,} to {wanted:,}.")
        fall = self.survival[-1] / self.start_survival if len(self.time) and self.start_survival else 1
        most = round(self.people * fall)
        if wanted - most > max(2, SLACK * self.people):
            raise Inconsistent(
                f"{where}, the curve falls so far that at most {most:,} of {self.people:,} patients can be left, but "
                f"{wanted:,} are given as at risk."
            )
        censored = max(most - wanted, 0)
        tried: dict[int, _IntervalData] = {}
        while censored not in tried and len(tried) < MOST_TRIES:
            tried[censored] = self.with_censored(censored)
            censored = max(censored + tried[censored].left - wanted, 0)
        best = min(tried.values(), key=lambda placed: abs(placed.left - wanted))
        # Rounding can leave it a patient or two out. The published number is exact, and the clicks were not.
        spare, owed = max(best.left - wanted, 0), max(wanted - best.left, 0)
        kept = max(len(best.censorings) - owed, 0)
        undone = owed - (len(best.censorings) - kept)
        censorings = np.append(best.censorings[:kept], [np.nextafter(self.stop, 0)] * spare)
        survival = best.survival * wanted / (wanted - undone) if 0 < undone < wanted else best.survival
        return _IntervalData(best.events[: len(best.events) - undone], censorings, wanted, survival)

    def matching_events(self, wanted: int) -> _IntervalData:
        """More censoring leaves fewer people for each fall of the curve."""
        low, high = 0, self.people
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if len(self.with_censored(middle).events) > wanted else (low, middle)
        return min(map(self.with_censored, (low, high)), key=lambda placed: abs(len(placed.events) - wanted))
