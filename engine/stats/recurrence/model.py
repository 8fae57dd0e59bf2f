"""The recurrence model, computed exactly. Arrays run over draws, kinds of recurrence, and months from 0."""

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
    horizon: int
    periods: tuple[int, ...] = (12, 24)
    first: int = 1
    since_recurrence: bool = True

    @cached_property
    def months(self) -> NDArray[np.int64]:
        return np.arange(self.horizon + 1)

    @cached_property
    def active(self) -> NDArray[np.bool_]:
        """The months in which anything can happen."""
        return (self.first <= self.months) & (self.months < self.first + self.horizon)

    def period(self, cycles_before: NDArray[np.int64]) -> NDArray[np.intp]:
        return np.searchsorted(self.periods, cycles_before, "right")

    def monthly(self, by_period: Floats) -> Floats:
        return by_period[..., self.period(self.months - self.first)] * self.active


def stay_free(exits: Any, xp: Any = np) -> tuple[Any, Any]:
    """The chance of being free of disease before each month, and after it. `xp` is numpy or PyTensor's like of it."""
    logs = xp.log(xp.maximum(1 - exits, 1e-300))
    total = xp.cumsum(logs, axis=-1)
    return xp.exp(total - logs), xp.exp(total)


@dataclass(frozen=True)
class Scan:
    month: int
    sensitivity: tuple[float, float]
    false_positive: float = 0.0
    cost: float = 0.0
    false_positive_cost: float = 0.0


class Course:
    """What becomes of a cohort that is never scanned."""

    def __init__(self, probabilities: Floats, clock: Clock) -> None:
        """Draw by transition by period."""
        self.clock, monthly = clock, clock.monthly(probabilities)
        before, self.free = stay_free(monthly[:, :3].sum(axis=1))
        self.onset: Floats = before[:, None] * monthly[:, RECUR]
        deaths = probabilities[:, DIE]
        self.alive = _alive_since_onset(deaths[:1] if (deaths == deaths[0]).all() else deaths, clock)
        """By month of onset and month. One draw stands for all where they agree."""
        self.recurring: Floats = self.onset.sum(axis=(1, 2))
        self._remaining: dict[str, Floats] = {}

    @property
    def survival(self) -> Floats:
        return np.asarray(self.free + (self.onset[:, :, None] @ self.alive).sum(axis=(1, 2)))

    def remaining(self, latency: str) -> Floats:
        """The months of latency that finding a recurrence in each month saves, by month of onset."""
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
        """Kind by onset by month: the expected latency, for each recurrence, that a perfect scan then would save."""
        share, saved = self.onset / self.recurring[:, None, None], self.remaining(latency)
        if len(saved) == 1:
            return np.asarray(share.mean(axis=0)[:, :, None] * saved[0])
        return np.asarray(np.einsum("dko,dkot->kot", share, saved) / len(share))

    def measure(self, scans: Sequence[Scan], latency: str, false_positives: str) -> dict[str, Floats]:
        """Each measure's draws. False positives are per 10,000 patients; scans and cost, per patient."""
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
