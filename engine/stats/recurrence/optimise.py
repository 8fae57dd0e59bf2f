"""The best schedule for each number of scans, found exactly.

A label is a partial schedule, with its gain and the value of the disease that it has missed so far. Among labels that
end in the same month, one is dropped when even finding all its extra missed disease could not make up its lower gain.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from obverse.engine.base.arrays import Floats
from obverse.engine.base.task import Task

type Sensitivity = tuple[float, float]


@dataclass(frozen=True)
class Rules:
    """The constraints on a schedule.

    Attributes
    ----------
    fixed : mapping of int to tuple of float
        The month of each scan that every schedule has, with its sensitivity for each kind of recurrence.
    sensitivity : tuple of float
        Of every other scan.
    most_scans : int
        The fixed ones included.
    first_month, last_month : int
        The range for the other scans, inclusive.
    gap : int
        The fewest months between a scan that is not fixed and any other.
    """

    fixed: Mapping[int, Sensitivity]
    sensitivity: Sensitivity
    most_scans: int
    first_month: int
    last_month: int
    gap: int = 1

    def open_months(self) -> list[int]:
        """List the months in which a scan may be added.

        Returns
        -------
        list of int
            Those in range and at least `gap` from every fixed scan, ascending.
        """
        every = range(self.first_month, self.last_month + 1)
        return [month for month in every if all(abs(month - fixed) >= self.gap for fixed in self.fixed)]

    def room(self) -> int:
        """Count the most scans that fit, whatever `most_scans` is.

        Returns
        -------
        int
            The fixed ones included.
        """
        count, last = len(self.fixed), -self.gap
        for month in self.open_months():
            if month - last >= self.gap:
                count, last = count + 1, month
        return count


@dataclass(frozen=True)
class _Labels:
    months: NDArray[np.int64]
    """Label by scan, in order of the last scan's month."""
    gain: Floats
    missed: Floats
    """Label by kind by month: the value then of what it missed, less that of everything begun by its last scan."""


def best_schedules(gains: Floats, rules: Rules, task: Task) -> dict[int, tuple[int, ...]]:
    """Find the schedule with the lowest expected latency for each number of scans, by dynamic programming.

    The problem is that of Nair et al. 2022. The search is exact for imperfect tests too.

    Parameters
    ----------
    gains : ndarray, shape (kinds, months, months)
        Months of latency that a perfect scan saves, by month of onset and then month of the scan:
        `NaturalHistory.gains`.
    rules : Rules
        Which schedules are allowed.
    task : Task
        Checked for cancellation.

    Returns
    -------
    dict of int to tuple of int
        For each number of scans that the rules allow, their months, ascending.
    """
    begun = gains.cumsum(axis=1)
    labels = _Labels(np.full((1, 1), -rules.gap), np.zeros(1), np.zeros((1, *gains[:, 0].shape)))
    top_sensitivity = np.max([rules.sensitivity, *rules.fixed.values()], axis=0)
    months, best = sorted([*rules.fixed, *rules.open_months()]), {}
    for count in range(1, rules.most_scans + 1):
        reach, last = 1 - (1 - top_sensitivity) ** (rules.most_scans - count), labels.months[:, -1]
        extended = []
        for month in months:
            task.check()
            if sum(fixed > month for fixed in rules.fixed) > rules.most_scans - count:
                continue
            # No fixed scan may be skipped. Every open month is already far enough from them.
            start = np.searchsorted(last, max((fixed for fixed in rules.fixed if fixed < month), default=-rules.gap))
            stop = np.searchsorted(last, month - (1 if month in rules.fixed else rules.gap), "right")
            if start < stop:
                sensitivity = np.array(rules.fixed.get(month, rules.sensitivity))
                extended.append(_extend(labels, slice(start, stop), month, sensitivity, begun[:, month], reach))
        if not extended:
            break
        labels = _Labels(*map(np.concatenate, zip(*extended, strict=True)))
        finished = np.flatnonzero(labels.months[:, -1] >= max(rules.fixed, default=0))
        if len(finished):
            best[count] = tuple(labels.months[finished[labels.gain[finished].argmax()], 1:].tolist())
    return best


def _extend(
    labels: _Labels, own: slice, month: int, sensitivity: Floats, begun: Floats, reach: Floats
) -> tuple[NDArray[np.int64], Floats, Floats]:
    missed = labels.missed[own]
    gain = labels.gain[own] + (missed[:, :, month] + begun[:, month]) @ sensitivity
    waiting, kept, weight = np.argsort(-gain, kind="stable"), [], reach * (1 - sensitivity)
    while len(waiting):
        leader = waiting[0]
        kept.append(leader)
        extra = (missed[waiting[1:], :, month + 1 :] - missed[leader, :, month + 1 :]).max(axis=2, initial=0)
        waiting = waiting[1:][gain[waiting[1:]] + extra @ weight > gain[leader]]
    months = np.column_stack([labels.months[own][kept], np.full(len(kept), month)])
    return months, gain[kept], (1 - sensitivity[:, None]) * (missed[kept] + begun) - begun
