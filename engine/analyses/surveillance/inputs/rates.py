"""Monthly probabilities from the events and patient-months in each period."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from obverse.engine.analyses.surveillance.inputs.patients import DISTANT, NONE, Followed
from obverse.engine.base.arrays import Floats
from obverse.engine.stats.recurrence.model import Clock


@dataclass(frozen=True)
class Tally:
    """For each period."""

    events: NDArray[np.int64]
    months: Floats

    def rates(self, draws: int = 0, random: np.random.Generator | None = None) -> Floats:
        """The estimate, then draws. A period in which nobody is followed takes the rate of the one before it."""
        followed = np.flatnonzero(self.months > 0)
        if not self.events.any():
            return np.zeros((1 + draws, len(self.months)))
        own = followed[(np.searchsorted(followed, np.arange(len(self.months)), "right") - 1).clip(0)]
        drawn = random.gamma(self.events + 0.5, size=(draws, len(own))) if random else np.zeros((0, len(own)))
        return np.asarray(np.vstack([self.events, drawn])[:, own] / self.months[own])


def tally(stop: Floats, event: NDArray[np.bool_], clock: Clock, start: Floats | float = 0.0) -> Tally:
    edges = np.minimum([0, *clock.periods, clock.horizon], clock.horizon)
    months = np.diff(np.clip(edges, np.reshape(start, (-1, 1)), stop[:, None]), axis=1).sum(axis=0)
    period = np.searchsorted(clock.periods, stop[event & (stop <= clock.horizon)])
    events = np.bincount(period, minlength=len(months))
    # Someone who dies on the day of entry was at risk for some of it.
    return Tally(events, np.where(events > 0, np.maximum(months, 0.5 * events), months))


def tally_patients(patients: Followed, clock: Clock) -> list[Tally]:
    """For each transition. A recurrence of no stated kind counts as locoregional."""
    assert patients.kind is not None and patients.free_time is not None
    onset, recurred = patients.free_time, patients.kind != NONE
    kinds = [recurred & (patients.kind != DISTANT), patients.kind == DISTANT]
    tallies = [tally(onset, event, clock) for event in (*kinds, patients.died_free)]
    for own in kinds:
        origin = onset[own] if clock.since_recurrence else 0.0
        tallies.append(tally(patients.time[own] - origin, patients.died[own], clock, onset[own] - origin))
    return tallies


def as_probabilities(rates: Floats, competing: list[int]) -> Floats:
    """Draw by transition by period. The exits in `competing` share the chance of leaving, in proportion."""
    probabilities, total = -np.expm1(-rates), rates[:, competing].sum(axis=1, keepdims=True)
    probabilities[:, competing] = rates[:, competing] * np.divide(
        -np.expm1(-total), total, np.ones_like(total), where=total > 0
    )
    return probabilities
