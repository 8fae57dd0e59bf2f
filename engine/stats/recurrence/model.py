"""The Markov cohort model of recurrence and death of Nair et al. 2022, computed exactly.

In shapes, `months` is the horizon plus one, from month 0, and `kinds` is the two `KINDS`. The five `transitions` are
locoregional recurrence, distant recurrence, death without recurrence, and death after each kind of recurrence.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from obverse.engine.base.arrays import Floats

KINDS = ("locoregional", "distant")
RECUR, OTHER_DEATH, DIE = slice(0, 2), 2, slice(3, 5)
"""Rows of a table of probabilities, whose columns are periods."""


@dataclass(frozen=True)
class Clock:
    """The model's monthly cycles, and the periods within which its probabilities are constant.

    Attributes
    ----------
    horizon : int
        The last month, which is also the number of cycles.
    periods : tuple of int
        The numbers of cycles after which the probabilities change. There is one more period than there are of these.
    first : int
        The month of the first cycle: 1, or 0 as published.
    since_recurrence : bool
        Whether the periods of death after recurrence count from its onset, and not from treatment.
    """

    horizon: int
    periods: tuple[int, ...] = (12, 24)
    first: int = 1
    since_recurrence: bool = True

    @cached_property
    def months(self) -> NDArray[np.int64]:
        """The months from 0 to the horizon, inclusive."""
        return np.arange(self.horizon + 1)

    @cached_property
    def active(self) -> NDArray[np.bool_]:
        """The months in which anything can happen."""
        return (self.first <= self.months) & (self.months < self.first + self.horizon)

    def period(self, cycles_before: NDArray[np.int64]) -> NDArray[np.intp]:
        """Find the period in which each cycle falls.

        Parameters
        ----------
        cycles_before : ndarray of int
            How many cycles have passed before each one.

        Returns
        -------
        ndarray of int
            Periods, counted from 0, in the same shape.
        """
        return np.searchsorted(self.periods, cycles_before, "right")

    def monthly(self, by_period: Floats) -> Floats:
        """Spread values for each period over the months.

        Parameters
        ----------
        by_period : ndarray, shape (..., periods)
            Such as monthly probabilities.

        Returns
        -------
        ndarray, shape (..., months)
            Zero in a month that is not `active`.
        """
        return by_period[..., self.period(self.months - self.first)] * self.active


def disease_free_survival(exits: Any, xp: Any = np) -> tuple[Any, Any]:
    """Compute the chance of being alive without recurrence, before and after each month's transitions.

    Parameters
    ----------
    exits : ndarray or tensor, shape (..., months)
        The monthly probability of recurrence or death, for someone free of disease.
    xp : module
        `numpy`, or `pytensor.tensor` for a tensor.

    Returns
    -------
    before, after : ndarray or tensor, shape (..., months)
        As proportions of the cohort.
    """
    logs = xp.log(xp.maximum(1 - exits, 1e-300))
    total = xp.cumsum(logs, axis=-1)
    return xp.exp(total - logs), xp.exp(total)


@dataclass(frozen=True)
class Scan:
    """One scan of a schedule. It follows that month's transitions, and is independent of other scans.

    Attributes
    ----------
    month : int
        From the end of treatment.
    sensitivity : tuple of float
        The chance of finding a recurrence that is present, for each of `KINDS`.
    false_positive : float
        The chance of a positive result in someone free of disease: one minus the specificity.
    cost, false_positive_cost : float
        Of one scan, and of following up one false positive, in any one currency.
    """

    month: int
    sensitivity: tuple[float, float]
    false_positive: float = 0.0
    cost: float = 0.0
    false_positive_cost: float = 0.0


class NaturalHistory:
    """The natural history of a cohort that is never scanned, against which any schedule can be measured.

    Parameters
    ----------
    probabilities : ndarray, shape (draws, transitions, periods)
        Monthly transition probabilities.
    clock : Clock
        The cycles and periods.

    Attributes
    ----------
    free : ndarray, shape (draws, months)
        The share alive without recurrence after each month.
    onset : ndarray, shape (draws, kinds, months)
        The share whose recurrence begins in each month.
    alive : ndarray, shape (draws or 1, kinds, months, months)
        Survival after recurrence, by month of onset and then month; 0 before onset. One draw stands for all where
        they agree.
    recurring : ndarray, shape (draws,)
        The share who recur by the horizon.
    """

    def __init__(self, probabilities: Floats, clock: Clock) -> None:
        self.clock, monthly = clock, clock.monthly(probabilities)
        before, self.free = disease_free_survival(monthly[:, :3].sum(axis=1))
        self.onset: Floats = before[:, None] * monthly[:, RECUR]
        deaths = probabilities[:, DIE]
        self.alive = _alive_since_onset(deaths[:1] if (deaths == deaths[0]).all() else deaths, clock)
        self.recurring: Floats = self.onset.sum(axis=(1, 2))
        self._remaining: dict[str, Floats] = {}

    @property
    def survival(self) -> Floats:
        """Overall survival after each month, as a proportion, with shape (draws, months)."""
        return np.asarray(self.free + (self.onset[:, :, None] @ self.alive).sum(axis=(1, 2)))

    def remaining(self, latency: str) -> Floats:
        """Compute the months of latency that finding a recurrence would save.

        Parameters
        ----------
        latency : {"alive", "published", "onset_only"}
            An unfound recurrence counts until death or the horizon; until the horizon, even after death; or as if
            nobody died after recurrence.

        Returns
        -------
        ndarray, shape (draws or 1, kinds, months, months)
            By month of onset and then month of the scan; 0 before onset. It is cached, so do not change it.
        """
        if latency not in self._remaining:
            months = self.clock.months
            begun, left = months[:, None] <= months, self.clock.horizon - months
            if latency == "alive":
                saved = (self.alive * (left > 0))[..., ::-1].cumsum(axis=-1)[..., ::-1] * begun
            elif latency == "published":
                saved = left * self.alive
            else:
                saved = left * (np.ones((1, 2, 1, 1)) * begun)
            self._remaining[latency] = saved
        return self._remaining[latency]

    def gains(self, latency: str) -> Floats:
        """Compute what a perfect scan in each month would take off the mean latency, averaged over draws.

        Parameters
        ----------
        latency : {"alive", "published", "onset_only"}
            As for `remaining`.

        Returns
        -------
        ndarray, shape (kinds, months, months)
            Months saved per recurrence, split by kind and month of onset, for each month of the scan.
        """
        share, saved = self.onset / self.recurring[:, None, None], self.remaining(latency)
        if len(saved) == 1:
            return np.asarray(share.mean(axis=0)[:, :, None] * saved[0])
        return np.asarray(np.einsum("dko,dkot->kot", share, saved) / len(share))

    def measure(self, scans: Sequence[Scan], latency: str, false_positives: str) -> dict[str, Floats]:
        """Compute the expected performance of a schedule, for each draw.

        Parameters
        ----------
        scans : sequence of Scan
            In any order.
        latency : {"alive", "published", "onset_only"}
            As for `remaining`.
        false_positives : {"all", "published"}
            Count all of them, or only first ones in people who never recur. Cost always includes all.

        Returns
        -------
        dict of str to ndarray, shape (draws,)
            ``latency``, in months per recurrence; ``sensitivity``, the share of recurrences found;
            ``false_positives``, per 10,000 patients; and ``scans_attended`` and ``cost``, per patient.
        """
        months, saved = self.clock.months, self.remaining(latency)
        missed = self.onset.copy()
        waiting = (self.onset * np.diagonal(saved, axis1=2, axis2=3)).sum(axis=(1, 2))
        found, alarms, attended, cost = np.zeros((4, len(missed)))
        unalarmed = 1.0
        for scan in sorted(scans, key=lambda scan: scan.month):
            chance = np.array(scan.sensitivity)[:, None] * (months <= scan.month)
            present, free = missed * self.alive[..., scan.month], self.free[:, scan.month]
            found += (present * chance).sum(axis=(1, 2))
            waiting -= (missed * chance * saved[..., scan.month]).sum(axis=(1, 2))
            missed *= 1 - chance
            scanned = free + present.sum(axis=(1, 2))
            attended += scanned
            cost += scanned * scan.cost + free * scan.false_positive * scan.false_positive_cost
            if false_positives == "published":
                free = (free - self.onset[:, :, scan.month + 1 :].sum(axis=(1, 2))) * unalarmed
            alarms += free * scan.false_positive
            unalarmed *= 1 - scan.false_positive
        return {
            "latency": waiting / self.recurring,
            "sensitivity": found / self.recurring,
            "false_positives": 10_000 * alarms,
            "scans_attended": attended,
            "cost": cost,
        }


def _alive_since_onset(deaths: Floats, clock: Clock) -> Floats:
    months = clock.months
    if clock.since_recurrence:
        logs = np.log(np.maximum(1 - deaths[..., clock.period(months)], 1e-300))
        cycles = np.minimum(months, clock.first + clock.horizon - 1) - months[:, None]
        lost = (logs.cumsum(axis=-1) - logs)[..., cycles.clip(0)]
    else:
        total = np.log(np.maximum(1 - clock.monthly(deaths), 1e-300)).cumsum(axis=-1)
        lost = np.minimum(total[..., None, :] - total[..., None], 0)
    return np.asarray(np.exp(lost) * (months[:, None] <= months))
