"""Monthly probabilities from the events and patient-months in each period."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from obverse.engine.analyses.surveillance.inputs.patients import DISTANT, NONE, FollowUp
from obverse.engine.base.arrays import Floats
from obverse.engine.stats.recurrence.model import Clock


@dataclass(frozen=True)
class PeriodCounts:
    """The events and person-time of one transition.

    Attributes
    ----------
    events : ndarray of int, shape (periods,)
        The events in each period.
    months : ndarray, shape (periods,)
        The patient-months at risk.
    at_risk : ndarray of int, shape (periods,)
        The patients whom those come from.
    period : ndarray of int, shape (patients,)
        That of each patient's event, or -1.
    """

    events: NDArray[np.int64]
    months: Floats
    at_risk: NDArray[np.int64]
    period: NDArray[np.int64]

    def rates(self, draws: int = 0, random: np.random.Generator | None = None) -> Floats:
        """Estimate piecewise-constant rates, and draw from their gamma posteriors under Jeffreys' prior.

        A period in which nobody is followed takes the rate of the one before it, or else of the first that has one.

        Parameters
        ----------
        draws : int
            How many draws to make.
        random : numpy.random.Generator, optional
            Needed for any draws.

        Returns
        -------
        ndarray, shape (1 + draws, periods)
            Events per patient-month: the estimate, then the draws. All are 0 if no period has an event.
        """
        followed = np.flatnonzero(self.months > 0)
        if not self.events.any():
            return np.zeros((1 + draws, len(self.months)))
        own = followed[(np.searchsorted(followed, np.arange(len(self.months)), "right") - 1).clip(0)]
        drawn = random.gamma(self.events + 0.5, size=(draws, len(own))) if random else np.zeros((0, len(own)))
        return np.asarray(np.vstack([self.events, drawn])[:, own] / self.months[own])


def count_by_period(stop: Floats, event: NDArray[np.bool_], clock: Clock, start: Floats | float = 0.0) -> PeriodCounts:
    """Count the events and patient-months in each period, up to the horizon.

    Parameters
    ----------
    stop : ndarray, shape (patients,)
        Months to the event or to censoring. An event at the very end of a period belongs to it.
    event : ndarray of bool, shape (patients,)
        Whether follow-up ended in the event.
    clock : Clock
        The periods and the horizon.
    start : float or ndarray, shape (patients,)
        The month in which each patient came to be at risk.

    Returns
    -------
    PeriodCounts
        With at least half a patient-month for each event.
    """
    edges = np.minimum([0, *clock.periods, clock.horizon], clock.horizon)
    each = np.diff(np.clip(edges, np.reshape(start, (-1, 1)), stop[:, None]), axis=1)
    period = np.where(event & (stop <= clock.horizon), np.searchsorted(clock.periods, stop), -1)
    events, months = np.bincount(period + 1, minlength=len(edges))[1:], each.sum(axis=0)
    # Someone who dies on the day of entry was at risk for some of it.
    months = np.where(events > 0, np.maximum(months, 0.5 * events), months)
    return PeriodCounts(events, months, np.count_nonzero(each, axis=0), period)


def count_transitions(patients: FollowUp, clock: Clock) -> list[PeriodCounts]:
    """Count the events and patient-months of every transition. A recurrence of no stated kind counts as locoregional.

    Parameters
    ----------
    patients : FollowUp
        With recorded recurrences.
    clock : Clock
        The periods, the horizon, and from when deaths after recurrence are timed.

    Returns
    -------
    list of PeriodCounts
        Five, in the order of `TRANSITIONS`.
    """
    assert patients.kind is not None and patients.free_time is not None
    onset, recurred = patients.free_time, patients.kind != NONE
    kinds = [recurred & (patients.kind != DISTANT), patients.kind == DISTANT]
    tallies = [count_by_period(onset, event, clock) for event in (*kinds, patients.died_free)]
    origin = onset if clock.since_recurrence else 0.0
    for own in kinds:
        stop = np.where(own, patients.time, onset)
        tallies.append(count_by_period(stop - origin, own & patients.died, clock, onset - origin))
    return tallies


def rates_to_probabilities(rates: Floats, competing: list[int]) -> Floats:
    """Convert constant rates to monthly probabilities, as 1 - exp(-rate).

    Parameters
    ----------
    rates : ndarray, shape (draws, transitions, periods)
        Events per patient-month.
    competing : list of int
        The transitions that are competing risks. They share the chance of leaving, in proportion to their rates.

    Returns
    -------
    ndarray, shape (draws, transitions, periods)
        Monthly probabilities.
    """
    probabilities, total = -np.expm1(-rates), rates[:, competing].sum(axis=1, keepdims=True)
    probabilities[:, competing] = rates[:, competing] * np.divide(
        -np.expm1(-total), total, np.ones_like(total), where=total > 0
    )
    return probabilities
