"""Events that a person can have several of."""

import numpy as np

from obverse.engine.base.arrays import Floats, Ints, Mask
from obverse.engine.stats.survival.curves import at_risk


def mean_cumulative_count(
    entry: Floats, exit_time: Floats, died: Mask, person: Ints, time: Floats, grid: Floats
) -> tuple[Floats, Floats]:
    """Estimate the mean number of events that a person has had, where death ends them (Ghosh and Lin 2000).

    Parameters
    ----------
    entry, exit_time : ndarray, shape (people,)
        Each is at risk after the first, up to and including the second.
    died : ndarray of bool, shape (people,)
        Whether follow-up ended in death.
    person, time : ndarray, shape (events,)
        Whose each event is, and when, within their time at risk.
    grid : ndarray, shape (points,)
        The times to estimate it at.

    Returns
    -------
    count, se : ndarray, shape (points,)
        The errors come from each person's influence, and so allow for events that cluster.
    """
    times, place = np.unique(np.append(time, exit_time[died]), return_inverse=True)
    events, deaths = (np.bincount(own, minlength=len(times)) for own in np.split(place, [len(time)]))
    people = at_risk(times, exit_time, entry)
    weight = np.append(1, np.cumprod(1 - deaths / people))[:-1] / people
    count = np.cumsum(weight * events)
    # Each is summed up to a place among the times, which is 0 before the first.
    so_far, expected, hazard, weighted = (
        np.append(0, np.cumsum(own))
        for own in (weight * events, weight * events / people, deaths / people**2, count * deaths / people**2)
    )
    first, last = np.searchsorted(times, entry, "right"), np.searchsorted(times, exit_time, "right")
    at_event, at_death = place[: len(time)], place[len(time) :]
    ends, errors = np.searchsorted(times, grid, "right"), []
    for end in ends:
        start, stop = np.minimum(first, end), np.minimum(last, end)
        influence = (
            np.bincount(person, weight[at_event] * (at_event < end), len(entry)) - expected[stop] + expected[start]
        )
        influence += so_far[end] * (hazard[stop] - hazard[start]) - weighted[stop] + weighted[start]
        influence[died] -= (at_death < end) * (so_far[end] - count[at_death]) / people[at_death]
        errors.append(np.sqrt(influence @ influence))
    return so_far[ends], np.array(errors)
